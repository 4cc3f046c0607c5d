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
from pagemill.ocr.structure.tables.phrases import PrintedLines
from pagemill.ocr.structure.tables.plausibility import is_table
from pagemill.ocr.structure.tables.runs import aligned_runs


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


def unruled_tables(page: LevelPage, pieces: Indices) -> Iterator[Grid]:
    """Among the pieces of one column."""
    members, words = page.words_of(pieces), page.words
    if not _has_gaps(page, members):
        return
    for run in aligned_runs(words, members, page.ruling):
        area = PrintedLines(words, run, page.ruling).area
        if (grid := grid_in(page, area, np.unique(words.owners[run]))) and is_table(grid, is_framed=False):
            yield grid


def grid_in(page: LevelPage, area: Area, pieces: Indices) -> Grid | None:
    ruling = page.ruling.within(grown(area, page.unit, page.unit))
    printed = PrintedLines(page.words, page.words_of(pieces), ruling)
    return grid_from_ink(printed, area) if sum(len(line) > 1 for line in printed.lines) >= 2 else None


def _has_gaps(page: LevelPage, members: Indices) -> bool:
    """A quick test for three places where words of one line stand well apart."""
    words = page.words
    members = members[words.lengths[members] > 0]
    by_level = members[np.argsort(words.y[members])]
    lines = np.cumsum(np.diff(words.y[by_level], prepend=0) > 0.3 * page.unit)
    order = np.lexsort((words.left[by_level], lines))
    gaps = words.left[by_level[order[1:]]] - words.right[by_level[order[:-1]]]
    return bool(np.count_nonzero((np.diff(lines[order]) == 0) & (gaps > 0.7 * page.unit)) >= 3)
