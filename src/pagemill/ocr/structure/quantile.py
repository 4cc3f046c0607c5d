"""Quantiles of a few plain numbers, for which NumPy's take far longer than sorting them."""

from collections.abc import Iterable


def quantile(values: Iterable[float], share: float) -> float:
    """Interpolated between the two nearest values, of which there must be at least one."""
    ordered = sorted(values)
    place = share * (len(ordered) - 1)
    low, high = ordered[int(place)], ordered[min(int(place) + 1, len(ordered) - 1)]
    return low + (high - low) * (place % 1)
