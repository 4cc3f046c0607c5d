"""The invisible text of a page."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pikepdf
from pikepdf import Array, Dictionary, Matrix, Name, Rectangle

from pagemill.export.layout import spaced_words, writable
from pagemill.export.pdf.font import DESCENT, STEP, WIDEST, Font, deflated
from pagemill.results import Line, Page

_LETTER = Rectangle(0, 0, 612, 792)
# In steps. Poppler takes equal letters that are closer than a tenth of the font's size for one.
_NARROWEST = 3
_INDENT = 60
# A line that rises by less than this share of its height is set level, which every reader handles best.
_LEVEL = 0.2


def visible_box(page: pikepdf.Page) -> Rectangle:
    """The CropBox within the MediaBox, with PDFium's reading of boxes that make no sense."""

    def box(key: str) -> Rectangle | None:
        try:
            x0, y0, x1, y1 = map(float, page.obj[key].as_list())
        except (KeyError, TypeError, ValueError):
            return None
        found = Rectangle(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))
        return found if found.width and found.height else None

    media = box("/MediaBox") or _LETTER
    return media & (box("/CropBox") or media)


def rotation(page: pikepdf.Page) -> int:
    try:
        return int(float(page.obj.get("/Rotate", 0)) / 90) % 4 * 90
    except (TypeError, ValueError):
        return 0


@dataclass(frozen=True, slots=True)
class _Setting:
    """A line's start on its baseline, its direction and its height, in pixels of the page as shown."""

    x: float
    y: float
    cos: float
    sin: float
    size: float


