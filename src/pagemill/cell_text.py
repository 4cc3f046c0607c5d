"""How a table cell's text follows from its printed lines, when a page is read and when it is corrected."""

import re
from collections.abc import Iterable, Sequence

from pagemill.cjk import is_cjk

_LEADERS = re.compile(r"(?:[.·]{3,}|…{2,}|_{3,}|-{4,})$|^(?:[.·]{4,}|…{2,})")
_FILLERS = frozenset(".·…|丨│")
# Two or three dots alone are how a table says "not known".
_NOT_KNOWN = ("..", "...", "…")


def is_filler(word: str) -> bool:
    """Whether it is nothing but dots, or a piece of a rule."""
    return _FILLERS.issuperset(word)


def may_have_leaders(word: str) -> bool:
    return word[:1] in _FILLERS or word.endswith(("..", "··", "……", "__", "--"))


def without_leaders(word: str) -> str:
    if word in _NOT_KNOWN or not may_have_leaders(word):
        return word
    return "" if is_filler(word) else _LEADERS.sub("", word)


def cell_line_text(words: Sequence[str]) -> str:
    """Without leaders, and without the pieces of rules at its ends. A bar between two words is text."""
    kept = list(map(without_leaders, words))
    written = [index for index, word in enumerate(kept) if word]
    for index in range(written[0], written[-1]) if written else ():
        if words[index] == "|":
            kept[index] = "|"
    return " ".join(filter(None, kept))


def join_cell_lines(lines: Iterable[str]) -> str:
    """A hyphen stays, as few of those in tables are the printer's."""
    text = ""
    for line in filter(None, lines):
        is_broken = len(text) > 2 and text[-1] in "-/" and text[-2].isalnum()
        text += line if not text or is_broken or (is_cjk(text[-1]) and is_cjk(line[0])) else f" {line}"
    return text
