"""Text that a PDF page had before it was read: an older OCR layer goes, and a stamp is not repeated."""

import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import pikepdf
from pikepdf import Dictionary, Name, Operator, Stream

from pagemill.documents.pdf_glyphs import Glyph
from pagemill.export.formats.elements import spaced_words, with_words
from pagemill.export.formats.pdf.font import deflated
from pagemill.export.formats.pdf.layer import visible_box
from pagemill.page_structure import bounds
from pagemill.results import Box, Line, Quad, Word

_SHOWS = ("Tj", "TJ", "'", '"')
_MOVES = ("Td", "TD", "Tm", "T*", "'", '"', "ET")
_DEEPEST = 16
# Beyond this many, a list of images and forms is one that all pages share.
_OWN_OBJECTS = 64
_ALIKE = 0.6


@dataclass(frozen=True, slots=True)
class _State:
    mode: int = 0
    alpha: float = 1
    # The area that a unit square covers.
    area: float = 1

    @property
    def is_unpainted(self) -> bool:
        return self.mode == 3 or (self.mode == 0 and self.alpha == 0)


class Sweep:
    """Removes a page's unpainted text, and all text that precedes its first `buried_by` scans.

    Forms are copied before they are changed, since other pages may use them.
    """

    def __init__(self, pdf: pikepdf.Pdf, page: pikepdf.Page, buried_by: int = 0) -> None:
        self._pdf = pdf
        self._buried_by = buried_by
        box = visible_box(page)
        self._scan_area = box.width * box.height / 2
        self._open_forms: list[tuple[int, int]] = []
        self.scans = 0
        self.leaves_text = self.has_removed = False
        with warnings.catch_warnings():
            # A stream that ends in mid-air must not be written back without its rest.
            warnings.simplefilter("error")
            if swept := self._sweep(page.obj, page.obj.get("/Resources"), _State()):
                page.obj.Contents, page.obj.Resources = swept
                self.has_removed = True

    def _sweep(self, owner: Any, resources: Any, state: _State) -> tuple[Stream, Dictionary] | None:
        """New content and resources for a page or form, if it needs them."""
        resources = resources if isinstance(resources, Dictionary) else Dictionary()
        self._pdf.get_warnings()
        instructions: list[Any] = pikepdf.parse_content_stream(owner)
        if self._pdf.get_warnings():
            raise pikepdf.PdfError("the content cannot be parsed in full")
        saved: list[_State] = []
        hidden: set[int] = set()
        unanchored: list[int] = []
        used: set[str] = set()
        copies: dict[int, Stream] = {}
        for index, instruction in enumerate(instructions):
            operator = str(instruction.operator)
            if operator in _MOVES:
                unanchored.clear()
            if operator in _SHOWS:
                if state.is_unpainted or self.scans < self._buried_by:
                    hidden.add(index)
                    unanchored.append(index)
                else:
                    # Hidden text that carries the pen to visible text has to stay.
                    hidden.difference_update(unanchored)
                    self.leaves_text = True
            elif operator == "q":
                saved.append(state)
            elif operator == "Q" and saved:
                state = saved.pop()
            elif operator in ("Tr", "gs", "cm"):
                state = _changed(state, operator, instruction.operands, resources)
            elif operator == "INLINE IMAGE":
                self.scans += state.area > self._scan_area
            elif operator == "Do" and instruction.operands:
                name = instruction.operands[0]
                if (copy := self._draw(look_up(resources, "/XObject", name), resources, state)) is None:
                    used.add(str(name))
                else:
                    copies[index] = copy
        if not (hidden or copies):
            return None
        resources = Dictionary(resources)
        if copies:
            _swap_forms(resources, instructions, copies, used)
        kept = (
            new for n, old in enumerate(instructions) for new in (_silenced(old) if n in hidden else [old])
        )
        return deflated(self._pdf, pikepdf.unparse_content_stream(list(kept))), resources

    def _draw(self, drawn: Any, resources: Dictionary, state: _State) -> Stream | None:
        if not isinstance(drawn, Stream):
            return None
        if drawn.get("/Subtype") != Name.Form:
            self.scans += state.area > self._scan_area
            return None
        if drawn.objgen in self._open_forms or len(self._open_forms) > _DEEPEST:
            return None
        self._open_forms.append(drawn.objgen)
        inner = _changed(state, "cm", drawn.get("/Matrix", ()), resources)
        swept = self._sweep(drawn, drawn.get("/Resources", resources), inner)
        self._open_forms.pop()
        if swept is None:
            return None
        copy, copy_resources = swept
        for key, value in drawn.items():
            if key not in ("/Length", "/Filter", "/DecodeParms"):
                copy[key] = value
        copy.Resources = copy_resources
        return copy


