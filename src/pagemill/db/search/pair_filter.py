"""A Bloom filter of a page's neighbouring terms, for phrases on PostgreSQL.

GIN knows which pages have a term, but not where. Without the filter, a rare phrase of common words
would have the text of nearly every page fetched and unpacked; with it, about one page in a hundred.
"""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_BITS_PER_PAIR = 10
# The filter has to fit in its row.
_MOST_BYTES = 7000
_MIXERS = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93, 0xFF51AFD7ED558CCD], dtype=np.uint64
)


def _hashes(terms: Sequence[bytes]) -> NDArray[np.uint64]:
    single = np.fromiter(map(zlib.crc32, terms), np.uint64, len(terms))
    pairs = single[:-1] << np.uint64(32) | single[1:]
    hashes: NDArray[np.uint64] = np.outer(pairs, _MIXERS).ravel() >> np.uint64(33)
    return hashes


def pair_filter(text: str) -> bytes:
    terms = text.encode().split()
    bits = np.zeros(8 * min(len(terms) * _BITS_PER_PAIR // 8 + 1, _MOST_BYTES), dtype=bool)
    bits[_hashes(terms) % np.uint64(len(bits))] = True
    return np.packbits(bits, bitorder="little").tobytes()


def probes(phrase: Sequence[str]) -> list[int]:
    """The bits, modulo a filter's length, that are set if its page has the phrase."""
    return [int(bit) for bit in _hashes([term.encode() for term in phrase])]
