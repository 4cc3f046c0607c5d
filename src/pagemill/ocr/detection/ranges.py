"""Many ranges of indices in one array, which pairs things with their neighbours and not with all others."""

import numpy as np

from pagemill.ocr.detection.bitmap import Indices
from pagemill.ocr.geometry import Floats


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
