"""Bilevel images with 64 pixels to a word, and their morphology."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import Pixels
from pagemill.ocr.arrays import Indices

Words = NDArray[np.uint64]

DOWN, ACROSS = 0, 1


@dataclass(frozen=True, slots=True)
class Bitmap:
    """`words[i, y]` holds row `y` from column `64 * i` on, lowest bit first. A row ends in a spare 0.

    The filters take a line of `size` pixels along an axis, and treat it and the borders as OpenCV does.
    """

    words: Words
    width: int

    @classmethod
    def of(cls, image: Pixels | NDArray[np.bool_]) -> "Bitmap":
        """The pixels that are not 0."""
        height, width = image.shape
        rows = np.zeros((height, 8 * (width // 64 + 1)), np.uint8)
        rows[:, : (width + 7) // 8] = np.packbits(image, axis=1, bitorder="little")
        return cls(np.ascontiguousarray(rows.view("<u8").T), width)

    @property
    def height(self) -> int:
        return int(self.words.shape[1])

    def pixels(self) -> Pixels:
        return self.crop(0, 0, self.width, self.height)

    def crop(self, x: int, y: int, width: int, height: int) -> Pixels:
        """The pixels of a box as 0 and 1, as far as it lies in the image."""
        right = min(x + width, self.width)
        rows = np.ascontiguousarray(self.words[x // 64 : right // 64 + 1, y : y + height].T)
        bits = np.unpackbits(rows.view(np.uint8), axis=1, bitorder="little")
        return bits[:, x % 64 : x % 64 + max(right - x, 0)]

    def __bool__(self) -> bool:
        return bool(self.words.any())

    def __and__(self, other: "Bitmap") -> "Bitmap":
        return Bitmap(self.words & other.words, self.width)

    def __or__(self, other: "Bitmap") -> "Bitmap":
        return Bitmap(self.words | other.words, self.width)

    def __sub__(self, other: "Bitmap") -> "Bitmap":
        return Bitmap(self.words & ~other.words, self.width)

    def __invert__(self) -> "Bitmap":
        return self._clipped(~self.words)

    def dilated(self, size: int, axis: int, anchor: int | None = None) -> "Bitmap":
        """Each pixel looks `anchor` pixels back, by default half the size, and the rest ahead."""
        ahead = size - 1 - (size // 2 if anchor is None else anchor)
        if axis == DOWN:
            return Bitmap(_dilated_down(self.words, size, ahead), self.width)
        return self._clipped(_dilated_across(self.words, size, ahead))

    def eroded(self, size: int, axis: int) -> "Bitmap":
        return ~(~self).dilated(size, axis)

    def opened(self, size: int, axis: int) -> "Bitmap":
        return eroded.dilated(size, axis) if (eroded := self.eroded(size, axis)) else eroded

    def closed(self, size: int, axis: int) -> "Bitmap":
        return self.dilated(size, axis).eroded(size, axis) if self else self

    def within(self, boxes: Iterable[Sequence[int]]) -> "Bitmap":
        """What lies in any of the boxes, each a left, top, width and height."""
        kept = np.zeros(self.words.shape, np.uint64)
        for x, y, width, height in boxes:
            row = (((1 << width) - 1) << x).to_bytes(8 * len(kept), "little")
            kept[:, y : y + height] |= np.frombuffer(row, "<u8")[:, None]
        return Bitmap(self.words & kept, self.width)

    def without(self, x: Indices, y: Indices) -> "Bitmap":
        words = self.words.copy()
        np.bitwise_and.at(words, (x >> 6, y), ~(np.uint64(1) << (x & 63).astype(np.uint64)))
        return Bitmap(words, self.width)

    def reaches(self, x: Indices, y: Indices) -> tuple[Indices, Indices]:
        """How many pixels in a row are set from each given one upwards, and from it downwards."""
        count, height = self.words.shape
        changes = np.zeros((count, height + 1), np.uint64)
        changes[:, :-1] = self.words
        changes[:, 1:] ^= self.words
        places = set_bits(changes)
        word, row = np.divmod(places >> 6, height + 1)
        edges = np.sort((64 * word + (places & 63)) * (height + 1) + row)
        given = x * (height + 1) + y
        passed = edges.searchsorted(given, "right")
        edges, is_set = np.append(edges, 0), passed & 1
        return (given - edges[passed - 1] + 1) * is_set, (edges[passed] - given) * is_set

    def _clipped(self, words: Words) -> "Bitmap":
        words[-1] &= (1 << self.width % 64) - 1
        return Bitmap(words, self.width)


def _dilated_down(given: Words, size: int, ahead: int) -> Words:
    (count, height), back = given.shape, size - 1 - ahead
    words = np.zeros((count, height + size - 1), np.uint64)
    words[:, back : back + height] = given
    flat = words.ravel()
    for step in _doublings(size, size):
        flat[:-step] |= flat[step:]
    return words[:, :height].copy()


def _dilated_across(given: Words, size: int, ahead: int) -> Words:
    skipped, bits = divmod(ahead, 64)
    words = np.zeros((len(given) + skipped + 1, given.shape[1]), np.uint64)
    words[: len(given)] = given
    for step in _doublings(size, 63):
        carried = words[:-1] >> (64 - step)
        words |= words << step
        words[1:] |= carried
    return np.asarray(words[skipped:-1] >> bits | words[skipped + 1 :] << (64 - bits), np.uint64)


def _doublings(size: int, most: int) -> Iterator[int]:
    """The shifts, of at most `most`, that draw a pixel out to a line of `size`."""
    done = 1
    while done < size:
        yield (step := min(done, size - done, most))
        done += step


def set_bits(words: Words) -> Indices:
    """The place of each bit that is set, in ascending order."""
    octets = words.ravel().view(np.uint8)
    used = (octets != 0).nonzero()[0]
    bits = np.unpackbits(octets.take(used), bitorder="little").view(np.bool_).nonzero()[0]
    places: Indices = (used << 3).take(bits >> 3)
    places += bits & 7
    return places
