"""Apply edits to a page, keeping its lines, regions and cells in agreement."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from pagemill.cell_text import cell_line_text, join_cell_lines
from pagemill.editing.boxes import centre, gap
from pagemill.editing.texts import distribute, joined, tokens_of
from pagemill.editing.words import TYPED, reworded
from pagemill.edits import MAX_TEXT_CHARACTERS, AddLine, DeleteLine, Edit, EditCell, MoveLine, ReplaceLine
from pagemill.errors import UsageError
from pagemill.page_structure import bounds, labelled, union
from pagemill.results import Box, Cell, Line, Page, Region, WordSpan

MAX_LINES = 10_000
MAX_PAGE_CHARACTERS = 200_000


def edited(page: Page, edits: Sequence[Edit]) -> Page:
    """The page's next revision. Raises UsageError if an edit does not fit it."""
    editor = _Editor(page)
    for index, edit in enumerate(edits, 1):
        try:
            editor.apply(edit)
        except UsageError as error:
            raise UsageError(f"Edit {index} does not fit page {page.number}: {error}") from None
    result = editor.page()
    for what, limit, size, before in (
        ("lines", MAX_LINES, len(result.lines), len(page.lines)),
        ("characters", MAX_PAGE_CHARACTERS, len(result.text), len(page.text)),
    ):
        if size > max(limit, before):
            raise UsageError(f"A correction cannot take a page beyond {limit:,} {what}.")
    return result


@dataclass(eq=False)
class _Part:
    """A region as it was, with its lines as they are now."""

    region: Region
    lines: list[str] = field(default_factory=list)
    is_changed: bool = False


