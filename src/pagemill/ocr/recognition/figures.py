"""Raised figures and fractions. The recogniser sets them on the line, or reads a per cent sign."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from statistics import median, median_high

import cv2
import numpy as np

from pagemill.cjk import mostly_cjk
from pagemill.engine.inference import Inference, Pixels
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.ocr.arrays import Floats, Indices, Mask, quantiles, runs_of
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.crops import Crop, crop_of, ink_mask, natural
from pagemill.ocr.recognition.decoding import Reading, read_crops
from pagemill.ocr.recognition.line_ink import LineInk, unpacked
from pagemill.ocr.recognition.marks import SMALLER, LineMarks, SpanMarks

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


def with_figures(
    pixels: Pixels, readings: Sequence[Reading], line_ink: LineInk, inference: Inference
) -> list[Reading]:
    """The ink begins with the readings' lines."""
    figures = [
        figure
        for line in _suspect_lines(readings, line_ink)
        for figure in _find(line, readings[line], pixels)
    ]
    crops = [[part] for figure in figures for part in figure.parts]
    boxes = [readings[figure.line].line_box for figure in figures for _ in figure.parts]
    parts = iter(read_crops(boxes, crops, inference))
    result = list(readings)
    for figure in figures:
        result[figure.line] = _mended(result[figure.line], figure, list(islice(parts, len(figure.parts))))
    return result


def _suspect_lines(readings: Sequence[Reading], line_ink: LineInk) -> list[int]:
    """The lines worth cutting anew for `_find`, by looser forms of its tests on the squeezed ink."""
    signs = {
        line: places
        for line, reading in enumerate(readings)
        if (places := [match.start() for match in _FIGURE.finditer(reading.text)])
        and not (reading.line_box.is_steep or mostly_cjk(reading.text))
    }
    if not signs:
        return []
    marks = SpanMarks(line_ink, line_ink.starts[list(signs)], line_ink.ends[list(signs)])
    if not len(marks.x):
        return []
    lines = marks.lines
    positions = np.concatenate([readings[line].positions[places] for line, places in signs.items()])
    columns = np.sort(line_ink.columns_at(np.repeat(list(signs), list(map(len, signs.values()))), positions))
    size = quantiles(marks.height, lines, len(readings), SMALLER)[lines]
    # The same in columns.
    span = size * ((line_ink.ends - line_ink.starts) / (line_ink.aspects * LINE_HEIGHT))[lines]

    def are_near(lefts: Floats, rights: Floats) -> Mask:
        return np.asarray(columns.searchsorted(rights) > columns.searchsorted(lefts))

    foot = quantiles(marks.bottom, lines, len(readings), 0.5)[lines]
    is_suspect = (
        (marks.height > 0.38 * size) & (marks.height < 0.85 * size) & (marks.bottom < foot - 0.12 * size)
    )
    is_suspect &= are_near(marks.left - 0.4 * span, marks.right + 0.4 * span)
    for mark in is_suspect.nonzero()[0].tolist():
        is_suspect[mark] = _may_be_raised(marks, mark, size[mark])
    is_bar = (marks.height < 0.25 * size) & (marks.width > 0.35 * span) & (marks.width < 1.7 * span)
    for bar in is_bar.nonzero()[0].tolist():
        ink = int(np.bitwise_or.reduce(line_ink.ink[marks.left[bar] : marks.right[bar]]))
        above, below = ink % (1 << int(marks.top[bar])), ink >> int(marks.bottom[bar])
        is_suspect[bar] = min(above.bit_count(), below.bit_count()) > 0.25 * size[bar]
    firsts, afters, right = marks.clusters()
    left, span = marks.left[firsts], span[firsts]
    is_sign = (right - left > 0.8 * span) & (right - left < 1.9 * span)
    is_sign &= are_near((left + right) / 2 - span, (left + right) / 2 + span)
    for sign in is_sign.nonzero()[0].tolist():
        own = slice(firsts[sign], afters[sign])
        rows = slice(min(marks.top[own].tolist()), max(marks.bottom[own].tolist()))
        if _from_slash(unpacked(line_ink.ink[left[sign] : right[sign]]).T[rows], 0.15, 0.85) is not None:
            is_suspect[firsts[sign]] = True
    return sorted(set(lines[is_suspect].tolist()))


