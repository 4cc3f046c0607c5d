"""A page's tables: first those that rules mark out, then in each column those that only their gaps show."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from pagemill.ocr.arrays import Indices
from pagemill.ocr.structure.level_page import LevelPage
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
    for area in chain(lattices(page.ruling, page.words, page.unit), stacks):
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
    texts = (page.pieces.texts[index] for index in pieces.tolist())
    if page.pieces.prose.any() and len(list(islice(filter(is_number, texts), 4))) == 4:
        runs = (run for run in _runs(page, pieces) if not _flows_side_by_side(page, run))
        yield from filter(has_column_of_remarks, _tables_among(page, pieces, runs))


def unruled_tables(page: LevelPage, pieces: Indices) -> Iterator[Grid]:
    """Among the pieces of one column."""
    return _tables_among(page, pieces, _runs(page, pieces))


def _runs(page: LevelPage, pieces: Indices) -> Iterator[Indices]:
    """The pieces of each run of lines with gaps in the same places."""
    members, words = page.words_of(pieces), page.words
    if _has_gaps(page, members):
        for run in aligned_runs(words, members, page.ruling):
            yield np.bincount(words.owners[run]).nonzero()[0]


def _tables_among(page: LevelPage, column: Indices, runs: Iterable[Indices]) -> Iterator[Grid]:
    for run in runs:
        printed = PrintedLines(page.words, page.words_of(run), page.ruling)
        area = printed.area
        printed.ruling = page.ruling.within(grown(area, page.unit, page.unit))
        if (grid := _grid_of(printed, area)) and is_table(grid, is_framed=_is_captioned(page, column, area)):
            yield grid


def _flows_side_by_side(page: LevelPage, run: Indices) -> bool:
    """Whether many of a run's lines have sentences going on in two columns."""
    pieces = page.pieces
    flowing = run[pieces.prose[run] & pieces.continues[run]]
    flowing = flowing[pieces.y[flowing].argsort()]
    upper, lower = flowing[:-1], flowing[1:]
    gaps = np.maximum(pieces.left[upper] - pieces.right[lower], pieces.left[lower] - pieces.right[upper])
    pairs = np.count_nonzero((gaps > 0) & (pieces.y[lower] - pieces.y[upper] < page.unit))
    return bool(pairs >= max(6, 0.3 * len(flowing)))


def _is_captioned(page: LevelPage, pieces: Indices, area: Area) -> bool:
    gaps = area[1] - page.pieces.bottom[pieces]
    return any(
        is_caption(page.pieces.texts[n])
        for n in pieces[(gaps > -page.unit) & (gaps < 3 * page.unit)].tolist()
    )


def grid_in(page: LevelPage, area: Area, pieces: Indices) -> Grid | None:
    ruling = page.ruling.within(grown(area, page.unit, page.unit))
    return _grid_of(PrintedLines(page.words, page.words_of(pieces), ruling), area)


def _grid_of(printed: PrintedLines, area: Area) -> Grid | None:
    return grid_from_ink(printed, area) if sum(len(line) > 1 for line in printed.lines) >= 2 else None


def _has_gaps(page: LevelPage, members: Indices) -> bool:
    """A quick test for three lines near each other whose words stand well apart."""
    words = page.words
    members = members[words.lengths[members] > 0]
    by_level = members[words.y[members].argsort()]
    y = words.y[by_level]
    lines = np.concatenate(([0], (y[1:] - y[:-1] > 0.3 * page.unit).cumsum()))[: len(y)]
    order = by_level[np.lexsort((words.left[by_level], lines))]
    wide = (lines[1:] == lines[:-1]) & (words.left[order[1:]] - words.right[order[:-1]] > 0.7 * page.unit)
    # Justified lines have wide spaces too, but here and there.
    numbers = np.bincount(lines[1:][wide]).nonzero()[0]
    return bool((numbers[2:] - numbers[:-2] <= 6).any())
