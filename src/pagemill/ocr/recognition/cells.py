"""Parting cells or lines that stand one above the other and that the detector took for one line."""

import math
from collections.abc import Sequence
from itertools import islice
from statistics import median

import numpy as np

from pagemill.cjk import count_cjk
from pagemill.engine.inference import Inference, Pixels
from pagemill.ocr.arrays import runs_of
from pagemill.ocr.geometry import LineBox, measures
from pagemill.ocr.recognition.crops import ink_mask, natural
from pagemill.ocr.recognition.decoding import Reading, read

_SURE = 0.8
# In line heights. A longer box is no stack of cells.
_WIDEST_CELL = 8


def unstacked(
    pixels: Pixels, readings: Sequence[Reading], letter: float, squeeze: float, inference: Inference
) -> list[Reading]:
    """Replace each box that holds several rows of print, of at least `letter` pixels, by its rows."""
    stacks = [
        _lines(reading, readings, letter) if _is_long(reading.line_box) else _rows(pixels, reading, letter)
        for reading in readings
    ]
    cells = iter(read(pixels, [row for rows in stacks for row in rows], squeeze, inference))
    result: list[Reading] = []
    for reading, rows in zip(readings, stacks, strict=True):
        own = list(islice(cells, len(rows)))
        result += own if own and _are_better(own, reading) else [reading]
    return result


def _are_better(cells: Sequence[Reading], whole: Reading) -> bool:
    evidence = sum(cell.evidence for cell in cells)
    if _is_long(whole.line_box):
        return evidence > max(2 * whole.evidence, 0.7 * sum(cell.line_box.aspect for cell in cells))
    sure = np.mean([cell.confidence > _SURE for cell in cells])
    return bool(sure >= 0.5 and evidence >= 0.6 * whole.evidence)


def _is_long(box: LineBox) -> bool:
    return box.aspect > _WIDEST_CELL and not box.is_steep


def _rows(pixels: Pixels, reading: Reading, letter: float) -> list[LineBox]:
    box = reading.line_box
    if box.spine or (not box.is_steep and box.height < 2.6 * letter):
        return []
    upright = box.turned(-round(box.angle / (math.pi / 2)))
    is_writing = count_cjk(reading.text) and reading.confidence > 0.9 and set(reading.text) - set("十一")
    if is_writing or upright.height < 2.6 * letter:
        return []
    # Drawn on its side, to keep the rows apart however many there are.
    lying = ink_mask(natural(pixels, upright.turned(1)))
    lying = lying[lying.sum(axis=1) < 0.85 * lying.shape[1]]
    profile = lying.sum(axis=0, dtype=np.uint8)
    if not profile.any():
        return []
    scale = upright.height / len(profile)
    profile[profile >= 0.95 * len(lying)] = 0
    runs = runs_of(profile > 0.04 * profile.max())
    sizes = (runs[:, 1] - runs[:, 0]) * scale
    runs = runs[(sizes > 0.6 * letter) & (sizes > 0.6 * sizes.max(initial=0))]
    if len(runs) < 2:
        return []
    size, gaps = median((runs[:, 1] - runs[:, 0]).tolist()), runs[1:, 0] - runs[:-1, 1]
    if (
        box.is_steep
        and median(gaps.tolist()) < 0.3 * size
        and _is_side_label(reading, len(runs), size / lying.any(axis=1).sum())
    ):
        return []
    margin = min(0.25 * size, float(gaps.min()))
    return [upright.rows((top - margin) * scale, (bottom + margin) * scale) for top, bottom in runs.tolist()]


def _lines(reading: Reading, readings: Sequence[Reading], letter: float) -> list[LineBox]:
    """The close-set lines that a dropped capital has drawn a box over, unless they have boxes of their own.

    No blank parts them, but their middles are dark.
    """
    box = reading.line_box
    if box.spine or box.height < 2.6 * letter or reading.confidence > _SURE:
        return []
    profile = ink_mask(reading.crops[0].image).sum(axis=1)
    runs = runs_of(profile > 0.75 * profile.mean()) * box.height / len(profile)
    middles = [(top, bottom) for top, bottom in runs.tolist() if bottom - top > letter]
    if len(middles) < 2:
        return []
    others = measures([other.line_box for other in readings if other is not reading])[:2].T
    return [
        box.rows(top - 0.4 * (bottom - top), bottom + 0.4 * (bottom - top))
        for top, bottom in middles
        if not box.rows(top, bottom).covers(others).any()
    ]


def _is_side_label(reading: Reading, marks: int, slenderness: float) -> bool:
    """Whether close marks make a word, or are figures that lie on their sides, one to a mark."""
    text = reading.text.replace(" ", "")
    is_word = len(set(filter(str.isalpha, text))) >= 4 or sum(map(str.islower, text)) >= 2
    return reading.confidence > 0.9 and (
        is_word or (2 < marks <= len(text) <= 1.3 * marks and slenderness < 0.8)
    )
