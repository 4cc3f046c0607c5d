"""Comb fields: the rows of boxes on a form that take one character each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from pagemill.engine.inference import Inference, Pixels
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.ocr.arrays import runs_of
from pagemill.ocr.detection.rules import Rule
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.crops import crop_of, ink_mask, natural, paper_of
from pagemill.ocr.recognition.decoding import Reading, read_crops

_FEWEST_CELLS = 4
# For each character, which leaves the recogniser a blank step between doubled letters.
_PITCH = 26


def read_combs(
    pixels: Pixels, line_boxes: Sequence[LineBox], rules: Sequence[Rule], inference: Inference
) -> tuple[list[Reading], list[LineBox]]:
    """The page's comb fields, and its boxes outside them."""
    fields = [(box, *found) for box in _strips(rules) if (found := _cells(pixels, box))]
    crops = [[crop_of(image, box.length)] for box, image, _ in fields]
    readings, boxes = [], list(line_boxes)
    for (box, _, filled), reading in zip(
        fields, read_crops([f[0] for f in fields], crops, inference), strict=True
    ):
        characters = reading.text.replace(" ", "")
        if len(characters) != len(filled):
            continue
        pitch = box.length / (reading.crops[0].image.shape[1] / _PITCH)
        confidences, positions = reading.confidences[reading.printed], (np.array(filled) + 0.5) * pitch
        reading = replace(
            reading, text=characters, confidences=confidences, positions=positions, has_all_spaces=True
        )
        for index in np.flatnonzero(np.diff(filled) > 1)[::-1].tolist():
            reading = reading.spliced(index + 1, index + 1, " ", 1.0, positions[index] + pitch)
        readings.append(reading)
        boxes = [part for other in boxes for part in _outside(other, box)]
    return readings, boxes


def _strips(rules: Sequence[Rule]) -> Iterator[LineBox]:
    """The strips between two level rules of one length, unless they are rows of a table."""
    level = sorted((rule for rule in rules if not rule.is_upright), key=lambda rule: rule.points[0, 1])
    ends = np.array([rule.points[[0, -1]] for rule in level]).reshape(-1, 2, 2)
    for index, (start, end) in enumerate(ends):
        drop, length = ends[index + 1 :, 0, 1] - start[1], float(np.hypot(*(end - start)))
        aside = np.abs(ends[index + 1 :, :, 0] - (start[0], end[0])).max(axis=1)
        for other in np.flatnonzero((aside < 0.4 * drop) & (3 * drop < length))[:1].tolist():
            x, y = ends[[index, index + 1 + other]].mean(axis=(0, 1)).tolist()
            yield LineBox(x, y, length, float(drop[other]), float(np.arctan2(*(end - start)[::-1])))


def _cells(pixels: Pixels, strip: LineBox) -> tuple[Pixels, list[int]] | None:
    """A comb's characters set close, and the numbers of the cells that hold them."""
    image = natural(pixels, strip)
    mask, rim = ink_mask(image), LINE_HEIGHT // 8
    walls = runs_of(mask[rim:-rim].mean(axis=0) > 0.92)
    inner = walls[(walls[:, 0] > rim) & (walls[:, 1] < image.shape[1] - rim)]
    pitches = np.diff(inner.mean(axis=1), prepend=0, append=image.shape[1])
    if len(pitches) < _FEWEST_CELLS or pitches.max() > min(1.25 * pitches.min(), 1.3 * LINE_HEIGHT):
        return None
    # In a table the walls go on into the next row.
    for top in (-0.3 * strip.height, 1.1 * strip.height):
        beyond = natural(pixels, strip.rows(top, top + 0.2 * strip.height))
        beyond = cv2.resize(beyond, (image.shape[1], 1), interpolation=cv2.INTER_AREA)[0]
        if np.median(beyond[inner.sum(axis=1) // 2]) < (int(image.min()) + paper_of(image, mask)) / 2:
            return None
    paper, cells, filled = paper_of(image, mask), [], []
    for number, (start, end) in enumerate(
        list(pairwise([2, *inner.ravel().tolist(), image.shape[1] - 2]))[::2]
    ):
        cell = np.full((LINE_HEIGHT, _PITCH), paper, np.uint8)
        inside = (slice(rim, -rim), slice(start + 2, end - 2))
        x, _, width, height = cv2.boundingRect(np.ascontiguousarray(mask[inside]))
        if max(width, height) > LINE_HEIGHT // 6:
            fitted = min(width, _PITCH - 6)
            left = (_PITCH - fitted) // 2
            size = (fitted, LINE_HEIGHT - 2 * rim)
            cell[rim:-rim, left : left + fitted] = cv2.resize(image[inside][:, x : x + width], size)
            filled.append(number)
        cells.append(cell)
    return (np.hstack(cells), filled) if filled else None


def _outside(box: LineBox, field: LineBox) -> list[LineBox]:
    """What is left of a box beside a field, such as its label."""
    ends = field.place(np.array([0, field.length]), np.array(field.height / 2))
    start, end = box.locate(*ends.T)[0].tolist()
    _, down = field.locate(box.x, box.y)
    if box.is_steep:
        return [] if field.covers(np.array([[box.x, box.y]]))[0] else [box]
    if not 0 < down < field.height or end < 0 or start > box.length:
        return [box]
    return [box.part(a, b) for a, b in ((0, start - 2), (end + 2, box.length)) if b - a > box.height]
