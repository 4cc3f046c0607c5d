"""Arithmetic on the values of many lines or words at once, each of which has any number of them."""

import numpy as np
from numpy.typing import NDArray

from pagemill.ocr.geometry import Floats

Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]


def offsets_of(counts: Indices | list[int]) -> Indices:
    """Where each group begins if all are set end to end, and where the last ends."""
    offsets = np.zeros(len(counts) + 1, np.intp)
    offsets[1:] = counts
    return offsets.cumsum()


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
