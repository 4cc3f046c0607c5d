"""What a query string means. Every string is a valid query."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from pagemill.db.search.confusions import spellings
from pagemill.db.search.terms import RUN, terms

_QUOTES = re.compile('["“”„«»「」＂]')
_FINAL_STAR = re.compile(r"[*＊](?!\w)")
# More would hardly narrow the candidates further.
_MOST_RUNS = 24
# Each spelling is a look-up in the index.
_SPELLINGS_OF_A_WORD = 256
_SPELLINGS_OF_A_QUERY = 600
_MOST_IN_CONTEXT = 64
_MOST_SPELT_OUT = 400
# One letter begins so many terms that the index is of no use.
_SHORTEST_PREFIX = 2


@dataclass(frozen=True)
class Pattern:
    """What may stand in one place of a phrase. The first spelling is the one that was typed."""

    spellings: tuple[str, ...]
    is_prefix: bool = False

    def accepts(self, term: str) -> bool:
        return term.startswith(self.spellings) if self.is_prefix else term in self.spellings


Phrase = tuple[Pattern, ...]


@dataclass(frozen=True)
class Query:
    """Phrases that must all be on a page. A word is a short phrase; "e-mail" and "東京都" are longer ones."""

    phrases: tuple[Phrase, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        parts: list[str] = []
        for index, part in enumerate(_QUOTES.split(text)):
            parts += [part] if index % 2 else part.split()
        return cls(tuple(phrase for part in parts if (phrase := tuple(_patterns(part)))))

    def as_one_phrase(self) -> Self:
        return type(self)((tuple(pattern for phrase in self.phrases for pattern in phrase),))

    def tolerant(self) -> Self:
        """With each word's misreadings."""
        distinct = {pattern for phrase in self.phrases for pattern in phrase}
        most = min(_SPELLINGS_OF_A_WORD, max(1, _SPELLINGS_OF_A_QUERY // max(len(distinct), 1)))
        widened = {
            typed: Pattern(
                tuple(spellings(typed.spellings[0], most, is_prefix=typed.is_prefix)), typed.is_prefix
            )
            for typed in distinct
        }
        return type(self)(tuple(tuple(widened[pattern] for pattern in phrase) for phrase in self.phrases))

    def runs(self) -> list[Phrase]:
        """What the index is asked for: every page that matches has all of these."""
        runs = (p[start : start + RUN] for p in self.phrases for start in range(max(1, len(p) - RUN + 1)))
        return list(dict.fromkeys(runs))[:_MOST_RUNS]

    def misreadings(self) -> list[Pattern]:
        """A page that matches this query, but not the words as typed, has one of these."""
        distinct = dict.fromkeys(pattern for phrase in self.phrases for pattern in phrase)
        return [Pattern(p.spellings[1:], p.is_prefix) for p in distinct if len(p.spellings) > 1]

    def misreadings_in_context(self) -> list[Phrase]:
        """Likewise, but one by one, and each beside a neighbour in its phrase. Empty if they are too many.

        Short words have few misreadings, and it is they that are on too many pages to go without context.
        """
        found = list(dict.fromkeys(run for phrase in self.phrases for run in _misread_runs(phrase)))
        has_context = any(len(run) > 1 for run in found)
        spelt = sum(math.prod(len(pattern.spellings) for pattern in run) for run in found)
        return found if has_context and len(found) <= _MOST_IN_CONTEXT and spelt <= _MOST_SPELT_OUT else []


def _misread_runs(phrase: Phrase) -> Iterator[Phrase]:
    """Only a match's first misreading need be found, and what comes before that is as typed."""
    typed = [Pattern(pattern.spellings[:1], pattern.is_prefix) for pattern in phrase]
    for place, pattern in enumerate(phrase):
        for spelling in pattern.spellings[1:]:
            misread = Pattern((spelling,), pattern.is_prefix)
            yield (typed[place - 1], misread) if place else (misread, *phrase[1:2])


def _patterns(text: str) -> Iterator[Pattern]:
    """A star at the end of a word makes it a prefix. Anywhere else it is punctuation."""
    *starred, rest = _FINAL_STAR.split(text)
    for piece in starred:
        found = terms(piece)
        ends_in_word = len(terms(f"{piece}x")) == len(found)
        is_prefix = ends_in_word and len(found[-1]) >= _SHORTEST_PREFIX
        yield from (Pattern((term,), is_prefix and n == len(found)) for n, term in enumerate(found, 1))
    yield from (Pattern((term,)) for term in terms(rest))
