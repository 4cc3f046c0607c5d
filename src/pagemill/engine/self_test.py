"""The built-in image that an engine must read before it is trusted."""

from functools import cache
from importlib.resources import files
from itertools import groupby

import numpy as np
from PIL import Image

from pagemill.engine.inference import Inference, Pixels
from pagemill.engine.shapes import DETECTOR_SHAPES, LINE_HEIGHT, LINE_WIDTHS
from pagemill.engine.types import DeviceFault

TEXT = "Quiet harbour 1907"
_CORNER = 64
_PAPER = 255


@cache
def _picture() -> Pixels:
    with files(__package__).joinpath("self_test.png").open("rb") as stream, Image.open(stream) as image:
        return np.asarray(image)


def line() -> Pixels:
    """`TEXT` in the narrowest line tensor that holds it."""
    picture = _picture()
    width = min(width for width in LINE_WIDTHS if width >= picture.shape[1])
    tensor = np.full((LINE_HEIGHT, width), _PAPER, np.uint8)
    tensor[:, : picture.shape[1]] = picture
    return tensor


def page() -> Pixels:
    """`TEXT` alone on the smallest page."""
    tensor = np.full(min(DETECTOR_SHAPES, key=lambda shape: shape[0] * shape[1]), _PAPER, np.uint8)
    tensor[_place()] = _picture()
    return tensor


def check(engine: Inference) -> None:
    """Raise `DeviceFault` unless the engine finds the line, only the line, and reads it."""
    found = engine.detect(page()) > 255 * engine.config.pixel_threshold
    covered = found[_place()].any(axis=0).mean()
    found[_place()] = False
    if covered < 0.7 or found.mean() > 0.001:
        raise DeviceFault(
            "wrong_output",
            f"the detector marked {covered:.0%} of the test line and {found.mean():.1%} of the blank paper",
        )
    (steps,) = engine.recognise([line()])
    text = "".join(engine.config.alphabet[index] for index, _ in groupby(steps.classes.tolist())).strip()
    if text != TEXT:
        raise DeviceFault("wrong_output", f"the recogniser read {text!r} for the test line {TEXT!r}")


def _place() -> tuple[slice, slice]:
    height, width = _picture().shape
    return slice(_CORNER, _CORNER + height), slice(_CORNER, _CORNER + width)
