"""The spellings that OCR commonly gives a word. Terms are in lower case, so `i` also stands for `I`."""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

_LOOK_ALIKE = (
    "l i 1",
    "o 0",
    "m rn",
    "c e",
    "h b",
    "u n",
    "d cl",
    "w vv",
    "h li",
    "u ii",
    "m in",
    "s 5",
    "b 8",
)
# The long s is read as f. It never ends a word.
_LONG_S = "s f"
# For each piece of a word: what may stand in its place, and the kind of that confusion.
_SWAPS = [(a, b, kind) for kind in (_LONG_S, *_LOOK_ALIKE) for a, b in permutations(kind.split(), 2)]
# With more than one kind of confusion, a short word turns into too many other words.
_SHORT_WORD = 4
_LONGEST_WORD = 40


class _Spelling(NamedTuple):
    """They sort by likelihood: a page that has a confusion once tends to have it again."""

    kind_count: int
    swaps: int
    text: str
    kinds: frozenset[str]


def spellings(term: str, most: int, *, is_prefix: bool = False) -> list[str]:
    """The term, then its likeliest misreadings: those with the long s and up to two kinds of confusion."""
    if not 1 < len(term) <= _LONGEST_WORD:
        return [term]
    most_kinds = 1 if len(term) <= _SHORT_WORD else 2
    # By how many of the term's letters they spell.
    beginnings: list[list[_Spelling]] = [[] for _ in range(len(term) + 1)]
    beginnings[0].append(_Spelling(0, 0, "", frozenset()))
    for place, letter in enumerate(term):
        swaps = list(_swaps_at(term, place, is_prefix))
        for start in sorted(beginnings[place])[:most]:
            beginnings[place + 1].append(start._replace(text=start.text + letter))
            for piece, other, kind in swaps:
                kinds = start.kinds if kind == _LONG_S else start.kinds | {kind}
                if len(kinds) <= most_kinds:
                    spelt = _Spelling(len(kinds), start.swaps + 1, start.text + other, kinds)
                    beginnings[place + len(piece)].append(spelt)
    return list(dict.fromkeys(spelling.text for spelling in sorted(beginnings[-1])))[:most]


def _swaps_at(term: str, place: int, is_prefix: bool) -> Iterator[tuple[str, str, str]]:
    ends_word = place == len(term) - 1 and not is_prefix
    for piece, other, kind in _SWAPS:
        if term.startswith(piece, place) and not (kind == _LONG_S and ends_word):
            yield piece, other, kind
