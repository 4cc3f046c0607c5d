"""Dividing a page into regions in reading order, by finding the gutters between columns of prose.

A white channel is not enough to make a gutter, since tables have those too: what stands on either side
must read like running text. Everything that no gutter parts is later read row by row.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pagemill.ocr.geometry import Floats
from pagemill.ocr.scripts import count_cjk, is_cjk

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

_PROSE_LENGTH = 16
_LIST_LENGTH = 6
_MOST_CANDIDATES = 24
# How an index entry begins, however many page numbers follow.
_ENTRY = re.compile(r"[^\W\d_]{4}")


class Pieces:
    """Pieces of text with their boxes, in a frame where the text runs level from left to right."""

    def __init__(self, texts: Sequence[str], boxes: Floats) -> None:
        self.texts = texts
        self.left, self.top, self.right, self.bottom = boxes.T
        self.width = np.maximum(self.right - self.left, 1)
        self.height = np.maximum(self.bottom - self.top, 1)
        self.x, self.y = (self.left + self.right) / 2, (self.top + self.bottom) / 2
        lengths = np.array([len(text) + count_cjk(text) for text in texts])
        self.wordy = np.array([_ENTRY.match(text) is not None for text in texts], np.bool_)
        lettered = np.array([2 * sum(map(str.isalpha, text)) > len(text) for text in texts], np.bool_)
        self.wordy |= lettered
        self.prose = lettered & (lengths >= _PROSE_LENGTH)
        self.continues = np.array([_continues(text) for text in texts], np.bool_)
        self.unit = float(np.median(self.height[self.prose] if self.prose.any() else self.height))

    def extents(self, members: Indices) -> tuple[Floats, Floats]:
        """Left and right ends. The words of a headline count as one, lest a gutter slip between them."""
        left, right = self.left[members], self.right[members]
        large = np.flatnonzero(self.height[members] > 1.45 * self.unit)
        heights = self.height[members[large]]
        gaps = left[large] - right[large, None]
        joined = self.level(members[large], members[large], 0.3) & (gaps > -heights) & (gaps < heights)
        for first, second in large[np.argwhere(joined)].tolist():
            right[first], left[second] = max(right[first], right[second]), min(left[first], left[second])
        return left, right

    def level(self, some: Indices, others: Indices, slack: float = 0.5) -> Mask:
        """For each of `some` and each of `others`, whether the two stand in one row."""
        taller = np.maximum(self.height[some, None], self.height[others])
        return np.asarray(np.abs(self.y[some, None] - self.y[others]) < slack * taller)

    def bands(self, members: Indices, gap: float) -> list[Indices]:
        """Part pieces wherever a blank of `gap` line heights runs across all of them."""
        members = members[np.argsort(self.top[members], kind="stable")]
        blanks = self.top[members[1:]] - np.maximum.accumulate(self.bottom[members])[:-1]
        return np.split(members, np.flatnonzero(blanks > gap * self.unit) + 1)


@dataclass(frozen=True)
class _Channel:
    """Pieces on both sides of `x` with none across it, other than insets that the text flows around."""

    x: float
    members: Indices
    insets: Indices
    score: float


def regions(pieces: Pieces) -> list[Indices]:
    """Return every piece once, in regions that hold no further columns."""
    done: list[Indices] = []
    pending = [np.arange(len(pieces.texts))]
    while pending:
        region = pending.pop()
        if parts := _divide(pieces, region):
            pending += [part for part in reversed(parts) if len(part)]
        else:
            done.append(region)
    return done


def _continues(text: str) -> bool:
    """Whether a line seems to take up a sentence, or to leave one open."""
    return text[:1].islower() or text.endswith(("-", ",")) or (len(text) > 8 and is_cjk(text[-1]))


def _divide(pieces: Pieces, region: Indices) -> list[Indices] | None:
    channels = sorted(_channels(pieces, region), key=lambda channel: -channel.score)
    for channel in channels[:_MOST_CANDIDATES]:
        members = _trimmed(pieces, channel, region)
        insets = _whole_insets(pieces, channel.insets, members)
        members = members[~np.isin(members, insets)]
        on_left = pieces.x[members] < channel.x
        left, right = members[on_left], members[~on_left]
        if len(left) and len(right) and _are_columns(pieces, left, right):
            rest = np.setdiff1d(region, np.concatenate((members, insets)))
            above = pieces.y[rest] < np.median(pieces.y[members])
            return [rest[above], left, right, insets, rest[~above]]
    return None


def _channels(pieces: Pieces, region: Indices) -> Iterator[_Channel]:
    region = region[np.argsort(pieces.y[region], kind="stable")]
    prose = pieces.prose[region]
    wordy = pieces.wordy[region]
    if prose.sum() < 3 and wordy.sum() < 2 * _LIST_LENGTH:
        return
    # Lines may overshoot a little, for pages are warped and typists overrun.
    slack = np.minimum(0.7 * pieces.unit + 0.01 * pieces.width[region], pieces.width[region] / 2)
    left, right = pieces.extents(region)
    left, right = left + slack, right - slack
    step = pieces.unit / 3
    edges = np.concatenate((np.floor(left[wordy] / step), np.ceil(right[wordy] / step)))
    places = np.unique(edges) * step
    places = places[(places >= right.min()) & (places <= left.max())]
    y = pieces.y[region]
    beside = (np.abs(y[:, None] - y) < 1.8 * pieces.unit) & prose
    weights = np.where(prose, 1.0, np.where(wordy, 0.4, 0.2))
    seen = set()
    for x in places.tolist():
        before, after = right <= x, left >= x
        across = ~(before | after)
        crossing = beside[across]
        inset = np.zeros_like(across)
        inset[across] = (crossing & before).any(axis=1) & (crossing & after).any(axis=1)
        runs = np.cumsum(across & ~inset)
        lefts, rights = np.bincount(runs, weights * before), np.bincount(runs, weights * after)
        for run in np.flatnonzero((lefts > 0) & (rights > 0) & (lefts + rights >= 4)):
            members, insets = region[(runs == run) & ~across], region[(runs == run) & inset]
            key = members.tobytes(), lefts[run]
            if key not in seen and len(insets) <= 0.3 * min(lefts[run], rights[run]):
                seen.add(key)
                score = lefts[run] + rights[run] + 0.1 * min(lefts[run], rights[run]) - 2 * len(insets)
                yield _Channel(x, members, insets, score)


def _trimmed(pieces: Pieces, channel: _Channel, region: Indices) -> Indices:
    """Leave out what only happens to lie beside the gutter: tables, running heads and page numbers."""
    stretches: list[list[Indices]] = [[]]
    for band in pieces.bands(channel.members, 0.8):
        if _is_table(pieces, band, channel.x):
            stretches.append([])
        else:
            stretches[-1].append(band)
    bands = max(stretches, key=lambda stretch: sum(pieces.prose[band].sum() for band in stretch))
    if len(bands) > 1 and _is_margin(pieces, bands[0], channel.x):
        bands = bands[1:]
    if len(bands) > 1 and _is_margin(pieces, bands[-1], channel.x):
        last = bands[-1]
        gap = pieces.top[last].min() - pieces.bottom[bands[-2]].max()
        following = pieces.top[region][pieces.top[region] > pieces.y[last].max()] - pieces.bottom[last].max()
        if not len(following) or following.min() < 1.5 * gap:
            bands = bands[:-1]
    return np.concatenate(bands) if bands else region[:0]


def _whole_insets(pieces: Pieces, insets: Indices, members: Indices) -> Indices:
    """Add an inset's short lines, which do not reach across the gutter themselves."""
    if len(insets) < 2:
        return insets
    within = (pieces.left[members] > pieces.left[insets].min() - pieces.unit) & (
        pieces.right[members] < pieces.right[insets].max() + pieces.unit
    )
    return np.concatenate((insets, members[within & pieces.level(members, insets, 2.5).any(axis=1)]))


