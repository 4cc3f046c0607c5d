"""The white channels between a region's pieces of text, any of which may be a gutter."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pagemill.ocr.arrays import Floats, Indices, Mask
from pagemill.ocr.structure.pieces import Pieces

# The fewest entries in a column of a list.
LIST_LENGTH = 6
_MOST_CANDIDATES = 24


@dataclass(frozen=True)
class Channel:
    """Pieces on both sides of `x` with none across it, other than insets that the text flows around."""

    x: float
    members: Indices
    insets: Indices


def channels(pieces: Pieces, region: Indices) -> Iterator[Channel]:
    """The likeliest few, the one with the most text beside it first."""
    region = region[pieces.y[region].argsort(kind="stable")]
    wordy = pieces.wordy[region]
    is_display = wordy & (pieces.height[region] > 2.2 * pieces.unit)
    weighty = pieces.prose[region] | pieces.sentence[region] | is_display
    if np.count_nonzero(weighty) < 3 and np.count_nonzero(wordy) < 2 * LIST_LENGTH:
        return
    # Lines may overshoot a little, for pages are warped and typists overrun.
    slack = np.minimum(0.7 * pieces.unit + 0.01 * pieces.width[region], pieces.width[region] / 2)
    left, right = pieces.extents(region)
    left, right = left + slack, right - slack
    step = pieces.unit / 3
    edges = np.concatenate((np.floor(left[wordy] / step), np.ceil(right[wordy] / step)))
    places = np.array(sorted(set(edges.tolist()))) * step
    places = places[(places >= right.min()) & (places <= left.max())]
    if not len(places):
        return
    # Each place is a row, and each piece a column.
    x = places[:, None]
    before, after = right <= x, left >= x
    beside = before | after
    inset = ~beside & _is_flowed_around(pieces, region, left, right, x)
    runs = (~(beside | inset)).cumsum(axis=1) + _rules_above(pieces, region, x)
    stride = int(runs[:, -1].max()) + 1
    runs += stride * np.arange(len(places))[:, None]
    weights = np.where(weighty, 1.0, np.where(wordy, 0.4, 0.2)) + is_display
    lefts, rights = (np.bincount(runs.ravel(), (weights * side).ravel()) for side in (before, after))
    insets, least = np.bincount(runs[inset], minlength=len(lefts)), np.minimum(lefts, rights)
    found = ((least > 0) & (lefts + rights >= 4) & (insets <= 0.3 * least)).nonzero()[0]
    if not len(found):
        return
    scores = (lefts + rights + 0.1 * least - 2 * insets)[found].tolist()
    # Neighbouring places part the same pieces, which a sum over them shows.
    checksums = np.bincount(runs.ravel(), (np.sqrt(region + 2) * beside).ravel())
    keys = zip(checksums[found].tolist(), lefts[found].tolist(), strict=True)
    distinct: dict[tuple[float, float], tuple[float, int]] = {}
    for key, score, run in zip(keys, scores, found.tolist(), strict=True):
        distinct.setdefault(key, (-score, run))
    for _, run in sorted(distinct.values())[:_MOST_CANDIDATES]:
        place = run // stride
        own = runs[place] == run
        yield Channel(float(places[place]), region[own & beside[place]], region[own & inset[place]])


def _is_flowed_around(pieces: Pieces, region: Indices, left: Floats, right: Floats, x: Floats) -> Mask:
    """Whether each piece has prose close by on both sides of each `x`. The region runs from the top.

    Text flows around an inset. It stands close above and below a line that a stain has run across a gutter.
    """
    y, reach = pieces.y[region], 1.8 * pieces.unit
    first, end = y.searchsorted(y - reach, "right"), y.searchsorted(y + reach)
    # Each piece is a column, and its neighbours fill it.
    near = np.minimum(first + np.arange((end - first).max())[:, None], end - 1)
    lefts, rights, levels = left[near], right[near], y[near]
    kinds = np.array(((right < lefts) | (left > rights), y > levels, y < levels)) & pieces.prose[region][near]
    starts, ends = np.where(kinds, rights, np.inf).min(axis=1), np.where(kinds, lefts, -np.inf).max(axis=1)
    is_between = (x >= starts[0]) & (x <= ends[0])
    return np.asarray(is_between | ((x >= starts[1:].max(axis=0)) & (x <= ends[1:].min(axis=0))))


def _rules_above(pieces: Pieces, region: Indices, x: Floats) -> Indices | int:
    """For each `x` and each piece, how many of the rules above the piece divide a channel there."""
    rules, dividing = pieces.rules, _dividing_rules(pieces, region)
    if not len(dividing):
        return 0
    dividing = dividing[rules.y[dividing].argsort()]
    barring = (rules.left[dividing] < x - 2 * pieces.unit) & (rules.right[dividing] > x + 2 * pieces.unit)
    counts = np.zeros((len(x), len(dividing) + 1), np.intp)
    counts[:, 1:] = barring.cumsum(axis=1)
    return np.asarray(counts.take(rules.y[dividing].searchsorted(pieces.y[region]), axis=1))


def _dividing_rules(pieces: Pieces, region: Indices) -> Indices:
    """The level rules within a region, but for the top and bottom edges of pictures."""
    rules, x, y = pieces.rules, pieces.x[region], pieces.y[region]
    chosen: Indices = ((rules.y > y[0]) & (rules.y < y[-1])).nonzero()[0]
    if not len(chosen):
        return chosen
    distances = y - rules.y[chosen, None]
    near = (
        (x > rules.left[chosen, None])
        & (x < rules.right[chosen, None])
        & (np.abs(distances) < 8 * pieces.unit)
    )
    return np.compress((near & (distances < 0)).any(axis=1) & (near & (distances > 0)).any(axis=1), chosen)
