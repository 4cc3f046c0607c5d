"""A page's tables: first those that rules mark out, then in each column those that only their gaps show."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.pieces import Indices
from pagemill.ocr.structure.sheet import Area, grown, overlap
from pagemill.ocr.structure.tables.candidates import lattices, rule_stacks
from pagemill.ocr.structure.tables.grid import Grid
from pagemill.ocr.structure.tables.ink_grid import grid_from_ink
from pagemill.ocr.structure.tables.phrases import PrintedLines, is_number
from pagemill.ocr.structure.tables.plausibility import has_column_of_remarks, is_table
from pagemill.ocr.structure.tables.runs import aligned_runs
from pagemill.ocr.structure.wording import is_caption


def ruled_tables(page: LevelPage) -> list[Grid]:
    found: list[Grid] = []
    stacks = rule_stacks(page.ruling, page.words, page.unit)
    for area in chain(lattices(page.ruling.mended(page.unit), page.words, page.unit), stacks):
        # Upright rules may stand in only a part of a table, whose level ones then show the whole.
        met = [grid for grid in found if overlap(area, grid.area) > 0.05]
        pieces = page.pieces_in(area)
        if len(met) > 1 or any(not _is_within(grid, page.words_of(pieces)) for grid in met):
            continue
        if (grid := grid_in(page, area, pieces)) and is_table(grid, is_framed=True):
            found = [*(other for other in found if other not in met), grid]
    return found


def _is_within(grid: Grid, members: Indices) -> bool:
    return len(members) > len(grid.printed.members) and bool(np.isin(grid.printed.members, members).all())


def tables_with_prose(page: LevelPage, pieces: Indices) -> Iterator[Grid]:
    """Those whose remarks, beside their values, would be taken for a column of the page."""
    if sum(is_number(page.pieces.texts[index]) for index in pieces.tolist()) >= 4 and page.pieces.prose.any():
        yield from filter(has_column_of_remarks, unruled_tables(page, pieces))


def unruled_tables(page: LevelPage, pieces: Indices) -> Iterator[Grid]:
    """Among the pieces of one column."""
    members, words = page.words_of(pieces), page.words
    if not _has_gaps(page, members):
        return
    for run in aligned_runs(words, members, page.ruling):
        area = PrintedLines(words, run, page.ruling).area
        grid = grid_in(page, area, np.unique(words.owners[run]))
        if grid and is_table(grid, is_framed=_is_captioned(page, pieces, area)):
            yield grid


def _is_captioned(page: LevelPage, pieces: Indices, area: Area) -> bool:
    gaps = area[1] - page.pieces.bottom[pieces]
    return any(
        is_caption(page.pieces.texts[n])
        for n in pieces[(gaps > -page.unit) & (gaps < 3 * page.unit)].tolist()
    )


def grid_in(page: LevelPage, area: Area, pieces: Indices) -> Grid | None:
    ruling = page.ruling.within(grown(area, page.unit, page.unit))
    printed = PrintedLines(page.words, page.words_of(pieces), ruling)
    return grid_from_ink(printed, area) if sum(len(line) > 1 for line in printed.lines) >= 2 else None


def _has_gaps(page: LevelPage, members: Indices) -> bool:
    """A quick test for three lines near each other whose words stand well apart."""
    words = page.words
    members = members[words.lengths[members] > 0]
    by_level = members[np.argsort(words.y[members])]
    lines = np.cumsum(np.diff(words.y[by_level], prepend=0) > 0.3 * page.unit)
    order = np.lexsort((words.left[by_level], lines))
    gaps = words.left[by_level[order[1:]]] - words.right[by_level[order[:-1]]]
    wide = (np.diff(lines[order]) == 0) & (gaps > 0.7 * page.unit)
    # Justified lines have wide spaces too, but here and there.
    numbers = np.unique(lines[order][1:][wide])
    return bool((numbers[2:] - numbers[:-2] <= 6).any())
