"""Set lines so that each word covers its ink and that readers extract them whole and in order.

Everything is in pixels of the page as shown. The constants were found by trying PDFium and Poppler.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from pagemill.export.formats.elements import spaced_words, with_words, writable
from pagemill.export.formats.pdf.font import DESCENT, STEP, WIDEST, Font
from pagemill.page_structure import in_page_order, union
from pagemill.results import Line, Word
from pagemill.visual_order import has_right_to_left

# In steps of the font. Poppler takes equal letters that are closer than this for one,
_NARROWEST = 3
# and passes over a space that is narrower than this.
_LEAST_SPACE = 4
_WIDEST_SPACE = 20
_INDENT = 60
# The sine of the steepest line whose words are set level.
_STAIRS = 0.18
_WHOLE = 0.38
_LATIN = "[0-9\u0660-\u0669\u06f0-\u06f9A-Za-zÀ-ɏ]"
_RIGHTWARDS = re.compile(f"{_LATIN}+(?:[.,:/@'-]{_LATIN}+)*")


@dataclass(frozen=True, slots=True)
class _Word:
    """Its middle, and its length along the line."""

    text: str
    x: float
    y: float
    length: float
    is_spaced: bool


@dataclass(frozen=True, slots=True)
class Row:
    """A line's middle, direction and height. With a `slope`, each word stands at its own level."""

    words: tuple[_Word, ...]
    x: float
    y: float
    cos: float
    sin: float
    size: float
    slope: float = 0
    is_indented: bool = False
    lead_rise: float = 0

    def along(self, word: _Word) -> float:
        return (word.x - self.x) * self.cos + (word.y - self.y) * self.sin

    @property
    def start(self) -> float:
        indent = self.is_indented * _INDENT * STEP / 1000 * self.size
        return self.along(self.words[0]) - self.words[0].length / 2 - indent

    def rise(self, word: _Word) -> float:
        return -self.along(word) * self.slope

    def point(self, along: float, rise: float = 0) -> tuple[float, float]:
        """A point on the baseline, or so far above it."""
        down = (0.5 + DESCENT / 1000) * self.size - rise
        return self.x + along * self.cos - down * self.sin, self.y + along * self.sin + down * self.cos


def rows(lines: Sequence[Line], turn: int) -> Iterator[Row]:
    """`turn` is the clockwise turn that the page is about to be given."""
    previous = None
    for _, block in groupby((line for line in lines if line.text.strip()), lambda line: line.block):
        found = [_row(part, turn) for line in block for part in _parted(line)]
        for row in map(_flattened, _evened(found)):
            previous = row if previous is None else _kept_in_order(row, previous, turn)
            yield previous


def show(row: Row, font: Font) -> str:
    """The operators that show a row, given its font and size."""
    step = row.size * STEP / 1000
    x, y = row.point(row.start)
    parts = [f"{row.cos:.5f} {row.sin:.5f} {row.sin:.5f} {-row.cos:.5f} {x:.1f} {y:.1f} Tm [<"]
    position, level, origin = 0, 0.0, row.start
    if row.is_indented:
        parts.append(_space(font, _INDENT, _LEAST_SPACE))
        position = _INDENT
    elif row.lead_rise:
        level = row.rise(row.words[0]) + row.lead_rise
        parts.append(f">] TJ {level:.1f} Ts [{_LEAST_SPACE * STEP}<{font.encode(' ', _LEAST_SPACE)}")
    middles = [row.along(word) for word in row.words]
    for index, (word, middle) in enumerate(zip(row.words, middles, strict=True)):
        if abs((rise := row.rise(word)) - level) > 0.1 * row.size:
            parts.append(f">] TJ {rise:.1f} Ts [<")
            level = rise
        end = following = math.ceil((middle + word.length / 2 - origin) / step)
        if index + 1 < len(middles):
            following = round((middles[index + 1] - row.words[index + 1].length / 2 - origin) / step)
        # Without a space the word reaches the next, or readers would make one up.
        width, wider = divmod((end if word.is_spaced else following) - position, len(word.text))
        if not _NARROWEST <= width < WIDEST:
            width, wider = min(max(width, _NARROWEST), WIDEST), 0
        parts += (font.encode(word.text[:wider], width + 1), font.encode(word.text[wider:], width))
        position += width * len(word.text) + wider
        if word.is_spaced:
            gap = max(following - position, _LEAST_SPACE)
            parts.append(_space(font, gap, min(gap, _WIDEST_SPACE)))
            position += gap
    return "".join(parts).replace("[<>] TJ ", "") + (">] TJ 0 Ts\n" if level else ">] TJ\n")


def _space(font: Font, gap: int, width: int) -> str:
    return font.encode(" ", width) + (f">{(width - gap) * STEP}<" if gap > width else "")


