"""Dividing a page into regions in reading order, by finding the gutters between columns of prose.

A white channel is not enough to make a gutter, since tables have those too: what stands on either side
must read like running text, unless rules show that the sides are independent. A rule across a gutter ends
it. Everything that no gutter parts is later read row by row.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pagemill.ocr.geometry import Floats
from pagemill.ocr.structure.pieces import Indices, Pieces

_LIST_LENGTH = 6
_MOST_CANDIDATES = 24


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


def _divide(pieces: Pieces, region: Indices) -> list[Indices] | None:
    channels = sorted(_channels(pieces, region), key=lambda channel: -channel.score)
    for channel in channels[:_MOST_CANDIDATES]:
        is_ruled = _is_ruled(pieces, channel)
        members = _trimmed(pieces, channel, region, is_ruled)
        insets = _whole_insets(pieces, channel.insets, members)
        members = members[~np.isin(members, insets)]
        on_left = pieces.x[members] < channel.x
        left, right = members[on_left], members[~on_left]
        if not (len(left) and len(right)):
            continue
        rest = np.setdiff1d(region, np.concatenate((members, insets)))
        if _are_columns(pieces, left, right, is_ruled) and (
            is_ruled or not _is_river(pieces, left, right, rest)
        ):
            above = pieces.y[rest] < np.median(pieces.y[members])
            return [rest[above], left, right, insets, rest[~above]]
    return None


def _is_ruled(pieces: Pieces, channel: _Channel) -> bool:
    """Whether a rule runs down the channel, or several level ones stop at it from one side."""
    rules, members, unit = pieces.rules, channel.members, pieces.unit
    on_left = pieces.x[members] < channel.x
    if on_left.all() or not on_left.any():
        return False
    start, end = pieces.right[members[on_left]].max() - unit, pieces.left[members[~on_left]].min() + unit
    top = max(pieces.top[members[side]].min() for side in (on_left, ~on_left))
    bottom = min(pieces.bottom[members[side]].max() for side in (on_left, ~on_left))
    shared = np.minimum(rules.bottom, bottom) - np.maximum(rules.top, top)
    if bottom > top and shared[(rules.x > start) & (rules.x < end)].clip(0).sum() > 0.5 * (bottom - top):
        return True
    within = (rules.y > top) & (rules.y < bottom) & (rules.right - rules.left > 6 * unit)
    ending = rules.y[within & (rules.right > start - unit) & (rules.right < end)]
    starting = rules.y[within & (rules.left > start) & (rules.left < end + unit)]
    alone = np.abs(ending[:, None] - starting) > unit / 2
    return bool(min(alone.all(axis=0).sum(), alone.all(axis=1).sum()) >= 2)


def _is_river(pieces: Pieces, left: Indices, right: Indices, rest: Indices) -> bool:
    """Whether a channel is only wide spaces that line up by chance, within a paragraph."""
    start, end = pieces.right[left].max(), pieces.left[right].min()
    members = np.concatenate((left, right))
    if end - start > 1.5 * pieces.unit or np.ptp(pieces.y[members]) > 12 * pieces.unit:
        return False
    across = rest[(pieces.left[rest] < start) & (pieces.right[rest] > end)]
    across = across[pieces.height[across] < 1.3 * np.median(pieces.height[members])]
    gaps = np.maximum(
        pieces.top[members].min() - pieces.bottom[across], pieces.top[across] - pieces.bottom[members].max()
    )
    return bool((gaps < 0.6 * pieces.unit).any())


def _dividing_rules(pieces: Pieces, region: Indices) -> Indices:
    """The level rules within a region, but for the top and bottom edges of pictures."""
    rules, y = pieces.rules, pieces.y[region]
    chosen = np.flatnonzero((rules.y > y.min()) & (rules.y < y.max()))
    under = (pieces.x[region] > rules.left[chosen, None]) & (pieces.x[region] < rules.right[chosen, None])
    distances = np.where(under, y - rules.y[chosen, None], np.nan)
    before = np.where(distances < 0, -distances, np.inf).min(axis=1)
    after = np.where(distances > 0, distances, np.inf).min(axis=1)
    return np.compress(np.maximum(before, after) < 8 * pieces.unit, chosen)


def _channels(pieces: Pieces, region: Indices) -> Iterator[_Channel]:
    region = region[np.argsort(pieces.y[region], kind="stable")]
    prose = pieces.prose[region]
    wordy = pieces.wordy[region]
    is_display = wordy & (pieces.height[region] > 2.2 * pieces.unit)
    weighty = prose | pieces.sentence[region] | is_display
    if weighty.sum() < 3 and wordy.sum() < 2 * _LIST_LENGTH:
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
    near = (np.abs(y[:, None] - y) < 1.8 * pieces.unit) & prose
    # Text flows around an inset. It stands close above and below a line that a stain has run across a gutter.
    neighbours = [
        near & where
        for where in ((right[:, None] < left) | (left[:, None] > right), y[:, None] > y, y[:, None] < y)
    ]
    rules, dividing = pieces.rules, _dividing_rules(pieces, region)
    weights = np.where(weighty, 1.0, np.where(wordy, 0.4, 0.2)) + is_display
    seen = set()
    for x in places.tolist():
        before, after = right <= x, left >= x
        across = ~(before | after)
        inset = np.zeros_like(across)
        beside, above, below = (
            (n[across] & before).any(axis=1) & (n[across] & after).any(axis=1) for n in neighbours
        )
        inset[across] = beside | (above & below)
        barring = dividing[
            (rules.left[dividing] < x - 2 * pieces.unit) & (rules.right[dividing] > x + 2 * pieces.unit)
        ]
        runs = np.cumsum(across & ~inset) + np.searchsorted(np.sort(rules.y[barring]), y)
        lefts, rights = np.bincount(runs, weights * before), np.bincount(runs, weights * after)
        for run in np.flatnonzero((lefts > 0) & (rights > 0) & (lefts + rights >= 4)):
            members, insets = region[(runs == run) & ~across], region[(runs == run) & inset]
            key = members.tobytes(), lefts[run]
            if key not in seen and len(insets) <= 0.3 * min(lefts[run], rights[run]):
                seen.add(key)
                score = lefts[run] + rights[run] + 0.1 * min(lefts[run], rights[run]) - 2 * len(insets)
                yield _Channel(x, members, insets, score)


def _trimmed(pieces: Pieces, channel: _Channel, region: Indices, is_ruled: bool) -> Indices:
    """Leave out what only happens to lie beside the gutter: tables, running heads and page numbers."""
    stretches: list[list[Indices]] = [[]]
    for band in pieces.bands(channel.members, 0.8):
        if not is_ruled and _is_table(pieces, band, channel.x):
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


def _are_columns(pieces: Pieces, left: Indices, right: Indices, is_ruled: bool) -> bool:
    left, right = _facing(pieces, left, pieces.x), _facing(pieces, right, -pieces.x)
    if min(pieces.bottom[left].max(), pieces.bottom[right].max()) < max(
        pieces.top[left].min(), pieces.top[right].min()
    ):
        return False
    level = pieces.level(left, right, 0.3)
    in_rows = min(level.any(axis=0).mean(), level.any(axis=1).mean()) >= 0.8
    if _flows(pieces, left) and _flows(pieces, right):
        return True
    if all(len(side) >= 2 and pieces.sentence[side].mean() >= 0.8 for side in (left, right)):
        return True
    if _is_flanked(pieces, left, right) or _is_flanked(pieces, right, left):
        return True
    # In a ruled table, every entry of one column has its row in the other.
    independent = max(level.any(axis=0).mean(), level.any(axis=1).mean()) < 0.8
    if is_ruled and independent and all(pieces.wordy[side].mean() >= 0.5 for side in (left, right)):
        return True
    if not in_rows and all(pieces.prose[side].sum() >= max(3, 0.35 * len(side)) for side in (left, right)):
        return True
    if min(pieces.wordy[left].sum(), pieces.wordy[right].sum()) >= _LIST_LENGTH:
        staggered = max(level.any(axis=0).mean(), level.any(axis=1).mean()) < 0.5
        if staggered or _is_one_list(pieces, left, right):
            return True
    return _is_aside(pieces, left, right) or _is_aside(pieces, right, left)


def _is_flanked(pieces: Pieces, title: Indices, side: Indices) -> bool:
    """Whether `title` is display type with a stack of small lines beside it, as a masthead is."""
    large = title[pieces.height[title] > 2.2 * np.median(pieces.height[side])]
    is_display = pieces.width[large].sum() > 0.5 * pieces.width[title].sum()
    return bool(
        is_display and pieces.wordy[large].any() and pieces.level(large, side, 0.6).any(axis=0).sum() >= 3
    )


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