class Layers:
    """Adds text to the pages of one PDF. Call `finish` before saving it."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf = pdf
        self._fonts: list[Font] = []

    def add(self, page: pikepdf.Page, result: Page, lines: Iterable[Line], turn: int) -> None:
        """`turn` is the clockwise turn that the page is about to be given."""
        shown = "".join(self._show(page, lines, turn))
        if not shown:
            return
        matrix = " ".join(f"{n:.8f}".rstrip("0").rstrip(".") for n in _to_page(page, result).shorthand)
        layer = deflated(self._pdf, f"q {matrix} cm BT 3 Tr\n{shown}ET Q\n".encode())
        # First, where the graphics state is known whatever the page's own content leaves unbalanced.
        content = page.obj.get("/Contents")
        others = content.as_list() if isinstance(content, Array) else [content]
        page.obj.Contents = Array([layer, *(part for part in others if isinstance(part, pikepdf.Stream))])

    def finish(self) -> None:
        for font in self._fonts:
            font.finish()

    def _show(self, page: pikepdf.Page, lines: Iterable[Line], turn: int) -> Iterator[str]:
        font: Font | None = None
        name = ""
        previous: tuple[float, float] | None = None
        for line in lines:
            if not line.text.strip():
                continue
            if not (self._fonts and self._fonts[-1].has_room(len(line.text) + 1)):
                self._fonts.append(Font(self._pdf))
            if font is not self._fonts[-1]:
                font = self._fonts[-1]
                name = _register(page, font)
            at = _setting(line)
            codes = _encode(line, at, font)
            x, y = at.x, at.y
            if previous and _seems_to_precede(x - previous[0], y - previous[1], at.size, turn):
                back = _INDENT * STEP / 1000 * at.size
                x, y, codes = x - back * at.cos, y - back * at.sin, font.encode(" ", _INDENT) + codes
            previous = x, y
            matrix = f"{at.cos:.5f} {at.sin:.5f} {at.sin:.5f} {-at.cos:.5f} {x:.1f} {y:.1f}"
            yield f"{name} {at.size:.1f} Tf {matrix} Tm [<{codes}>] TJ\n"


def _seems_to_precede(dx: float, dy: float, size: float, turn: int) -> bool:
    """Whether a line starts level with the one before and to its left, as lines that run downwards do.

    PDFium would put it first. A leading space moves its start out of that level.
    """
    for _ in range(turn // 90):
        dx, dy = -dy, dx
    return dx < 0 and abs(dy) < size and abs(dy) < -dx


def _to_page(page: pikepdf.Page, result: Page) -> Matrix:
    """From pixels of the page as shown to its user space."""
    box = visible_box(page)
    a, b, c, d, e, f = {
        0: (box.width, 0, 0, -box.height, box.llx, box.ury),
        90: (0, box.height, box.width, 0, box.llx, box.lly),
        180: (-box.width, 0, 0, box.height, box.urx, box.lly),
        270: (0, -box.height, -box.width, 0, box.urx, box.ury),
    }[rotation(page)]
    return Matrix(a / result.width, b / result.width, c / result.height, d / result.height, e, f)


def _register(page: pikepdf.Page, font: Font) -> str:
    owner = page.obj
    for key in (Name.Resources, Name.Font):
        if not isinstance(owner.get(key), Dictionary):
            owner[key] = Dictionary()
        owner = owner[key]
    names = (f"/Ocr{n}" for n in itertools.count())
    name = next(name for name in names if name not in owner or owner[name].objgen == font.reference.objgen)
    owner[name] = font.reference
    return name


def _setting(line: Line) -> _Setting:
    (ax, ay), (bx, by), (cx, cy), (dx, dy) = line.quad
    run, rise = (bx - ax + cx - dx) / 2, (by - ay + cy - dy) / 2
    length = math.hypot(run, rise)
    cos, sin = (run / length, rise / length) if length else (1.0, 0.0)
    size = max(1.0, ((dy - ay + cy - by) * cos - (dx - ax + cx - bx) * sin) / 2)
    if length and (slant := min(abs(run), abs(rise))) < _LEVEL * min(size, length):
        cos, sin, size = round(cos), round(sin), size + slant
    size = round(size, 1)
    along, down = -length / 2, (0.5 + DESCENT / 1000) * size
    x, y = (ax + bx + cx + dx) / 4, (ay + by + cy + dy) / 4
    return _Setting(x + along * cos - down * sin, y + along * sin + down * cos, cos, sin, size)


def _encode(line: Line, at: _Setting, font: Font) -> str:
    """The line's codes, with widths that take each word from one end of its box to the other."""
    step = at.size * STEP / 1000
    cos, sin = abs(at.cos), abs(at.sin)
    parts = []
    position = 0
    placed = []
    for word, is_spaced in spaced_words(line):
        left, top, right, bottom = word.box
        middle = ((left + right) / 2 - at.x) * at.cos + ((top + bottom) / 2 - at.y) * at.sin
        half = _length(right - left, bottom - top, cos, sin, at.size) / 2
        placed.append(
            (writable(word.text), round((middle - half) / step), math.ceil((middle + half) / step), is_spaced)
        )
    for index, (text, _, end, is_spaced) in enumerate(placed):
        following = placed[index + 1][1] if index + 1 < len(placed) else end
        if text:
            # Without a space the word reaches the next, or readers would make one up.
            width, wider = divmod((end if is_spaced else following) - position, len(text))
            if not _NARROWEST <= width < WIDEST:
                width, wider = min(max(width, _NARROWEST), WIDEST), 0
            parts += (font.encode(text[:wider], width + 1), font.encode(text[wider:], width))
            position += width * len(text) + wider
        if is_spaced:
            gap = max(following - position, 1)
            parts.append(font.encode(" ", min(gap, _INDENT)))
            if gap > _INDENT:
                parts.append(f">{(_INDENT - gap) * STEP}<")
            position += gap
    return "".join(parts)


def _length(width: float, height: float, cos: float, sin: float, size: float) -> float:
    """How long a word is along its line, given the upright box around it."""
    if sin > cos:
        width, height, cos, sin = height, width, sin, cos
    if cos > 0.8:
        return max(1.0, (width * cos - height * sin) / (cos * cos - sin * sin))
    # Near 45 degrees the box no longer tells length from height.
    return max(1.0, (width + height) / (cos + sin) - size)
