"""What a query string means. Every string is a valid query."""

import re
from dataclasses import dataclass
from typing import Self

from pagemill.db.search.terms import RUN, terms

Phrase = tuple[str, ...]

_QUOTES = re.compile('["“”„«»「」＂]')
# More would hardly narrow the candidates further.
_MOST_RUNS = 24


@dataclass(frozen=True)
class Query:
    """Phrases that must all be on a page. A word is a short phrase; "e-mail" and "東京都" are longer ones."""

    phrases: tuple[Phrase, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        parts: list[str] = []
        for index, part in enumerate(_QUOTES.split(text)):
            parts += [part] if index % 2 else part.split()
        return cls(tuple(phrase for part in parts if (phrase := tuple(terms(part)))))

    def as_one_phrase(self) -> Self:
        return type(self)((tuple(term for phrase in self.phrases for term in phrase),))

    def runs(self) -> list[Phrase]:
        """What the index is asked for: every page that matches has all of these."""
        runs = (p[start : start + RUN] for p in self.phrases for start in range(max(1, len(p) - RUN + 1)))
        return list(dict.fromkeys(runs))[:_MOST_RUNS]
