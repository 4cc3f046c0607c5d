"""Reading vertical writing by setting its characters side by side.

The recogniser can read a column laid on its side, but then loses most of the punctuation, the long vowel
mark and the small kana: a tenth of a Japanese text.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median

import cv2
import numpy as np

from pagemill.cjk import is_cjk
from pagemill.engine.inference import Inference, Pixels
from pagemill.engine.shapes import LINE_HEIGHT, LINE_WIDTHS
from pagemill.ocr.arrays import runs_of
from pagemill.ocr.recognition.crops import Crop, ink_mask, padded, paper_of, warp
from pagemill.ocr.recognition.decoding import Reading, read_crops

_CELL = 40
_CELLS_PER_CROP = LINE_WIDTHS[-1] // _CELL
_LATIN = re.compile("[0-9A-Za-z!！]+(?:[ .,][0-9A-Za-z]+)*")
_WORD = re.compile("[a-z]{3,}")
_ROUND_O = re.compile("[〇○](?=[A-Za-z])|(?<=[A-Za-z])[〇○]")
# The long vowel mark follows only kana.
_UPRIGHT_I = re.compile("(?<=[A-ZＡ-Ｚ])[ーⅠ]")


def read_stacked(pixels: Pixels, readings: Sequence[Reading], inference: Inference) -> list[Reading]:
    """Read boxes again, taking their characters to stand one above the other."""
    crops = [_restacked(pixels, reading) for reading in readings]
    stacked = read_crops([reading.line_box for reading in readings], crops, inference)
    return [_with_latin(*pair) for pair in zip(stacked, readings, strict=True)]


def _with_latin(stacked: Reading, lying: Reading) -> Reading:
    """Take figures and Latin letters from the lying column: they fit no cells, and 1 is like a dash."""
    reach = 0.45 * _pitch(lying)
    for match in _LATIN.finditer(_ROUND_O.sub("O", lying.text)):
        own = slice(*match.span())
        if lying.confidences[own].mean() > 0.8:
            places = lying.positions[own]
            start, end = np.searchsorted(stacked.positions, (places[0] - reach, places[-1] + reach)).tolist()
            start += (
                start < end and match.start() > 0 and stacked.text[start] == lying.text[match.start() - 1]
            )
            end -= start < end and stacked.text[end - 1] == lying.text[match.end() : match.end() + 1]
            stacked = stacked.spliced(start, end, match[0], float(lying.confidences[own].mean()), 0)
            stacked.positions[start : start + len(places)] = places
    return replace(stacked, text=_UPRIGHT_I.sub("I", stacked.text))


def is_stack_of_cells(pixels: Pixels, reading: Reading) -> bool:
    """Whether a box is a column of short entries, such as a table's digits: even marks, well apart."""
    # Words that are read well are no such marks.
    if reading.confidence > 0.95 and len(_WORD.findall(reading.text)) >= 3:
        return False
    mask = ink_mask(warp(pixels, reading.line_box, round(reading.line_box.aspect * LINE_HEIGHT)))
    runs = runs_of(mask.max(axis=0))
    # What touches either end belongs to the next cell, which has a box of its own.
    runs = runs[(runs[:, 0] > 0) & (runs[:, 1] < mask.shape[1])]
    if len(runs) < 2:
        return False
    sizes, gaps = runs[:, 1] - runs[:, 0], runs[1:, 0] - runs[:-1, 1]
    size = median(sizes.tolist())
    even = sizes.max() < 1.4 * sizes.min() and gaps.min() > 0.2 * size
    return bool(even and 1 < size / mask.any(axis=1).sum() < 5)


def _pitch(reading: Reading) -> float:
    """From one Chinese or Japanese character to the next."""
    height = reading.line_box.height
    wide = np.array([is_cjk(character) for character in reading.text], np.bool_)
    steps = np.diff(reading.positions)[wide[:-1] & wide[1:]]
    if len(steps) <= 2:
        return 0.75 * height
    return float(np.clip(steps[steps <= 1.4 * np.median(steps)].mean(), 0.4 * height, 1.5 * height))


def _restacked(pixels: Pixels, reading: Reading) -> list[Crop]:
    line_box = reading.line_box
    width = max(_CELL, round(line_box.length / _pitch(reading) * _CELL))
    image = warp(pixels, line_box, width)
    mask = ink_mask(image)
    paper = paper_of(image, mask)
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
    is_dash = along > 0.6 * _CELL and across < 0.2 * LINE_HEIGHT
    is_bracket = along < 0.42 * _CELL and across > 0.4 * LINE_HEIGHT and off_centre
    if _is_stop(y, along, across):
        cell = _with_stop(
            np.full((LINE_HEIGHT, _CELL), paper, np.uint8), cell[y : y + across, x : x + along], 5
        )
    elif (pair := _bracket_and_stop(cell, mask, paper)) is not None:
        cell = pair
    elif not (is_dash or is_bracket):
        # Dashes and brackets are printed turned already, so lying down is their horizontal form.
        spare = max(0, LINE_HEIGHT - cell.shape[1])
        cell = np.pad(np.rot90(cell, -1), ((spare // 2, spare - spare // 2), (0, 0)), constant_values=paper)
    return np.asarray(cv2.resize(cell, (_CELL, LINE_HEIGHT), interpolation=cv2.INTER_AREA), np.uint8)


def _is_stop(y: int, along: int, across: int) -> bool:
    return 0 < along < 0.45 * _CELL and across < 0.38 * LINE_HEIGHT and y + across < 0.55 * LINE_HEIGHT


def _with_stop(cell: Pixels, stop: Pixels, left: int) -> Pixels:
    along, across = stop.shape[::-1]
    cell[LINE_HEIGHT - 7 - along : LINE_HEIGHT - 7, left : left + across] = np.rot90(stop, -1)
    return cell


def _bracket_and_stop(cell: Pixels, mask: Pixels, paper: int) -> Pixels | None:
    """A closing bracket and a stop that share a cell, each in its horizontal form."""
    count, _, stats, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(mask))
    if count != 3:
        return None
    stop, bracket = stats[1:][np.argsort(stats[1:, 3])].tolist()
    x, y, along, across, area = bracket
    is_corner = along < 0.5 * _CELL and across > 0.3 * LINE_HEIGHT and area < 0.55 * along * across
    if not (is_corner and y + across > 0.7 * LINE_HEIGHT and _is_stop(*stop[1:4])):
        return None
    pair = np.full((LINE_HEIGHT, _CELL + 8), paper, np.uint8)
    stop_first = stop[0] + stop[2] / 2 < x + along / 2
    left = 24 if stop_first else 2
    pair[y : y + across, left : left + along] = cell[y : y + across, x : x + along]
    return _with_stop(
        pair, cell[stop[1] : stop[1] + stop[3], stop[0] : stop[0] + stop[2]], 2 if stop_first else 26
    )
