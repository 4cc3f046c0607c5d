"""Text to terms. Pages and queries pass through here alike, so neither database interprets any text."""

import re
import unicodedata
from collections.abc import Sequence

# The index is asked about runs of at most this many terms; longer phrases are checked on the page itself.
RUN = 3
_LONGEST_TERM = 100
# A term to both databases that no query can hold, so no phrase runs across it.
_GAP = "¶"
# PostgreSQL takes 1 MB of distinct terms a row. A broadsheet has about 50,000 characters.
_MOST_CHARACTERS = 200_000

# Fraktur's double hyphen is read as "=" or "¬".
_HYPHENS = tuple("-\u00ad\u2010\u2011\u2013\u2e17¬=")
# Thai, Lao, Myanmar, Khmer, Chinese, Japanese and Korean, where a space need not part two words.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]"
)
# Latin, Greek and Cyrillic accents, Hebrew and Arabic points, and variation selectors.
# Other marks, such as Japanese voicing and Indic vowels, make a different word.
_ACCENTS = re.compile(
    "[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u0670"
    "\ufe00-\ufe0f\ufe20-\ufe2f\U000e0100-\U000e01ef]"
)
_HALF_WIDTH_KANA = re.compile("[\uff66-\uff9f]+")
_OVERLONG = re.compile(rf"(\S{{{_LONGEST_TERM}}})")
# Letters that Unicode does not take apart, and the letter that stands for an apostrophe.
_PLAIN = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "ʼ": " "}
)


class _Folding(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __missing__(self, code: int) -> str:
        self[code] = folded = _fold(chr(code))
        return folded


def _fold(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf" and character != "\u200b":
        return ""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", character).casefold()).translate(_PLAIN)
    kept = "".join(
        c if unicodedata.category(c)[0] in "LMN" else " " for c in unicodedata.normalize("NFC", bare)
    )
    kept = _UNSPACED.sub(r" \g<0> ", kept)
    # A footnote's number or a trade mark is no part of the word before it.
    return f" {kept} " if category in ("No", "So") else kept


_FOLDING = _Folding()


def terms(text: str) -> list[str]:
    """Words without case, accents and punctuation. In CJK text each character is a term."""
    if not text.isascii():
        text = _HALF_WIDTH_KANA.sub(lambda kana: unicodedata.normalize("NFKC", kana[0]), text)
        text = unicodedata.normalize("NFC", text)
    folded = text.translate(_FOLDING)
    found = folded.split()
    if len(folded) > _LONGEST_TERM and max(map(len, found), default=0) > _LONGEST_TERM:
        return _OVERLONG.sub(r"\1 ", folded).split()
    return found


class PageTerms:
    """A page's terms as printed. `breaks` are the places of those that a line-end hyphen follows."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.terms: list[str] = []
        self.line_starts: list[int] = []
        self.breaks: set[int] = set()
        hyphenated = False
        for line in lines:
            found = terms(line)
            if hyphenated and found and _can_join(self.terms[-1], found[0]):
                self.breaks.add(len(self.terms) - 1)
            hyphenated = bool(found) and line.rstrip().endswith(_HYPHENS)
            self.line_starts.append(len(self.terms))
            self.terms += found

    def for_index(self) -> str:
        """The text with its broken words mended, then each break as printed, amid its neighbours.

        Nothing on the page tells "exam-ple" from "well-known", so both readings are indexed.
        """
        mended = self.terms.copy()
        as_printed: list[str] = []
        for place in sorted(self.breaks, reverse=True):
            mended[place : place + 2] = [mended[place] + mended[place + 1]]
            as_printed += [_GAP, *self.terms[max(0, place + 1 - RUN) : place + 1 + RUN]]
        if self.breaks:
            mended = [term[: 2 * _LONGEST_TERM] for term in mended]
        return " ".join(mended + as_printed)[:_MOST_CHARACTERS].rstrip()


def index_entry(lines: Sequence[str]) -> str:
    """`PageTerms.for_index`, for which only the two lines at a hyphen need to stay apart."""
    parts: list[list[str]] = []
    was_hyphenated = was_at_hyphen = False
    for line in lines:
        is_hyphenated = line.rstrip().endswith(_HYPHENS)
        is_at_hyphen = is_hyphenated or was_hyphenated
        if is_at_hyphen or was_at_hyphen or not parts:
            parts.append([])
        parts[-1].append(line)
        was_hyphenated, was_at_hyphen = is_hyphenated, is_at_hyphen
    return PageTerms([" ".join(part) for part in parts]).for_index()


def _can_join(head: str, tail: str) -> bool:
    return not _UNSPACED.match(head) and not _UNSPACED.match(tail)
