"""Letters that the recogniser passed over. It does so without a doubt if its alphabet lacks them."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import compress, islice

import numpy as np

from pagemill.cjk import count_cjk
from pagemill.engine.inference import Inference, Pixels
from pagemill.ocr.arrays import runs_of
from pagemill.ocr.recognition.accents import count_accents, letters_and_accents
from pagemill.ocr.recognition.crops import crop_of
from pagemill.ocr.recognition.decoding import Reading, read_crops
from pagemill.ocr.recognition.line_ink import Blanks, LineInk
from pagemill.ocr.recognition.marks import LineMarks
from pagemill.ocr.recognition.spare_ink import MIDDLE, SuspectWord, certain_lines, suspect_gaps, suspect_words
from pagemill.ocr.scripts import mixes_greek_and_latin

_PROBES_AT_ONCE = 8
_SURE, _GUESS = 0.8, 0.5


@dataclass(frozen=True)
class _Probe:
    """The word from `start` to `end` in a line's text, drawn as it is and without its accents."""

    line: int
    start: int
    end: int
    intact: Pixels
    plain: Pixels


def with_omissions(
    pixels: Pixels, readings: Sequence[Reading], line_ink: LineInk, inference: Inference
) -> list[Reading]:
    """Count each line's omissions. Where only its accents hid a letter, put in the plain one."""
    result = list(readings)
    is_checked = [
        not (r.line_box.is_steep or r.has_all_spaces or r.confidence < 0.8 or count_cjk(r.text))
        for r in readings
    ]
    if not any(is_checked):
        return result
    letters, middle, checked = line_ink.letters(readings), line_ink.within(MIDDLE), np.array(is_checked)
    gaps, blanks = suspect_gaps(line_ink, letters, middle, checked), Blanks(middle)
    marks_of = lru_cache(1)(lambda line: LineMarks(pixels, readings[line].line_box))
    counts = Counter(certain_lines(marks_of, line_ink, gaps, blanks))
    for line, reading in compress(enumerate(readings), is_checked):
        if omissions := counts[line] + mixes_greek_and_latin(reading.text):
            result[line] = replace(reading, omissions=reading.omissions + omissions)
    # From the end, so that a letter put in moves no place that is still to come.
    words = suspect_words(readings, checked, line_ink, letters, gaps, blanks)[::-1]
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


def _probe(word: SuspectWord, reading: Reading, marks: LineMarks) -> _Probe | None:
    """If the line's marks bear out the suspicion."""
    text, columns = reading.text, reading.positions / marks.scale
    blanks = runs_of(marks.mask[MIDDLE].max(axis=0) == 0).tolist()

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
