"""Putting lines in reading order, joining those of one row, and grouping them in blocks and paragraphs."""

import math
import re
import string
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from pagemill.ocr.geometry import Floats, rotate, slant, weighted_median
from pagemill.ocr.page_warp import PageWarp
from pagemill.ocr.scripts import mostly_cjk
from pagemill.ocr.structure.columns import regions
from pagemill.ocr.structure.gutter_split import split_at_gutters
from pagemill.ocr.structure.pieces import Indices, Pieces, Rules
from pagemill.results import Line, Word

# In line heights: more than from a label to its amount across a page, less than across a drawing.
_WIDEST_GAP = 90
_ROW_SAMPLE = 200
# A footnote or a page number may follow a broken word, but not often on one page.
_MOST_CONFLICTS = 3
_BROKEN_WORD = re.compile("[a-zß-ÿ]{2}[-¬]$")


@dataclass(frozen=True)
class _Row:
    line: Line
    left: float
    right: float
    y: float
    height: float
    joins_prose: bool


@dataclass(frozen=True)
class Sheet:
    """A page's size, the points of each of its rules, and how it is warped."""

    width: int
    height: int
    rules: Sequence[Floats] = ()
    warp: PageWarp = field(default_factory=PageWarp)


@dataclass(frozen=True)
class Arrangement:
    lines: tuple[Line, ...] = ()
    is_certain: bool = True


def arrange(lines: Sequence[Line], sheet: Sheet) -> Arrangement:
    """Order the lines of a page that is any way up. Their quads tell which way each is read."""
    if not lines:
        return Arrangement()
    quads = sheet.warp.flatten(np.array([line.quad for line in lines], np.float64))
    angles, lengths = _directions(quads)
    skew = weighted_median([slant(angle) for angle in angles.tolist()], lengths)
    quarters = _quarters(angles - skew)
    # A long side label must not lead a sparse form.
    amounts = np.bincount(quarters, [len(line.text) for line in lines], 4) * (5, 1, 1, 1)
    main = int(amounts.argmax())
    head: list[list[_Row]] = []
    blocks: list[list[_Row]] = []
    for quarter in [(main + turn) % 4 for turn in range(4)]:
        chosen = np.flatnonzero(quarters == quarter)
        if not len(chosen):
            continue
        found = _blocks([lines[i] for i in chosen.tolist()], skew + quarter * math.pi / 2, sheet)
        # Side labels follow the text, except that a level title above vertical writing leads it.
        top = quads[quarters == main, :, 1].min()
        for block in found:
            is_title = (main, quarter) == (1, 0) and block[-1].line.quad[0][1] < top
            (head if is_title else blocks).append(block)
    ordered: list[Line] = []
    paragraph = -1
    for number, block in enumerate(head + blocks):
        for row, opens in zip(block, _paragraph_openings(block), strict=True):
            paragraph += opens
            ordered.append(replace(row.line, block=number, paragraph=paragraph))
    return Arrangement(tuple(ordered), _conflicts(head + blocks) < _MOST_CONFLICTS)


def _conflicts(blocks: Sequence[Sequence[_Row]]) -> int:
    """How often the text contradicts its order: columns read across, broken words that lead nowhere."""
    across = sum(row.joins_prose for block in blocks for row in block)
    texts = [(block[-1].line.text, following[0].line.text) for block, following in pairwise(blocks)]
    # A lone line that reaches from one column into the next was taken out of both.
    if any(len(block) == 1 and _straddles(block[0], before) for before, block in pairwise(blocks)):
        return _MOST_CONFLICTS
    return across + sum(_BROKEN_WORD.search(end) is not None and start[:1].isupper() for end, start in texts)


def _straddles(row: _Row, column: Sequence[_Row]) -> bool:
    margin, reach = min(other.left for other in column), 3 * row.height
    return row.y < column[-1].y - reach and row.left < margin - reach and row.right > margin + reach


def rotation_of(lines: Sequence[Line]) -> int:
    """The clockwise turn that sets most of the text upright. Vertical writing is upright as it runs down."""
    angles, lengths = _directions(np.array([line.quad for line in lines], np.float64))
    quarter = int(np.bincount(_quarters(angles), lengths).argmax())
    return 0 if quarter == 1 and mostly_cjk("".join(line.text for line in lines)) else -90 * quarter % 360


def _directions(quads: Floats) -> tuple[Floats, Floats]:
    along = quads[:, 1] - quads[:, 0] + quads[:, 2] - quads[:, 3]
    return np.arctan2(along[:, 1], along[:, 0]), np.hypot(*along.T)


def _quarters(angles: Floats) -> Indices:
    return np.rint(angles / (math.pi / 2)).astype(np.intp) % 4


def _along_rows(quads: Floats, angle: float) -> float:
    """Correct the slope of a page of short entries, which show it too roughly, until their rows line up."""
    lengths, heights = (np.maximum(np.hypot(*(quads[:, i] - quads[:, 0]).T), 1) for i in (1, 3))
    if (lengths > 20 * heights).sum() >= 3:
        return angle
    x, y = rotate(quads[:_ROW_SAMPLE].mean(axis=1), -angle).T / np.median(heights)
    first, second = np.triu_indices(len(x), 1)
    across, down = x[second] - x[first], y[second] - y[first]
    near = np.abs(down) < 0.04 * np.abs(across) + 1
    slopes = np.linspace(-0.035, 0.035, 29)
    aligned = np.exp(-(((down[near] - slopes[:, None] * across[near]) / 0.35) ** 2)).sum(axis=1)
    # A chance pair or two must not tilt the page.
    return angle + float(slopes[np.argmax(aligned - 2.5 * np.sqrt(np.abs(slopes) / 0.035))])


