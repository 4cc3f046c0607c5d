"""Telling text from what only looks like it: show-through from the reverse, rules and specks."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from statistics import median

import cv2
import numpy as np

from pagemill.engine.inference import Inference, Pixels
from pagemill.ocr.arrays import quantile
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.crops import Crop, cut, padded
from pagemill.ocr.recognition.decoding import Reading, read_crops
from pagemill.ocr.recognition.line_ink import LineInk
from pagemill.ocr.recognition.words import LineWords, find_words

_SURE = 0.95
# Ink is faint below this share of the contrast of the page's well-read words.
_FAINT = 0.55
_USUAL_CONTRAST = 200.0
_RULE_SIGNS = frozenset("_-–—―─━=|丨.,·…'`‘’~:。、 ")


def clean_lines(
    pixels: Pixels, readings: Sequence[Reading], line_ink: LineInk, inference: Inference
) -> list[LineWords]:
    """Find the words, and drop what is not text. Being hard to read is never reason enough."""
    lines = _with_show_through_bleached(readings, find_words(readings, line_ink), inference)
    lines = _without_show_through(pixels, lines, inference)
    heights = [line.ink_height for line in lines if len(line.text) > 3]
    usual = median(heights) if heights else 0.01 * max(pixels.shape)
    return [line for line in lines if not _is_mark(line, usual)]


def _is_mark(line: LineWords, usual_height: float) -> bool:
    text = line.text
    if not text:
        return line.line_box.aspect < 3 or line.unread == 0
    if line.ink_height < 0.6 * usual_height and line.confidence < 0.5 and len(set(text)) <= 5:
        return True
    if line.unread > 0.5 and line.line_box.aspect >= 3:
        return False
    if _RULE_SIGNS.issuperset(text):
        # A lone dash is how a table says "none".
        return not (text in "-–—" and line.confidence > 0.8)
    if len(text) > 2:
        # Enlarged to the height of a line, a row of dots looks like noughts.
        return line.ink_height < 0.5 * usual_height and 5 * sum(map(text.count, "0oO.。")) > 4 * len(text)
    tiny = line.ink_height < 0.4 * usual_height and line.confidence < _SURE
    return tiny or line.confidence < 0.5 or (line.is_blot and text.isalnum())


def _with_show_through_bleached(
    readings: Sequence[Reading], found: Sequence[LineWords], inference: Inference
) -> list[LineWords]:
    """Read doubtful lines again without the show-through that lies between their own letters."""
    lines = list(found)
    affected = [i for i, line in enumerate(lines) if _has_show_through(line, readings[i])]
    crops = [[_bleached(crop) for crop in readings[i].crops] for i in affected]
    again = read_crops([readings[i].line_box for i in affected], crops, inference)
    for index, line in zip(affected, find_words(again), strict=True):
        if 1 - line.confidence < 0.5 * (1 - lines[index].confidence):
            lines[index] = line
    return lines


def _has_show_through(line: LineWords, reading: Reading) -> bool:
    if line.line_box.is_steep or line.line_box.aspect < 4 or not line.words:
        return False
    if min(reading.confidences.tolist()) > 0.8:
        return False
    if (line.confidences[line.contrasts < _FAINT * line.contrast] > _SURE).any():
        return False
    image = reading.crops[0].image
    dark, paper = _levels(image)
    if paper - dark <= 80:
        return False
    # As whole numbers, with which greys are compared without being converted.
    strong = (image < math.ceil((dark + paper) / 2)).view(np.uint8)
    inked = (image < math.ceil(paper - 0.15 * (paper - dark))).view(np.uint8)
    faint = inked > cv2.dilate(strong, np.ones((7, 7), np.uint8))
    return bool(np.count_nonzero(faint) > 0.2 * cv2.countNonZero(strong))


def _levels(image: Pixels) -> tuple[float, float]:
    """The grey of a line's ink and of its paper."""
    shares = cv2.calcHist([image], [0], None, [256], [0, 256]).cumsum() / image.size
    dark, paper = shares.searchsorted((0.02, 0.75)).tolist()
    return dark, paper


