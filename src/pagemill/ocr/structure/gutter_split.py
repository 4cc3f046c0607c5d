"""Parting lines that the detector, or a PDF, ran across a narrow gutter.

A line parted in error is joined again when rows are formed, so this errs on the side of parting.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

import numpy as np

from pagemill.ocr.arrays import Floats, Indices, Mask
from pagemill.ocr.geometry import rotate
from pagemill.ocr.structure.rows import mean_confidence
from pagemill.ocr.structure.words import word_boxes
from pagemill.results import Line, Quad, Word

_RULES = frozenset("|丨│")
# In line heights.
_WIDE_GAP, _REACH = 0.7, 8
# Typewriting lines up its spaces by chance, but hardly ever over so many lines.
_ALIGNED_LINES = 9
# How many gaps are held against their neighbourhood at once, and how many cells of a grid are told apart.
_BATCH, _MOST_CELLS = 64, 65521


def split_at_gutters(lines: Sequence[Line], angle: float, *, is_native: bool = False) -> list[Line]:
    """Part each line at any gap that goes on through the lines above it or those below."""
    # On a scan a bar may be a misread rule. In a PDF's own text it is a character like any other.
    rules = () if is_native else _RULES
    words = [[word for word in line.words if word.text not in rules] for line in lines]
    counts = [len(own) for own in words]
    firsts = np.array([0, *counts]).cumsum()
    if firsts[-1] < 2:
        return list(lines)
    owners = np.arange(len(lines)).repeat(counts)
    unit = max(median([math.dist(line.quad[0], line.quad[3]) for line in lines]), 1)
    boxes = word_boxes([word for own in words for word in own]) / unit
    x, y = rotate((boxes[:, :2] + boxes[:, 2:]) / 2, -angle).T
    half = (boxes[:, 2:] - boxes[:, :2])[:, int(abs(math.sin(angle)) > 0.7)] / 2
    cuts: dict[int, list[int]] = {}
    for index in sorted(_words_after_gutters(x - half, x + half, y, firsts[owners])):
        cuts.setdefault(int(owners[index]), []).append(index - int(firsts[owners[index]]))
    parted = []
    for index, line in enumerate(lines):
        if index not in cuts:
            parted.append(line)
            continue
        # A bar in a gutter is a rule, and one between the words of a part is text.
        places = [place for place, word in enumerate(line.words) if word.text not in rules]
        for start, end in pairwise([0, *cuts[index], len(places)]):
            parted.append(line_part(line.quad, line.words[places[start] : places[end - 1] + 1]))
    return parted


def _words_after_gutters(left: Floats, right: Floats, y: Floats, openers: Indices) -> Iterator[int]:
    """Take every word's place in line heights, and the index of the word that opens its line."""
    opens = openers == np.arange(len(left))
    gaps = np.zeros(len(left))
    gaps[1:] = left[1:] - right[:-1]
    gaps[opens] = 0
    usual = np.bincount(openers, gaps)[openers] / np.maximum(np.bincount(openers)[openers] - 1, 1)
    wide = (gaps > _WIDE_GAP) & ((gaps > 1.3 * usual) | (gaps == usual))
    # A rule can fill most of a gutter, which then shows only by the lines that start beyond it.
    on_margin = (_count_near(left, y, opens, 3) >= 4) & (left - left[openers] > _REACH)
    aligned = _count_near(left, y, np.ones_like(opens), 0.8) >= 7
    middles = left - gaps / 2

    def at_gutters(own: Indices) -> Indices:
        """Each gap is a row, and each word that stands above or below any of them a column."""
        near = ((right > (middles[own] - gaps[own]).min() - 3) & (left < left[own].max() + 3)).nonzero()[0]
        lefts, rights, middle, down = left[near], right[near], middles[own, None], y[near] - y[own, None]
        blocks = (lefts < middle) & (rights > middle)
        top = np.where(blocks & (down < 0), down, -np.inf).max(axis=1, keepdims=True)
        bottom = np.where(blocks & (down > 0), down, np.inf).min(axis=1, keepdims=True)
        long: Indices = (bottom - top > _REACH).nonzero()[0]
        own, middle, down, top, bottom = own[long], middle[long], down[long], top[long], bottom[long]
        if not len(own):
            return own
        free = (down > np.maximum(top + 0.5, -3 * _REACH)) & (down < np.minimum(bottom - 0.5, 3 * _REACH))
        before = (free & (rights <= middle) & (rights > middle - gaps[own, None] - 3)).sum(axis=1)
        offsets = np.where(free & (lefts >= middle), np.abs(lefts - left[own, None]), np.inf)
        flush = np.where(on_margin[own, None], (offsets < 1.5) & opens[near], offsets < 0.3)
        # A line that spans the columns may have a space over the gutter too, but it stands apart from them.
        adjoins = (flush & (np.abs(down) < 2) & (near != own[:, None])).any(axis=1)
        is_open = wide[own] & ((offsets < 3).sum(axis=1) >= 4)
        is_flush = adjoins & ((offsets < 0.3).sum(axis=1) >= np.where(on_margin[own], 3, _ALIGNED_LINES))
        return np.compress((before >= 4) & (is_open | is_flush), own)

    candidates = ((gaps > 0) & (wide | on_margin | aligned)).nonzero()[0]
    candidates = candidates[left[candidates].argsort()]
    for start in range(0, len(candidates), _BATCH):
        yield from at_gutters(candidates[start : start + _BATCH]).tolist()


def _count_near(x: Floats, y: Floats, chosen: Mask, width: float) -> Indices:
    """For each point, how many of the chosen ones share its cell in a grid of narrow, tall cells."""
    shifts = np.array([[0], [0.5]])
    columns, rows = (np.floor(place + shifts).astype(np.intp) for place in (x / width, y / (3 * _REACH)))
    columns, rows = columns - columns.min(), rows - rows.min()
    # Four grids, of which three are shifted by half a cell.
    cells = 4 * (columns[:, None] * (rows.max() + 1) + rows).reshape(4, -1) + np.arange(4)[:, None]
    if (size := cells.max() + 1) > _MOST_CELLS:
        cells, size = cells % _MOST_CELLS, _MOST_CELLS
    return np.asarray(np.bincount(cells[:, chosen].ravel(), minlength=size)[cells].max(axis=0))


def line_part(quad: Quad, words: Sequence[Word]) -> Line:
    """The stretch of a line that holds some of its words."""
    (x0, y0), (x1, y1), _, _ = quad
    dx, dy = x1 - x0, y1 - y0
    reaches = [(x - x0) * dx + (y - y0) * dy for word in words for x, y in (word.box[:2], word.box[2:])]
    start, end = (min(max(n / max(dx * dx + dy * dy, 1), 0), 1) for n in (min(reaches), max(reaches)))
    a, b, c, d = [
        (round(x + share * dx), round(y + share * dy))
        for (x, y), share in zip(quad, (start, end - 1, end - 1, start), strict=True)
    ]
    return Line(" ".join([word.text for word in words]), mean_confidence(words), (a, b, c, d), tuple(words))
