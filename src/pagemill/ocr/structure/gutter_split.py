"""Parting lines that the detector, or a PDF, ran across a narrow gutter.

A line parted in error is joined again when rows are formed, so this errs on the side of parting.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from pagemill.ocr.geometry import Floats, rotate
from pagemill.results import Line, Word

_RULES = ("|", "丨", "│")
# In line heights.
_WIDE_GAP, _REACH = 0.7, 8
# Typewriting lines up its spaces by chance, but hardly ever over so many lines.
_ALIGNED_LINES = 9


def split_at_gutters(lines: Sequence[Line], angle: float, *, is_native: bool = False) -> list[Line]:
    """Part each line at any gap that goes on through the lines above it or those below."""
    # On a scan a bar may be a misread rule. In a PDF's own text it is a character like any other.
    rules = () if is_native else _RULES
    words = [[word for word in line.words if word.text not in rules] for line in lines]
    firsts = np.cumsum([0, *map(len, words)])
    if firsts[-1] < 2:
        return list(lines)
    owners = np.repeat(np.arange(len(lines)), np.diff(firsts))
    quads = np.array([line.quad for line in lines], np.float64)
    unit = max(float(np.median(np.hypot(*(quads[:, 3] - quads[:, 0]).T))), 1)
    boxes = np.array([word.box for own in words for word in own], np.float64) / unit
    x, y = rotate((boxes[:, :2] + boxes[:, 2:]) / 2, -angle).T
    half = (boxes[:, 2:] - boxes[:, :2])[:, int(abs(np.sin(angle)) > 0.7)] / 2
    cuts: dict[int, list[int]] = {}
    for index in _words_after_gutters(x - half, x + half, y, firsts[owners]):
        cuts.setdefault(int(owners[index]), []).append(index - int(firsts[owners[index]]))
    parted = []
    for index, line in enumerate(lines):
        if index not in cuts:
            parted.append(line)
            continue
        # A bar in a gutter is a rule, and one between the words of a part is text.
        places = [place for place, word in enumerate(line.words) if word.text not in rules]
        for start, end in pairwise([0, *cuts[index], len(places)]):
            parted.append(line_part(quads[index], line.words[places[start] : places[end - 1] + 1]))
    return parted


def _words_after_gutters(left: Floats, right: Floats, y: Floats, openers: NDArray[np.intp]) -> Iterator[int]:
    """Take every word's place in line heights, and the index of the word that opens its line."""
    opens = openers == np.arange(len(left))
    gaps = np.where(opens, 0, left - np.roll(right, 1))
    usual = np.bincount(openers, gaps)[openers] / np.maximum(np.bincount(openers)[openers] - 1, 1)
    wide = (gaps > _WIDE_GAP) & ((gaps > 1.3 * usual) | (gaps == usual))
    # A rule can fill most of a gutter, which then shows only by the lines that start beyond it.
    on_margin = (_count_near(left, y, opens, 3) >= 4) & (left - left[openers] > _REACH)
    aligned = _count_near(left, y, np.ones_like(opens), 0.8) >= 7
    for index in np.flatnonzero((gaps > 0) & (wide | on_margin | aligned)).tolist():
        gap, middle, down = gaps[index], left[index] - gaps[index] / 2, y - y[index]
        blockers = down[(left < middle) & (right > middle)]
        top, bottom = blockers[blockers < 0].max(initial=-np.inf), blockers[blockers > 0].min(initial=np.inf)
        if bottom - top <= _REACH:
            continue
        free = (down > max(top + 0.5, -3 * _REACH)) & (down < min(bottom - 0.5, 3 * _REACH))
        before = np.count_nonzero(free & (right <= middle) & (right > middle - gap - 3))
        offsets = np.where(free & (left >= middle), np.abs(left - left[index]), np.inf)
        flush = (offsets < 1.5) & opens if on_margin[index] else offsets < 0.3
        # A line that spans the columns may have a space over the gutter too, but it stands apart from them.
        adjoins = (flush & (np.abs(down) < 2)).sum() > flush[index]
        is_open = wide[index] and (offsets < 3).sum() >= 4
        is_flush = adjoins and (offsets < 0.3).sum() >= (3 if on_margin[index] else _ALIGNED_LINES)
        if before >= 4 and (is_open or is_flush):
            yield index


def _count_near(x: Floats, y: Floats, chosen: NDArray[np.bool_], width: float) -> NDArray[np.intp]:
    """For each point, how many of the chosen ones share its cell in a grid of narrow, tall cells."""
    counts = np.zeros(len(x), np.intp)
    for across, down in product((0.0, 0.5), repeat=2):
        keys = np.floor(x / width + across) * 1e6 + np.floor(y / (3 * _REACH) + down)
        _, cells = np.unique(keys, return_inverse=True)
        counts = np.maximum(counts, np.bincount(cells[chosen], minlength=len(x))[cells])
    return counts


def line_part(quad: Floats, words: Sequence[Word]) -> Line:
    """The stretch of a line that holds some of its words."""
    along = quad[1] - quad[0]
    corners = np.array([word.box for word in words], np.float64).reshape(-1, 2)
    shares = ((corners - quad[0]) @ along / max(along @ along, 1)).clip(0, 1)
    start, end = shares.min() * along, (shares.max() - 1) * along
    a, b, c, d = ((x, y) for x, y in np.rint(quad + np.array([start, end, end, start])).astype(int).tolist())
    confidence = np.average(
        [word.confidence for word in words], weights=[len(word.text) or 1 for word in words]
    )
    return Line(
        " ".join(word.text for word in words), round(float(confidence), 3), (a, b, c, d), tuple(words)
    )
