"""The lines of a transcribed page as the pipeline finds them, with their features and a first reading."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.documents.page import LoadedPage
from pagemill.engine.inference import ModelRunner, Pixels
from pagemill.errors import DocumentError
from pagemill.ocr.detection.detector import detect_lines
from pagemill.ocr.detection.ink import measure_ink
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.pipeline import upright_lines
from pagemill.ocr.recognition.crops import ink_mask, paper_of
from pagemill.ocr.recognition.decoding import Reading, read
from pagemill.ocr.recognition.head_choice import choose_head
from pagemill.ocr.recognition.squeeze import SQUEEZES
from pagemill.profiles import FEATURE_MODEL, ModelSpec
from pagemill.transcriptions import TranscribedLine, TranscribedPage
from pagemill.visual_order import reordered

# Left, top, right and bottom on the page as given.
Bounds = tuple[float, float, float, float]
# Reads boxes of an upright page in an alphabet that the recogniser lacks, in logical order.
FirstReader = Callable[[Pixels, Sequence[LineBox]], Sequence[Reading]]

_SQUEEZE = SQUEEZES["standard"]
# The squeeze follows the closest-set of a few lines, which has about this many times the mean density.
_CLOSEST_SET = 1.07
_TALLEST_LINE_IMAGE = 400
# Factors of a box's height, and of its squeeze.
_OTHER_CUTS = ((0.88, 0.8), (1.14, 1.0), (0.92, 1.0), (1.1, 1.25))


@dataclass(frozen=True, eq=False)
class FoundLine:
    """`text` is what the published head reads, and `default_text` what pagemill reads with no option.

    The truth is first looked up by `hint`. `other_features` are of the same line, cut out another way.
    """

    box: LineBox
    bounds: Bounds
    features: NDArray[np.float16]
    text: str
    default_text: str
    hint: str
    other_features: NDArray[np.float16] | None = None


@dataclass(frozen=True, eq=False)
class PageLines:
    """All texts are in visual order, and the truth's boxes in the page's pixels."""

    lines: Sequence[FoundLine]
    truth: Sequence[TranscribedLine]
    is_line_image: bool
    squeeze: float


class FeatureRunner(ModelRunner):
    """Reads as its engine does, and keeps each line's features."""

    def __init__(self, engine: ModelRunner) -> None:
        self._engine = engine
        self.profile, self.config = replace(engine.profile, recogniser=FEATURE_MODEL), engine.config

    def run(self, model: ModelSpec, inputs: Sequence[Pixels]) -> list[Any]:
        return self._engine.run(model, inputs)


def find_lines(
    page: LoadedPage, transcription: TranscribedPage, runner: ModelRunner
) -> tuple[PageLines, Pixels]:
    """Also the picture that the lines' boxes lie in."""
    if page.pixels is None:
        raise DocumentError("no_scan", "it is digital text, not a scan")
    truth = [_in_pixels(line, transcription, page) for line in transcription.lines]
    is_line_image = len(truth) == 1 and page.height <= min(page.width, _TALLEST_LINE_IMAGE)
    rotation = 0
    sample: Sequence[Reading] = ()
    if is_line_image:
        pixels, boxes = _only_line(page.pixels, runner)
    else:
        rotation, pixels, boxes, sample = upright_lines(page.pixels, page.dpi, _SQUEEZE, runner)
    boxes = sorted((box for box in boxes if not box.is_steep), key=lambda box: box.y)
    density = sum(len(line.text) for line in truth) / max(sum(box.aspect for box in boxes), 1)
    squeeze = max(_SQUEEZE.for_density(_CLOSEST_SET * density), _SQUEEZE.suiting(sample) if sample else 0)
    readings = read(pixels, boxes, squeeze, runner)
    _, chosen, _ = choose_head(pixels, [], readings, squeeze, runner)
    lines = [
        FoundLine(r.line_box, _bounds(r.line_box, rotation, page), features_of(r), r.text, c.text, c.text)
        for r, c in zip(readings, chosen, strict=True)
    ]
    return PageLines(lines, truth, is_line_image, squeeze), pixels


def with_hints(found: PageLines, pixels: Pixels, first_reader: FirstReader) -> PageLines:
    readings = first_reader(pixels, [line.box for line in found.lines])
    lines = [replace(line, hint=reordered(r.text)) for line, r in zip(found.lines, readings, strict=True)]
    return replace(found, lines=lines)


def with_other_features(found: PageLines, pixels: Pixels, runner: ModelRunner) -> PageLines:
    """Each line again, in a lower or higher box and at another width, which does the work of more pages."""
    lines = []
    for index, line in enumerate(found.lines):
        height, widening = _OTHER_CUTS[index % len(_OTHER_CUTS)]
        box = replace(line.box, height=line.box.height * height)
        (reading,) = read(pixels, [box], found.squeeze * widening, runner)
        lines.append(replace(line, other_features=features_of(reading)))
    return replace(found, lines=lines)


def features_of(reading: Reading) -> NDArray[np.float16]:
    return np.concatenate([steps.features for steps in reading.outputs if steps.features is not None])


def _in_pixels(line: TranscribedLine, transcription: TranscribedPage, page: LoadedPage) -> TranscribedLine:
    # A soft hyphen at a line's end was printed. Other formatting characters have no ink.
    text = line.text[:-1] + "-" if line.text.endswith("\xad") else line.text
    inked = "".join(c for c in text if unicodedata.category(c) not in ("Cf", "Cc", "Cs"))
    text = reordered(" ".join(unicodedata.normalize("NFC", inked).split()))
    if line.box is None:
        return TranscribedLine(text)
    x, y = (
        page.width / (transcription.width or page.width),
        page.height / (transcription.height or page.height),
    )
    left, top, right, bottom = line.box
    return TranscribedLine(text, box=(round(left * x), round(top * y), round(right * x), round(bottom * y)))


def _only_line(image: Pixels, runner: ModelRunner) -> tuple[Pixels, Sequence[LineBox]]:
    """A line image on paper, and a box with the margins that the detector would leave on a page."""
    height, width = image.shape
    paper = paper_of(image, ink_mask(image))
    framed = cv2.copyMakeBorder(image, height, height, height, height, cv2.BORDER_CONSTANT, value=paper)
    pixels = np.asarray(framed, np.uint8)
    found = detect_lines(pixels, measure_ink(pixels, None), runner).line_boxes
    longest = max((box for box in found if not box.is_steep), key=lambda box: box.length, default=None)
    if longest and longest.length > width - height:
        return pixels, [longest]
    y, tall = (longest.y, longest.height) if longest else (1.5 * height, height)
    return pixels, [LineBox(height + width / 2, y, width + 0.3 * tall, tall, 0)]


def _bounds(box: LineBox, rotation: int, page: LoadedPage) -> Bounds:
    x, y = np.array(box.outline()).T
    turned_back = {0: (x, y), 90: (y, page.height - x), 180: (page.width - x, page.height - y)}
    x, y = turned_back.get(rotation, (page.width - y, x))
    return x.min(), y.min(), x.max(), y.max()