def _bleached(crop: Crop) -> Crop:
    dark, paper = _levels(crop.image)
    curve = np.interp(np.arange(256), (dark, dark + 0.65 * (paper - dark) + 1), (dark, paper))
    image = curve.astype(np.uint8)[crop.image]
    return replace(crop, tensor=padded(image), image=image)


def _without_show_through(
    pixels: Pixels, lines: Sequence[LineWords], inference: Inference
) -> list[LineWords]:
    """Show-through is faint and mirrored, so faint, doubtful text is read once more in a mirror."""
    faint = _FAINT * _usual_contrast(lines)
    suspects = [
        (index, start, end, _around(line, start, end))
        for index, line in enumerate(lines)
        for start, end in _faint_ends(line, faint)
    ]
    line_boxes = [line_box for *_, line_box in suspects]
    crops = [
        [replace(crop, tensor=padded(crop.image[:, ::-1])) for crop in cut(pixels, line_box, 0.7)]
        for line_box in line_boxes
    ]
    mirrored = read_crops(line_boxes, crops, inference)
    parts = [lines[index].part(start, end) for index, start, end, _ in suspects]
    gains = [reading.evidence - 1.2 * part.evidence for reading, part in zip(mirrored, parts, strict=True)]
    proven = list(map(_is_mirrored, parts, mirrored, gains))
    # Scraps that read neither way count as show-through only on a page that is known to have some.
    shows_through = sum(compress(gains, proven)) > 4
    kept: list[LineWords | None] = list(lines)
    for (index, start, end, _), part, gain, is_proven in zip(suspects, parts, gains, proven, strict=True):
        line = kept[index]
        if line and (is_proven or (shows_through and (gain > -1 or part.confidence < 0.75))):
            rest = line.part(0, start) if start else line.part(end, len(line.words))
            kept[index] = replace(rest, unread=0.0) if rest.words else None
    return [line for line in kept if line]


def _usual_contrast(lines: Sequence[LineWords]) -> float:
    """That of the page's well-read words."""
    sure = [line for line in lines if line.confidence > _SURE and len(line.text) > 3]
    if not sure:
        return _USUAL_CONTRAST
    confidences = np.concatenate([line.confidences for line in sure])
    return quantile(np.concatenate([line.contrasts for line in sure])[confidences > _SURE], 0.6)


def _is_mirrored(part: LineWords, mirrored: Reading, gain: float) -> bool:
    """Doing better in the mirror is not enough, for faded Cyrillic does that too: it must read well there.

    Old type never reads quite well, so less will do for a long line that reads many times better.
    """
    share = 0.5 if mirrored.evidence > 5 * (part.evidence + 1) else 0.7
    length = max(len(mirrored.printed_confidences), mirrored.line_box.aspect)
    return gain > 1 and bool(mirrored.evidence > share * length)


def _faint_ends(line: LineWords, faint: float) -> list[tuple[int, int]]:
    """The runs of faint and doubtful words that end and begin a line, in that order."""
    count = len(line.words)
    if line.contrast < faint:
        return [(0, count)] if line.confidence < 0.99 or line.unread > 0.2 else []
    if count and min(line.contrasts[0], line.contrasts[-1]) >= faint:
        return []
    strong = [index for index, contrast in enumerate(line.contrasts.tolist()) if contrast >= faint]
    runs = [(strong[-1] + 1, count), (0, strong[0])] if strong else [(0, count)]
    parts = [(start, end, line.part(start, end)) for start, end in runs if start < end]
    return [
        (a, b)
        for a, b, part in parts
        if part.confidence < (0.99 if part.contrasts.max() < 0.7 * faint else 0.9)
    ]


def _around(line: LineWords, start: int, end: int) -> LineBox:
    left = line.boxes[start - 1, 2] if start else 0
    right = line.boxes[end, 0] if end < len(line.words) else line.line_box.length
    return line.line_box.part(float(left), max(float(right), float(left) + 1))
