"""Letters that the recogniser passed over. It does so without a doubt if its alphabet lacks them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cache, lru_cache
from itertools import compress, islice

import numpy as np

from pagemill.cjk import count_cjk
from pagemill.engine.inference import Inference, Pixels
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.ocr.geometry import Floats
from pagemill.ocr.recognition.accents import count_accents, letters_and_accents
from pagemill.ocr.recognition.crops import crop_of, runs_of
from pagemill.ocr.recognition.decoding import Reading, read_crops
from pagemill.ocr.recognition.groups import Flags, Indices, quantiles
from pagemill.ocr.recognition.marks import LineMarks, StripMarks
from pagemill.ocr.recognition.strip import Bits, Blanks, Letters, Strip
from pagemill.ocr.scripts import mixes_greek_and_latin

# In average letters: ink to spare between two characters that is worth a look, and that settles it.
_SUSPECT, _CERTAIN = 0.5, 2.2
_FEWEST_LETTERS = 8
_PROBES_AT_ONCE = 8
_MIDDLE = slice(LINE_HEIGHT // 3, LINE_HEIGHT * 2 // 3)
# Letters that do not touch have a blank between them in these rows, even after a T.
_LOWER = slice(LINE_HEIGHT // 3, LINE_HEIGHT * 4 // 5)
# The least height that capitals have in a crop.
_LEAST_SIZE = LINE_HEIGHT / 2
_ACCENTED = re.compile("[À-ɏ]")
_SURE, _GUESS = 0.8, 0.5


@dataclass(frozen=True)
class _Gaps:
    """Between two columns of a strip, neighbouring characters have ink to `spare` for so many letters."""

    lines: Indices
    before: Indices
    after: Indices
    spare: Floats


@dataclass(frozen=True)
class _Word:
    """From `start` to `end` in a line's text. `has_gap` says that it has ink to spare, with an accent."""

    line: int
    start: int
    end: int
    has_gap: bool


@dataclass(frozen=True)
class _Probe:
    """The word from `start` to `end` in a line's text, drawn as it is and without its accents."""

    line: int
    start: int
    end: int
    intact: Pixels
    plain: Pixels


def with_omissions(
    pixels: Pixels, readings: Sequence[Reading], strip: Strip, inference: Inference
) -> list[Reading]:
    """Count each line's omissions. Where only its accents hid a letter, put in the plain one."""
    result = list(readings)
    is_checked = [
        not (r.line_box.is_steep or r.has_all_spaces or r.confidence < 0.8 or count_cjk(r.text))
        for r in readings
    ]
    if not any(is_checked):
        return result
    letters, middle, checked = strip.letters(readings), strip.within(_MIDDLE), np.array(is_checked)
    gaps, blanks = _suspect_gaps(strip, letters, middle, checked), Blanks(middle)
    marks_of = lru_cache(1)(lambda line: LineMarks(pixels, readings[line].line_box))
    counts = Counter(_certain_lines(marks_of, strip, gaps, blanks))
    for line, reading in compress(enumerate(readings), is_checked):
        if omissions := counts[line] + mixes_greek_and_latin(reading.text):
            result[line] = replace(reading, omissions=reading.omissions + omissions)
    # From the end, so that a letter put in moves no place that is still to come.
    words = _suspect_words(readings, checked, strip, letters, gaps, blanks)[::-1]
    probes = filter(None, (_probe(word, readings[word.line], marks_of(word.line)) for word in words))
    while batch := list(islice(probes, _PROBES_AT_ONCE)):
        gains = zip(batch, _gains(batch, [probe.plain for probe in batch], readings, inference), strict=True)
        found = [(probe, gain) for probe, gain in gains if gain]
        if not found:
            break
        # A letter that shows with its surroundings intact was only squeezed out.
        batch = [probe for probe, _ in found]
        controls = _gains(batch, [probe.intact for probe in batch], readings, inference)
        for (probe, gain), control in zip(found, controls, strict=True):
            reading = replace(result[probe.line], omissions=result[probe.line].omissions + (not control))
            for index, missing in reversed(control or gain):
                position = float(reading.positions[min(index, probe.end - 1)])
                reading = reading.spliced(index, index, missing, _SURE if control else _GUESS, position)
            result[probe.line] = reading
    return result