def _blocks(lines: Sequence[Line], angle: float, sheet: Sheet) -> list[list[_Row]]:
    lines = split_at_gutters(lines, angle)
    quads = sheet.warp.flatten(np.array([line.quad for line in lines], np.float64))
    angle = _along_rows(quads, angle)
    level = rotate(quads, -angle)
    # Edge midpoints, unlike corners, give a line its true height where it slopes against the rest.
    x, y = level[..., 0], level[..., 1]
    boxes = np.column_stack((x.min(axis=1), y[:, :2].mean(axis=1), x.max(axis=1), y[:, 2:].mean(axis=1)))
    # A dropped capital stands beside several lines, and belongs to the first.
    unit = np.median(boxes[:, 3] - boxes[:, 1])
    capitals = np.array([len(line.text) == 1 and line.text.isupper() for line in lines])
    dropped = capitals & (boxes[:, 3] - boxes[:, 1] > 1.5 * unit)
    boxes[dropped, 3] = boxes[dropped, 1] + unit
    level_rules = [rotate(sheet.warp.flatten(points), -angle) for points in sheet.rules]
    rules = Rules(level_rules, float(unit), float(np.ptp(x)))
    pieces = Pieces([line.text for line in lines], boxes, rules)
    blocks: list[list[_Row]] = []
    found = regions(pieces)
    for region in found:
        members = _rows(pieces, region)
        if region is not found[-1] and _is_dateline(pieces, members):
            members[-1:] = [[piece] for piece in members[-1]]
        rows = [_joined(lines, pieces, row, angle, sheet) for row in members]
        pitch = float(np.median(np.diff([row.y for row in rows]))) if len(rows) > 3 else 1.5 * pieces.unit
        is_prose = pieces.prose[region].mean() > 0.5
        blocks.append(rows[:1])
        for row in rows[1:]:
            last = blocks[-1][-1]
            small, large = sorted((row.height, last.height))
            apart = row.y - last.y > max(1.6 * pitch, 1.6 * small)
            under = (rules.left < row.left + small) & (rules.right > row.right - small)
            ruled_off = is_prose and (under & (rules.y > last.y + 0.7 * small) & (rules.y < row.y)).any()
            if apart or ruled_off or large > 1.6 * max(small, pieces.unit):
                blocks.append([])
            blocks[-1].append(row)
    return blocks


def _rows(pieces: Pieces, region: Indices) -> list[list[int]]:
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


def _is_dateline(pieces: Pieces, rows: Sequence[Sequence[int]]) -> bool:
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


def _joined(lines: Sequence[Line], pieces: Pieces, row: list[int], angle: float, sheet: Sheet) -> _Row:
    widest = max(row, key=lambda i: pieces.width[i])
    left, right = pieces.left[row[0]], max(pieces.right[i] for i in row)
    line = lines[widest]
    if len(row) > 1:
        parts = [lines[i] for i in row]
        quads = np.array([part.quad for part in parts], np.float64)
        if sheet.warp.curl:
            angle += sheet.warp.angle_at(*quads.mean(axis=(0, 1))) - sheet.warp.skew
        level = rotate(quads, -angle)
        (x0, y0), (x1, y1) = level.min(axis=(0, 1)), level.max(axis=(0, 1))
        corners = np.rint(rotate(np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]]), angle)).astype(int)
        a, b, c, d = ((x, y) for x, y in corners.clip(0, (sheet.width, sheet.height)).tolist())
        confidence = np.average([p.confidence for p in parts], weights=[len(p.text) or 1 for p in parts])
        words = tuple(word for part in parts for word in part.words)
        text = " ".join(part.text for part in parts)
        others = (word.text for other in lines if other is not parts[1] for word in other.words)
        if _is_dropped_capital(parts[0], parts[1], pieces.left[row[1]] - pieces.right[row[0]], others):
            text, words = text.replace(" ", "", 1), (_fused(*words[:2]), *words[2:])
        line = Line(text, round(float(confidence), 3), (a, b, c, d), words)
    joins_prose = any(
        pieces.prose[[i, j]].all()
        and pieces.continues[[i, j]].any()
        and (pieces.left[j] - pieces.right[i] > 2 * pieces.unit or pieces.are_ruled_apart(i, j))
        for i, j in pairwise(row)
    )
    y, height = float(pieces.y[widest]), float(pieces.height[widest])
    return _Row(line, float(left), float(right), y, height, joins_prose)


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


def _paragraph_openings(block: Sequence[_Row]) -> Iterator[bool]:
    """Whether each row opens a paragraph: after extra leading, after a short line, or by its indent."""
    yield True
    if len(block) < 2:
        return
    unit = float(np.median([row.height for row in block]))
    pitch = float(np.median(np.diff([row.y for row in block])))
    for index, row in enumerate(block[1:], 1):
        last, following = block[index - 1], block[min(index + 1, len(block) - 1)]
        margin = max(other.right for other in block[max(0, index - 3) : index + 2])
        ended = last.line.text.rstrip("\"'”’»)」』").endswith(tuple(".!?:。！？"))
        indented = row.left > last.left + 0.7 * unit and (
            following is row or following.left < row.left - 0.7 * unit
        )
        short = last.right < margin - 3 * unit and not row.line.text[:1].islower()
        yield row.y - last.y > 1.35 * pitch or (ended and (indented or short))
