"""Raised figures and fractions. The recogniser sets them on the line, or reads a per cent sign."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.cjk import mostly_cjk
from pagemill.engine.inference import Inference, Pixels
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.crops import Crop, crop_of, ink_mask, natural, runs_of
from pagemill.ocr.recognition.decoding import Reading, read_crops
from pagemill.ocr.recognition.marks import LineMarks

Indices = NDArray[np.intp]

_FIGURE = re.compile("[0-9%¼½¾⁰¹²³⁴-⁹]")
_RAISED = str.maketrans("0123456789-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻")
_FRACTIONS = {unicodedata.normalize("NFKC", sign): sign for sign in "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"}
_SURE = 0.9


@dataclass(frozen=True)
class _Figure:
    """Between two distances along a line: a picture of a raised number, or of a fraction's two numbers."""

    line: int
    left: float
    right: float
    slack: float
    parts: tuple[Crop, ...]
    is_negative: bool


def with_figures(pixels: Pixels, readings: Sequence[Reading], inference: Inference) -> list[Reading]:
    figures = [
        figure
        for index, reading in enumerate(readings)
        if _FIGURE.search(reading.text) and not reading.line_box.is_steep and not mostly_cjk(reading.text)
        for figure in _find(index, reading, pixels)
    ]
    crops = [[part] for figure in figures for part in figure.parts]
    boxes = [readings[figure.line].line_box for figure in figures for _ in figure.parts]
    parts = iter(read_crops(boxes, crops, inference))
    result = list(readings)
    for figure in figures:
        result[figure.line] = _mended(result[figure.line], figure, list(islice(parts, len(figure.parts))))
    return result


def _find(line: int, reading: Reading, pixels: Pixels) -> Iterator[_Figure]:
    marks = LineMarks(pixels, reading)
    size = marks.size
    free = np.ones(len(marks.x), np.bool_)

    def figure(group: Indices, *parts: Pixels) -> _Figure:
        left, right = marks.left[group].min() * marks.scale, marks.right[group].max() * marks.scale
        before = max(group[0] - 1, 0)
        is_dash = marks.width[before] > 2 * marks.height[before]
        is_negative = bool(
            is_dash and marks.bottom[before] < marks.bottom[group[0]] - 0.2 * marks.height[group[0]]
        )
        return _Figure(
            line, left, right, 0.15 * size * marks.scale, tuple(map(_enlarged, parts)), is_negative
        )

    if not size:
        return
    signs = marks.columns[[match.start() for match in _FIGURE.finditer(reading.text)]]
    reached = np.maximum.accumulate(marks.right)
    for group in np.split(np.arange(len(free)), np.flatnonzero(marks.left[1:] >= reached[:-1]) + 1):
        left, right = marks.left[group[0]], reached[group[-1]]
        is_near = (
            0.85 * size < right - left < 1.7 * size and (np.abs(signs - (left + right) / 2) < size).any()
        )
        if is_near and (halves := _halves(marks.mask_of(group))):
            free[group] = False
            yield figure(group, *halves)
    bars = (marks.height < 0.2 * size) & (marks.width > 0.4 * size) & (marks.width < 1.6 * size)
    for bar in np.flatnonzero(bars & free).tolist():
        if halves := _around_bar(pixels, reading.line_box, marks, bar):
            free[(marks.x > marks.left[bar]) & (marks.x < marks.right[bar])] = False
            yield figure(np.array([bar]), *halves)
    small = (marks.height > 0.42 * size) & (marks.height < 0.8 * size) & (marks.width < 3 * marks.height)
    high = np.flatnonzero(free & small & (marks.bottom < np.median(marks.bottom) - 0.15 * size))
    high = np.array([i for i in high if marks.bottom[i] < marks.baseline(marks.x[i]) - 0.26 * size], np.intp)
    # The other figures of a raised number stand level with one that is clearly raised.
    level = np.abs(marks.bottom[:, None] - marks.bottom[high]) + np.abs(marks.top[:, None] - marks.top[high])
    close = (
        np.abs(marks.x[:, None] - marks.x[high]) < (marks.width[:, None] + marks.width[high]) / 2 + 0.3 * size
    )
    high = np.flatnonzero(free & ((level <= 0.15 * size) & close).any(axis=1))
    for group in np.split(
        high, np.flatnonzero(marks.left[high[1:]] - marks.right[high[:-1]] > 0.3 * size) + 1
    ):
        if len(group):
            # The top of a broken letter has the rest beneath it.
            under = (marks.x > marks.left[group].min()) & (marks.x < marks.right[group].max())
            if not (under & (marks.top >= marks.bottom[group].max() - 1)).any():
                yield figure(group, marks.mask_of(group))


