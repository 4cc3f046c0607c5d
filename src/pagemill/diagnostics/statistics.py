"""Order statistics of timings."""

import math
from collections.abc import Iterable


def percentile(values: Iterable[float], percent: int) -> float:
    """By nearest rank, so that the answer is a time that was really measured."""
    ordered = sorted(values)
    return ordered[math.ceil(len(ordered) * percent / 100) - 1]
