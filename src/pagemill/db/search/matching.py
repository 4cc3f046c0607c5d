"""Where on a page a query matches: the words' boxes and a snippet."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

from pagemill.db.search.query import Phrase, Query
from pagemill.db.search.terms import PageTerms, terms
from pagemill.results import Box, Line

_MOST_MATCHES = 200
_MOST_PIECES = 12
_CONTEXT = 70


@dataclass(frozen=True)
class Span:
    """Characters of one line."""

    line: int
    start: int
    end: int


@dataclass(frozen=True)
class Snippet:
    """`marks` are the start and end of each match in `text`, in code points."""

    text: str
    marks: tuple[tuple[int, int], ...]


def matches(page: PageTerms, query: Query) -> list[range]:
    """The places of the matching terms, in reading order; none unless the page has every phrase."""
    found: list[range] = []
    for phrase in dict.fromkeys(query.phrases):
        places = list(islice(_occurrences(page, phrase), _MOST_MATCHES))
        if not places:
            return []
        found += places
    return sorted(found, key=lambda places: places.start)


def _occurrences(page: PageTerms, phrase: Phrase) -> Iterator[range]:
    first = phrase[0]
    firsts = set(filter(first.accepts, page.terms) if first.is_prefix else first.spellings)
    for start, term in enumerate(page.terms):
        if (term in firsts or start in page.breaks) and (end := _end(page, phrase, start)):
            yield range(start, end)


def _end(page: PageTerms, phrase: Phrase, start: int) -> int | None:
    """The furthest, so that a prefix takes in all of a broken word."""
    places = {start}
    for wanted in phrase:
        places = {end for place in places for term, end in _words_at(page, place) if wanted.accepts(term)}
        if not places:
            return None
    return max(places)


def _words_at(page: PageTerms, place: int) -> Iterator[tuple[str, int]]:
    """The term, then the term joined across each line-end hyphen in turn, each with the place after it."""
    word = ""
    for end in range(place, min(len(page.terms), place + _MOST_PIECES)):
        word += page.terms[end]
        yield word, end + 1
        if end not in page.breaks:
            return


def spans(texts: Sequence[str], page: PageTerms, found: Sequence[range]) -> list[Span]:
    """The characters that the matching terms were made from."""
    result = []
    for places in found:
        place = places.start
        while place < places.stop:
            line = bisect_right(page.line_starts, place) - 1
            first = page.line_starts[line]
            stop = min([places.stop, *page.line_starts[line + 1 : line + 2]])
            result.append(_span(line, texts[line], page.terms[first:stop], place - first))
            place = stop
    return sorted(result, key=lambda span: (span.line, span.start))


def _span(line: int, text: str, leading: list[str], skipped: int) -> Span:
    words = text.split(" ")[: len(leading)]
    if all(map(str.isalnum, words)) and terms(" ".join(words)) == leading and len(words) == len(leading):
        return Span(line, sum(map(len, words[:skipped])) + skipped, len(" ".join(words)))
    # Folding changes lengths, so this looks for the shortest beginnings of the line that hold the terms.
    lengths = range(len(text) + 1)
    start = bisect_left(lengths, True, key=lambda n: len(terms(text[:n])) > skipped) - 1
    end = bisect_left(lengths, True, start, key=lambda n: terms(text[:n])[: len(leading)] == leading)
    return Span(line, start, min(end, len(text)))


def boxes(lines: Mapping[int, Line], marked: Sequence[Span]) -> tuple[Box, ...]:
    """The box of every word that a span touches."""
    found: list[Box] = []
    for span in marked:
        line, end = lines[span.line], 0
        for word in line.words:
            start = max(line.text.find(word.text, end), end)
            end = start + len(word.text)
            if start < span.end and end > span.start:
                found.append(word.box)
    return tuple(dict.fromkeys(found))


def snippet(texts: Sequence[str], marked: Sequence[Span], centre: Span) -> Snippet:
    """The text around one of the matches, on one line."""
    text = " ".join(texts)
    offsets = [0, *accumulate(len(line) + 1 for line in texts)]
    marks: list[tuple[int, int]] = []
    for span in marked:
        start, end = offsets[span.line] + span.start, offsets[span.line] + span.end
        # The pieces of a phrase or a broken word, with at most a hyphen and a space between them.
        if marks and start <= marks[-1][1] + 2:
            marks[-1] = (marks[-1][0], max(end, marks[-1][1]))
        else:
            marks.append((start, end))

    first, last = next(mark for mark in marks if mark[1] >= offsets[centre.line] + centre.end)
    left, right = max(0, first - _CONTEXT), min(len(text), last + _CONTEXT, first + 6 * _CONTEXT)
    if left > 0:
        left = text.find(" ", left, first) + 1 or left
    if right < len(text) and (space := text.rfind(" ", last, right)) > 0:
        right = space
    before, after = "…" * (left > 0), "…" * (right < len(text))
    shift = len(before) - left
    inside = ((max(start, left), min(end, right)) for start, end in marks if start < right and end > left)
    shown = tuple((start + shift, end + shift) for start, end in inside)
    return Snippet(before + text[left:right] + after, shown)
