"""Dropped capitals, which the detector misses, or runs together with the lines beside them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pagemill.engine.inference import Inference, Pixels
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.ocr.detection.ink import Ink
from pagemill.ocr.geometry import LineBox, measures
from pagemill.ocr.recognition.crops import Crop, crop_of, cut, ink_mask, natural, paper_of
from pagemill.ocr.recognition.decoding import Reading, read_crops

_MOST = 100
_SURE = 0.6


@dataclass(frozen=True)
class _Initial:
    """`beside` holds the boxes of the lines next to the letter, top first, each with the part after it."""

    box: LineBox
    beside: dict[LineBox, LineBox]


def read_initials(
    pixels: Pixels, line_boxes: Sequence[LineBox], ink: Ink, inference: Inference
) -> tuple[list[Reading], list[LineBox]]:
    """The page's dropped capitals, and its other boxes, cut clear of them."""
    initials = _find(line_boxes, ink)
    probes = read_crops([i.box for i in initials], [[_in_its_word(pixels, i)] for i in initials], inference)
    letters, boxes = [], list(line_boxes)
    for initial, probe in zip(initials, probes, strict=True):
        box, letter = initial.box, probe.text.lstrip()[:1].upper()
        # Two letters that touch, one above the other, are as narrow as an I.
        fits = letter in "IJ" or box.aspect > 0.62
        if (
            letter.isupper()
            and fits
            and probe.confidences[probe.printed][0] > _SURE
            and probe.positions[0] < 0.3 * box.length
        ):
            confidence, middle = probe.confidences[probe.printed][:1], np.array([box.length / 2])
            letters.append(Reading(box, cut(pixels, box, 1), letter, confidence, middle, has_all_spaces=True))
            are_within = box.covers(measures(boxes)[:2].T).tolist()
            pairs = zip(boxes, are_within, strict=True)
            boxes = [initial.beside.get(b, b) for b, within in pairs if not within or b in initial.beside]
    return letters, boxes


def _find(line_boxes: Sequence[LineBox], ink: Ink) -> list[_Initial]:
    lines = [box for box in line_boxes if not box.is_steep and box.aspect > 4]
    if len(lines) < 2 or ink.print_size is None:
        return []
    shaped = (ink.widths < 1.8 * ink.heights) & (ink.widths > 0.12 * ink.heights) & (ink.fills > 0.15)
    large = (ink.heights > 2.2 * ink.print_size) & (ink.heights < 20 * ink.print_size)
    marks = np.flatnonzero(shaped & large)
    if not len(marks):
        return []
    xs, ys = np.array(list(map(_beginning, lines))).T
    heights = ink.heights[marks, None]
    are_near = np.abs(ys - ink.centres[marks, 1:]) < 0.5 * heights
    are_near &= np.abs(xs - ink.centres[marks, :1]) < ink.widths[marks, None] / 2 + 0.6 * heights
    found = []
    for index in np.flatnonzero(are_near.sum(axis=1) >= 2).tolist():
        mark, near = marks[index], are_near[index].nonzero()[0]
        (x, y), width, height = ink.centres[mark].tolist(), float(ink.widths[mark]), float(ink.heights[mark])
        near = near[ys[near].argsort()]
        beside = [lines[index] for index in near.tolist()]
        if ys[near[-1]] - ys[near[0]] < max(0.3 * height, 0.5 * beside[-1].height):
            continue
        along, rise = (ink.centres - (x, y)).T
        # Beside the letter the lines stand back. A blot that joins two lines' letters has more beneath it.
        level = (np.abs(rise) < 0.45 * height) & (ink.heights > 0.6 * ink.print_size)
        if (level & (along > -width / 2 - 0.7 * ink.print_size) & (along < 0.3 * width)).sum() > 1:
            continue
        margin, last = 0.08 * height, beside[-1]
        box = LineBox(x, y, width + 2 * margin, height + 2 * margin, last.angle)
        parts = {}
        for line in beside:
            start = max(0.0, line.locate(x + width / 2, y)[0])
            parts[line] = line.part(start, line.length) if start else line
        # The letter may have pulled the first line's box down over the second.
        first = parts[beside[0]]
        if first.height > 1.25 * last.height and not first.spine:
            parts[beside[0]] = first.rows(0.1 * last.height, 1.15 * last.height)
        found.append(_Initial(box, parts))
    return found[:_MOST]


def _beginning(box: LineBox) -> tuple[float, float]:
    """The middle of its first edge."""
    if box.spine:
        return box.spine[0]
    return box.x - box.length / 2 * math.cos(box.angle), box.y - box.length / 2 * math.sin(box.angle)


def _in_its_word(pixels: Pixels, initial: _Initial) -> Crop:
    """The letter at the size of a capital, before its line. Alone, an I or an O could be a figure."""
    line = next(iter(initial.beside.values()))
    rest = natural(pixels, line.part(0, min(line.length, 4 * line.height)))
    letter = natural(pixels, initial.box)
    height = LINE_HEIGHT * 2 // 3
    small = cv2.resize(letter, (max(2, letter.shape[1] * 2 // 3), height), interpolation=cv2.INTER_AREA)
    paper = paper_of(rest, ink_mask(rest))
    small = np.pad(small, ((5, LINE_HEIGHT - height - 5), (6, 0)), constant_values=paper)
    return crop_of(np.hstack((small, rest)), initial.box.length)
