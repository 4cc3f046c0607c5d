"""Table Transformer's part: tables that the ink does not show, and grids that fit it better."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from pagemill.engine.inference import ModelRunner
from pagemill.ocr.arrays import Floats, Mask
from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.sheet import Area, LevelImage, grown, overlap
from pagemill.ocr.structure.tables.finder import grid_in
from pagemill.ocr.structure.tables.grid import Grid, Slot, make_grid
from pagemill.ocr.structure.tables.misfit import misfit
from pagemill.ocr.structure.tables.phrases import Phrase, PrintedLines
from pagemill.ocr.structure.tables.plausibility import is_table
from pagemill.ocr.structure.tables.proposals import GridProposal, detect_tables, recognise_tables

# Below this, the detector takes columns of prose and advertisements for tables.
_SURE = 0.9
_CROP_PIXELS = 1000


def detected_tables(
    page: LevelPage, known: Sequence[Area], free: Mask, runner: ModelRunner
) -> Iterator[Grid]:
    """Those outside the `known` areas. Their words must still stand as a table's do."""
    if page.image is None:
        return
    taken = list(known)
    for proposal in detect_tables(page.image.pixels, runner):
        left, top, right, bottom = page.image.to_areas(np.array(proposal.box)).tolist()
        area = grown((left, top, right, bottom), page.unit, page.unit / 2)
        if (
            proposal.score < _SURE
            or proposal.is_rotated
            or any(overlap(area, other) > 0.05 for other in taken)
        ):
            continue
        pieces = page.pieces_in(area)
        if grid := grid_in(page, area, pieces[free[pieces]]):
            (grid,) = best_grids(page, [grid], runner)
            if is_table(grid, is_framed=True):
                taken.append(grid.area)
                yield grid


def best_grids(page: LevelPage, grids: Sequence[Grid], runner: ModelRunner) -> list[Grid]:
    """For each table the grid that fits its ink better. Between equals, the one from the ink stays."""
    image = page.frame.sheet.image
    if image is None or not grids:
        return list(grids)
    areas = [grown(grid.area, page.unit, page.unit) for grid in grids]
    scales = [_CROP_PIXELS / max(area[2] - area[0], area[3] - area[1]) for area in areas]
    crops = [LevelImage(page.frame, image, area, scale) for area, scale in zip(areas, scales, strict=True)]
    proposals = recognise_tables([crop.pixels for crop in crops], runner)
    best = []
    for grid, crop, proposal in zip(grids, crops, proposals, strict=True):
        rival = _grid_from_model(grid, crop, proposal)
        best.append(
            rival if rival and misfit(rival) < misfit(grid) and is_table(rival, is_framed=True) else grid
        )
    return best


def _grid_from_model(ink: Grid, crop: LevelImage, proposal: GridProposal) -> Grid | None:
    if min(len(proposal.rows), len(proposal.columns)) < 2:
        return None
    rows, columns = crop.to_areas(proposal.rows), crop.to_areas(proposal.columns)
    left, top, right, bottom = ink.area
    xs = [left, *np.sort((columns[:-1, 2] + columns[1:, 0]) / 2).clip(left, right).tolist(), right]
    ys = [top, *np.sort((rows[:-1, 3] + rows[1:, 1]) / 2).clip(top, bottom).tolist(), bottom]
    printed = PrintedLines(ink.printed.words, ink.printed.members, ink.printed.ruling)
    xs, ys = _used(xs, printed.words.x[printed.members]), _used(ys, printed.words.y[printed.members])
    joins_right: set[Slot] = set()
    joins_down: set[Slot] = set()
    for span in crop.to_areas(proposal.spans):
        own_rows, own_columns = _within(ys, span[1], span[3]), _within(xs, span[0], span[2])
        joins_right |= {(row, column) for row in own_rows for column in own_columns[:-1]}
        joins_down |= {(row, column) for row in own_rows[:-1] for column in own_columns}
    header_rows = ink.header_rows and sum(y <= ink.ys[ink.header_rows] + printed.unit / 2 for y in ys[1:-1])
    if proposal.header:
        header_rows = len(_within(ys[:-1], top, crop.to_areas(np.array(proposal.header))[3]))
    empty = make_grid(printed, xs, ys, (), joins_right, joins_down, header_rows)
    return _filled(empty)


def _used(borders: Sequence[float], places: Floats) -> list[float]:
    """Without those that would leave a row or a column with no word."""
    counts = np.bincount(np.searchsorted(borders[1:-1], places), minlength=len(borders) - 1)
    return [borders[0], *(borders[n] for n in np.flatnonzero(counts).tolist()[1:]), borders[-1]]


def _within(borders: Sequence[float], start: float, end: float) -> list[int]:
    """The rows or columns that lie mostly in a stretch."""
    shared = np.minimum(borders[1:], end) - np.maximum(borders[:-1], start)
    return list(np.flatnonzero(shared > np.diff(borders) / 2).tolist())


def _filled(grid: Grid) -> Grid:
    """Put each word in the cell that holds its middle."""
    printed, by_slot = grid.printed, grid.by_slot()
    x, y = printed.words.x.tolist(), printed.words.y.tolist()
    lines: list[list[Phrase]] = []
    for line in printed.lines:
        lines.append([])
        for phrase in line:
            for cell, own in groupby(phrase.words, lambda index: by_slot[grid.slot_at(x[index], y[index])]):
                part = replace(printed.phrase(list(own)), first=cell.columns[0], last=cell.columns[-1])
                cell.phrases.append(part)
                lines[-1].append(part)
    printed.lines = lines
    return grid
