"""Letters that the recogniser passed over. It does so without a doubt if its alphabet lacks them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cache
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.cjk import count_cjk
from pagemill.engine.inference import Inference, Pixels
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.ocr.recognition.crops import Crop, crop_of, ink_mask, runs_of
from pagemill.ocr.recognition.decoding import Reading, read_crops
from pagemill.ocr.recognition.marks import LineMarks
from pagemill.ocr.scripts import mixes_greek_and_latin

# In average letters: ink to spare between two characters that is worth a look, and that settles it.
_SUSPECT, _CERTAIN = 0.5, 2.2
_PROBES_AT_ONCE = 8
_ACCENTED = re.compile("[À-ɏ]")
_SURE, _GUESS = 0.8, 0.5


@dataclass(frozen=True)
class _Probe:
    """The word from `start` to `end` in a line's text, drawn as it is and without its accents."""

    line: int
    start: int
    end: int
    intact: Crop
    plain: Crop


def with_omissions(pixels: Pixels, readings: Sequence[Reading], inference: Inference) -> list[Reading]:
    """Count each line's omissions. Where only its accents hid a letter, put in the plain one."""
    result = list(readings)
    probes: list[_Probe] = []
    for line, reading in enumerate(readings):
        if (
            reading.line_box.is_steep
            or reading.has_all_spaces
            or reading.confidence < 0.8
            or count_cjk(reading.text)
        ):
            continue
        gaps, omissions = list(_suspect_gaps(reading)), int(mixes_greek_and_latin(reading.text))
        if gaps or _ACCENTED.search(reading.text):
            marks = LineMarks(pixels, reading)
            places = marks.x[_letters(marks)] * marks.scale
            omissions += sum(
                spare > _CERTAIN and ((places > a) & (places < b)).sum() >= 3 for a, b, spare in gaps
            )
            probes += _suspect_words(line, reading, marks, [(a + b) / 2 for a, b, _ in gaps])
        if omissions:
            result[line] = replace(reading, omissions=reading.omissions + omissions)
    # From the end, so that a letter put in moves no place that is still to come.
    probes.reverse()
    for first in range(0, len(probes), _PROBES_AT_ONCE):
        batch = probes[first : first + _PROBES_AT_ONCE]
        gains = zip(batch, _gains(batch, [probe.plain for probe in batch], readings, inference), strict=True)
        found = [(probe, gain) for probe, gain in gains if gain]
        if not found:
            break
        # A letter that shows with its surroundings intact was only squeezed out.
        batch = [probe for probe, _ in found]
        controls = _gains(batch, [probe.intact for probe in batch], readings, inference)
        for (probe, gain), control in zip(found, controls, strict=True):
            reading = replace(result[probe.line], omissions=result[probe.line].omissions + (not control))
            for index, letters in reversed(control or gain):
                position = float(reading.positions[min(index, probe.end - 1)])
                reading = reading.spliced(index, index, letters, _SURE if control else _GUESS, position)
            result[probe.line] = reading
    return result


def _gains(
    probes: Sequence[_Probe], crops: Sequence[Crop], readings: Sequence[Reading], inference: Inference
) -> list[list[tuple[int, str]]]:
    """For each probe, the letters that its crop gives beyond the word as it was read, and their places."""
    again = read_crops([readings[p.line].line_box for p in probes], [[crop] for crop in crops], inference)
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


def _suspect_gaps(reading: Reading) -> Iterator[tuple[float, float, float]]:
    """For each gap between characters that has ink to spare: its two ends, and the letters that would fit."""
    box, crops = reading.line_box, reading.crops
    printed = np.flatnonzero(reading.printed)
    if len(printed) < 8:
        return
    mask = ink_mask(np.hstack([crop.image for crop in crops]))
    inked = np.cumsum(mask[LINE_HEIGHT // 3 : LINE_HEIGHT * 2 // 3].any(axis=0))
    places = np.concatenate(([0], reading.positions[printed], [box.length]))
    seams = np.cumsum([0, *(crop.image.shape[1] for crop in crops)])
    columns = np.interp(places, [crops[0].start, *(crop.end for crop in crops)], seams)
    columns = np.minimum(columns.astype(np.intp), len(inked) - 1)
    found = np.diff(inked[columns])
    widths = np.array([0, *map(_width, "".join(reading.text.split())), 0])
    expected = (widths[:-1] + widths[1:]) / 2
    spare = found / max(float(np.sort(found / expected)[len(found) // 2]), 1) - expected
    for gap in np.flatnonzero(spare > _SUSPECT).tolist():
        if spare[gap] > _CERTAIN or _has_small_mark(mask[:, columns[gap] : columns[gap + 1]]):
            yield places[gap], places[gap + 1], spare[gap]


def _has_small_mark(mask: Pixels) -> bool:
    boxes = map(cv2.boundingRect, cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
    return any(
        0 < x < mask.shape[1] - width and 1 < height < 0.35 * LINE_HEIGHT for x, _, width, height in boxes
    )


def _letters(marks: LineMarks) -> NDArray[np.bool_]:
    return np.asarray((marks.height > 0.55 * marks.size) & (marks.width < 3 * marks.size))


def _suspect_words(line: int, reading: Reading, marks: LineMarks, gaps: Sequence[float]) -> Iterator[_Probe]:
    """The words with accents that have more letters in ink than in text, or a gap with ink to spare."""
    letters = _letters(marks)
    small = (marks.height < 0.5 * marks.size) & (marks.area > 0.012 * marks.size**2)
    over = (marks.x[:, None] > marks.left[letters] - 1) & (marks.x[:, None] < marks.right[letters] + 1)
    clear = (marks.bottom[:, None] <= marks.top[letters]) | (marks.top[:, None] >= marks.bottom[letters])
    accents = small & (over & clear).any(axis=1)
    words = [match.span() for match in re.finditer(r"\S+", reading.text)]
    blanks = runs_of(marks.mask[LINE_HEIGHT // 3 : LINE_HEIGHT * 2 // 3].max(axis=0) == 0)
    middles, borders = blanks.mean(axis=1), [0.0]
    for (_, end), (start, _) in pairwise(words):
        widths = np.diff(blanks)[:, 0] * (
            (middles > marks.columns[end - 1]) & (middles < marks.columns[start])
        )
        borders.append(float(middles[widths.argmax()] if widths.any() else marks.columns[end]))
    for (start, end), (left, right) in zip(words, pairwise([*borders, marks.image.shape[1]]), strict=True):
        own, word = (marks.x > left) & (marks.x < right), reading.text[start:end]
        has_surplus = (own & letters).sum() > len(word) or any(
            left < gap / marks.scale < right for gap in gaps
        )
        # The dot of an i that was read is no sign of anything.
        if has_surplus and word[0].isalpha() and (own & accents).sum() > word.count("i") + word.count("j"):
            intact = marks.image[:, int(left) : int(right)]
            plain = marks.drawn(np.flatnonzero(~accents), int(left), int(right))
            yield _Probe(line, start, end, crop_of(intact, 1), crop_of(plain, 1))


def _bare(text: str) -> str:
    return "".join(unicodedata.normalize("NFD", character)[0] for character in text).replace("ı", "i")
