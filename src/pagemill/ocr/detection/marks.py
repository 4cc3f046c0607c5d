"""The connected marks of a bitmap, found from its runs, so that blank paper costs next to nothing."""

from dataclasses import dataclass

import numpy as np

from pagemill.ocr.arrays import Indices, spread
from pagemill.ocr.detection.bitmap import Bitmap, Words, set_bits

# Each halves the depth of the trees. So many flatten those of letters, and leave only the tall marks.
_JUMPS = 4


@dataclass(frozen=True, slots=True)
class Marks:
    """The runs of set pixels, row by row, and for each the mark that it is a part of.

    Marks are numbered in the order of their first runs, which `firsts` has. Corners that touch connect.
    """

    x: Indices
    y: Indices
    lengths: Indices
    labels: Indices
    firsts: Indices

    def boxes(self) -> tuple[Indices, Indices, Indices, Indices]:
        """Each mark's left, top, width and height."""
        left, top = self.x[self.firsts], self.y[self.firsts]
        right, bottom = left.copy(), top.copy()
        np.minimum.at(left, self.labels, self.x)
        np.maximum.at(right, self.labels, self.x + self.lengths)
        np.maximum.at(bottom, self.labels, self.y)
        return left, top, right - left, bottom + 1 - top

    def areas(self) -> Indices:
        areas = np.zeros(len(self.firsts), np.intp)
        np.add.at(areas, self.labels, self.lengths)
        return areas

    def runs(self, picked: Indices) -> Indices:
        """Some of the runs, as `find_runs` gives them."""
        return np.array((self.x[picked], self.y[picked], self.lengths[picked]))


def find_runs(bitmap: Bitmap) -> Indices:
    """Three rows: the x, y and length of each run of set pixels."""
    places = set_bits(_changes(bitmap))
    y, x = np.divmod(places[::2], 64 * len(bitmap.words))
    return np.array((x, y, places[1::2] - places[::2]))


def pixels_of(runs: Indices) -> tuple[Indices, Indices]:
    """The x and y of every pixel in the runs."""
    own, x = spread(runs[0], runs[2])
    return x, runs[1][own]


def find_marks(bitmap: Bitmap) -> Marks:
    changes, stride = _changes(bitmap), 64 * len(bitmap.words)
    starts, ends = np.ascontiguousarray(set_bits(changes).reshape(-1, 2).T)
    roots = _roots(starts, ends, changes, stride)
    firsts = (roots == np.arange(len(roots))).nonzero()[0]
    numbers = np.empty_like(roots)
    numbers[firsts] = np.arange(len(firsts))
    y = starts // stride
    return Marks(starts - y * stride, y, ends - starts, numbers.take(roots), firsts)


def _changes(bitmap: Bitmap) -> Words:
    """Row after row, a bit at the start of each run and one past its end."""
    words = bitmap.words.T.ravel()
    changes = np.asarray(words ^ words << 1, np.uint64)
    changes[1:] ^= words[:-1] >> 63
    return changes


def _roots(starts: Indices, ends: Indices, changes: Words, stride: int) -> Indices:
    """For each run, the first run of its mark."""
    # The first run that ends no sooner than just above a run's start is the first that may touch it.
    above = _bits_before(changes, np.maximum(starts - stride, 0)) >> 1
    limits = ends - stride
    roots = _followed(np.where(starts.take(above) <= limits, above, np.arange(len(starts))))
    # A run that touches further ones above it joins their trees to its own.
    forks = (starts.take(above[:-1] + 1) <= limits[:-1]).nonzero()[0]
    forks = np.append(forks, np.arange(len(starts))[-1:])
    further = above[forks] + 1
    own, others = spread(further, np.maximum(starts.searchsorted(limits[forks], "right") - further, 0))
    first, second = roots[forks[own]], roots[others]
    joined, linked = np.arange(len(starts)), np.concatenate((first, second))
    while (apart := first != second).any():
        first, second = first[apart], second[apart]
        np.minimum.at(joined, np.maximum(first, second), np.minimum(first, second))
        parents = joined[linked]
        while ((higher := joined[parents]) != parents).any():
            joined[linked] = parents = higher
        first, second = joined[first], joined[second]
    return joined.take(roots)


def _followed(parents: Indices) -> Indices:
    """The root of each node of a forest."""
    for _ in range(_JUMPS):
        parents = parents.take(parents)
    deep = (parents.take(parents) != parents).nonzero()[0]
    above = parents[deep]
    while ((higher := parents.take(above)) != above).any():
        parents[deep] = above = higher
    return parents


def _bits_before(words: Words, places: Indices) -> Indices:
    word = places >> 6
    later = np.bitwise_count(words.take(word) >> (places & 63).view(np.uint64))
    return np.asarray(np.bitwise_count(words).cumsum(dtype=np.intp).take(word) - later, np.intp)