def look_up(resources: Any, kind: str, name: Any) -> Any:
    table = resources.get(kind) if isinstance(resources, Dictionary) else None
    return table.get(name) if isinstance(table, Dictionary) and isinstance(name, Name) else None


def _changed(state: _State, operator: str, operands: Any, resources: Dictionary) -> _State:
    try:
        if operator == "Tr":
            return replace(state, mode=int(operands[0]))
        if operator == "gs":
            return replace(state, alpha=float(look_up(resources, "/ExtGState", operands[0]).ca))
        a, b, c, d, _, _ = map(float, operands)
        return replace(state, area=state.area * abs(a * d - b * c))
    except (AttributeError, IndexError, TypeError, ValueError):
        # Viewers pass over an instruction that makes no sense.
        return state


def _silenced(instruction: Any) -> list[Any]:
    """What an instruction that shows text does besides."""
    operator, operands = str(instruction.operator), instruction.operands
    spacing = [([operands[0]], Operator("Tw")), ([operands[1]], Operator("Tc"))] if len(operands) == 3 else []
    return [*spacing, ([], Operator("T*"))] if operator in ("'", '"') else []


def _swap_forms(
    resources: Dictionary, instructions: list[Any], copies: dict[int, Stream], used: set[str]
) -> None:
    old = resources.XObject
    replaced = {str(instructions[index].operands[0]) for index in copies} - used
    names = used if len(old) > _OWN_OBJECTS else set(old.keys()) - replaced
    table = Dictionary({name: old[name] for name in names if name in old})
    free = (name for n in itertools.count() if (name := f"/Swept{n}") not in old)
    for (index, copy), name in zip(copies.items(), free, strict=False):
        table[name] = copy
        instructions[index] = pikepdf.ContentStreamInstruction([Name(name)], Operator("Do"))
    resources.XObject = table


def _text_finder(glyphs: Sequence[Glyph]) -> Callable[[Box], str]:
    boxes = np.array([glyph.box for glyph in glyphs]).reshape(-1, 4)
    x, y = (boxes[:, 0] + boxes[:, 2]) / 2, (boxes[:, 1] + boxes[:, 3]) / 2

    def text_within(box: Box) -> str:
        left, top, right, bottom = box
        # A glyph's box spans the font's height, so its middle may miss the ink of a comma or a dash.
        is_inside = (left - 2 <= x) & (x <= right + 2) & (boxes[:, 1] < bottom) & (boxes[:, 3] > top)
        reach = (bottom - top) / 2 + (boxes[:, 3] - boxes[:, 1]) / 4
        is_inside &= np.abs(y - (top + bottom) / 2) < reach
        return "".join(glyphs[index].text for index in np.flatnonzero(is_inside).tolist())

    return text_within


def shows_any(words: Iterable[Word], glyphs: Sequence[Glyph]) -> bool:
    """Whether the page's digital text has one of the words in its place."""
    text_within = _text_finder(glyphs)
    return any(_are_alike(word.text, text_within(word.box), 1) for word in words)


def without_repeats(
    lines: Sequence[Line], glyphs: Sequence[Glyph], corrected: Set[Word] = frozenset()
) -> Iterator[Line]:
    """The lines, less the words that the page's digital text already has in the same place.

    A word that was read may differ a little from its digital twin. One that a person corrected may not.
    """
    text_within = _text_finder(glyphs)

    def is_repeat(word: Word) -> bool:
        return _are_alike(word.text, text_within(word.box), 1 if word in corrected else _ALIKE)

    for line in lines:
        if not (digital := text_within(bounds([line]))):
            yield line
        elif not (_are_alike(line.text, digital, 0.9) and corrected.isdisjoint(line.words)):
            words = list(spaced_words(line))
            runs = itertools.groupby(words, lambda pair: is_repeat(pair[0]))
            for run in (list(run) for repeats, run in runs if not repeats):
                part = with_words(line, run)
                yield line if len(run) == len(words) else replace(part, quad=_cut(part))


def _are_alike(read: str, digital: str, least: float) -> bool:
    read = "".join(read.split()).casefold()
    return SequenceMatcher(None, read, digital.casefold(), autojunk=False).ratio() >= least


def _cut(line: Line) -> Quad:
    """The stretch of the line's quad that its words take up."""
    start, end, end_foot, start_foot = np.array(line.quad, np.float64)
    along = end - start
    corners = np.array([(word.box[i], word.box[j]) for word in line.words for i in (0, 2) for j in (1, 3)])
    shares = ((corners - start) @ along / max(along @ along, 1)).clip(0, 1)
    first, last = shares.min(), shares.max()
    foot = end_foot - start_foot
    points = (
        start + first * along,
        start + last * along,
        start_foot + last * foot,
        start_foot + first * foot,
    )
    a, b, c, d = ((round(px), round(py)) for px, py in points)
    return a, b, c, d
