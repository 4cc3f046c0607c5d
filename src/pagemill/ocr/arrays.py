"""Array types, and arithmetic on many ranges or groups at once, such as the words of all lines."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def offsets_of(counts: Indices | list[int]) -> Indices:
    """Where each group begins if all are set end to end, and where the last ends."""
    offsets = np.zeros(len(counts) + 1, np.intp)
    offsets[1:] = counts
    return offsets.cumsum()


def spread(starts: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """For every index in any of the ranges: which range it is in, and the index."""
    own = np.arange(len(starts)).repeat(counts)
    return own, np.arange(len(own)) + (starts + counts - counts.cumsum())[own]


def pairs_near(places: Floats, reaches: Floats, others: Floats) -> tuple[Indices, Indices]:
    """The indices of each place, in ascending order, and of each of the `others` within its reach."""
    order = others.argsort(kind="stable")
    ordered = others[order]
    starts = ordered.searchsorted(places - reaches)
    own, found = spread(starts, ordered.searchsorted(places + reaches, "right") - starts)
    return own, order[found]


def runs_of(flags: NDArray[np.bool_ | np.uint8]) -> Indices:
    """The start and end of each stretch that is true."""
    framed = np.concatenate(([False], flags != 0, [False]))
    return np.flatnonzero(framed[1:] != framed[:-1]).reshape(-1, 2)


def quantile(values: Sequence[float] | NDArray[np.number], share: float) -> float:
    """Interpolated between the two nearest values. NumPy's own takes far longer than sorting them."""
    ordered = np.sort(values) if isinstance(values, np.ndarray) else sorted(values)
    place = share * (len(ordered) - 1)
    low, high = float(ordered[int(place)]), float(ordered[min(int(place) + 1, len(ordered) - 1)])
    return low + (high - low) * (place % 1)


def quantiles(values: Floats | Indices, groups: Indices, count: int, share: float) -> Floats:
    """For each of `count` groups, the value that so great a share of its values precede, or 0 if it has none.

    No value is negative.
    """
    sizes = np.bincount(groups, minlength=count)
    if not len(values):
        return np.zeros(count)
    order = (groups * (values.max() + 1) + values).argsort()
    ranks = sizes.cumsum() - sizes + (sizes * share + 1e-9).astype(np.intp)
    return np.where(sizes > 0, values[order.take(ranks, mode="clip")], 0.0)


def weighted_median(values: Sequence[float] | Floats, weights: Sequence[float] | Floats) -> float:
    order = np.argsort(values, kind="stable")
    running = np.cumsum(np.asarray(weights)[order])
    return float(np.asarray(values)[order[np.searchsorted(running, running[-1] / 2)]])
