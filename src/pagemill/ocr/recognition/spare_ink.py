"""Ink that a line has beyond what its characters account for."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.ocr.arrays import Floats, Indices, Mask, quantiles
from pagemill.ocr.recognition.accents import count_accents, letters_and_accents
from pagemill.ocr.recognition.decoding import Reading
from pagemill.ocr.recognition.line_ink import Bits, Blanks, Letters, LineInk
from pagemill.ocr.recognition.marks import LineMarks, SpanMarks

# In average letters: ink to spare between two characters that is worth a look, and that settles it.
_SUSPECT, _CERTAIN = 0.5, 2.2
_FEWEST_LETTERS = 8
MIDDLE = slice(LINE_HEIGHT // 3, LINE_HEIGHT * 2 // 3)
# Letters that do not touch have a blank between them in these rows, even after a T.
_LOWER = slice(LINE_HEIGHT // 3, LINE_HEIGHT * 4 // 5)
# The least height that capitals have in a crop.
_LEAST_SIZE = LINE_HEIGHT / 2
_ACCENTED = re.compile("[À-ɏ]")


@dataclass(frozen=True)
class Gaps:
    """Between two columns of the ink, neighbouring characters have ink to `spare` for so many letters."""

    lines: Indices
    before: Indices
    after: Indices
    spare: Floats


@dataclass(frozen=True)
class SuspectWord:
    """From `start` to `end` in a line's text. `has_gap` says that it has ink to spare, with an accent."""

    line: int
    start: int
    end: int
    has_gap: bool


@cache
def _width(character: str) -> float:
    """Of its ink, in average letters. Good enough for most faces."""
    plain = unicodedata.normalize("NFD", character)[0]
    if plain in "mwMW%&@—…æœÆŒ":
        return 1.6
    if plain in "iljI.,:;!'‘’|()[]":
        return 0.5
    return 0.75 if plain in "frt1-" else 1.3 if plain.isupper() else 1.0


def suspect_gaps(line_ink: LineInk, letters: Letters, middle: Bits, is_checked: Mask) -> Gaps:
    """`middle` is the ink of the `MIDDLE` rows, and `is_checked` picks lines."""
    counts = letters.offsets[1:] - letters.offsets[:-1]
    # A line has a gap before each of its letters, and one after the last.
    lines = np.arange(len(counts)).repeat(counts + 1)
    own = np.arange(len(letters.lines)) + letters.lines
    before, after = line_ink.starts[lines], line_ink.ends[lines] - 1
    before[own + 1] = after[own] = letters.columns
    halves = np.fromiter(map(_width, letters.characters.tolist()), np.float64, len(own)) / 2
    expected = np.zeros(len(lines))
    expected[own] = halves
    expected[own + 1] += halves
    inked = (middle != 0).cumsum(dtype=np.int32)
    found = np.maximum(inked[after] - inked[before], 0)
    usual = quantiles(found / np.maximum(expected, 0.1), lines, len(counts), 0.5)
    spare = found / np.maximum(usual, 1)[lines] - expected
    suspect = ((spare > _SUSPECT) & (is_checked & (counts >= _FEWEST_LETTERS))[lines]).nonzero()[0]
    return Gaps(lines[suspect], before[suspect], after[suspect], spare[suspect])


def certain_lines(
    marks_of: Callable[[int], LineMarks], line_ink: LineInk, gaps: Gaps, blanks: Blanks
) -> Iterator[int]:
    """The line of each gap that holds several letters, and not one long mark such as a rule."""
    is_certain = (gaps.spare > _CERTAIN) & (blanks.around(gaps.after) > blanks.around(gaps.before))
    for gap in is_certain.nonzero()[0].tolist():
        marks = marks_of(line := int(gaps.lines[gap]))
        left, right = line_ink.distances_at(gaps.lines[[gap]], np.array((gaps.before[gap], gaps.after[gap])))
        places = marks.x[letters_and_accents(marks, marks.size)[0]] * marks.scale
        if np.count_nonzero((places > left) & (places < right)) >= 3:
            yield line


def suspect_words(
    readings: Sequence[Reading],
    is_checked: Mask,
    line_ink: LineInk,
    letters: Letters,
    gaps: Gaps,
    blanks: Blanks,
) -> list[SuspectWord]:
    """Those that seem to have more accents than were read, and more letters too or ink to spare."""
    firsts, lasts = letters.words(letters.is_spaced)
    lines, lengths = letters.lines[firsts], lasts + 1 - firsts
    lefts, rights = line_ink.starts[lines], line_ink.ends[lines]
    inner = (lines[1:] == lines[:-1]).nonzero()[0]
    starts, ends = blanks.widest(letters.columns[lasts[inner]], letters.columns[firsts[inner + 1]])
    rights[inner] = lefts[inner + 1] = (starts + ends) // 2

    def per_word(columns: Indices) -> Indices:
        return np.asarray(columns.searchsorted(rights) - columns.searchsorted(lefts))

    def accents_between(before: Indices, after: Indices) -> Indices:
        return np.asarray(accents.searchsorted(after) - accents.searchsorted(before, "right"))

    middles = (gaps.before + gaps.after) // 2
    is_accented = np.array([_ACCENTED.search(reading.text) is not None for reading in readings]) & is_checked
    has_gaps = np.bincount(gaps.lines, minlength=len(readings)) > 0
    is_chosen = (is_accented | has_gaps)[lines] & (per_word(Blanks(line_ink.within(_LOWER)).ends) > lengths)
    is_chosen |= per_word(middles) > 0
    is_chosen &= (lefts < rights) & np.strings.isalpha(letters.characters[firsts])
    marks = SpanMarks(line_ink, lefts[is_chosen], rights[is_chosen])
    is_letter, is_accent = letters_and_accents(marks, _LEAST_SIZE)
    accents = np.sort(marks.x[is_accent])
    has_accent = accents_between(gaps.before, gaps.after) > 0
    is_accented[gaps.lines[has_accent]] = True
    has_gap, seen = per_word(middles[has_accent]) > 0, accents_between(lefts, rights)
    is_suspect = (has_gap | (is_accented[lines] & (per_word(marks.left[is_letter]) > lengths))) & (seen > 0)
    words = []
    for word in is_suspect.nonzero()[0].tolist():
        line = int(lines[word])
        start = int(letters.indices[firsts[word]] - letters.text_offsets[line])
        end = start + int(lengths[word])
        if seen[word] > count_accents(readings[line].text[start:end]):
            words.append(SuspectWord(line, start, end, bool(has_gap[word])))
    return words
