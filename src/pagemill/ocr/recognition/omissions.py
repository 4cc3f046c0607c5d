"""Letters that the recogniser passed over. It does so without a doubt if its alphabet lacks them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import Inference, Pixels
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.ocr.recognition.crops import Crop, crop_of, ink_mask
from pagemill.ocr.recognition.decoding import Reading, read_crops
from pagemill.ocr.recognition.marks import LineMarks
from pagemill.ocr.scripts import count_cjk, mixes_greek_and_latin

# In average letters: ink to spare between two characters that is worth a look, and that settles it.
_SUSPECT, _CERTAIN = 0.5, 2.2
_PROBES_AT_ONCE = 8
_SURE, _GUESS = 0.8, 0.5


@dataclass(frozen=True)
class _Probe:
    """The gap before character `index` of a line, drawn as it is and without its accents."""

    line: int
    index: int
    position: float
    intact: Crop
    plain: Crop


def with_omissions(pixels: Pixels, readings: Sequence[Reading], inference: Inference) -> list[Reading]:
    """Count each line's omissions. Where only its accents hid a letter, put in the plain one."""
    result = list(readings)
    probes: list[_Probe] = []
    for line, reading in enumerate(readings):
        if mixes_greek_and_latin(reading.text):
            result[line] = replace(reading, omissions=reading.omissions + 1)
        gaps = list(_suspect_gaps(reading))
        if not gaps:
            continue
        marks = LineMarks(pixels, reading)
        for index, start, end, spare in gaps:
            between = (marks.x > start / marks.scale) & (marks.x < end / marks.scale)
            letters = between & (marks.height > 0.55 * marks.size) & (marks.width < 3 * marks.size)
            if spare > _CERTAIN and letters.sum() >= 3:
                result[line] = replace(result[line], omissions=result[line].omissions + 1)
            elif crops := _with_and_without_accents(marks, letters, start, end):
                probes.append(_Probe(line, index, (start + end) / 2, *crops))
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
            index, gained = control or gain
            reading = result[probe.line].spliced(
                index, index, gained, _SURE if control else _GUESS, probe.position
            )
            positions, omissions = np.maximum.accumulate(reading.positions), reading.omissions + (not control)
            result[probe.line] = replace(reading, positions=positions, omissions=omissions)
    return result


def _gains(
    probes: Sequence[_Probe], crops: Sequence[Crop], readings: Sequence[Reading], inference: Inference
) -> list[tuple[int, str] | None]:
    again = read_crops([readings[p.line].line_box for p in probes], [[crop] for crop in crops], inference)
    return [
        _gained(readings[p.line].text, p.index, reading) for p, reading in zip(probes, again, strict=True)
    ]


@cache
def _width(character: str) -> float:
    """Of its ink, in average letters. Good enough for most faces."""
    plain = unicodedata.normalize("NFD", character)[0]
    if plain in "mwMW%&@—…æœÆŒ":
        return 1.6
    if plain in "iljI.,:;!'‘’|()[]":
        return 0.5
    return 0.75 if plain in "frt1-" else 1.3 if plain.isupper() else 1.0


def _suspect_gaps(reading: Reading) -> Iterator[tuple[int, float, float, float]]:
    """For each gap with ink to spare: the next character, its two ends, and the letters that would fit."""
    box, crops = reading.line_box, reading.crops
    printed = np.flatnonzero(reading.printed)
    if (
        len(printed) < 8
        or box.is_steep
        or reading.has_all_spaces
        or reading.confidence < 0.8
        or count_cjk(reading.text)
    ):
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
        if spare[gap] <= _CERTAIN and not _has_small_mark(mask[:, columns[gap] : columns[gap + 1]]):
            continue
        yield (
            int(printed[gap]) if gap < len(printed) else len(reading.text),
            places[gap],
            places[gap + 1],
            spare[gap],
        )


def _has_small_mark(mask: Pixels) -> bool:
    boxes = map(cv2.boundingRect, cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
    return any(
        0 < x < mask.shape[1] - width and 1 < height < 0.35 * LINE_HEIGHT for x, _, width, height in boxes
    )


def _with_and_without_accents(
    marks: LineMarks, letters: NDArray[np.bool_], start: float, end: float
) -> tuple[Crop, Crop] | None:
    small = (marks.height < 0.5 * marks.size) & (marks.area > 0.012 * marks.size**2)
    over = (marks.x[:, None] > marks.left[letters]) & (marks.x[:, None] < marks.right[letters])
    clear = (marks.bottom[:, None] <= marks.top[letters]) | (marks.top[:, None] >= marks.bottom[letters])
    accents = small & (over & clear).any(axis=1)
    # The dot of an i that was read is no sign of anything.
    middle, slack = (start + end) / 2 / marks.scale, (end - start) / 2 / marks.scale - 0.3 * marks.size
    if not (accents & (np.abs(marks.x - middle) < slack)).any():
        return None
    left, right = max(0, int(start / marks.scale) - 2 * LINE_HEIGHT), int(end / marks.scale) + 2 * LINE_HEIGHT
    return crop_of(marks.image[:, left:right], 1), crop_of(
        marks.drawn(np.flatnonzero(~accents), left, right), 1
    )


def _gained(text: str, index: int, plain: Reading) -> tuple[int, str] | None:
    """Where the plain reading has letters more than `text` has before `index`, and which."""
    start = len(text[:index].rstrip())
    before, gap, after = (
        _bare(part) for part in (text[max(0, start - 2) : start], text[start:index], text[index : index + 2])
    )
    pattern = f"{re.escape(before)}({gap and ' ?'})([A-Za-z]{{1,2}}){gap and ' ?'}{re.escape(after)}"
    read = _bare(plain.text)
    match = re.search(pattern, read)
    if not match or before + gap + after in read or plain.confidences[slice(*match.span(2))].min() < _SURE:
        return None
    return index if match[1] else start, plain.text[slice(*match.span(2))]


def _bare(text: str) -> str:
    return "".join(unicodedata.normalize("NFD", character)[0] for character in text)
