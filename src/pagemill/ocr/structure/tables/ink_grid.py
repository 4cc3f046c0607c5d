"""A table's grid from its printed rules and the gaps between its words."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from pagemill.ocr.structure.sheet import Area, enclosing
from pagemill.ocr.structure.tables.frame import TableFrame
from pagemill.ocr.structure.tables.grid import Grid, make_grid
from pagemill.ocr.structure.tables.phrases import Phrase, PrintedLines, level_of
from pagemill.ocr.structure.tables.records import PrintedLine, Records
from pagemill.ocr.structure.tables.spans import Spans


def grid_from_ink(printed: PrintedLines, area: Area) -> Grid:
    frame = TableFrame(printed, enclosing(area, printed.area))
    tops, found = zip(*_rows(frame), strict=True)
    ys = [frame.area[1], *list(accumulate(tops, max))[1:], frame.area[3]]
    rows = [[phrase for line in row for phrase in line] for row in found]
    spans = Spans(frame, rows, ys, min(sum(y < frame.header_end + 1 for y in ys[1:]), len(rows) - 1))
    placed = [((number, phrase.first), phrase) for number, row in enumerate(rows) for phrase in row]
    return make_grid(printed, frame.xs, ys, placed, spans.joins_right, spans.joins_down, spans.header_rows)


def _rows(frame: TableFrame) -> Iterator[tuple[float, list[PrintedLine]]]:
    """The top of each row, and its lines."""
    cuts = sorted({*frame.rule_ys, frame.header_end} - {-np.inf})
    bands: list[list[PrintedLine]] = [[] for _ in range(len(cuts) + 1)]
    for line in frame.printed.lines:
        places = [bisect(cuts, phrase.y) for phrase in line]
        for own in set(places):
            bands[own].append([p for p, place in zip(line, places, strict=True) if place == own])
    tops = [frame.area[1], *cuts]
    body = [band for top, band in zip(tops, bands, strict=True) if top >= frame.header_end and band]
    records = Records(frame.printed, frame.extents, [line for band in body for line in band])
    several = sum(records.are_several(band) for band in body)
    has_row_rules = len(body) >= (2 if frame.is_lattice else 3) and 2 * several < len(body)
    for top, bottom, band in zip(tops, [*cuts, frame.area[3]], bands, strict=True):
        if not band:
            # A blank row of a form. A narrower band is the space within a double rule.
            if frame.is_lattice and has_row_rules and bottom - top > frame.unit:
                yield top, []
            continue
        if top < frame.header_end:
            rows = _header_rows(band)
        elif has_row_rules and not records.are_several(band):
            rows = [band]
        else:
            rows = records.split(band)
        yield top, rows[0]
        for above, row in pairwise(rows):
            yield (level_of(above[-1]) + level_of(row[0])) / 2, row


def _header_rows(band: Sequence[PrintedLine]) -> list[list[PrintedLine]]:
    """A heading over several columns ends its row, where those of the single columns stand beneath it."""
    rows = [[band[0]]]
    for line in band[1:]:
        if any(_groups(phrase, line) for above in rows[-1] for phrase in above if phrase.first < phrase.last):
            rows.append([])
        rows[-1].append(line)
    return rows


def _groups(heading: Phrase, line: PrintedLine) -> bool:
    under = [phrase for phrase in line if heading.first <= phrase.first <= heading.last]
    reach = (heading.right - heading.left) / 4
    return len(under) > 1 or any(p.first == p.last and abs(p.x - heading.x) > reach for p in under)
