"""Joining the pieces of text that stand side by side in one column."""

import math
import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from pagemill.ocr.arrays import Indices
from pagemill.ocr.structure.pieces import Pieces
from pagemill.ocr.structure.sheet import Area, LevelFrame
from pagemill.results import Line, Word

# In line heights: more than from a label to its amount across a page, less than across a drawing.
_WIDEST_GAP = 90


@dataclass(eq=False, slots=True)
class TextRow:
    """A line, its place in the level frame, and the pieces that it was joined from."""

    line: Line
    text: str
    left: float
    right: float
    y: float
    height: float
    joins_prose: bool
    pieces: tuple[int, ...]
    widest: int

    @property
    def area(self) -> Area:
        return self.left, self.y - self.height / 2, self.right, self.y + self.height / 2


def row_members(pieces: Pieces, region: Indices) -> list[list[int]]:
    places, members = pieces.places, region[np.lexsort((pieces.left[region], pieces.y[region]))].tolist()
    tallest = max([places[piece][3] for piece in members], default=0)
    rows: list[list[int]] = []
    for piece in members:
        best, least, highest = None, 1.0, places[piece][2] - 0.6 * tallest
        for row in rows[-3:]:
            if places[row[-1]][2] > highest and (misfit := _misfit(places, piece, row)) < least:
                best, least = row, misfit
        if best is None:
            rows.append([piece])
        else:
            best.append(piece)
    return [sorted(row, key=lambda i: places[i][0]) if row[1:] else row for row in rows]


def _misfit(places: Sequence[Sequence[float]], piece: int, row: Sequence[int]) -> float:
    """How far a piece is from the level of its nearest neighbour in a row; under 1 if it fits."""
    left, right, y, height = places[piece]
    gap, nearest = min([(max(left - places[i][1], places[i][0] - right), i) for i in row])
    other_left, other_right, other_y, other_height = places[nearest]
    small, large = sorted((height, other_height))
    overlap = min(1.5 * small, 0.5 * (right - left), 0.5 * (other_right - other_left))
    return abs(y - other_y) / (0.6 * large) if -overlap < gap < _WIDEST_GAP * large else math.inf


def is_dateline(pieces: Pieces, rows: Sequence[Sequence[int]]) -> bool:
    """Whether the last row is a few far-flung items above a rule, and no row of a table."""
    row, rules, unit = list(rows[-1]), pieces.rules, pieces.unit
    if len(row) != 3 or (len(rows) > 1 and len(rows[-2]) > 1):
        return False
    below = rules.y - pieces.bottom[row].max()
    is_ruled = (
        (below > -unit)
        & (below < 2 * unit)
        & (rules.left < pieces.x[row[1]])
        & (rules.right > pieces.x[row[1]])
    ).any()
    return bool(is_ruled and (pieces.left[row[1:]] - pieces.right[row[:-1]] > 4 * unit).all())


def make_row(lines: Sequence[Line], pieces: Pieces, row: list[int], frame: LevelFrame) -> TextRow:
    places = pieces.places
    if len(row) == 1:
        line, (left, right, y, height) = lines[row[0]], places[row[0]]
        return TextRow(line, line.text, left, right, y, height, False, (row[0],), row[0])
    widest = max(row, key=pieces.width.item)
    left, right = places[row[0]][0], max(places[i][1] for i in row)
    parts = [lines[i] for i in row]
    line = join_lines(parts, frame)
    others = (word.text for other in lines if other is not parts[1] for word in other.words)
    if _is_dropped_capital(parts[0], parts[1], places[row[1]][0] - places[row[0]][1], others):
        words = (_fused(*line.words[:2]), *line.words[2:])
        line = replace(line, text=line.text.replace(" ", "", 1), words=words)
    joins_prose = any(
        pieces.prose[i]
        and pieces.prose[j]
        and (pieces.continues[i] or pieces.continues[j])
        and (places[j][0] - places[i][1] > 2 * pieces.unit or pieces.are_ruled_apart(i, j))
        for i, j in pairwise(row)
    )
    _, _, y, height = places[widest]
    return TextRow(line, line.text, left, right, y, height, joins_prose, tuple(row), widest)


def join_lines(parts: Sequence[Line], frame: LevelFrame) -> Line:
    """One line of several that stand side by side."""
    if len(parts) == 1:
        return parts[0]
    sheet, angle = frame.sheet, frame.angle
    points = [point for part in parts for point in part.quad]
    if sheet.warp.curl:
        x, y = (sum(axis) / len(points) for axis in zip(*points, strict=True))
        angle += sheet.warp.angle_at(x, y) - sheet.warp.skew
    cos, sin = math.cos(angle), math.sin(angle)
    xs, ys = [x * cos + y * sin for x, y in points], [y * cos - x * sin for x, y in points]
    x0, y0, x1, y1 = min(xs), min(ys), max(xs), max(ys)
    a, b, c, d = [
        (
            min(max(round(x * cos - y * sin), 0), sheet.width),
            min(max(round(x * sin + y * cos), 0), sheet.height),
        )
        for x, y in ((x0, y0), (x1, y0), (x1, y1), (x0, y1))
    ]
    words = tuple(word for part in parts for word in part.words)
    return Line(" ".join(part.text for part in parts), mean_confidence(parts), (a, b, c, d), words)


def mean_confidence(parts: Sequence[Line] | Sequence[Word]) -> float:
    """Weighted by the length of their texts."""
    total = sum([part.confidence * (len(part.text) or 1) for part in parts])
    return round(total / sum([len(part.text) or 1 for part in parts]), 3)


def _is_dropped_capital(letter: Line, rest: Line, gap: float, others: Iterable[str]) -> bool:
    """Whether `letter` begins the first word of `rest`."""
    if not (len(letter.text) == 1 and letter.text.isupper() and letter.words and rest.words):
        return False
    height, usual = (math.dist(line.quad[0], line.quad[3]) for line in (letter, rest))
    if height <= 1.5 * usual or gap >= 1.5 * usual:
        return False
    # A letter that is a word in itself stays one before a word that the page has elsewhere.
    following, vocabulary = _bare(rest.words[0].text), set(map(_bare, others))
    is_word = (
        letter.text in "AIOY" and following in vocabulary and _bare(letter.text) + following not in vocabulary
    )
    return not is_word


def _bare(word: str) -> str:
    return word.strip(string.punctuation).casefold()


def _fused(first: Word, second: Word) -> Word:
    lefts, tops, rights, bottoms = zip(first.box, second.box, strict=True)
    box = min(lefts), min(tops), max(rights), max(bottoms)
    return Word(first.text + second.text, min(first.confidence, second.confidence), box)
