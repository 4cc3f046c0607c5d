"""A page's stored form: one byte for the format's version, then deflated text.

Version 2 has a line for each section: its name, a space, and JSON. Like stands with like, which deflates
better than line by line, and what search needs comes first. Version 1 is one array of the first six sections.
"""

import json
import zlib
from collections.abc import Iterable, Iterator
from itertools import starmap
from typing import Any

from pagemill.errors import DocumentError
from pagemill.page_structure import with_structure
from pagemill.results import Line, Page, Region, Word

VERSION = 2
# The default level takes nearly twice as long, to save 4 %.
_LEVEL = 4
_LINE_SECTIONS = ("texts", "words", "confidences", "places", "boxes")


def pack(page: Page) -> bytes:
    """Everything but what has columns of its own: status, flags, engine and CPU-seconds."""
    lines = page.lines
    sections = {
        "page": [page.width, page.height, page.dpi, page.rotation, page.stage_seconds],
        "texts": [line.text for line in lines],
        "words": [_word_texts(line) for line in lines],
        "confidences": [[line.confidence, *(word.confidence for word in line.words)] for line in lines],
        "places": [
            [line.block, line.paragraph, *(n for point in line.quad for n in point)] for line in lines
        ],
        "boxes": [_box_steps(line) for line in lines],
        "labels": [[line.id, line.script, line.direction] for line in lines],
        "regions": [region.to_json() for region in page.regions],
        "languages": page.languages,
    }
    encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
    text = "\n".join(f"{name} {encode(value)}" for name, value in sections.items())
    return bytes([VERSION]) + zlib.compress(text.encode("utf-8", "replace"), _LEVEL)


def _sections_1(text: str) -> Iterator[tuple[str, Any]]:
    end, decoder = 0, json.JSONDecoder()
    for name in ("page", *_LINE_SECTIONS):
        value, end = decoder.raw_decode(text, end + 1)
        yield name, value


def _sections_2(text: str) -> Iterator[tuple[str, Any]]:
    for section in text.split("\n"):
        name, _, value = section.partition(" ")
        yield name, json.loads(value)


_READERS = {b"\x01": _sections_1, b"\x02": _sections_2}


class StoredPage:
    """A packed page of any version, parsed only as far as it is asked.

    Raises DocumentError for a version that this release does not know, and ValueError for damage.
    """

    def __init__(self, body: bytes) -> None:
        if (reader := _READERS.get(bytes(body[:1]))) is None:
            raise DocumentError(
                "unknown_result_format",
                f"A stored result has the format {int.from_bytes(body[:1])}, and this pagemill reads up to "
                f"{VERSION}. Upgrade pagemill on this machine.",
            )
        try:
            self._unread = reader(zlib.decompress(body[1:]).decode())
        except zlib.error as error:
            raise ValueError(str(error)) from None
        self._sections: dict[str, Any] = {}
        self.width, self.height, self._dpi, self.rotation, self._stages = self._section("page")
        self.texts: list[str] = self._section("texts")

    def lines(self, numbers: Iterable[int]) -> dict[int, Line]:
        """By their positions, and without their labels."""
        columns = [self._section(name) for name in _LINE_SECTIONS]
        return {n: _line(*(column[n] for column in columns)) for n in numbers}

    def page(self, **columns: Any) -> Page:
        """The inverse of `pack`; `columns` are the remaining fields of Page."""
        sections = [self._section(name) for name in _LINE_SECTIONS]
        if (labels := self._section("labels")) is None:
            return with_structure(self._page(starmap(_line, zip(*sections, strict=True)), columns))
        return self._page(starmap(_line, zip(*sections, labels, strict=True)), columns)

    def layout(self, **columns: Any) -> Page:
        """As `page`, but the lines may lack their words."""
        if (labels := self._section("labels")) is None:
            return self.page(**columns)
        fields = zip(self.texts, self._section("confidences"), self._section("places"), labels, strict=True)
        lines = (_line(text, [], scores, place, [], label) for text, scores, place, label in fields)
        return self._page(lines, columns)

    def _page(self, lines: Iterable[Line], columns: dict[str, Any]) -> Page:
        return Page(
            width=self.width,
            height=self.height,
            dpi=self._dpi,
            rotation=self.rotation,
            stage_seconds=tuple((name, seconds) for name, seconds in self._stages),
            lines=tuple(lines),
            regions=tuple(map(Region.from_json, self._section("regions") or ())),
            languages=tuple(self._section("languages") or ()),
            **columns,
        )

    def _section(self, name: str) -> Any:
        """None if the page has no such section."""
        while name not in self._sections and (section := next(self._unread, None)):
            self._sections[section[0]] = section[1]
        return self._sections.get(name)


def _word_texts(line: Line) -> list[str] | None:
    texts = [word.text for word in line.words]
    return None if texts == line.text.split(" ") else texts


def _box_steps(line: Line) -> list[int]:
    """Each box as its distance from the one before: small numbers that repeat."""
    steps: list[int] = []
    x, y = line.quad[0]
    for word in line.words:
        left, top, right, bottom = word.box
        steps += (left - x, top - y, right - left, bottom - top)
        x, y = right, top
    return steps


def _line(
    text: str,
    texts: list[str] | None,
    scores: list[float],
    place: list[int],
    steps: list[int],
    labels: Iterable[Any] = (),
) -> Line:
    block, paragraph, x, y, x1, y1, x2, y2, x3, y3 = place
    quad = (x, y), (x1, y1), (x2, y2), (x3, y3)
    words, step = [], iter(steps)
    fields = zip(
        text.split(" ") if texts is None else texts, scores[1:], step, step, step, step, strict=False
    )
    for word, score, dx, dy, width, height in fields:
        left, y = x + dx, y + dy
        x = left + width
        words.append(Word(word, score, (left, y, x, y + height)))
    return Line(text, scores[0], quad, tuple(words), block, paragraph, *labels)
