"""What the other stages need to know about writing systems."""

import re
from collections.abc import Sequence

_JUMBLE = re.compile("[a-zé][A-Z]|[A-Za-z][Α-ω∏]|[Α-ω∏][A-Za-z]")
_ASCII_MARKS = str.maketrans("。，、：；！？（）．十一〇", ".,,:;!?().+-O")


def with_latin_marks(text: str) -> str:
    """Replace the CJK punctuation that the recogniser may pick for a heavy or widely set Latin mark."""
    return text.translate(_ASCII_MARKS)


def is_jumbled(words: Sequence[str]) -> bool:
    """Whether many words mix alphabets or cases as no language does, like "ΓopogCKoé" for "Городской"."""
    return 4 * sum(_JUMBLE.search(word) is not None for word in words) > len(words)


def mixes_greek_and_latin(text: str) -> bool:
    """Whether a word does, as Greek comes out where the alphabet lacks its letters. A formula has fewer."""
    words = [] if text.isascii() else re.findall(r"[^\W\d_]{4,}", text)
    return any(len(re.findall("[Α-ω]", word)) >= 2 and re.search("[a-zà-ž]", word) for word in words)