def _is_margin(pieces: Pieces, band: Indices, x: float) -> bool:
    if np.ptp(pieces.y[band]) > pieces.unit:
        return False
    sides = [side for side in (band[pieces.x[band] < x], band[pieces.x[band] >= x]) if len(side)]
    # Two headings belong to their columns, and so do the two page numbers of a spread.
    return len(sides) == 1 or pieces.wordy[sides[0]].all() != pieces.wordy[sides[1]].all()


def _is_table(pieces: Pieces, band: Indices, x: float) -> bool:
    left, right = band[pieces.x[band] < x], band[pieces.x[band] >= x]
    if len(left) < 2 or len(right) < 2:
        return False
    level = pieces.level(left, right, 0.4)
    paired = min(level.any(axis=0).mean(), level.any(axis=1).mean())
    return bool(paired >= 0.7 and pieces.prose[right].mean() < 0.2 and pieces.wordy[right].mean() <= 0.5)


def _are_columns(pieces: Pieces, left: Indices, right: Indices) -> bool:
    left, right = _facing(pieces, left, pieces.x), _facing(pieces, right, -pieces.x)
    if min(pieces.bottom[left].max(), pieces.bottom[right].max()) < max(
        pieces.top[left].min(), pieces.top[right].min()
    ):
        return False
    level = pieces.level(left, right, 0.3)
    in_rows = min(level.any(axis=0).mean(), level.any(axis=1).mean()) >= 0.8
    if _flows(pieces, left) and _flows(pieces, right):
        return True
    if not in_rows and all(pieces.prose[side].sum() >= max(3, 0.35 * len(side)) for side in (left, right)):
        return True
    if min(pieces.wordy[left].sum(), pieces.wordy[right].sum()) >= _LIST_LENGTH:
        staggered = max(level.any(axis=0).mean(), level.any(axis=1).mean()) < 0.5
        if staggered or _is_one_list(pieces, left, right):
            return True
    return _is_aside(pieces, left, right) or _is_aside(pieces, right, left)


