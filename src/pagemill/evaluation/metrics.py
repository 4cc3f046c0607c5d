"""Error rates, and where two texts differ. The texts are normalised already."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import Self

from rapidfuzz.distance import Levenshtein

from pagemill.evaluation_reports import Scores

# Chinese and Japanese have no spaces, so for WER each of their characters is a word.
_UNSPACED = "\u2e80-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_TOKEN = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_WORD = re.compile(r"\w+")
# Lets rapidfuzz begin with a narrow band, which makes long and similar texts quick.
_FEW_EDITS = 64


@dataclass(frozen=True)
class ErrorCounts:
    """They add up over pages. `bag_matches` and `bag_size` are of both texts' words, in any order."""

    characters: int = 0
    character_errors: int = 0
    words: int = 0
    word_errors: int = 0
    bag_matches: int = 0
    bag_size: int = 0

    @classmethod
    def of(cls, read: str, truth: str) -> Self:
        numbers: dict[str, int] = {}
        read_words, true_words = (
            [numbers.setdefault(token, len(numbers)) for token in _TOKEN.findall(text)]
            for text in (read, truth)
        )
        read_bag, true_bag = Counter(_WORD.findall(read)), Counter(_WORD.findall(truth))
        return cls(
            len(truth),
            Levenshtein.distance(truth, read, score_hint=_FEW_EDITS),
            len(true_words),
            Levenshtein.distance(true_words, read_words, score_hint=_FEW_EDITS),
            2 * (read_bag & true_bag).total(),
            read_bag.total() + true_bag.total(),
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def scores(self) -> Scores:
        return Scores(
            cer=_percent(self.character_errors, self.characters),
            wer=_percent(self.word_errors, self.words),
            word_f1=_percent(self.bag_matches, self.bag_size) if self.characters else None,
            characters=self.characters,
            words=self.words,
            character_errors=self.character_errors,
            word_errors=self.word_errors,
        )


def _percent(part: int, whole: int) -> float | None:
    return round(100 * part / whole, 3) if whole else None


def aligned(read: str, truth: str) -> Iterator[tuple[str, str]]:
    """Both texts in pairs of pieces, which are equal and different in turns."""
    read_at = truth_at = 0
    for block in Levenshtein.editops(read, truth, score_hint=_FEW_EDITS).as_matching_blocks():
        if (block.a, block.b) != (read_at, truth_at):
            yield read[read_at : block.a], truth[truth_at : block.b]
        read_at, truth_at = block.a + block.size, block.b + block.size
        if block.size:
            yield read[block.a : read_at], truth[block.b : truth_at]