def _may_be_raised(marks: SpanMarks, mark: int, size: float) -> bool:
    """Whether a mark stands higher than the letters around it, with nothing beneath it."""
    around = slice(max(mark - 6, 0), mark + 7)
    own = marks.lines[around] == marks.lines[mark]
    xs, bottom = marks.x[around], marks.bottom[mark]
    if ((xs > marks.left[mark]) & (xs < marks.right[mark]) & (marks.top[around] >= bottom)).any():
        return False
    feet = marks.bottom[around][own & (marks.height[around] > 0.55 * size)].tolist()
    return not feet or bool(bottom < median_high(feet) - 0.2 * size)


def _find(line: int, reading: Reading, pixels: Pixels) -> Iterator[_Figure]:
    marks = LineMarks(pixels, reading.line_box)
    if not len(marks.x):
        return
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

    signs = reading.positions[[match.start() for match in _FIGURE.finditer(reading.text)]] / marks.scale
    firsts, afters, rights = marks.clusters()
    widths = rights - marks.left[firsts]
    is_near = (np.abs(signs[:, None] - (rights - widths / 2)) < size).any(axis=0)
    for sign in (is_near & (widths > 0.85 * size) & (widths < 1.7 * size)).nonzero()[0].tolist():
        group = np.arange(firsts[sign], afters[sign])
        if halves := _halves(marks.mask_of(group)):
            free[group] = False
            yield figure(group, *halves)
    bars = (marks.height < 0.2 * size) & (marks.width > 0.4 * size) & (marks.width < 1.6 * size)
    for bar in np.flatnonzero(bars & free).tolist():
        if halves := _around_bar(pixels, reading.line_box, marks, bar):
            free[(marks.x > marks.left[bar]) & (marks.x < marks.right[bar])] = False
            yield figure(np.array([bar]), *halves)
    small = (marks.height > 0.42 * size) & (marks.height < 0.8 * size) & (marks.width < 3 * marks.height)
    high = np.flatnonzero(free & small & (marks.bottom < median(marks.bottom.tolist()) - 0.15 * size))
    high = high[[marks.bottom[i] < _baseline(marks, marks.x[i]) - 0.26 * size for i in high.tolist()]]
    if not len(high):
        return
    # The other figures of a raised number stand level with one that is clearly raised.
    level = np.abs(marks.bottom[:, None] - marks.bottom[high]) + np.abs(marks.top[:, None] - marks.top[high])
    close = (
        np.abs(marks.x[:, None] - marks.x[high]) < (marks.width[:, None] + marks.width[high]) / 2 + 0.3 * size
    )
    high = np.flatnonzero(free & ((level <= 0.15 * size) & close).any(axis=1))
    breaks = np.flatnonzero(marks.left[high[1:]] - marks.right[high[:-1]] > 0.3 * size) + 1
    for start, end in pairwise([0, *breaks.tolist(), len(high)]):
        group = high[start:end]
        left, right = marks.left[group[0]], marks.right[group].max()
        # The top of a broken letter has the rest beneath it.
        under = (marks.x > left) & (marks.x < right) & (marks.top >= marks.bottom[group].max() - 1)
        if not under.any() and ((signs > left - 0.5 * size) & (signs < right + 0.5 * size)).any():
            yield figure(group, marks.mask_of(group))


def _baseline(marks: LineMarks, x: float) -> float:
    """From the nearest letters, for a line may slope in its box."""
    letters = np.flatnonzero(marks.height > 0.55 * marks.size)
    return float(median(marks.bottom[letters[np.abs(marks.x[letters] - x).argsort()[:11]]].tolist()))


def _from_slash(mask: Pixels, lean: float, share: float) -> Floats | None:
    """How far each pixel is to the right of a slash, if one leans so much and has that share of ink."""
    height = len(mask)
    if height < 10:
        return None
    rim = height // 10 + 1
    foot, head = mask[-rim].tobytes().find(1) + 1, mask[rim - 1].tobytes().rfind(1) - 1
    if not foot or head - foot < lean * height:
        return None
    y, x = np.arange(height)[:, None], np.arange(mask.shape[1])
    across = x - (head + (foot - head) * (y - rim + 1) / max(height - 2 * rim + 1, 1))
    inked = (mask & (np.abs(across) <= 1.5))[rim:-rim].any(axis=1)
    return across if np.count_nonzero(inked) >= share * len(inked) else None


def _halves(mask: Pixels) -> tuple[Pixels, Pixels] | None:
    """What stands above and below a slash that runs through a whole sign, touching it or not."""
    if (across := _from_slash(mask, 0.35, 0.95)) is None:
        return None
    height = len(mask)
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
    sign = 255 - 255 * mask[y : y + height, x : x + width]
    image = cv2.copyMakeBorder(
        sign, margin, margin, 2 * margin, 2 * margin, cv2.BORDER_CONSTANT, value=(255,)
    )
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
