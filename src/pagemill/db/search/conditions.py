"""A query in the syntax of FTS5, of tsquery and of regular expressions.

Terms hold only letters, marks and digits, so none can end its quotes or mean anything special.
"""

from collections.abc import Iterable, Sequence
from itertools import product

from pagemill.db.search.query import Pattern, Phrase, Query


def fts5_match(query: Query) -> str:
    """FTS5 has no alternatives within a phrase, so `regular_expression` has to check the order of those."""
    clauses = []
    for run in query.runs():
        if has_alternatives(run):
            clauses += [_any_of(_fts5_tokens(pattern), " OR ") for pattern in run]
        else:
            clauses.append(" + ".join(token for pattern in run for token in _fts5_tokens(pattern)))
    if misread := query.misreadings_in_context() or [(pattern,) for pattern in query.misreadings()]:
        spelt = (" + ".join(tokens) for run in misread for tokens in product(*map(_fts5_tokens, run)))
        clauses.append(_any_of(dict.fromkeys(spelt), " OR "))
    return " AND ".join(dict.fromkeys(clauses))


def tsquery(runs: Iterable[Phrase], misreadings: Sequence[Pattern] = ()) -> str:
    """Without the order of the terms. A page must also have one of the `misreadings`, if there are any."""
    clauses = [_any_of(_lexemes(pattern), " | ") for run in runs for pattern in run]
    if misreadings:
        clauses.append(_any_of((lexeme for p in misreadings for lexeme in _lexemes(p)), " | "))
    return " & ".join(dict.fromkeys(clauses))


def regular_expression(run: Phrase) -> str:
    """For an entry's terms with a space at each end."""
    places = (f"(?:{'|'.join(p.spellings)}){'[^ ]*' * p.is_prefix}" for p in run)
    return f" {' '.join(places)} "


def has_alternatives(run: Phrase) -> bool:
    return any(len(pattern.spellings) > 1 for pattern in run)


def _fts5_tokens(pattern: Pattern) -> list[str]:
    return [f'"{spelling}"{"*" * pattern.is_prefix}' for spelling in pattern.spellings]


def _lexemes(pattern: Pattern) -> list[str]:
    return [f"'{spelling}'{':*' * pattern.is_prefix}" for spelling in pattern.spellings]


def _any_of(alternatives: Iterable[str], operator: str) -> str:
    return f"({operator.join(alternatives)})"