def _facing(pieces: Pieces, side: Indices, nearness: Floats) -> Indices:
    """The pieces of one side that have no other between them and the gutter."""
    hidden = pieces.level(side, side) & (nearness[side] > nearness[side, None])
    return side[~hidden.any(axis=1)]


def _flows(pieces: Pieces, side: Indices) -> bool:
    """Whether lines are running text: long, and either of one width or breaking in mid-sentence."""
    prose = side[pieces.prose[side]]
    if len(prose) < max(2, 0.35 * len(side)):
        return False
    full = pieces.width[prose] > 0.85 * pieces.width[prose].max()
    return bool(pieces.continues[prose].mean() >= 0.3 or full.sum() >= max(4, 0.6 * len(side)))


def _is_one_list(pieces: Pieces, left: Indices, right: Indices) -> bool:
    """Whether an alphabetical list, such as an index, runs down one side and on down the other."""
    entries = []
    for side in left, right:
        flush = side[
            pieces.wordy[side] & (pieces.left[side] < np.quantile(pieces.left[side], 0.2) + pieces.unit / 2)
        ]
        entries.append([pieces.texts[i].casefold() for i in flush[np.argsort(pieces.y[flush])].tolist()])
    first, second = entries
    if min(len(first), len(second)) < _LIST_LENGTH or first[-2] >= second[1]:
        return False
    return all(sum(a < b for a, b in pairwise(side)) >= 0.8 * (len(side) - 1) for side in entries)


def _is_aside(pieces: Pieces, side: Indices, body: Indices) -> bool:
    """Whether `side` is a marginal note, a caption or the short end of an article, next to running text."""
    if len(body) < 4 or not _flows(pieces, body) or pieces.wordy[side].mean() < 0.6:
        return False
    if len(side) == 1:
        return bool(pieces.prose[side[0]] and pieces.continues[side[0]])
    # Hanging labels, such as the speakers of a play, stand singly and belong to their rows.
    stacked = pieces.level(side, side, 1.8).sum(axis=1) > 1
    return bool(stacked.mean() >= 0.7 and len(side) < 0.7 * len(body))
