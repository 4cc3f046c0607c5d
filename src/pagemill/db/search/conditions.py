"""A query in the syntax of FTS5, of tsquery and of regular expressions.

Terms hold only letters, marks and digits, so none can end its quotes or mean anything special.
"""

from collections.abc import Iterable
from itertools import pairwise

from pagemill.db.search.query import Pattern, Phrase, Query


def fts5_match(query: Query) -> str:
    """FTS5 has no alternatives within a phrase, so `regular_expression` has to check the order of those."""
    clauses = []
    for run in query.runs():
        if has_alternatives(run):
            clauses += [_any_of(_fts5_tokens(pattern), " OR ") for pattern in run]
        else:
            clauses.append(" + ".join(token for pattern in run for token in _fts5_tokens(pattern)))
    if misreadings := query.misreadings():
        clauses.append(_any_of((token for p in misreadings for token in _fts5_tokens(p)), " OR "))
    return " AND ".join(dict.fromkeys(clauses))


def tsquery(query: Query) -> str:
    """Without the order of the terms."""
    clauses = [_any_of(_lexemes(pattern), " | ") for run in query.runs() for pattern in run]
    if misreadings := query.misreadings():
        clauses.append(_any_of((lexeme for p in misreadings for lexeme in _lexemes(p)), " | "))
    return " & ".join(dict.fromkeys(clauses))


def regular_expression(run: Phrase) -> str:
    """For an entry's terms with a space at each end."""
    places = (f"(?:{'|'.join(p.spellings)}){'[^ ]*' * p.is_prefix}" for p in run)
    return f" {' '.join(places)} "


def literal_pairs(run: Phrase) -> list[tuple[str, str]]:
    """The neighbouring terms that every match of the run has."""
    return [(a.literal, b.literal) for a, b in pairwise(run) if a.literal and b.literal]


def has_alternatives(run: Phrase) -> bool:
    return any(len(pattern.spellings) > 1 for pattern in run)


def _fts5_tokens(pattern: Pattern) -> list[str]:
    return [f'"{spelling}"{"*" * pattern.is_prefix}' for spelling in pattern.spellings]


def _lexemes(pattern: Pattern) -> list[str]:
    return [f"'{spelling}'{':*' * pattern.is_prefix}" for spelling in pattern.spellings]


def _any_of(alternatives: Iterable[str], operator: str) -> str:
    return f"({operator.join(alternatives)})"
