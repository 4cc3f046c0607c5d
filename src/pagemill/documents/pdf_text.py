"""A PDF page's own characters, grouped into words and lines."""

import math
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.documents.pdf_content import address
from pagemill.results import Line, Point, Word

Rect = tuple[float, float, float, float]
Direction = tuple[float, float]

# In heights of the line. The spaces of justified text stay below it, the gaps between columns above.
_COLUMN_GAP = 1.25
_AS_PRINTED = {0xAD: "-", 0x200B: "", 0xFEFF: ""} | {
    code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)
}


@dataclass(frozen=True, slots=True)
class Glyph:
    """A character in pixels of the page. `owner` is the address of its text object."""

    text: str
    box: Rect
    direction: Direction
    starts_word: bool
    is_mapped: bool
    owner: int


def read_glyphs(page: pdfium.PdfPage, to_pixels: pdfium.PdfMatrix) -> list[Glyph]:
    """The characters inside the visible page, in the order that pdfium extracts them."""
    glyphs = []
    directions: dict[int, Direction] = {}
    left, bottom, right, top = page.get_bbox()
    a, b, c, d, e, f = to_pixels.get()
    rect = raw.FS_RECTF()
    starts_word = True
    with closing(page.get_textpage()) as textpage:
        chars = textpage.raw
        for index, text, is_mapped in _characters(chars):
            if is_mapped and text.isspace():
                # pdfium also puts line breaks around superscripts, so only geometry ends a line.
                starts_word = starts_word or text not in "\r\n"
                continue
            raw.FPDFText_GetLooseCharBox(chars, index, rect)
            x0, y0, x1, y1 = rect.left, rect.bottom, rect.right, rect.top
            if not (text and left <= (x0 + x1) / 2 <= right and bottom <= (y0 + y1) / 2 <= top):
                continue
            owner = address(raw.FPDFText_GetTextObject(chars, index))
            if owner not in directions:
                directions[owner] = _direction(chars, index, to_pixels)
            x0, y0, x1, y1 = (
                a * x0 + c * y0 + e,
                b * x0 + d * y0 + f,
                a * x1 + c * y1 + e,
                b * x1 + d * y1 + f,
            )
            box = (min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))
            glyphs.append(Glyph(text, box, directions[owner], starts_word, is_mapped, owner))
            starts_word = False
    return glyphs


def _characters(chars: object) -> Iterator[tuple[int, str, bool]]:
    """Index, text, and whether the font says what the character means."""
    codes = [raw.FPDFText_GetUnicode(chars, index) for index in range(raw.FPDFText_CountChars(chars))]
    numbered = enumerate(codes)
    for index, code in numbered:
        if 0xD800 <= code < 0xDC00 and index + 1 < len(codes) and 0xDC00 <= codes[index + 1] < 0xE000:
            code = 0x10000 + ((code - 0xD800) << 10) + next(numbered)[1] - 0xDC00
        is_mapped = code == 32 or raw.FPDFText_HasUnicodeMapError(chars, index) != 1
        text = chr(code) if code <= 0x10FFFF else "\ufffd"
        if code == 2 and raw.FPDFText_IsHyphen(chars, index) == 1:
            # pdfium's mark for a hyphen at the end of a line.
            yield index, "-", True
        elif text.isprintable() or (is_mapped and text.isspace()):
            yield index, _AS_PRINTED.get(code, text), is_mapped and code != 0xFFFD
        elif unicodedata.category(text) == "Cf":
            yield index, _AS_PRINTED.get(code, text), is_mapped
        else:
            # Control codes, lone surrogates and private use: they mean nothing outside their font.
            yield index, "•" if code == 0xF0B7 else "\ufffd", code == 0xF0B7


def _direction(chars: object, index: int, to_pixels: pdfium.PdfMatrix) -> Direction:
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(chars, index, matrix)
    placed = pdfium.PdfMatrix.from_raw(matrix).multiply(to_pixels)
    length = math.copysign(math.hypot(placed.a, placed.b), raw.FPDFText_GetFontSize(chars, index))
    return (placed.a / length, placed.b / length) if length else (1.0, 0.0)


