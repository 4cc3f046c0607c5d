"""Grouping the rows of a column in blocks, and those in paragraphs, items, headings and formulas."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from pagemill.ocr.arrays import quantile
from pagemill.ocr.structure.formulas import formula_rows
from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.list_items import item_rows, leaves_item
from pagemill.ocr.structure.parts import Margins, Part
from pagemill.ocr.structure.rows import TextRow
from pagemill.ocr.structure.sheet import Area
from pagemill.ocr.structure.typeface import Typefaces
from pagemill.ocr.structure.wording import has_ended, is_caption, is_note, section_depth


class Column:
    """The rows of a column, of which there is at least one."""

    def __init__(self, page: LevelPage, faces: Typefaces, rows: Sequence[TextRow]) -> None:
        self._page, self._faces, self._rows, self._unit = page, faces, rows, page.unit
        self._margins = self._find_margins()
        pitch = median([row.y - last.y for last, row in pairwise(rows)]) if len(rows) > 3 else math.inf
        # A few rows, or rows between tables and figures, do not show their leading.
        self._pitch = pitch if pitch < (3 if len(rows) > 8 else 2) * page.unit else 1.5 * page.unit

    def parts(self, floats: Sequence[Area]) -> list[Part]:
        """Formulas and the items of lists have their kinds already. `floats` are the tables and figures."""
        formulas = formula_rows(self._rows, self._margins, self._unit)
        items = item_rows(self._page, [row for row in self._rows if row not in formulas])
        parts: list[Part] = []
        for block in self._blocks(floats):
            identity = object()
            for group in self._groups(block, formulas, items):
                part = Part.of(group, identity, self._margins)
                if group[0] in items:
                    part.kind = "list_item"
                elif group[0] in formulas:
                    part.kind = "formula"
                    if (
                        parts
                        and parts[-1].kind == "formula"
                        and part.area[1] - parts[-1].area[3] < self._unit
                    ):
                        part = parts.pop().followed_by(part)
                parts.append(part)
        return parts

    def _find_margins(self) -> Margins:
        """Those of the column's long lines; or those of the page, for a title above its columns."""
        pieces, rows = self._page.pieces, self._rows
        long = [row for row in rows if any(map(pieces.prose.item, row.pieces))]
        if len(long) >= 4:
            return quantile([row.left for row in long], 0.15), quantile([row.right for row in long], 0.85)
        left, right = min(row.left for row in rows), max(row.right for row in rows)
        near = (pieces.right > left) & (pieces.left < right)
        return float(pieces.left[near].min(initial=left)), float(pieces.right[near].max(initial=right))

    def _blocks(self, floats: Sequence[Area]) -> list[list[TextRow]]:
        """Part rows at blanks, rules, tables and figures, and where the size of the type leaps."""
        pieces, rules = self._page.pieces, self._page.pieces.rules
        prose = pieces.prose[[piece for row in self._rows for piece in row.pieces]].tolist()
        is_prose = 2 * sum(prose) > len(prose)
        level = (
            sorted(zip(rules.y.tolist(), rules.left.tolist(), rules.right.tolist(), strict=True))
            if is_prose
            else []
        )
        ys = [y for y, _, _ in level]
        blocks = [[self._rows[0]]]
        for last, row in pairwise(self._rows):
            small, large = sorted((row.height, last.height))
            apart = row.y - last.y > 1.6 * max(self._pitch, small)
            between = level[bisect_right(ys, last.y + 0.7 * small) : bisect_left(ys, row.y)]
            ruled_off = between and any(
                left < row.left + small and right > row.right - small for _, left, right in between
            )
            interrupted = floats and any(
                last.y < top and bottom < row.y and left < row.right and row.left < right
                for left, top, right, bottom in floats
            )
            if apart or ruled_off or interrupted or large > 1.6 * max(small, self._unit):
                blocks.append([])
            blocks[-1].append(row)
        return blocks

    def _groups(
        self, block: Sequence[TextRow], formulas: set[TextRow], items: set[TextRow]
    ) -> list[list[TextRow]]:
        groups = [[block[0]]]
        for (last, row), opens in zip(pairwise(block), self._openings(block), strict=True):
            if row in formulas or last in formulas:
                opens = (row in formulas) != (last in formulas)
            elif row in items or self._changes_part(groups[-1], row):
                opens = True
            elif groups[-1][0] in items:
                opens = leaves_item(groups[-1], row, opens, self._unit)
            if opens:
                groups.append([])
            groups[-1].append(row)
        return groups

    def _openings(self, block: Sequence[TextRow]) -> Iterator[bool]:
        """Whether each later row opens a paragraph: after extra leading or a short line, or by its indent."""
        unit = median([row.height for row in block])
        steps = [row.y - last.y for last, row in pairwise(block)]
        pitch = median(steps) if len(steps) > 2 else max(self._pitch, 1.3 * unit)
        # Among short paragraphs most steps are not the leading, but those within a sentence are.
        within = [row.y - last.y for last, row in pairwise(block) if row.text[:1].islower()]
        if len(within) > 1 and len(steps) > 2:
            pitch = min(pitch, median(within))
        for index, row in enumerate(block[1:], 1):
            last, following = block[index - 1], block[min(index + 1, len(block) - 1)]
            is_spaced = row.y - last.y > 1.35 * pitch
            if is_spaced or not has_ended(last.text):
                yield is_spaced
                continue
            margin = max(other.right for other in block[max(0, index - 3) : index + 2])
            returns = following is row or following.left < row.left - 0.7 * unit
            indented = row.left > last.left + 0.7 * unit and returns
            yield indented or (last.right < margin - 3 * unit and not row.text[:1].islower())

    def _changes_part(self, group: Sequence[TextRow], row: TextRow) -> bool:
        """Whether a row begins a caption or a heading, or is the first after one."""
        last, unit, (left, right) = group[-1], self._unit, self._margins
        is_cut_short = last.right < right - 3 * unit
        is_closed = is_cut_short or has_ended(last.text)
        if is_caption(row.text) or is_note(row.text):
            return is_closed or self._faces.of(row).is_small
        follows_heading = is_cut_short and len(group) == 1 and last.left < left + 2 * unit
        if row.text[:1].islower() and not follows_heading:
            return False
        if not is_closed and len(group) > 2:
            return False
        before, face = self._faces.of(*group[-3:]), self._faces.of(row)
        small, large = sorted((before.size, face.size))
        if large > 1.13 * small and min(len(last.text), len(row.text)) > 5:
            return is_closed or len(group) <= 2
        if is_caption(group[0].text) and len(group) == 1:
            return False
        if before.is_bolder_than(face) and len(group) <= 3:
            return is_cut_short or len(group) <= 2
        if is_cut_short and len(group) <= 3 and before.is_set_off_from(face):
            return True
        is_title = row.right < right - 3 * unit and (face.is_capitals or section_depth(row.text) > 0)
        return is_closed and (face.is_bolder_than(before) or (is_title and face.is_set_off_from(before)))
