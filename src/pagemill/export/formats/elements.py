"""What the formats with geometry share: a line's words and their spacing, and text that XML can hold."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version

from pagemill.page_structure import bounds
from pagemill.reflow.escaping import writable as writable
from pagemill.results import EngineInfo, Line, Page, Provenance, Word

Attribution = tuple[EngineInfo, Provenance | None]


def with_words(line: Line, words: Sequence[tuple[Word, bool]]) -> Line:
    """The line with only some of its `spaced_words`."""
    text = "".join(word.text + " " * is_spaced for word, is_spaced in words).rstrip()
    return replace(line, text=text, words=tuple(word for word, _ in words))


def spaced_words(line: Line) -> Iterator[tuple[Word, bool]]:
    """Each word, and whether a space follows it in the line's text."""
    words = line.words or (Word(line.text, line.confidence, bounds([line])),)
    end = 0
    for word in words:
        end = line.text.find(word.text, end) + len(word.text)
        yield word, line.text[end : end + 1].isspace()


def quarter_turn(line: Line) -> int:
    """How far the line is turned anticlockwise from level: 0, 90, 180 or 270 degrees."""
    (x0, y0), (x1, y1), _, _ = line.quad
    return round(math.atan2(y0 - y1, x1 - x0) / (math.pi / 2)) % 4 * 90


@cache
def software_version() -> str:
    return version("pagemill")


def engine_facts(reader: Attribution) -> list[tuple[str, str]]:
    """Names and values that say what read a page, down to the models' SHA-256."""
    engine, provenance = reader
    facts = [("provider", engine.provider), ("device", writable(engine.device)), ("profile", engine.profile)]
    if provenance:
        if provenance.precision:
            facts.append(("precision", provenance.precision))
        facts += [("pipeline", str(provenance.pipeline)), *provenance.models]
    return facts


def attribution_of(page: Page) -> Attribution | None:
    """A native page passes through a worker, but its text owes nothing to that worker's models."""
    return (page.engine, page.provenance) if page.engine and page.status != "native" else None
