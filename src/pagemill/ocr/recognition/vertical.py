"""Reading vertical writing by setting its characters side by side.

The recogniser can read a column laid on its side, but then loses most of the punctuation, the long vowel
mark and the small kana: a tenth of a Japanese text.
"""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from pagemill.engine.inference import Inference, Pixels
from pagemill.engine.shapes import LINE_HEIGHT, LINE_WIDTHS
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.crops import Crop, ink_mask, padded, warp
from pagemill.ocr.recognition.decoding import Reading, read_crops

_CELL = 40
_CELLS_PER_CROP = LINE_WIDTHS[-1] // _CELL


def read_stacked(pixels: Pixels, readings: Sequence[Reading], inference: Inference) -> list[Reading]:
    """Read boxes again, taking their characters to stand one above the other."""
    crops = [_restacked(pixels, reading) for reading in readings]
    return read_crops([reading.line_box for reading in readings], crops, inference)


def stacked_cells(pixels: Pixels, line_box: LineBox, least_aspect: float) -> list[LineBox]:
    """Part a column of short entries, such as a table's digits, that the detector took for one line.

    Returns nothing unless the box is a run of evenly sized marks, well apart, whose extent along it is
    at least `least_aspect` times their extent across it.
    """
    mask = ink_mask(warp(pixels, line_box, round(line_box.aspect * LINE_HEIGHT)))
    runs = np.flatnonzero(np.diff(mask.any(axis=0), prepend=False, append=False)).reshape(-1, 2)
    # What touches either end belongs to the next cell, which has a box of its own.
    runs = runs[(runs[:, 0] > 0) & (runs[:, 1] < mask.shape[1])]
    if len(runs) < 2:
        return []
    sizes, gaps = runs[:, 1] - runs[:, 0], runs[1:, 0] - runs[:-1, 1]
    size = float(np.median(sizes))
    even = sizes.max() < 1.4 * sizes.min() and gaps.min() > 0.2 * size
    if not even or not least_aspect < size / mask.any(axis=1).sum() < 5:
        return []
    extents = (runs + np.array((-0.25, 0.25)) * size) * line_box.height / LINE_HEIGHT
    return [line_box.part(start, end).turned(-1) for start, end in extents.tolist()]


def _restacked(pixels: Pixels, reading: Reading) -> list[Crop]:
    line_box = reading.line_box
    steps = np.diff(reading.positions[reading.printed])
    pitch = 0.75 * line_box.height
    if len(steps) > 2:
        regular = steps[steps <= 1.4 * np.median(steps)]
        pitch = float(np.clip(regular.mean(), 0.4 * line_box.height, 1.5 * line_box.height))
    width = max(_CELL, round(line_box.length / pitch * _CELL))
    image = warp(pixels, line_box, width)
    mask = ink_mask(image)
    paper = int(np.median(image[mask == 0])) if not mask.all() else 255
    cuts = _cell_borders(mask)
    crops = []
    for first in range(0, len(cuts) - 1, _CELLS_PER_CROP):
        borders = cuts[first : first + _CELLS_PER_CROP + 1]
        cells = [_stood_up(image[:, a:b], mask[:, a:b], paper) for a, b in pairwise(borders)]
        start, end = (border / width * line_box.length for border in (borders[0], borders[-1]))
        lying = cv2.resize(image[:, borders[0] : borders[-1]], (len(cells) * _CELL, LINE_HEIGHT))
        crops.append(Crop(padded(np.hstack(cells)), np.asarray(lying, np.uint8), start, end))
    return crops


def _cell_borders(mask: Pixels) -> list[int]:
    """Cut about every `_CELL` columns, through as little ink as can be."""
    inked = np.flatnonzero(mask.any(axis=0))
    if not len(inked):
        return [0, mask.shape[1]]
    # Blank columns at both ends let the first and last cells be as large as the others.
    ink = np.pad(mask.sum(axis=0, dtype=np.float64), _CELL)
    first, last = inked[0] + _CELL, inked[-1] + _CELL
    sizes = np.arange(_CELL * 3 // 4, _CELL * 5 // 4 + 1)
    strain = 0.1 * (sizes - _CELL) ** 2
    cost = np.where(np.arange(len(ink)) < first, 0.0, np.inf)
    before = np.full(len(ink), -1)
    for start in range(first, len(ink), sizes[0]):
        columns = np.arange(start, min(start + sizes[0], len(ink)))
        origins = np.maximum(columns[:, None] - sizes, 0)
        options = cost[origins] + strain
        cost[columns] = options.min(axis=1) + ink[columns]
        before[columns] = origins[np.arange(len(columns)), options.argmin(axis=1)]
    cuts = [int(last + 1 + cost[last + 1 :].argmin())]
    while before[cuts[-1]] >= 0:
        cuts.append(int(before[cuts[-1]]))
    return sorted({min(max(cut - _CELL, 0), mask.shape[1]) for cut in cuts})


def _stood_up(cell: Pixels, mask: Pixels, paper: int) -> Pixels:
    """Give a character that lies on its side the form and place that it has in horizontal writing."""
    x, y, along, across = cv2.boundingRect(np.ascontiguousarray(mask))
    off_centre = abs(x + along / 2 - cell.shape[1] / 2) > 0.15 * _CELL
    is_stop = 0 < along < 0.42 * _CELL and across < 0.33 * LINE_HEIGHT and y + across < 0.55 * LINE_HEIGHT
    is_dash = along > 0.6 * _CELL and across < 0.2 * LINE_HEIGHT
    is_bracket = along < 0.42 * _CELL and across > 0.4 * LINE_HEIGHT and off_centre
    if is_stop:
        mark = np.rot90(cell[y : y + across, x : x + along], -1)
        cell = np.full((LINE_HEIGHT, _CELL), paper, np.uint8)
        cell[LINE_HEIGHT - 7 - along : LINE_HEIGHT - 7, 5 : 5 + across] = mark
    elif not (is_dash or is_bracket):
        # Dashes and brackets are printed turned already, so lying down is their horizontal form.
        spare = max(0, LINE_HEIGHT - cell.shape[1])
        cell = np.pad(np.rot90(cell, -1), ((spare // 2, spare - spare // 2), (0, 0)), constant_values=paper)
    return np.asarray(cv2.resize(cell, (_CELL, LINE_HEIGHT), interpolation=cv2.INTER_AREA), np.uint8)
