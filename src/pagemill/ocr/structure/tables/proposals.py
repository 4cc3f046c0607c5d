"""What Table Transformer proposes: the tables of a page, and the rows, columns and spans of a table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import ModelRunner, Objects, Pixels
from pagemill.engine.structure_inputs import table_input
from pagemill.profiles import TABLE_DETECTOR, TABLE_RECOGNISER

# Left, top, right, bottom.
FloatBox = tuple[float, float, float, float]
Boxes = NDArray[np.float64]

_LEAST_SCORE = 0.5
# Of two boxes that share more than this of the smaller one, only the likelier is kept.
_MOST_OVERLAP = 0.5


@dataclass(frozen=True)
class TableProposal:
    """`is_rotated` says that the table lies on its side."""

    box: FloatBox
    score: float
    is_rotated: bool


@dataclass(frozen=True)
class GridProposal:
    """Boxes in a crop's pixels, as arrays of shape (n, 4). Columns run from the left, the rest from the top.

    `header` holds the column headers. A projected header is a row that titles the rows below it.
    """

    rows: Boxes
    columns: Boxes
    spans: Boxes
    projected_headers: Boxes
    header: FloatBox | None
    table: FloatBox | None


def detect_tables(pixels: Pixels, runner: ModelRunner) -> list[TableProposal]:
    """The tables of a grey page, from the top."""
    found: Objects = runner.run(TABLE_DETECTOR, [table_input(pixels)])[0]
    boxes = found.boxes_in(pixels)
    rotated = found.labels == TABLE_DETECTOR.labels.index("table rotated")
    proposals = (
        TableProposal(_as_tuple(boxes[index]), float(found.scores[index]), bool(rotated[index]))
        for index in _distinct(boxes, found.scores)
    )
    return sorted(proposals, key=lambda proposal: (proposal.box[1], proposal.box[0]))


def recognise_tables(crops: Sequence[Pixels], runner: ModelRunner) -> list[GridProposal]:
    """A grid for each grey crop, which holds one level table with some paper around it."""
    outputs = runner.run(TABLE_RECOGNISER, [table_input(crop) for crop in crops])
    return [_grid(found, crop) for found, crop in zip(outputs, crops, strict=True)]


def _grid(found: Objects, crop: Pixels) -> GridProposal:
    every_box = found.boxes_in(crop)

    def likeliest_first(label: str) -> Boxes:
        chosen = found.labels == TABLE_RECOGNISER.labels.index(label)
        boxes: Boxes = every_box[chosen]
        return boxes[_distinct(boxes, found.scores[chosen])]

    def in_order(label: str, axis: int) -> Boxes:
        boxes = likeliest_first(label)
        return boxes[np.argsort(boxes[:, axis] + boxes[:, axis + 2], kind="stable")]

    return GridProposal(
        rows=in_order("table row", 1),
        columns=in_order("table column", 0),
        spans=in_order("table spanning cell", 1),
        projected_headers=in_order("table projected row header", 1),
        header=next(map(_as_tuple, likeliest_first("table column header")), None),
        table=next(map(_as_tuple, likeliest_first("table")), None),
    )


def _distinct(boxes: Boxes, scores: NDArray[np.float32]) -> list[int]:
    """Non-maximum suppression: the indices of the boxes to keep, the likeliest first."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    kept: list[int] = []
    for index in np.argsort(-scores, kind="stable").tolist():
        if scores[index] < _LEAST_SCORE or areas[index] <= 0:
            continue
        box, others = boxes[index], boxes[kept]
        sides = np.minimum(others[:, 2:], box[2:]) - np.maximum(others[:, :2], box[:2])
        if (sides.clip(0).prod(axis=1) <= _MOST_OVERLAP * np.minimum(areas[kept], areas[index])).all():
            kept.append(index)
    return kept


def _as_tuple(box: NDArray[np.float64]) -> FloatBox:
    left, top, right, bottom = box.tolist()
    return left, top, right, bottom
