"""The text of one direction in its level frame, with the ink around it."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import median

import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.ocr.arrays import Floats, Indices
from pagemill.ocr.geometry import rotate
from pagemill.ocr.structure.gutter_split import split_at_gutters
from pagemill.ocr.structure.pieces import Pieces, Rules
from pagemill.ocr.structure.ruling import Ruling, find_ruling, paint_words
from pagemill.ocr.structure.sheet import Area, LevelFrame, LevelImage, Sheet, contains
from pagemill.ocr.structure.words import LevelWords, line_quads
from pagemill.results import Line

_ROW_SAMPLE = 200
_SLOPES = np.linspace(-0.035, 0.035, 29)
# The height of a line in pixels at which hairlines and the weight of type still show.
_LINE_PIXELS = 18


class LevelPage:
    """`lines` and `pieces` go together by index. `others` run other ways, and have only their boxes here."""

    def __init__(
        self, lines: Sequence[Line], others: Sequence[Line], angle: float, sheet: Sheet, with_ink: bool
    ) -> None:
        self.lines, self.others = split_at_gutters(lines, angle, is_native=sheet.is_native), others
        quads = sheet.warp.flatten(line_quads(self.lines))
        self.frame = frame = LevelFrame(sheet, _along_rows(quads, angle))
        level = rotate(quads, -frame.angle)
        # Edge midpoints, unlike corners, give a line its true height where it slopes against the rest.
        x, y = level[..., 0], level[..., 1]
        self.boxes = boxes = np.column_stack(
            (x.min(axis=1), (y[:, 0] + y[:, 1]) / 2, x.max(axis=1), (y[:, 2] + y[:, 3]) / 2)
        )
        # A dropped capital stands beside several lines, and belongs to the first.
        unit = median((boxes[:, 3] - boxes[:, 1]).tolist())
        capitals = np.array([len(line.text) == 1 and line.text.isupper() for line in self.lines])
        dropped = capitals & (boxes[:, 3] - boxes[:, 1] > 1.5 * unit)
        boxes[dropped, 3] = boxes[dropped, 1] + unit
        rules = Rules(_level_rules(frame), unit, float(x.max() - x.min()))
        self.pieces = Pieces([line.text for line in self.lines], boxes, rules)
        self.unit = self.pieces.unit
        self.words = LevelWords(self.lines, level, frame)
        self.other_boxes = np.zeros((0, 4))
        if others:
            corners = frame.from_page(line_quads(others))
            self.other_boxes = np.hstack((corners.min(axis=1), corners.max(axis=1)))
        self.image: LevelImage | None = None
        self.on_words: Pixels | None = None
        self.ruling = Ruling()
        if with_ink and sheet.image is not None:
            scale = min(_LINE_PIXELS / self.unit, sheet.image_scale)
            self.image = LevelImage(frame, sheet.image, frame.page_area, scale)
            self.on_words = paint_words(self.image, np.vstack((self.words.boxes, self.other_boxes)))
            self.ruling = find_ruling(self.image, self.words, self.on_words, self.unit)

    def pieces_in(self, area: Area) -> Indices:
        return np.flatnonzero(contains(area, self.pieces.x, self.pieces.y))

    def others_in(self, area: Area) -> Indices:
        return np.flatnonzero(contains(area, *((self.other_boxes[:, :2] + self.other_boxes[:, 2:]) / 2).T))

    def words_of(self, pieces: Indices) -> Indices:
        chosen = np.zeros(len(self.lines), np.bool_)
        chosen[pieces] = True
        return np.flatnonzero(chosen[self.words.owners])


def _level_rules(frame: LevelFrame) -> list[Floats]:
    if not (rules := frame.sheet.rules):
        return []
    points = frame.from_page(np.concatenate(rules))
    return [points[start:end] for start, end in pairwise(accumulate(map(len, rules), initial=0))]


def _along_rows(quads: Floats, angle: float) -> float:
    """Correct the slope of a page of short entries, which show it too roughly, until their rows line up."""
    lengths, heights = (np.maximum(np.hypot(*(quads[:, i] - quads[:, 0]).T), 1) for i in (1, 3))
    if (lengths > 20 * heights).sum() >= 3:
        return angle
    x, y = rotate(quads[:_ROW_SAMPLE].mean(axis=1), -angle).T / median(heights.tolist())
    across, down = x - x[:, None], y - y[:, None]
    near = (np.abs(down) < 0.04 * np.abs(across) + 1) & (np.arange(len(x)) > np.arange(len(x))[:, None])
    misfits = (down[near] / 0.35).astype(np.float32) - _SLOPES[:, None].astype(np.float32) * (
        across[near] / 0.35
    ).astype(np.float32)
    # Far pairs count for nothing either way, and tiny floats are slow.
    aligned = np.exp(-np.minimum(misfits**2, 30)).sum(axis=1)
    # A chance pair or two must not tilt the page.
    return angle + float(_SLOPES[np.argmax(aligned - 2.5 * np.sqrt(np.abs(_SLOPES) / 0.035))])
