"""The characters that a PDF page shows, each with its place and size."""

import ctypes
import math
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.documents.pdf_clip import Clips
from pagemill.documents.pdf_content import Handle, address, is_painted

Rect = tuple[float, float, float, float]
Direction = tuple[float, float]

# In ems. A narrower gap is kerning, and no space between words.
WORD_GAP = 0.15
# A box that is wider than its letter by more belongs to a ligature.
_OVERHANG = 0.22
_AS_PRINTED = {0xAD: "-", 0x200B: "", 0xFEFF: ""} | {
    code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)
}


@dataclass(frozen=True, slots=True)
class Style:
    """What the characters of a text object share. `size` and `em_width` are the em in pixels."""

    direction: Direction
    size: float
    em_width: float
    font: int
    is_painted: bool


@dataclass(slots=True)
class Glyph:
    """A character in pixels of the page.

    `box` spans its advance, its font's height and its `ink`. `start` and `end` of its advance, and its
    `baseline`, are in the axes of `upright`. `starts_word` includes the spaces that pdfium infers from gaps,
    and `follows_space` only space characters. `owner` is the address of its text object. The class is not
    frozen, as a page makes thousands and frozen ones take three times as long.
    """

    text: str
    box: Rect
    ink: Rect
    start: float
    end: float
    baseline: float
    style: Style
    starts_word: bool
    follows_space: bool
    is_mapped: bool
    may_be_clipped: bool
    owner: int
    # The gap between the letters of its word in pixels, if that is letter-spaced.
    tracking: float = 0

    @property
    def direction(self) -> Direction:
        return self.style.direction

    @property
    def is_wide(self) -> bool:
        return unicodedata.east_asian_width(self.text[0]) in "WF"


def read_glyphs(page: pdfium.PdfPage, to_pixels: pdfium.PdfMatrix) -> list[Glyph]:
    """The characters inside the visible page and their clipping paths, in the order of pdfium."""
    glyphs = []
    styles: dict[int, Style] = {}
    left, bottom, right, top = page.get_bbox()
    a, b, c, d, e, f = to_pixels.get()

    def placed(x0: float, y0: float, x1: float, y1: float) -> Rect:
        x0, y0, x1, y1 = a * x0 + c * y0 + e, b * x0 + d * y0 + f, a * x1 + c * y1 + e, b * x1 + d * y1 + f
        return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)

    rect = raw.FS_RECTF()
    x, y, x_end, y_end = (ctypes.c_double() for _ in range(4))
    starts_word, follows_space = True, False
    with closing(page.get_textpage()) as textpage:
        chars = textpage.raw
        handles = [raw.FPDFText_GetTextObject(chars, index) for index in range(textpage.count_chars())]
        owners = list(map(address, handles))
        clips = Clips(page, extracted=set(owners))
        for index, text, is_mapped in _characters(chars):
            if is_mapped and text.isspace():
                # pdfium also puts line breaks around superscripts, so only geometry ends a line.
                starts_word = starts_word or text not in "\r\n"
                follows_space = follows_space or not raw.FPDFText_IsGenerated(chars, index)
                continue
            raw.FPDFText_GetLooseCharBox(chars, index, rect)
            middle = (rect.left + rect.right) / 2, (rect.bottom + rect.top) / 2
            if not (text and left <= middle[0] <= right and bottom <= middle[1] <= top):
                continue
            owner = owners[index]
            if (is_shown := clips.shows(owner, *middle)) is False:
                continue
            if owner not in styles:
                styles[owner] = _style(chars, index, handles[index], to_pixels)
            style = styles[owner]
            box = placed(rect.left, rect.bottom, rect.right, rect.top)
            raw.FPDFText_GetCharBox(chars, index, x, x_end, y, y_end)
            ink = placed(x.value, y.value, x_end.value, y_end.value)
            raw.FPDFText_GetCharOrigin(chars, index, x, y)
            cos, sin = style.direction
            across, down = a * x.value + c * y.value + e, b * x.value + d * y.value + f
            start, baseline = across * cos + down * sin, down * cos - across * sin
            end = upright(box, cos, sin)[2]
            if upright(ink, cos, sin)[2] >= end:
                # The ink overhangs, as an italic letter's does, so the box does not give the advance.
                advanced = start + _advance(handles[index], text) * style.em_width
                end = advanced if 0 < end - advanced < _OVERHANG * style.size else end
            place, spacing = (box, ink, start, end, baseline), (starts_word, follows_space)
            glyphs.append(Glyph(text, *place, style, *spacing, is_mapped, not is_shown, owner))
            starts_word = follows_space = False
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


def _style(chars: object, index: int, handle: Handle, to_pixels: pdfium.PdfMatrix) -> Style:
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(chars, index, matrix)
    a, b, c, d, _, _ = pdfium.PdfMatrix.from_raw(matrix).multiply(to_pixels).get()
    font_size = raw.FPDFText_GetFontSize(chars, index)
    length = math.copysign(math.hypot(a, b), font_size)
    direction = (a / length, b / length) if length else (1.0, 0.0)
    size = abs(font_size * (d * direction[0] - c * direction[1]))
    font = address(raw.FPDFTextObj_GetFont(handle))
    return Style(direction, size or 1, font_size * length, font, is_painted(handle))


def _advance(handle: Handle, text: str) -> float:
    """In ems, or 0 if the font does not know the character."""
    width = ctypes.c_float()
    raw.FPDFFont_GetGlyphWidth(raw.FPDFTextObj_GetFont(handle), ord(text[0]), 1, width)
    return width.value


def gap_between(before: Glyph, glyph: Glyph) -> float:
    """In pixels along the text, whichever way its script runs. Infinite if they are on different lines."""
    one, other = before.style, glyph.style
    is_parallel = one.direction[0] * other.direction[0] + one.direction[1] * other.direction[1] > 0.99
    if not is_parallel or abs(glyph.baseline - before.baseline) > 0.6 * max(one.size, other.size):
        return math.inf
    return max(glyph.start - before.end, before.start - glyph.end)


def upright(box: Rect, cos: float, sin: float) -> Rect:
    """The box in axes that run along and across the text."""
    if cos == 1:
        return box
    left, top, right, bottom = box
    x, y, half_x, half_y = (left + right) / 2, (top + bottom) / 2, (right - left) / 2, (bottom - top) / 2
    u, v = x * cos + y * sin, y * cos - x * sin
    half_u, half_v = half_x * abs(cos) + half_y * abs(sin), half_x * abs(sin) + half_y * abs(cos)
    return u - half_u, v - half_v, u + half_u, v + half_v


def enclosing(boxes: Iterable[Rect]) -> Rect:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)