def _gains(
    probes: Sequence[_Probe], images: Sequence[Pixels], readings: Sequence[Reading], inference: Inference
) -> list[list[tuple[int, str]]]:
    """For each probe, the letters that its image gives beyond the word as it was read, and their places."""
    crops = [[crop_of(image, 1)] for image in images]
    again = read_crops([readings[probe.line].line_box for probe in probes], crops, inference)
    gains = []
    for probe, reading in zip(probes, again, strict=True):
        word, text = (
            _bare(readings[probe.line].text[probe.start : probe.end]),
            _bare(reading.text).replace(" ", ""),
        )
        changes = [
            change for change in SequenceMatcher(None, word, text).get_opcodes() if change[0] != "equal"
        ]
        is_sure = reading.confidence > _SURE and all(
            kind == "insert" and text[a:b].isalpha() for kind, _, _, a, b in changes
        )
        gains.append([(probe.start + index, text[a:b]) for _, index, _, a, b in changes if is_sure])
    return gains


@cache
def _width(character: str) -> float:
    """Of its ink, in average letters. Good enough for most faces."""
    plain = unicodedata.normalize("NFD", character)[0]
    if plain in "mwMW%&@—…æœÆŒ":
        return 1.6
    if plain in "iljI.,:;!'‘’|()[]":
        return 0.5
    return 0.75 if plain in "frt1-" else 1.3 if plain.isupper() else 1.0


def _suspect_gaps(strip: Strip, letters: Letters, middle: Bits, is_checked: Flags) -> _Gaps:
    counts = letters.offsets[1:] - letters.offsets[:-1]
    # A line has a gap before each of its letters, and one after the last.
    lines = np.arange(len(counts)).repeat(counts + 1)
    own = np.arange(len(letters.lines)) + letters.lines
    before, after = strip.starts[lines], strip.ends[lines] - 1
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
    return _Gaps(lines[suspect], before[suspect], after[suspect], spare[suspect])


def _certain_lines(
    marks_of: Callable[[int], LineMarks], strip: Strip, gaps: _Gaps, blanks: Blanks
) -> Iterator[int]:
    """The line of each gap that holds several letters, and not one long mark such as a rule."""
    is_certain = (gaps.spare > _CERTAIN) & (blanks.around(gaps.after) > blanks.around(gaps.before))
    for gap in is_certain.nonzero()[0].tolist():
        marks = marks_of(line := int(gaps.lines[gap]))
        left, right = strip.distances_at(gaps.lines[[gap]], np.array((gaps.before[gap], gaps.after[gap])))
        places = marks.x[letters_and_accents(marks, marks.size)[0]] * marks.scale
        if np.count_nonzero((places > left) & (places < right)) >= 3:
            yield line


def _suspect_words(
    readings: Sequence[Reading],
    is_checked: Flags,
    strip: Strip,
    letters: Letters,
    gaps: _Gaps,
    blanks: Blanks,
) -> list[_Word]:
    """Those that seem to have more accents than were read, and more letters too or ink to spare."""
    firsts, lasts = letters.words(letters.is_spaced)
    lines, lengths = letters.lines[firsts], lasts + 1 - firsts
    lefts, rights = strip.starts[lines], strip.ends[lines]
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
    is_chosen = (is_accented | has_gaps)[lines] & (per_word(Blanks(strip.within(_LOWER)).ends) > lengths)
    is_chosen |= per_word(middles) > 0
    is_chosen &= (lefts < rights) & np.strings.isalpha(letters.characters[firsts])
    marks = StripMarks(strip, lefts[is_chosen], rights[is_chosen])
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
            words.append(_Word(line, start, end, bool(has_gap[word])))
    return words


def _probe(word: _Word, reading: Reading, marks: LineMarks) -> _Probe | None:
    """If the line's marks bear out the suspicion."""
    text, columns = reading.text, reading.positions / marks.scale
    blanks = runs_of(marks.mask[_MIDDLE].max(axis=0) == 0).tolist()

    def border(end: int, start: int) -> float:
        """Between the word that ends at one place in the text and the one that starts at another."""
        low, high = 2 * float(columns[end - 1]), 2 * float(columns[start])
        between = [(b - a, -(a + b) / 2) for a, b in blanks if low < a + b < high]
        return float(-max(between)[1] if between else columns[end])

    previous, following = len(text[: word.start].rstrip()), len(text) - len(text[word.end :].lstrip())
    left = border(previous, word.start) if previous else 0
    right = border(word.end, following) if following < len(text) else marks.image.shape[1]
    own = (marks.x > left) & (marks.x < right)
    is_letter, is_accent = letters_and_accents(marks, marks.size)
    has_surplus = word.has_gap or np.count_nonzero(own & is_letter) > word.end - word.start
    if not has_surplus or np.count_nonzero(own & is_accent) <= count_accents(text[word.start : word.end]):
        return None
    within = slice(int(left), int(right))
    plain = marks.drawn((~is_accent).nonzero()[0], within)
    return _Probe(word.line, word.start, word.end, marks.image[:, within], plain)


def _bare(text: str) -> str:
    return "".join(unicodedata.normalize("NFD", character)[0] for character in text).replace("ı", "i")
