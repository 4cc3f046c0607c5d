"""The spellings that OCR commonly gives a word. Terms are in lower case, so `i` also stands for `I`."""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple


class _Swap(NamedTuple):
    """The less likely, the higher the cost. A page that has a confusion once tends to have it again."""

    piece: str
    other: str
    first_cost: int
    later_cost: int


def _swaps(groups: str, first_cost: int, later_cost: int) -> list[_Swap]:
    pairs = (pair for group in groups.split() for pair in permutations(group.split("/"), 2))
    return [_Swap(*pair, first_cost, later_cost) for pair in pairs]


# The long s is read as f. It never ends a word.
_LONG_S = _swaps("s/f", 2, 0)
_LOOK_ALIKE = [
    *_swaps("l/i/1 o/0 m/rn c/e", 2, 1),
    *_swaps("h/b h/li u/n u/ii m/in d/cl w/vv s/5 b/8", 3, 2),
]
# A short word gets less, as it would turn into many other words.
_MOST_COST = 6
_LONGEST_WORD = 40


class _Spelling(NamedTuple):
    cost: int
    text: str
    swaps: tuple[_Swap, ...]


def spellings(term: str, most: int, *, is_prefix: bool = False) -> list[str]:
    """The term, then its misreadings, the likeliest first."""
    if not 1 < len(term) <= _LONGEST_WORD:
        return [term]
    budget = min(len(term) + 1, _MOST_COST)
    # By how many of the term's letters they spell.
    beginnings: list[list[_Spelling]] = [[] for _ in range(len(term) + 1)]
    beginnings[0].append(_Spelling(0, "", ()))
    for place, letter in enumerate(term):
        swaps = list(_swaps_at(term, place, is_prefix))
        for cost, text, used in sorted(beginnings[place])[:most]:
            beginnings[place + 1].append(_Spelling(cost, text + letter, used))
            for swap in swaps:
                total = cost + (swap.later_cost if swap in used else swap.first_cost)
                if total <= budget:
                    spelt = _Spelling(total, text + swap.other, (*used, swap))
                    beginnings[place + len(swap.piece)].append(spelt)
    return list(dict.fromkeys(spelling.text for spelling in sorted(beginnings[-1])))[:most]


def _swaps_at(term: str, place: int, is_prefix: bool) -> Iterator[_Swap]:
    ends_word = place == len(term) - 1 and not is_prefix
    swaps = _LOOK_ALIKE if ends_word else _LONG_S + _LOOK_ALIKE
    return (swap for swap in swaps if term.startswith(swap.piece, place))
