"""Parting readings into words, with boxes that are tight on the ink."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from operator import mul
from typing import Self

import numpy as np

from pagemill.cjk import count_cjk, is_cjk
from pagemill.engine.inference import Pixels
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.ocr.arrays import Floats, Indices, Mask, quantiles, spread
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.decoding import Reading
from pagemill.ocr.recognition.line_ink import BODY, GAP, Bits, Blanks, Letters, LineInk, unpacked

# In line heights.
_LEAST_SPACE = 0.25
_CLINGING = "(['‘’\"“-/"


@dataclass(frozen=True)
class LineWords:
    """The words of one box. `boxes` are in the box's frame, `contrasts` in grey levels.

    `contrast` is that of the whole box, and `unread` the share of its ink that gave no character.
    """

    line_box: LineBox
    words: tuple[str, ...]
    confidences: Floats
    boxes: Floats
    contrasts: Floats
    contrast: float
    unread: float
    is_blot: bool = False
    omissions: int = 0

    @cached_property
    def text(self) -> str:
        return " ".join(self.words)

    @cached_property
    def confidence(self) -> float:
        lengths = list(map(len, self.words))
        return float(sum(map(mul, self.confidences.tolist(), lengths)) / max(sum(lengths), 1))

    @property
    def evidence(self) -> float:
        """As `Reading.evidence`."""
        return float(self.confidences**4 @ [sum(map(str.isalnum, word)) for word in self.words])

    @cached_property
    def ink_height(self) -> float:
        tops, bottoms = self.boxes.T[1::2].tolist()
        return float(max(bottoms) - min(tops))

    def part(self, start: int, end: int) -> Self:
        return replace(
            self,
            words=self.words[start:end],
            confidences=self.confidences[start:end],
            boxes=self.boxes[start:end],
            contrasts=self.contrasts[start:end],
        )


def find_words(readings: Sequence[Reading], line_ink: LineInk | None = None) -> list[LineWords]:
    """The words of each reading. `line_ink` is that of the readings, if it is at hand."""
    if not readings:
        return []
    line_ink = line_ink or LineInk(readings)
    letters, body = line_ink.letters(readings), line_ink.within(BODY)
    lightest = np.maximum.reduceat(line_ink.lights, line_ink.starts)
    contrast = (lightest - np.minimum.reduceat(line_ink.darks, line_ink.starts)).astype(np.float64).tolist()
    unread = _unread(line_ink, body, letters.columns).tolist()
    if not len(letters.lines):
        return [
            LineWords(reading.line_box, (), np.zeros(0), np.zeros((0, 4)), np.zeros(0), *own)
            for reading, *own in zip(readings, contrast, unread, strict=True)
        ]
    blanks = Blanks(body)
    firsts, lasts = letters.words(
        _spaces(line_ink, letters, blanks) | _skipped(readings, line_ink, letters, blanks)
    )
    lines, starts, ends = letters.lines[firsts], letters.indices[firsts], letters.indices[lasts] + 1
    left, right = _ends(line_ink, lines, letters.columns[firsts], letters.columns[lasts], blanks)
    left, right = _with_overhangs(line_ink, lines, left, right)
    bounds = np.column_stack((left, right)).ravel()
    top, bottom = _heights(np.bitwise_or.reduceat(line_ink.ink, bounds)[::2].copy())
    lightest = np.maximum.reduceat(line_ink.lights, bounds)[::2]
    contrasts = (lightest - np.minimum.reduceat(line_ink.darks, bounds)[::2]).astype(np.float64)
    across = np.array([reading.line_box.height for reading in readings])[lines] / LINE_HEIGHT
    boxes = np.column_stack(
        (
            line_ink.distances_at(lines, left),
            top * across,
            line_ink.distances_at(lines, right),
            bottom * across,
        )
    )
    of_characters = np.concatenate([*(reading.confidences for reading in readings), [0]])
    confidences = np.add.reduceat(of_characters, np.column_stack((starts, ends)).ravel())[::2] / (
        ends - starts
    )
    words = ["".join(letters.text[a:b].split()) for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
    spans = pairwise(firsts.searchsorted(letters.offsets).tolist())
    return [
        LineWords(
            reading.line_box,
            tuple(words[a:b]),
            confidences[a:b],
            boxes[a:b],
            contrasts[a:b],
            contrast[line],
            unread[line],
            a < b
            and len(reading.text) <= 2
            and _is_blot(unpacked(line_ink.ink[left[a] : right[a]]).T[top[a] : bottom[a]]),
            reading.omissions if a < b else 0,
        )
        for line, (reading, (a, b)) in enumerate(zip(readings, spans, strict=True))
    ]


def _unread(line_ink: LineInk, body: Bits, columns: Indices) -> Floats:
    """For each line, the share of its strokes that are far from the columns of all characters."""
    # Dots and rules are too thin to count, for the recogniser is right to pass over them.
    is_stroke = np.bitwise_count(body) > LINE_HEIGHT // 6
    strokes = is_stroke.nonzero()[0]
    totals = strokes.searchsorted(line_ink.ends) - strokes.searchsorted(line_ink.starts)
    # Nor do bars and edges, which are unbroken.
    rises = (is_stroke[1:] > is_stroke[:-1]).nonzero()[0] + 1
    breaks = rises.searchsorted(line_ink.ends) - rises.searchsorted(line_ink.starts) - 1
    reach = LINE_HEIGHT * 2 // 5
    stops = np.concatenate(([-reach - 1], np.sort(columns), [line_ink.width + reach]))
    far = (stops[1:] - stops[:-1] > 2 * reach).nonzero()[0]
    starts, ends = strokes.searchsorted((stops[far] + reach + 1, stops[far + 1] - reach + 1))
    missed = strokes[spread(starts, ends - starts)[1]]
    shares = np.bincount(line_ink.lines_at(missed), minlength=len(totals)) / np.maximum(totals, 1)
    return np.where(breaks < np.maximum(2, 0.7 * line_ink.aspects), 0.0, shares)


def _is_blot(mask: Pixels) -> bool:
    """Whether ink is solid and roundish, as no letter is."""
    height, width = mask.shape
    if not 0 < height < 2 * width < 6 * height:
        return False
    return bool(mask[height // 4 : height - height // 4, width // 4 : width - width // 4].mean() > 0.95)


def _spaces(line_ink: LineInk, letters: Letters, blanks: Blanks) -> Mask:
    """After which letters the recogniser put a space. One between CJK characters needs a blank to match."""
    if not count_cjk(letters.text):
        return letters.is_spaced
    spaces, characters = letters.is_spaced.copy(), letters.characters.tolist()
    doubtful = np.array(
        [i for i in spaces.nonzero()[0].tolist() if is_cjk(characters[i]) and is_cjk(characters[i + 1])],
        np.intp,
    )
    starts, ends = blanks.widest(letters.columns[doubtful], letters.columns[doubtful + 1])
    ems = 0.6 * (line_ink.ends - line_ink.starts) / line_ink.aspects
    signs = np.strings.isalnum(letters.characters)
    spaces[doubtful] = (ends - starts > ems[letters.lines[doubtful]]) & signs[doubtful] & signs[doubtful + 1]
    return spaces


def _skipped(readings: Sequence[Reading], line_ink: LineInk, letters: Letters, blanks: Blanks) -> Mask:
    """After which letters the recogniser passed over a space: the ink leaves a blank as wide as one."""
    count, lines = len(readings), letters.lines[:-1]
    spaced, unspaced = letters.is_spaced, letters.is_joined & ~letters.is_spaced
    sizes = blanks.ends - blanks.starts
    sizes[blanks.around(np.append(line_ink.ends, 0))] = 0
    widest = np.zeros(len(letters.lines) + 1, np.intp)
    np.maximum.at(widest, letters.columns.searchsorted((blanks.starts + blanks.ends + 1) // 2), sizes)
    widest, scales = widest[1:-1], line_ink.aspects / (line_ink.ends - line_ink.starts)
    known = quantiles(widest[spaced], lines[spaced], count, 0.5) * scales
    others = quantiles(widest[unspaced], lines[unspaced], count, 0.5) * scales
    has_spaces = np.bincount(lines[spaced], minlength=count) > 0
    space = np.where(has_spaces, np.maximum(1.1 * known, _LEAST_SPACE), 1.4 * _LEAST_SPACE)
    space = np.maximum(space, 2.5 * others * (np.bincount(lines[unspaced], minlength=count) > 2))[lines]
    widths = widest * scales[lines]
    skipped: Mask = unspaced & (widths >= space)
    # A narrow letter may be placed on the wrong side of the blank that a space beside it stands for.
    unmet = spaced & (widths < space / 2)
    skipped[1:] &= ~unmet[:-1]
    skipped[:-1] &= ~unmet[1:]
    for gap in skipped.nonzero()[0].tolist():
        reading, index = readings[lines[gap]], letters.indices[gap]
        pair = letters.text[index : index + 2]
        skipped[gap] = (
            not (reading.line_box.is_steep or reading.has_all_spaces)
            and pair[1].isalnum()
            and pair[0] not in _CLINGING
            and not count_cjk(pair)
        )
    return skipped


def _ends(
    line_ink: LineInk, lines: Indices, firsts: Indices, lasts: Indices, blanks: Blanks
) -> tuple[Indices, Indices]:
    """The columns where each word's ink begins and ends, given those of its first and last characters."""
    starts, ends = line_ink.starts[lines], line_ink.ends[lines]
    inner = (lines[1:] == lines[:-1]).nonzero()[0]
    ends[inner], starts[inner + 1] = blanks.widest(lasts[inner], firsts[inner + 1])
    # The recogniser places a character somewhere within it; ink any further out is not part of the word.
    starts, ends = np.maximum(starts, firsts - GAP), np.minimum(ends, lasts + GAP)
    left = np.maximum(starts, blanks.ends[blanks.around(starts)])
    last = blanks.around(ends - 1)
    right = np.where(blanks.ends[last] >= ends, blanks.starts[last], ends)
    has_ink = left < ends
    return np.where(has_ink, left, starts), np.where(has_ink, right, np.maximum(ends, starts + 1))


def _with_overhangs(
    line_ink: LineInk, lines: Indices, left: Indices, right: Indices
) -> tuple[Indices, Indices]:
    """Widen words by ink that ends just beyond them, as the hook of a J does and an underline does not."""
    reach, blanks = LINE_HEIGHT // 3, Blanks(line_ink.within(slice(3, LINE_HEIGHT - 3)))
    before = np.minimum(blanks.ends[blanks.around(left - 1)], left)
    after = np.maximum(blanks.starts[blanks.ends.searchsorted(right, "right")], right)
    return (
        np.where(left - before < reach, before, left),
        np.where((after - right < reach) & (after < line_ink.ends[lines]), after, right),
    )


def _heights(ink: Bits) -> tuple[Indices, Indices]:
    """The top and bottom of each word's ink, leaving out what reaches in from the lines above and below."""

    def margin(inked: Pixels) -> Indices:
        intruding = inked.argmin(axis=1)
        intruding[intruding > LINE_HEIGHT // 4] = 0
        return np.asarray((inked & (np.arange(LINE_HEIGHT) >= intruding[:, None])).argmax(axis=1))

    rows = unpacked(ink)
    return margin(rows), LINE_HEIGHT - margin(rows[:, ::-1])
