"""Joining the pieces of text that stand side by side in one column."""

import math
import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from pagemill.ocr.geometry import rotate
from pagemill.ocr.structure.pieces import Indices, Pieces
from pagemill.ocr.structure.sheet import Area, LevelFrame
from pagemill.results import Line, Word

# In line heights: more than from a label to its amount across a page, less than across a drawing.
_WIDEST_GAP = 90


@dataclass(frozen=True, eq=False)
class TextRow:
    """A line, its place in the level frame, and the pieces that it was joined from."""

    line: Line
    left: float
    right: float
    y: float
    height: float
    joins_prose: bool
    pieces: tuple[int, ...]

    @property
    def text(self) -> str:
        return self.line.text

    @property
    def area(self) -> Area:
        return self.left, self.y - self.height / 2, self.right, self.y + self.height / 2


def row_members(pieces: Pieces, region: Indices) -> list[list[int]]:
    left, right, y, height = (v.tolist() for v in (pieces.left, pieces.right, pieces.y, pieces.height))

    def misfit(piece: int, row: list[int]) -> float:
        """How far a piece is from the level of its nearest neighbour in a row; under 1 if it fits."""
        gap, nearest = min((max(left[piece] - right[i], left[i] - right[piece]), i) for i in row)
        small, large = sorted((height[piece], height[nearest]))
        overlap = min(1.5 * small, 0.5 * min(right[i] - left[i] for i in (piece, nearest)))
        if not -overlap < gap < _WIDEST_GAP * large:
            return math.inf
        return float(abs(y[piece] - y[nearest]) / (0.6 * large))

    rows: list[list[int]] = []
    for piece in sorted(region.tolist(), key=lambda i: (y[i], left[i])):
        best = min(rows[-3:], key=lambda row: misfit(piece, row), default=None)
        if best is not None and misfit(piece, best) < 1:
            best.append(piece)
        else:
            rows.append([piece])
    return [sorted(row, key=lambda i: left[i]) for row in rows]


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
    widest = max(row, key=lambda i: pieces.width[i])
    left, right = pieces.left[row[0]], max(pieces.right[i] for i in row)
    parts = [lines[i] for i in row]
    line = join_lines(parts, frame)
    if len(row) > 1:
        others = (word.text for other in lines if other is not parts[1] for word in other.words)
        if _is_dropped_capital(parts[0], parts[1], pieces.left[row[1]] - pieces.right[row[0]], others):
            words = (_fused(*line.words[:2]), *line.words[2:])
            line = replace(line, text=line.text.replace(" ", "", 1), words=words)
    joins_prose = any(
        pieces.prose[[i, j]].all()
        and pieces.continues[[i, j]].any()
        and (pieces.left[j] - pieces.right[i] > 2 * pieces.unit or pieces.are_ruled_apart(i, j))
        for i, j in pairwise(row)
    )
    y, height = float(pieces.y[widest]), float(pieces.height[widest])
    return TextRow(line, float(left), float(right), y, height, joins_prose, tuple(row))


def join_lines(parts: Sequence[Line], frame: LevelFrame) -> Line:
    """One line of several that stand side by side."""
    if len(parts) == 1:
        return parts[0]
    sheet, angle = frame.sheet, frame.angle
    quads = np.array([part.quad for part in parts], np.float64)
    if sheet.warp.curl:
        angle += sheet.warp.angle_at(*quads.mean(axis=(0, 1))) - sheet.warp.skew
    level = rotate(quads, -angle)
    (x0, y0), (x1, y1) = level.min(axis=(0, 1)), level.max(axis=(0, 1))
    corners = np.rint(rotate(np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]]), angle)).astype(int)
    a, b, c, d = ((x, y) for x, y in corners.clip(0, (sheet.width, sheet.height)).tolist())
    confidence = np.average([p.confidence for p in parts], weights=[len(p.text) or 1 for p in parts])
    words = tuple(word for part in parts for word in part.words)
    return Line(" ".join(part.text for part in parts), round(float(confidence), 3), (a, b, c, d), words)


def _is_dropped_capital(letter: Line, rest: Line, gap: float, others: Iterable[str]) -> bool:
    """Whether `letter` begins the first word of `rest`."""
    height, usual = (math.dist(line.quad[0], line.quad[3]) for line in (letter, rest))
    if not (len(letter.text) == 1 and letter.text.isupper() and letter.words and rest.words):
        return False
    # A letter that is a word in itself stays one before a word that the page has elsewhere.
    following, vocabulary = _bare(rest.words[0].text), set(map(_bare, others))
    is_word = (
        letter.text in "AIOY" and following in vocabulary and _bare(letter.text) + following not in vocabulary
    )
    return height > 1.5 * usual and gap < 1.5 * usual and not is_word


def _bare(word: str) -> str:
    return word.strip(string.punctuation).casefold()


def _fused(first: Word, second: Word) -> Word:
    lefts, tops, rights, bottoms = zip(first.box, second.box, strict=True)
    box = min(lefts), min(tops), max(rights), max(bottoms)
    return Word(first.text + second.text, min(first.confidence, second.confidence), box)