class _Editor:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._lines = {line.id: line for line in page.lines}
        self._order = [line.id for line in page.lines]
        self._original = [_Part(region, list(region.lines)) for region in page.regions]
        self._parts = list(self._original)
        self._part_of = {name: part for part in self._parts for name in part.lines}
        # For each word of a line, the index of its cell in the line's table.
        self._cells_of: dict[str, list[int | None]] = {
            line.id: [None] * len(line.words) for line in page.lines
        }
        for region in page.regions:
            for index, cell in enumerate(region.cells):
                for name, start, end in cell.words:
                    self._cells_of[name][start:end] = [index] * (end - start)
        self._first_lines = dict(self._lines)
        self._added = 0

    def apply(self, edit: Edit) -> None:
        match edit:
            case ReplaceLine():
                count = len(self._line(edit.line).words)
                if edit.words and not edit.words[0] <= edit.words[1] <= count:
                    raise UsageError(f"line {edit.line} has the words 0 to {count}, not {list(edit.words)}.")
                self._reword(edit.line, edit.text, edit.words)
            case DeleteLine():
                self._take_out(self._line(edit.line).id)
            case AddLine():
                self._insert(self._new_line(edit.text, edit.box), edit.after and self._line(edit.after).id)
            case MoveLine():
                self._move(self._line(edit.line), edit.after and self._line(edit.after).id)
            case EditCell():
                self._edit_cell(edit)

    def page(self) -> Page:
        lines = [self._lines[name] for name in self._order]
        if self._order != [line.id for line in self._page.lines]:
            lines = _renumbered(lines)
        kept = (p for p in self._parts if p.lines or not p.is_changed or p.region.kind in ("table", "figure"))
        return replace(
            self._page,
            status="read" if self._page.status == "blank" and lines else self._page.status,
            lines=tuple(lines),
            regions=tuple(map(self._region, kept)),
            revision=self._page.revision + 1,
        )

    def _line(self, name: str) -> Line:
        if name not in self._lines:
            raise UsageError(f"there is no line {name!r}.")
        return self._lines[name]

    def _reword(self, name: str, text: str, span: tuple[int, int] | None) -> None:
        before, cells = self._lines[name], self._cells_of[name]
        line, origins = reworded(before, text, self._page, span)
        if len(line.text) > max(MAX_TEXT_CHARACTERS, len(before.text)):
            raise UsageError(f"a line may have at most {MAX_TEXT_CHARACTERS:,} characters.")
        if not line.words:
            self._take_out(name)
        elif line is not before:
            part = self._part_of[name]
            replaced = set(cells[slice(*span or (None,))])
            # A slice that lay in one cell stays there. A whole line may grow into the next cell.
            only = replaced.pop() if span and len(replaced) == 1 else None
            self._cells_of[name] = [
                cells[origin]
                if origin is not None
                else _nearest_cell(part, word.box)
                if only is None
                else only
                for word, origin in zip(line.words, origins, strict=True)
            ]
            self._lines[name], part.is_changed = line, True

    def _edit_cell(self, edit: EditCell) -> None:
        part = self._original[edit.region] if edit.region < len(self._original) else None
        if part is None or not part.region.cells:
            raise UsageError(f"region {edit.region} is not a table.")
        index = next((i for i, c in enumerate(part.region.cells) if _covers(c, edit.row, edit.column)), None)
        if index is None:
            raise UsageError(f"the table has no cell in row {edit.row}, column {edit.column}.")
        if edit.text == self._cell(part, index, part.region.cells[index]).text:
            return
        if spans := self._spans(part, index):
            texts = distribute([self._text(span) for span in spans], edit.text)
            # From the last, so that the earlier slices of a line stay where they are.
            for (name, start, end), text in reversed(list(zip(spans, texts, strict=True))):
                self._reword(name, text, (start, end))
        elif edit.text:
            left, top, right, bottom = part.region.cells[index].box
            margin = min(right - left, bottom - top) // 6
            line = self._new_line(edit.text, (left + margin, top + margin, right - margin, bottom - margin))
            earlier = [n for n in part.lines if any(c is not None and c < index for c in self._cells_of[n])]
            self._join(line, part, part.lines.index(earlier[-1]) + 1 if earlier else 0)
            self._cells_of[line.id] = [index] * len(line.words)

    def _new_line(self, text: str, box: Box) -> Line:
        page = self._page
        left, top, right, bottom = box[0], box[1], min(box[2], page.width), min(box[3], page.height)
        if left >= right or top >= bottom:
            raise UsageError(f"the box {list(box)} has no area on the page of {page.width} by {page.height}.")
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
        turns = -page.rotation // 90 % 4
        along, across = (right - left, bottom - top)[:: -1 if turns % 2 else 1]
        if len(text) > 1 and across > 1.5 * along:
            turns = (turns + 1) % 4
        a, b, c, d = corners[turns:] + corners[:turns]
        self._added += 1
        # With the revision's number in it, no id is ever given twice.
        name = f"r{page.revision + 1}l{self._added}"
        empty = replace(labelled(Line(text, TYPED, (a, b, c, d)), name, page.rotation), text="")
        return reworded(empty, text, page)[0]

    def _take_out(self, name: str) -> None:
        part = self._part_of.pop(name)
        part.lines.remove(name)
        part.is_changed = True
        self._order.remove(name)
        del self._lines[name]

    def _move(self, line: Line, after: str | None) -> None:
        if after == line.id:
            raise UsageError(f"line {line.id} cannot follow itself.")
        position, part = self._order.index(line.id), self._part_of[line.id]
        if after == (self._order[position - 1] if position else None):
            return
        cells = self._cells_of[line.id]
        self._take_out(line.id)
        alone = not part.lines and part.region.kind not in ("table", "figure")
        self._insert(line, after, part.region if alone else None)
        if self._part_of[line.id] is part:
            self._cells_of[line.id] = cells

    def _insert(self, line: Line, after: str | None, own_region: Region | None = None) -> None:
        """A line within a table's box is the table's, and no other is. A region's lines stay together."""
        box, before = bounds([line]), self._part_of[after] if after else None
        table = next((p for p in self._parts if p.region.cells and not gap(p.region.box, centre(box))), None)
        if (
            before
            and after
            and (before is table or not (table or before.region.cells or after == before.lines[-1]))
        ):
            self._join(line, before, before.lines.index(after) + 1)
            return
        index = self._parts.index(before) + 1 if before else 0
        if table:
            self._join(line, table, len(table.lines) if self._parts.index(table) < index else 0)
            return
        following = next((part for part in self._parts[index:] if part.lines), None)
        reach = min(box[2] - box[0], box[3] - box[1])
        for part, is_at_end in ((before, True), (following, False)):
            if part and not (own_region or part.region.cells or gap(part.region.box, box) > reach):
                self._join(line, part, len(part.lines) if is_at_end else 0)
                return
        self._parts.insert(index, _Part(own_region or Region("paragraph", box)))
        self._join(line, self._parts[index], 0)

    def _join(self, line: Line, part: _Part, position: int) -> None:
        if part.lines:
            neighbour = self._lines[part.lines[max(position - 1, 0)]]
            place = self._order.index(neighbour.id) + (position > 0)
            line = replace(line, block=neighbour.block, paragraph=neighbour.paragraph)
        else:
            earlier = [name for other in self._parts[: self._parts.index(part)] for name in other.lines]
            place = self._order.index(earlier[-1]) + 1 if earlier else 0
            unused = max((other.paragraph for other in self._lines.values()), default=0) + 1
            line = replace(line, block=self._lines[earlier[-1]].block if earlier else -1, paragraph=unused)
        self._order.insert(place, line.id)
        part.lines.insert(position, line.id)
        part.is_changed = True
        self._lines[line.id], self._part_of[line.id] = line, part
        self._cells_of[line.id] = [_nearest_cell(part, word.box) for word in line.words]

    def _spans(self, part: _Part, cell: int) -> list[WordSpan]:
        spans = []
        for name in (name for name in part.lines if cell in self._cells_of[name]):
            for owner, run in groupby(enumerate(self._cells_of[name]), lambda pair: pair[1]):
                if owner == cell:
                    indexes = [index for index, _ in run]
                    spans.append((name, indexes[0], indexes[-1] + 1))
        return spans

    def _text(self, span: WordSpan) -> str:
        return joined(tokens_of(self._lines[span[0]])[span[1] : span[2]])

    def _region(self, part: _Part) -> Region:
        if not part.is_changed:
            return part.region
        boxes = [bounds(self._lines[name] for name in part.lines)] if part.lines else []
        if part.region.kind in ("table", "figure"):
            boxes.append(part.region.box)
        cells = tuple(self._cell(part, index, cell) for index, cell in enumerate(part.region.cells))
        return replace(part.region, box=union(boxes), lines=tuple(part.lines), cells=cells)

    def _cell(self, part: _Part, index: int, cell: Cell) -> Cell:
        spans = self._spans(part, index)
        now = [word for name, start, end in spans for word in self._lines[name].words[start:end]]
        was = [word for name, start, end in cell.words for word in self._first_lines[name].words[start:end]]
        if now == was:
            return replace(cell, words=tuple(spans))
        texts = [self._text(span) for span in spans]
        # A cell's text leaves out the dot leaders that its line has.
        if "".join(word.text for word in was) != cell.text.replace(" ", ""):
            texts = [cell_line_text(text.split()) for text in texts]
        return replace(cell, text=join_cell_lines(texts), words=tuple(spans))


def _covers(cell: Cell, row: int, column: int) -> bool:
    return 0 <= row - cell.row < cell.row_span and 0 <= column - cell.column < cell.column_span


def _nearest_cell(part: _Part, box: Box) -> int | None:
    cells = part.region.cells
    return min(range(len(cells)), key=lambda index: gap(cells[index].box, centre(box)), default=None)


def _renumbered(lines: list[Line]) -> list[Line]:
    """Blocks and paragraphs count from 0 in reading order."""
    result, paragraph = [], 0
    for block, (_, members) in enumerate(groupby(lines, lambda line: line.block)):
        for _, group in groupby(members, lambda line: line.paragraph):
            result += [replace(line, block=block, paragraph=paragraph) for line in group]
            paragraph += 1
    return result
