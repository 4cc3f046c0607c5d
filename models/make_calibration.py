"""Measure the ranges by which a recogniser's activations are rounded to eight bits, on drawn lines.

python -m models.make_calibration standard --fonts /usr/share/fonts
"""

import argparse
import json
import string
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from onnx import TensorProto, helper

from models.drawn_lines import drawn, random_text
from pagemill.engine.graphs import eight_bit
from pagemill.engine.graphs.cache import DerivedCache
from pagemill.engine.graphs.editor import PIXELS, Graph
from pagemill.engine.inference import Pixels
from pagemill.engine.models import Models
from pagemill.engine.providers import runtime
from pagemill.engine.registry import cache_folder, model_folder
from pagemill.ocr.recognition.crops import cut
from pagemill.profiles import PROFILES
from pagemill.settings import load_settings

CALIBRATIONS = Path(__file__).parent.parent / "src/pagemill/engine/graphs/calibrations"

_LINES = 160
_FONTS = (
    *(f"Noto{family}-{style}.ttf" for family in ("Serif", "Sans") for style in ("Regular", "Bold", "Italic")),
    *("DejaVuSerif.ttf", "DejaVuSerifCondensed-Bold.ttf", "DejaVuSans-ExtraLight.ttf", "DejaVuSansMono.ttf"),
)
_CJK_FONTS = ("NotoSerifCJK-Regular.ttc", "NotoSansCJK-Bold.ttc")
_LETTERS = string.ascii_lowercase + "eeeaaiioonnrrsstt" * 2 + "äéèöüçß"
_CJK = "".join(map(chr, (*range(0x3041, 0x3097), *range(0x4E00, 0x9FA0, 40))))


def lines(fonts: dict[str, Path]) -> Iterator[Pixels]:
    """From clean to badly worn, and some upside down, as the pipeline tries them."""
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list(_LETTERS), random.integers(1, 10))) for _ in range(2000)]
    for _ in range(_LINES):
        text, font = random_text(random, words), random.choice(_FONTS)
        if (kind := random.random()) < 0.1:
            text, font = "".join(random.choice(list(_CJK), random.integers(2, 20))), random.choice(_CJK_FONTS)
        elif kind < 0.25:
            text = text.upper()[: random.integers(1, 30)]
        pixels, box = drawn(random, text, fonts[font], random.uniform(0, 1.2))
        turned = replace(box, angle=np.pi * (random.random() < 0.05))
        yield cut(pixels, turned, random.uniform(0.55, 1))[0].tensor


def measure(source: bytes, tensors: Sequence[Pixels]) -> list[eight_bit.Activations]:
    graph = Graph(source)
    inputs = eight_bit.rounded_tensors(graph)
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in inputs]
    session = runtime.create(
        graph.serialise(PIXELS, outputs), runtime.session_options(), "CPUExecutionProvider", {}
    )

    def by_layer(summary: Callable[[int, np.ndarray], ArrayLike]) -> list[np.ndarray]:
        by_line = [
            [summary(layer, _by_channel(value)) for layer, value in enumerate(values)]
            for values in (session.run(None, {"pixels": tensor[None, None]}) for tensor in tensors)
        ]
        return [np.array(layer, np.float64) for layer in zip(*by_line, strict=True)]

    # A typical line's extremes: clipping the rare value beyond them costs less than coarser steps.
    extremes = np.median(by_layer(lambda _, values: (values.min(), values.max())), axis=1)
    limits = (extremes * _headroom(graph, inputs)[:, None]).round(3).tolist()
    ranges = [eight_bit.Activations(min(low, 0), high, [], []) for low, high in limits]

    def means_and_losses(layer: int, values: np.ndarray) -> ArrayLike:
        steps, zero = values / ranges[layer].step, ranges[layer].zero
        return values.mean(axis=1), (steps - np.rint(steps).clip(-zero, 255 - zero)).mean(axis=1)

    averages = (layer.mean(axis=0).round(3).tolist() for layer in by_layer(means_and_losses))
    return [replace(r, means=m, losses=lost) for r, (m, lost) in zip(ranges, averages, strict=True)]


def _headroom(graph: Graph, inputs: list[str]) -> np.ndarray:
    """A block's input goes further on scans than on drawn lines, and the last gated one much further."""
    headroom = np.array([1 if graph.chain(name, "Gelu") else 1.15 for name in inputs])
    headroom[max(layer for layer, name in enumerate(inputs) if graph.chain(name, "Mul"))] = 2.4
    return headroom


def _by_channel(tensor: np.ndarray) -> np.ndarray:
    """An image has its channels first, and the features have theirs last."""
    return tensor.reshape(tensor.shape[1], -1) if tensor.ndim == 4 else tensor[0].T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("profile", choices=PROFILES)
    parser.add_argument("--fonts", type=Path, nargs="+", required=True, help="Folders to search for fonts.")
    asked = parser.parse_args()
    fonts = {file.name: file for folder in asked.fonts for file in sorted(folder.rglob("*.tt[cf]"))}
    settings, profile = load_settings(), PROFILES[asked.profile]
    models = Models(profile, model_folder(settings.model_dir), DerivedCache(cache_folder(settings.cache_dir)))
    measured = measure(models.recogniser(), list(lines(fonts)))
    rows = ",\n".join(json.dumps(asdict(activations), separators=(",", ":")) for activations in measured)
    (CALIBRATIONS / f"{profile.recogniser.name}.json").write_text(f"[\n{rows}\n]\n", "utf-8")


if __name__ == "__main__":
    main()
