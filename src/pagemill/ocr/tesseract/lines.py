"""Reading line boxes with Tesseract."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.language_data import LanguageData
from pagemill.languages import Language, needing_tesseract
from pagemill.ocr.arrays import Floats
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.crops import Crop, ink_mask, natural, paper_of
from pagemill.ocr.recognition.decoding import Reading
from pagemill.ocr.recognition.words import LineWords, find_words
from pagemill.ocr.tesseract import api
from pagemill.ocr.tesseract.api import RawWord
from pagemill.ocr.tesseract.spelling import mended
from pagemill.page_structure import script_of
from pagemill.visual_order import has_right_to_left, reordering

_MARGIN = 8
# The detector's boxes may cut off stacked accents.
_TALLER = 1.25
# Tesseract's own search for the baseline goes astray on these.
_READ_RAW = frozenset({"Arab"})
# Tesseract's confidence in clean print, and in what it cannot read. That is higher where its words are
# single letters.
_CLEAN, _NONSENSE = 0.93, 0.3
_NONSENSE_IN = {"Arab": 0.45, "Kore": 0.4} | dict.fromkeys(("Thai", "Laoo", "Khmr", "Mymr", "Tibt"), 0.72)
# A line with less certainty is read once more, the other way.
_GOOD = 0.85
# Set so that a page's confidence is near the share of its words that are right: see docs/results.md.
_DOUBT = 1.1


@dataclass(frozen=True)
class Tesseract:
    """`during_call` is entered for each line, for whoever keeps time or has a deadline to renew."""

    data: LanguageData
    during_call: Callable[[], AbstractContextManager[object]] = nullcontext

    def words(self, image: Pixels, languages: Sequence[Language], *, once: bool = False) -> list[RawWord]:
        """Of a line from `line_image`, with confidences that mean the same in every script."""
        raw = languages[0].script in _READ_RAW
        first = self._words(image, languages, raw)
        if once or certainty(first) > _GOOD:
            return first
        return max(first, self._words(image, languages, not raw), key=_merit)

    def _words(self, image: Pixels, languages: Sequence[Language], raw: bool) -> list[RawWord]:
        names = tuple(language.data or "" for language in languages)
        with self.during_call():
            words = api.read_line(image, self.data, names, raw=raw)
        return [replace(word, text=mended(word.text), confidence=_comparable(word)) for word in words]

    def read(self, pixels: Pixels, line_box: LineBox, languages: Sequence[Language]) -> LineWords:
        """The words from left to right, with Tesseract's confidences: see `calibrated`."""
        words = _from_the_left(self.words(line_image(pixels, line_box), languages))
        (line,) = find_words([_reading(pixels, line_box, words)])
        return replace(line, unread=0.0) if line.words else line

    def script_of(self, images: Sequence[Pixels]) -> tuple[str, int] | None:
        """Tesseract's name for the script of some lines, and the turn that they have."""
        width = max(image.shape[1] for image in images) + _MARGIN
        rows = [
            np.pad(image, ((12, 12), (_MARGIN, width - image.shape[1])), constant_values=image[0, 0])
            for image in images
        ]
        with self.during_call():
            return api.detect_script(np.vstack(rows), self.data)


def read_in_languages(
    pixels: Pixels, line_boxes: Sequence[LineBox], codes: Sequence[str], data: LanguageData | None = None
) -> list[Reading]:
    """Read the boxes of an upright page. Texts are in logical order, and their positions from the left.

    `codes` are from `parse_languages`, and `needing_tesseract` must find one among them. Raises
    MissingLanguageError.
    """
    tesseract, languages = Tesseract(data or LanguageData.find()), needing_tesseract(codes)
    tesseract.data.require(codes)
    readings = []
    for line_box in line_boxes:
        words = tesseract.words(line_image(pixels, line_box), languages, once=True)
        text = " ".join(word.text for word in words)
        readings.append(replace(_reading(pixels, line_box, _from_the_left(words)), text=text))
    return readings


def line_image(pixels: Pixels, line_box: LineBox) -> Pixels:
    """A box drawn level, dark on light, with a margin at each end and without its neighbours' ink."""
    image = natural(pixels, replace(line_box, height=_TALLER * line_box.height))
    mask = ink_mask(image)
    paper = paper_of(image, mask)
    if mask.any() and image[mask > 0].mean() > paper:
        image, paper = 255 - image, 255 - paper
    _, labels, stats, centres = cv2.connectedComponentsWithStats(mask)
    top, bottom = stats[:, 1], stats[:, 1] + stats[:, 3]
    is_outside = np.abs(centres[:, 1] / LINE_HEIGHT - 0.5) > 0.3
    intrudes = is_outside & ((top == 0) | (bottom == LINE_HEIGHT))
    image[cv2.dilate(intrudes[labels].view(np.uint8), np.ones((3, 3), np.uint8)) > 0] = paper
    return np.pad(image, ((0, 0), (_MARGIN, _MARGIN)), constant_values=paper)


def certainty(words: Sequence[RawWord]) -> float:
    return _merit(words) / max(sum(len(word.text) for word in words), 1)


def calibrated(confidences: Floats) -> Floats:
    """Tesseract's confidences on the scale of the recogniser's, which is far bolder."""
    return np.maximum(1 - (_DOUBT * np.maximum(_CLEAN - confidences, 0)) ** 2, 0)


def _merit(words: Sequence[RawWord]) -> float:
    return sum(word.confidence * len(word.text) for word in words)


def _comparable(word: RawWord) -> float:
    nonsense = _NONSENSE_IN.get(script_of(word.text), _NONSENSE)
    return float(np.interp(word.confidence, (0, nonsense, 0.9, 1), (0, _NONSENSE, 0.9, 1)))


def _from_the_left(words: Sequence[RawWord]) -> list[RawWord]:
    text = " ".join(word.text for word in words)
    if not has_right_to_left(text):
        return list(words)
    owners = [number for number, word in enumerate(words) for _ in f"{word.text} "]
    order = dict.fromkeys(owners[index] for index, character in reordering(text) if character != " ")
    return [words[number] for number in order]


def _reading(pixels: Pixels, line_box: LineBox, words: Sequence[RawWord]) -> Reading:
    """`words` run from the left. Tesseract places them only roughly, and their characters not at all."""
    spans = [[word.left, word.right] for word in words]
    for before, span in pairwise(spans):
        if span[0] <= before[0]:
            span[:] = before[1], max(before[1], span[1])
        before[1] = min(before[1], span[0])
    confidences: list[float] = []
    columns: list[float] = []
    for word, (left, right) in zip(words, spans, strict=True):
        count = len(word.text)
        columns += (left + np.minimum((np.arange(count + 1) + 0.5) / count, 1) * (right - left)).tolist()
        confidences += [word.confidence] * (count + 1)
    scale = _TALLER * line_box.height / LINE_HEIGHT
    positions = ((np.array(columns[:-1]) - _MARGIN) * scale).clip(0, line_box.length)
    image = natural(pixels, line_box)
    crops, text = [Crop(image, image, 0, line_box.length)], " ".join(word.text for word in words)
    return Reading(line_box, crops, text, np.array(confidences[:-1]), positions, has_all_spaces=True)