def _halves(mask: Pixels) -> tuple[Pixels, Pixels] | None:
    """What stands above and below a slash that runs through a whole sign, touching it or not."""
    height = len(mask)
    y, x = np.indices(mask.shape)
    rim = height // 10 + 1
    if height < 10:
        return None
    foot, head = np.flatnonzero(mask[-rim])[:1], np.flatnonzero(mask[rim - 1])[-1:]
    if not (len(foot) and len(head)):
        return None
    foot, head = foot[0] + 1, head[0] - 1
    across = x - (head + (foot - head) * (y - rim + 1) / max(height - 2 * rim + 1, 1))
    if head - foot < 0.35 * height or (mask & (np.abs(across) <= 1.5))[rim:-rim].any(axis=1).mean() < 0.95:
        return None
    stroke = 0.07 * height + 0.5
    halves = (mask & (across < -stroke)).view(np.uint8), (mask & (across > stroke)).view(np.uint8)
    (_, _, _, upper), (_, top, _, lower) = (cv2.boundingRect(half) for half in halves)
    is_fraction = (
        min(upper, lower) > 0.4 * height and max(upper, lower) < 0.75 * height and top > 0.25 * height
    )
    return halves if is_fraction else None


def _around_bar(pixels: Pixels, box: LineBox, marks: LineMarks, bar: int) -> tuple[Pixels, Pixels] | None:
    """What stands close above and below a short level bar. It may reach out of the line's box."""
    columns, top, bottom = slice(marks.left[bar], marks.right[bar]), marks.top[bar], marks.bottom[bar]
    rows = marks.mask[:, columns].max(axis=1)
    if box.spine or min(rows[:top].sum(), rows[bottom:].sum()) < 0.3 * marks.size:
        return None
    around = box.part(columns.start * marks.scale, columns.stop * marks.scale)
    middle, reach = (top + bottom) / 2 * marks.scale, 1.1 * marks.size * marks.scale
    mask = ink_mask(natural(pixels, around.rows(middle - reach, middle + reach)))
    runs = runs_of(mask.max(axis=1))
    index = int(np.abs(runs.mean(axis=1) - len(mask) / 2).argmin())
    if not 0 < index < len(runs) - 1 or np.diff(runs.ravel())[
        [2 * index - 1, 2 * index + 1]
    ].max() > 0.15 * len(mask):
        return None
    return mask[slice(*runs[index - 1])], mask[slice(*runs[index + 1])]


def _enlarged(mask: Pixels) -> Crop:
    x, y, width, height = cv2.boundingRect(mask)
    margin = height // 4
    image = 255 - 255 * np.pad(mask[y : y + height, x : x + width], ((margin,), (2 * margin,)))
    return crop_of(cv2.GaussianBlur(image, (3, 3), 0), 1)


def _mended(reading: Reading, figure: _Figure, parts: Sequence[Reading]) -> Reading:
    left, right, slack = figure.left, figure.right, figure.slack
    start, end = np.searchsorted(reading.positions, (left - slack, right + slack)).tolist()
    numbers = [part.text.replace(" ", "") for part in parts]
    confidence = min(part.confidence for part in parts)
    is_sure = confidence > _SURE and all(number.isascii() and number.isdigit() for number in numbers)
    if len(parts) == 1:
        # The two readings must agree, or a quotation mark could become a figure.
        places = [m.start() for m in re.finditer(f"(?={re.escape(numbers[0])})", reading.text)]
        middles = {i: reading.positions[i : i + len(numbers[0])].mean() for i in places if is_sure}
        near = [i for i, middle in middles.items() if left - 2 * slack < middle < right + 2 * slack]
        if not near:
            return reading
        first = min(near, key=lambda i: abs(middles[i] - (left + right) / 2))
        last = first + len(numbers[0])
        first -= reading.text[first - 1 : first] in ("-", "−") and figure.is_negative
        text = reading.text[:first] + reading.text[first:last].translate(_RAISED) + reading.text[last:]
        return replace(reading, text=text)
    own = [i for i in range(start, end) if reading.printed[i]]
    if is_sure and 0 < int(numbers[0]) < int(numbers[1]):
        fraction = "⁄".join(numbers)
        start, end = (own[0], own[-1] + 1) if own else (start, start)
        # Without a sign of its own, a fraction is parted from the whole number before it.
        apart = " " if reading.text[start - 1 : start].isdigit() else ""
        return reading.spliced(
            start, end, _FRACTIONS.get(fraction, apart + fraction), confidence, (left + right) / 2
        )
    read = "".join(reading.text[i] for i in own)
    is_per_cent = read.count("%") == 1 and not (is_sure and "0" not in numbers)
    is_plausible = is_per_cent or any(sign in "¼½¾/" or sign.isalpha() for sign in read)
    return reading if is_plausible else replace(reading, omissions=reading.omissions + 1)
