"""The invisible text of a page."""

import itertools
from collections.abc import Iterator, Sequence

import pikepdf
from pikepdf import Array, Dictionary, Matrix, Name, Rectangle

from pagemill.export.formats.pdf import typeset
from pagemill.export.formats.pdf.font import Font, deflated
from pagemill.results import Line, Page

_LETTER = Rectangle(0, 0, 612, 792)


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


class Layers:
    """Adds text to the pages of one PDF. Call `finish` before saving it."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf = pdf
        self._fonts: list[Font] = []

    def add(self, page: pikepdf.Page, result: Page, lines: Sequence[Line], turn: int) -> None:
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

    def _show(self, page: pikepdf.Page, lines: Sequence[Line], turn: int) -> Iterator[str]:
        font, name, size = None, "", 0.0
        for row in typeset.rows(lines, turn):
            if not (self._fonts and self._fonts[-1].has_room(sum(len(w.text) + 2 for w in row.words))):
                self._fonts.append(Font(self._pdf))
            if font is not self._fonts[-1]:
                font, size = self._fonts[-1], 0
                name = _register(page, font)
            if size != row.size:
                size = row.size
                yield f"{name} {size:.1f} Tf "
            yield typeset.show(row, font)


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
    owner: pikepdf.Object = page.obj
    for key in (Name.Resources, Name.Font):
        if not isinstance(owner.get(key), Dictionary):
            owner[key] = Dictionary()
        owner = owner[key]
    names = (f"/Ocr{n}" for n in itertools.count())
    name = next(name for name in names if name not in owner or owner[name].objgen == font.reference.objgen)
    owner[name] = font.reference
    return name
