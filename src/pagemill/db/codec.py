"""A page's stored form: one byte for the format's version, then deflated JSON arrays."""

import json
import zlib
from collections.abc import Iterable
from typing import Any

from pagemill.results import Line, Page, Word

_VERSION = b"\x01"


def pack(page: Page) -> bytes:
    """Everything but what has columns of its own: status, flags, engine and CPU-seconds."""
    lines = page.lines
    fields = [
        [page.width, page.height, page.dpi, page.rotation, page.stage_seconds],
        # Like with like, which deflates better than line by line.
        [line.text for line in lines],
        [_word_texts(line) for line in lines],
        [[line.confidence, *(word.confidence for word in line.words)] for line in lines],
        [[line.block, line.paragraph, *(n for point in line.quad for n in point)] for line in lines],
        [_box_steps(line) for line in lines],
    ]
    text = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
    return _VERSION + zlib.compress(text.encode("utf-8", "replace"))


def unpack(body: bytes, **columns: Any) -> Page:
    """The inverse of `pack`; `columns` are the remaining fields of Page."""
    if body[:1] != _VERSION:
        raise ValueError(f"unknown result format {body[0]}")
    (width, height, dpi, rotation, stages), *per_line = json.loads(zlib.decompress(body[1:]))
    return Page(
        width=width,
        height=height,
        dpi=dpi,
        rotation=rotation,
        stage_seconds=tuple((name, seconds) for name, seconds in stages),
        lines=tuple(_line(*fields) for fields in zip(*per_line, strict=True)),
        **columns,
    )


class StoredPage:
    """Parts of a packed page, for much less than `unpack` costs. Raises ValueError if it is damaged."""

    def __init__(self, body: bytes) -> None:
        if body[:1] != _VERSION:
            raise ValueError("unknown result format")
        try:
            self._json = zlib.decompress(body[1:]).decode()
        except zlib.error as error:
            raise ValueError(str(error)) from None
        decoder = json.JSONDecoder()
        head, end = decoder.raw_decode(self._json, 1)
        self.width: int = head[0]
        self.height: int = head[1]
        self.rotation: int = head[3]
        self.texts: list[str] = decoder.raw_decode(self._json, end + 1)[0]

    def lines(self, numbers: Iterable[int]) -> dict[int, Line]:
        _, *per_line = json.loads(self._json)
        return {n: _line(*(column[n] for column in per_line)) for n in numbers}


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
    text: str, texts: list[str] | None, scores: list[float], place: list[int], steps: list[int]
) -> Line:
    block, paragraph, *corners = place
    a, b, c, d = zip(corners[::2], corners[1::2], strict=True)
    words = []
    x, y = a
    for index, word in enumerate(text.split(" ") if texts is None else texts):
        dx, dy, width, height = steps[4 * index : 4 * index + 4]
        x, y = x + dx + width, y + dy
        words.append(Word(word, scores[index + 1], (x - width, y, x, y + height)))
    return Line(text, scores[0], (a, b, c, d), tuple(words), block, paragraph)
