"""The built-in page on which a structure model must find what is there, before it is trusted."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from pagemill.engine.inference import Objects, Pixels
from pagemill.engine.structure_inputs import layout_input, table_input
from pagemill.profiles import ModelSpec

_SIZE = 900, 1260
_PROSE = (
    "The harbour was quiet for much of the year, although the new pier was opened in the",
    "spring and the channel was dredged as far as the outer buoy. Most of the vessels came",
    "from the northern ports with timber and coal, and left again with grain. The board has",
    "resolved to keep the dues as they are, and to report on the state of the lights before",
    "the winter. The figures for each quarter are given in the table, as in earlier years.",
)
_ROWS = (
    ("Quarter", "Vessels", "Tonnage", "Dues"),
    ("First", "112", "48,310", "1,207"),
    ("Second", "164", "71,925", "1,798"),
    ("Third", "171", "80,446", "2,011"),
    ("Fourth", "98", "39,072", "976"),
)
_MARGIN = 90
_PARAGRAPH_TOPS = 170, 340, 800, 970
_LEADING = 28
_TABLE = _MARGIN, 540, 810, 740
_CROP_PADDING = 12
_LEAST_SCORE = 0.5


@cache
def page() -> Pixels:
    """A title, two paragraphs, a table of five rows and four columns, and two more paragraphs."""
    image = Image.new("L", _SIZE, 255)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(19)
    draw.text((_MARGIN, 90), "Report of the Harbour Board", 0, ImageFont.load_default(36))
    for top in _PARAGRAPH_TOPS:
        for number, text in enumerate(_PROSE):
            draw.text((_MARGIN, top + number * _LEADING), text, 0, font)
    left, top, right, bottom = _TABLE
    height, width = (bottom - top) // len(_ROWS), (right - left) // len(_ROWS[0])
    for y in (top, top + height, bottom):
        draw.line((left, y, right, y), 0, 2)
    for row, texts in enumerate(_ROWS):
        for column, text in enumerate(texts):
            draw.text((left + 40 + column * width, top + 9 + row * height), text, 0, font)
    return np.asarray(image)


def table() -> Pixels:
    left, top, right, bottom = _TABLE
    return page()[top - _CROP_PADDING : bottom + _CROP_PADDING, left - _CROP_PADDING : right + _CROP_PADDING]


def problem(model: ModelSpec, run: Callable[[Pixels], Objects]) -> str | None:
    """What the model gets wrong, if anything. `run` applies it to one input."""
    if model.task == "table_structure":
        found = run(table_input(table()))
        sure = [model.labels[label] for label in found.labels[found.scores >= _LEAST_SCORE]]
        rows, columns = sure.count("table row"), sure.count("table column")
        is_right = (rows, columns) == (len(_ROWS), len(_ROWS[0]))
        return None if is_right else f"it found {rows} rows and {columns} columns in the built-in table"
    found = run(table_input(page()) if model.task == "table_detection" else layout_input(page()))
    is_sure = found.scores >= _LEAST_SCORE
    boxes = found.boxes[is_sure] * np.tile(_SIZE, 2)
    if model.task == "table_detection":
        # Its box follows the text, which the rules overhang.
        is_right = len(boxes) == 1 and (np.abs(boxes[0] - _TABLE) < (150, 50, 150, 50)).all()
        return None if is_right else "it did not find the one table of the built-in page"
    return _layout_problem(boxes, found.ranks[is_sure])


def _layout_problem(boxes: NDArray[np.float64], ranks: NDArray[np.float32]) -> str | None:
    """Lenient about kinds, which are a matter of judgement, and strict about places and order."""
    order = []
    for top in _PARAGRAPH_TOPS:
        x, y = _SIZE[0] / 2, top + _LEADING * len(_PROSE) / 2
        holds = (boxes[:, :2] < (x, y)).all(axis=1) & (boxes[:, 2:] > (x, y)).all(axis=1)
        holds &= boxes[:, 3] - boxes[:, 1] < _SIZE[1] / 2
        if not holds.any():
            return "it missed a paragraph of the built-in page"
        order.append(ranks[holds].min())
    is_ordered = order == sorted(order) and order[0] < order[-1]
    return None if is_ordered else "it put the paragraphs of the built-in page in the wrong order"
