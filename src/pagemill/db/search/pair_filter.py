"""A Bloom filter of a page's neighbouring terms, for phrases on PostgreSQL.

GIN knows which pages have a term, but not where. Without the filter, a rare phrase of common words
would have the text of nearly every page fetched and unpacked; with it, about one page in a hundred.
"""

import zlib
from collections.abc import Iterable, Sequence
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from pagemill.db.search.query import Phrase

_BITS_PER_PAIR = 10
# The filter has to fit in its row.
_MOST_BYTES = 7000
# In one test, which is made for every page that has the terms.
_MOST_PAIRS = 12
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


def sql_test(runs: Iterable[Phrase]) -> str:
    """Conditions on the column `pairs`, each after an AND, that a page with all the runs meets."""
    neighbours = dict.fromkeys(pair for run in runs for pair in pairwise(run))
    tests, left = [], _MOST_PAIRS
    for first, second in neighbours:
        count = len(first.spellings) * len(second.spellings)
        if count <= left and not (first.is_prefix or second.is_prefix):
            tests.append(" OR ".join(map(_has_pair, product(first.spellings, second.spellings))))
            left -= count
    return "".join(f" AND ({test})" for test in tests)


def _has_pair(pair: tuple[str, str]) -> str:
    bits = _hashes([term.encode() for term in pair])
    return " AND ".join(f"get_bit(pairs, {bit} % (8 * length(pairs))) = 1" for bit in bits)