def to_lines(glyphs: list[Glyph], width: int, height: int) -> tuple[Line, ...]:
    def clamp(x: float, y: float) -> Point:
        return min(max(round(x), 0), width), min(max(round(y), 0), height)

    lines = []
    for run in _join_vertical(_runs(glyphs)):
        words = []
        for word in _words(run):
            left, top, right, bottom = _union(glyph.box for glyph in word)
            text = unicodedata.normalize("NFC", "".join(glyph.text for glyph in word))
            words.append(Word(text, 1.0, (*clamp(left, top), *clamp(right, bottom))))
        cos, sin = run[0].direction
        start, top, end, bottom = _union(_upright(glyph.box, cos, sin) for glyph in run)
        corners = ((start, top), (end, top), (end, bottom), (start, bottom))
        a, b, c, d = (clamp(u * cos - v * sin, u * sin + v * cos) for u, v in corners)
        lines.append(Line(" ".join(word.text for word in words), 1.0, (a, b, c, d), tuple(words)))
    return tuple(lines)


def _runs(glyphs: list[Glyph]) -> Iterator[list[Glyph]]:
    """Split where the text turns, leaves its baseline or jumps a gap."""
    run: list[Glyph] = []
    cos = sin = start = top = end = bottom = 0.0
    for glyph in glyphs:
        u0, v0, u1, v1 = _upright(glyph.box, cos, sin)
        if (
            glyph.direction[0] * cos + glyph.direction[1] * sin > 0.99
            and min(v1, bottom) - max(v0, top) >= 0.45 * min(v1 - v0, bottom - top)
            # Measured on both sides, for scripts that run from right to left.
            and max(u0 - end, start - u1) <= _COLUMN_GAP * max(v1 - v0, bottom - top)
        ):
            run.append(glyph)
            start, end = min(start, u0), max(end, u1)
            if v1 - v0 > 0.8 * (bottom - top) or glyph.starts_word:
                top, bottom = v0, v1
            continue
        if run:
            yield run
        run = [glyph]
        cos, sin = glyph.direction
        start, top, end, bottom = _upright(glyph.box, cos, sin)
    if run:
        yield run


def _join_vertical(runs: Iterable[list[Glyph]]) -> Iterator[list[Glyph]]:
    """Vertical Chinese and Japanese arrive as single characters, one below the other."""
    for single, group in groupby(runs, lambda run: len(run) == 1 and _is_wide(run[0])):
        if not single:
            yield from group
            continue
        column: list[Glyph] = []
        for (glyph,) in group:
            if column and not _is_below(glyph, column[-1]):
                yield column
                column = []
            column.append(glyph)
        yield column


def _is_wide(glyph: Glyph) -> bool:
    return unicodedata.east_asian_width(glyph.text[0]) in "WF"


def _is_below(glyph: Glyph, above: Glyph) -> bool:
    left, top, _, _ = _upright(glyph.box, *above.direction)
    u0, v0, u1, v1 = _upright(above.box, *above.direction)
    return abs(left - u0) < 0.7 * (u1 - u0) and 0 < top - v0 < 1.3 * (v1 - v0)


def _words(run: list[Glyph]) -> Iterator[list[Glyph]]:
    word = [run[0]]
    for glyph in run[1:]:
        if _is_apart(word[-1], glyph):
            yield word
            word = []
        word.append(glyph)
    yield word


def _is_apart(before: Glyph, glyph: Glyph) -> bool:
    if before.owner == glyph.owner and not glyph.starts_word:
        return False
    u0, v0, u1, v1 = _upright(before.box, *before.direction)
    start, _, end, _ = _upright(glyph.box, *before.direction)
    gap = max(start - u1, u0 - end) / (v1 - v0 or 1)
    if _is_wide(before) and _is_wide(glyph):
        # pdfium makes up spaces between characters that are set one by one.
        return glyph.starts_word and gap > 0.15
    return glyph.starts_word or gap > 0.15


def _upright(box: Rect, cos: float, sin: float) -> Rect:
    """The box in axes that run along and across the text."""
    if cos == 1:
        return box
    left, top, right, bottom = box
    x, y, half_x, half_y = (left + right) / 2, (top + bottom) / 2, (right - left) / 2, (bottom - top) / 2
    u, v = x * cos + y * sin, y * cos - x * sin
    half_u, half_v = half_x * abs(cos) + half_y * abs(sin), half_x * abs(sin) + half_y * abs(cos)
    return u - half_u, v - half_v, u + half_u, v + half_v


def _union(boxes: Iterable[Rect]) -> Rect:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)
