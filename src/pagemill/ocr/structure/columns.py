"""Dividing a page into regions in reading order, by finding the gutters between columns of prose.

A white channel is not enough to make a gutter, since tables have those too: what stands on either side
must read like running text, unless rules show that the sides are independent. A rule across a gutter ends
it. Everything that no gutter parts is later read row by row.
"""

from itertools import pairwise
from statistics import median

import numpy as np

from pagemill.ocr.arrays import Floats, Indices, Mask, quantile
from pagemill.ocr.structure.channels import LIST_LENGTH, Channel, channels
from pagemill.ocr.structure.pieces import Pieces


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
    for channel in channels(pieces, region):
        is_ruled = _is_ruled(pieces, channel)
        members = _trimmed(pieces, channel, region, is_ruled)
        insets = _whole_insets(pieces, channel.insets, members)
        members = _without(pieces, members, insets)
        on_left = pieces.x[members] < channel.x
        left, right = members[on_left], members[~on_left]
        if not (len(left) and len(right)):
            continue
        if not _are_columns(pieces, left, right, is_ruled):
            continue
        rest = np.sort(_without(pieces, region, np.concatenate((members, insets))))
        if is_ruled or not _is_river(pieces, left, right, rest):
            above = pieces.y[rest] < median(pieces.y[members].tolist())
            return [rest[above], left, right, insets, rest[~above]]
    return None


def _without(pieces: Pieces, some: Indices, others: Indices) -> Indices:
    kept = np.ones(len(pieces.texts), np.bool_)
    kept[others] = False
    return some[kept[some]]


def _share(mask: Mask | np.bool_) -> float:
    return int(np.count_nonzero(mask)) / mask.size


def _paired(pieces: Pieces, left: Indices, right: Indices, slack: float) -> list[float]:
    """The share of each side's pieces that are level with one of the other side, the smaller first."""
    level = pieces.level(left, right, slack)
    return sorted((_share(level.any(axis=0)), _share(level.any(axis=1))))


def _is_ruled(pieces: Pieces, channel: Channel) -> bool:
    """Whether a rule runs down the channel, or several level ones stop at it from one side."""
    rules, members, unit = pieces.rules, channel.members, pieces.unit
    on_left = pieces.x[members] < channel.x
    if not (len(rules.x) or len(rules.y)) or not 0 < np.count_nonzero(on_left) < len(members):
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
    across = across[pieces.height[across] < 1.3 * median(pieces.height[members].tolist())]
    gaps = np.maximum(
        pieces.top[members].min() - pieces.bottom[across], pieces.top[across] - pieces.bottom[members].max()
    )
    return bool((gaps < 0.6 * pieces.unit).any())


def _trimmed(pieces: Pieces, channel: Channel, region: Indices, is_ruled: bool) -> Indices:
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
        is_apart = not len(following) or following.min() < 1.5 * gap
        if is_apart and not _ends_column(pieces, last, np.concatenate(bands[:-1]), channel.x):
            bands = bands[:-1]
    return np.concatenate(bands) if bands else region[:0]


def _ends_column(pieces: Pieces, band: Indices, above: Indices, x: float) -> bool:
    """Whether a lone line of prose follows those on its side at their usual pitch, however wide that is."""
    side = above[(pieces.x[above] < x) == (pieces.x[band[0]] < x)]
    if len(band) > 1 or not pieces.prose[band[0]] or len(side) < 3:
        return False
    levels = np.sort(pieces.y[side]).tolist()
    return bool(pieces.y[band[0]] - levels[-1] < 1.25 * median([b - a for a, b in pairwise(levels)]))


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
    are_values = _share(pieces.prose[right]) < 0.2 and _share(pieces.wordy[right]) <= 0.5
    return are_values and _paired(pieces, left, right, 0.4)[0] >= 0.7


def _are_columns(pieces: Pieces, left: Indices, right: Indices, is_ruled: bool) -> bool:
    left, right = _facing(pieces, left, pieces.x), _facing(pieces, right, -pieces.x)
    if min(pieces.bottom[left].max(), pieces.bottom[right].max()) < max(
        pieces.top[left].min(), pieces.top[right].min()
    ):
        return False
    if _flows(pieces, left) and _flows(pieces, right):
        return True
    if all(len(side) >= 2 and _share(pieces.sentence[side]) >= 0.8 for side in (left, right)):
        return True
    if _is_flanked(pieces, left, right) or _is_flanked(pieces, right, left):
        return True
    # In a ruled table, every entry of one column has its row in the other.
    fewer, more = _paired(pieces, left, right, 0.3)
    in_rows, independent, staggered = fewer >= 0.8, more < 0.8, more < 0.5
    if is_ruled and independent and all(_share(pieces.wordy[side]) >= 0.5 for side in (left, right)):
        return True
    if not in_rows and all(pieces.prose[side].sum() >= max(3, 0.35 * len(side)) for side in (left, right)):
        return True
    are_lists = min(pieces.wordy[left].sum(), pieces.wordy[right].sum()) >= LIST_LENGTH
    if are_lists and (staggered or _is_one_list(pieces, left, right)):
        return True
    return _is_aside(pieces, left, right) or _is_aside(pieces, right, left)


def _is_flanked(pieces: Pieces, title: Indices, side: Indices) -> bool:
    """Whether `title` is display type with a stack of small lines beside it, as a masthead is."""
    large = title[pieces.height[title] > 2.2 * median(pieces.height[side].tolist())]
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
    return bool(_share(pieces.continues[prose]) >= 0.3 or full.sum() >= max(4, 0.6 * len(side)))


def _is_one_list(pieces: Pieces, left: Indices, right: Indices) -> bool:
    """Whether an alphabetical list, such as an index, runs down one side and on down the other."""
    entries = []
    for side in left, right:
        flush = side[
            pieces.wordy[side] & (pieces.left[side] < quantile(pieces.left[side], 0.2) + pieces.unit / 2)
        ]
        entries.append([pieces.texts[i].casefold() for i in flush[np.argsort(pieces.y[flush])].tolist()])
    first, second = entries
    if min(len(first), len(second)) < LIST_LENGTH or first[-2] >= second[1]:
        return False
    return all(sum(a < b for a, b in pairwise(side)) >= 0.8 * (len(side) - 1) for side in entries)


def _is_aside(pieces: Pieces, side: Indices, body: Indices) -> bool:
    """Whether `side` is a marginal note, a caption or the short end of an article, next to running text."""
    if len(body) < 4 or not _flows(pieces, body) or _share(pieces.wordy[side]) < 0.6:
        return False
    if len(side) == 1:
        return bool(pieces.prose[side[0]] and pieces.continues[side[0]])
    # The labels of a form stand beside their values, whatever text there is further up.
    beside = body[pieces.level(side, body).any(axis=0)]
    if len(beside) >= len(side) and not (pieces.prose[beside] | pieces.wordy[beside]).any():
        return False
    # Hanging labels, such as the speakers of a play, stand singly and belong to their rows.
    stacked = pieces.level(side, side, 1.8).sum(axis=1) > 1
    return bool(_share(stacked) >= 0.7 and len(side) < 0.7 * len(body))
