"""Reading line boxes with Tesseract."""

from collections.abc import Sequence

import cv2
import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.language_data import LanguageData
from pagemill.languages import Language, needing_tesseract
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.crops import Crop, ink_mask, natural, paper_of
from pagemill.ocr.recognition.decoding import Reading
from pagemill.ocr.tesseract import api

_MARGIN = 8
# Tesseract's own search for the baseline goes astray on these.
_READ_RAW = frozenset({"Arab"})


def read_in_languages(
    pixels: Pixels, line_boxes: Sequence[LineBox], codes: Sequence[str], data: LanguageData | None = None
) -> list[Reading]:
    """Read the boxes of an upright page. Each text is in logical order, so its positions may run leftwards.

    `codes` are from `parse_languages`, and `needing_tesseract` must find one among them. Raises
    MissingLanguageError.
    """
    data = data or LanguageData.find()
    data.require(codes)
    return [read_box(pixels, line_box, needing_tesseract(codes), data) for line_box in line_boxes]


def read_box(pixels: Pixels, line_box: LineBox, languages: Sequence[Language], data: LanguageData) -> Reading:
    image = natural(pixels, line_box)
    names = tuple(language.data or "" for language in languages)
    words = api.read_line(_on_paper(image), data, names, raw=languages[0].script in _READ_RAW)
    scale = line_box.length / image.shape[1]
    confidences: list[float] = []
    positions: list[float] = []
    for word in words:
        count = len(word.text)
        along = word.left - _MARGIN + (np.arange(count + 1) + 0.5) / count * (word.right - word.left)
        positions += (along * scale).clip(0, line_box.length).tolist()
        confidences += [word.confidence] * (count + 1)
    text = " ".join(word.text for word in words)
    crops = [Crop(image, image, 0, line_box.length)]
    return Reading(line_box, crops, text, np.array(confidences[:-1]), np.array(positions[:-1]), True)


def _on_paper(image: Pixels) -> Pixels:
    """Dark on light, with a margin at each end."""
    mask = ink_mask(image)
    paper = paper_of(image, mask)
    if mask.any() and image[mask > 0].mean() > paper:
        image, paper = 255 - image, 255 - paper
    return np.asarray(cv2.copyMakeBorder(image, 0, 0, _MARGIN, _MARGIN, cv2.BORDER_CONSTANT, value=paper))