def _parted(line: Line) -> list[Line]:
    """A steep line may have caught level words that lay in its path. Their boxes are too flat for it."""
    (ax, ay), (bx, by), _, _ = line.quad
    short, long = sorted((abs(bx - ax), abs(by - ay)))
    if short < 0.5 * long or not line.words:
        return [line]

    def is_level(word: Word) -> bool:
        left, top, right, bottom = word.box
        return bottom - top < 0.75 * short / long * (right - left) and 2 * (bottom - top) < right - left

    parts = []
    for are_level, run in groupby(spaced_words(line), lambda pair: is_level(pair[0])):
        part = with_words(line, list(run))
        if are_level:
            left, top, right, bottom = union(word.box for word in part.words)
            part = replace(part, quad=((left, top), (right, top), (right, bottom), (left, bottom)))
        parts.append(part)
    return parts


def _flattened(row: Row) -> Row:
    """Poppler keeps a line whole if it climbs less than half its size. Come to that, if words stay on ink."""
    climb = abs(row.rise(row.words[-1]) - row.rise(row.words[0])) / row.size
    return replace(row, slope=row.slope * _WHOLE / climb) if _WHOLE < climb < 1 else row


def _row(line: Line, turn: int) -> Row:
    (ax, ay), (bx, by), (cx, cy), (dx, dy) = line.quad
    run, fall = bx - ax + cx - dx, by - ay + cy - dy
    length = math.hypot(run, fall)
    cos, sin = (run / length, fall / length) if length else (1.0, 0.0)
    size = round(max(1.0, ((dy - ay + cy - by) * cos - (dx - ax + cx - bx) * sin) / 2), 1)
    words = []
    for word, is_spaced in _from_the_left(line):
        left, top, right, bottom = word.box
        along = _length(right - left, bottom - top, abs(cos), abs(sin), size)
        if word.text:
            words.append(_Word(writable(word.text), (left + right) / 2, (top + bottom) / 2, along, is_spaced))
    row = Row(tuple(words), (ax + bx + cx + dx) / 4, (ay + by + cy + dy) / 4, cos, sin, size)

    # Poppler breaks a slanted word into pieces that no search finds, so words are set level, as on stairs.
    # Not if they are too long for that, nor upside down, where PDFium would sort the stairs backwards.
    slant = min(abs(cos), abs(sin))
    is_flat = slant * length / 2 < 0.2 * size
    fits_stairs = slant * max(word.length for word in words) < size and _turned(cos, sin, turn)[0] > -0.5
    if slant > _STAIRS or not (is_flat or fits_stairs):
        return row
    level_cos, level_sin = round(cos), round(sin)
    slope = (sin * level_cos - cos * level_sin) / (cos * level_cos + sin * level_sin)
    return replace(row, cos=level_cos, sin=level_sin, slope=0 if is_flat else slope)


def _from_the_left(line: Line) -> list[tuple[Word, bool]]:
    """A PDF holds right-to-left text as it stands on the page, and readers turn it round letter by letter."""
    spaced = list(spaced_words(line))
    if not has_right_to_left(line.text):
        return spaced
    is_leftwards = line.direction == "rtl"
    words = [replace(word, text=_as_it_stands(word.text, is_leftwards)) for word, _ in spaced]
    ordered = in_page_order(replace(line, words=tuple(words))).words
    return [(word, index < len(ordered)) for index, word in enumerate(ordered, 1)]


def _as_it_stands(word: str, is_leftwards: bool) -> str:
    """Numbers and Latin letters keep their order. A mark comes before its letter, to end up behind it."""
    if not (is_leftwards or has_right_to_left(word)):
        return word
    return _RIGHTWARDS.sub(lambda run: run[0][::-1], word)[::-1]


def _length(width: float, height: float, cos: float, sin: float, size: float) -> float:
    """How long a word is along its line, given the upright box around it."""
    if sin > cos:
        width, height, cos, sin = height, width, sin, cos
    if cos > 0.8:
        return max(1.0, (width * cos - height * sin) / (cos * cos - sin * sin))
    # Near 45 degrees the box no longer tells length from height.
    return max(1.0, (width + height) / (cos + sin) - size)


def _evened(block: list[Row]) -> list[Row]:
    """One size for like lines. The ink's height varies with the letters, and Poppler groups by size."""
    usual = sorted(row.size for row in block)[len(block) * 3 // 4]
    return [replace(row, size=usual) if 0.55 < row.size / usual < 1.2 else row for row in block]


def _kept_in_order(row: Row, previous: Row, turn: int) -> Row:
    """PDFium puts text first that starts level with the text before it and to its left.

    That happens among lines that run up or down, and where stairs end on the level of the next line. A
    leading space, further back or at another height, moves the line's start out of that level.
    """
    last = previous.words[-1]
    step = previous.along(last) - last.length / 2 if previous.slope else previous.start
    x, y = row.point(row.start, row.rise(row.words[0]))
    before_x, before_y = previous.point(step, previous.rise(last))
    dx, dy = _turned(x - before_x, y - before_y, turn)
    if dx >= 0 or abs(dy) >= row.size:
        return row
    if abs(_turned(row.cos, row.sin, turn)[1]) > 0.7:
        return replace(row, is_indented=True)
    is_near = previous.slope and abs(dy) < 0.6 * row.size
    return replace(row, lead_rise=math.copysign(0.7 * row.size, -dy)) if is_near else row


def _turned(x: float, y: float, turn: int) -> tuple[float, float]:
    for _ in range(turn // 90):
        x, y = -y, x
    return x, y
