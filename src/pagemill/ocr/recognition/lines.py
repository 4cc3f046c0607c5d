"""Reading every box of an upright page, each in the direction that it is written."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from pagemill.engine.inference import Inference, Pixels
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.decoding import Reading, read
from pagemill.ocr.recognition.vertical import read_stacked, stacked_cells
from pagemill.ocr.scripts import count_cjk, mostly_cjk, with_latin_marks

# Pixels for each character. The recogniser has one step for every 8, and doubled letters take three.
_LEAST_PITCH = 10.5


def read_lines(
    pixels: Pixels,
    line_boxes: Sequence[LineBox],
    known: Sequence[Reading],
    squeeze: float,
    inference: Inference,
) -> list[Reading]:
    """Return a reading for each box, without reading again what is `known`."""
    readings = {reading.line_box: reading for reading in known}
    ways = [_directions(line_box) for line_box in line_boxes]
    unread = [way for choices in ways for way in choices if way not in readings]
    readings.update(zip(unread, read(pixels, unread, squeeze, inference), strict=True))
    best = [max((readings[way] for way in choices), key=_merit) for choices in ways]
    columns = [i for i, reading in enumerate(best) if reading.line_box.is_steep and mostly_cjk(reading.text)]
    stood_up = read_stacked(pixels, [best[i] for i in columns], inference)
    for index, stacked in zip(columns, stood_up, strict=True):
        if stacked.evidence > 0.85 * best[index].evidence:
            best[index] = stacked
    best = _reconsidered(pixels, best, squeeze, inference)
    best = _unstacked(pixels, best, squeeze, inference)
    text = with_latin_marks("".join(reading.text for reading in best))
    if 50 * count_cjk(text) < len(text) and not any(mostly_cjk(r.text) and r.evidence > 2 for r in best):
        best = [replace(r, text=with_latin_marks(r.text)) if count_cjk(r.text) else r for r in best]
    return best


def _unstacked(
    pixels: Pixels, readings: Sequence[Reading], squeeze: float, inference: Inference
) -> list[Reading]:
    """Replace each column of table cells that was taken for a side label by its cells."""
    columns = [
        stacked_cells(pixels, r.line_box if r.line_box.angle < math.pi else r.line_box.turned(-2), 0.55)
        if r.line_box.is_steep and not mostly_cjk(r.text)
        else []
        for r in readings
    ]
    read_cells = iter(read(pixels, [cell for column in columns for cell in column], squeeze, inference))
    result = []
    for reading, column in zip(readings, columns, strict=True):
        cells = list(islice(read_cells, len(column)))
        sure = cells and sum(cell.evidence for cell in cells) > 0.85 * max(reading.evidence, len(cells))
        result += cells if sure else [reading]
    return result


def _reconsidered(
    pixels: Pixels, readings: Sequence[Reading], squeeze: float, inference: Inference
) -> list[Reading]:
    """Read again the few lines that were squeezed too hard, or that may stand on their heads."""
    cramped = [i for i, reading in enumerate(readings) if _is_cramped(reading)]
    poor = [i for i, reading in enumerate(readings) if _is_poor(reading) and i not in cramped]
    line_boxes = [readings[i].line_box for i in cramped] + [readings[i].line_box.turned(2) for i in poor]
    result = list(readings)
    second = read(pixels, line_boxes, min(1.3 * squeeze, 1), inference)
    for index, again in zip(cramped + poor, second, strict=True):
        convincing = again.evidence > max(2 * result[index].evidence + 2, 0.8 * again.printed.sum())
        if index in cramped or convincing:
            result[index] = again
    return result


def _is_poor(reading: Reading) -> bool:
    line_box = reading.line_box
    sure = (reading.confidences[reading.printed] ** 4).sum()
    return (
        not line_box.is_steep
        and line_box.aspect > 3
        and sure < max(0.3 * line_box.aspect, 0.45 * reading.printed.sum())
    )


def _is_cramped(reading: Reading) -> bool:
    """Whether a line is set so much closer than the rest of its page that the squeeze may cost letters."""
    width = sum(crop.image.shape[1] for crop in reading.crops)
    return width < _LEAST_PITCH * (len(reading.text) + count_cjk(reading.text))


def _directions(line_box: LineBox) -> list[LineBox]:
    if not line_box.is_steep:
        return [line_box]
    if line_box.aspect < 1.5:
        return [line_box.turned(-1)]
    # A side label may run either way, and a short one may be a single tall character.
    return (
        [line_box, line_box.turned(2)]
        if line_box.aspect > 3
        else [line_box.turned(-1), line_box, line_box.turned(2)]
    )


def _merit(reading: Reading) -> float:
    return reading.evidence if reading.line_box.is_steep else 1.5 * reading.evidence + 0.3
