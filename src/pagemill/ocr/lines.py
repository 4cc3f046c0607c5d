"""Reading every strip of an upright page, each in the direction that it is written."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from pagemill.engine.inference import Inference, Pixels
from pagemill.ocr.geometry import Strip
from pagemill.ocr.recognition import Reading, read
from pagemill.ocr.scripts import count_cjk, mostly_cjk, with_latin_marks
from pagemill.ocr.vertical import read_stacked, stacked_cells

# Pixels for each character. The recogniser has one step for every 8, and doubled letters take three.
_LEAST_PITCH = 10.5


def read_lines(
    pixels: Pixels, strips: Sequence[Strip], known: Sequence[Reading], squeeze: float, inference: Inference
) -> list[Reading]:
    """Return a reading for each strip, without reading again what is `known`."""
    readings = {reading.strip: reading for reading in known}
    ways = [_directions(strip) for strip in strips]
    unread = [way for choices in ways for way in choices if way not in readings]
    readings.update(zip(unread, read(pixels, unread, squeeze, inference), strict=True))
    best = [max((readings[way] for way in choices), key=_merit) for choices in ways]
    columns = [i for i, reading in enumerate(best) if reading.strip.is_steep and mostly_cjk(reading.text)]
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
        stacked_cells(pixels, r.strip if r.strip.angle < math.pi else r.strip.turned(-2), 0.55)
        if r.strip.is_steep and not mostly_cjk(r.text)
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
    strips = [readings[i].strip for i in cramped] + [readings[i].strip.turned(2) for i in poor]
    result = list(readings)
    second = read(pixels, strips, min(1.3 * squeeze, 1), inference)
    for index, again in zip(cramped + poor, second, strict=True):
        convincing = again.evidence > max(2 * result[index].evidence + 2, 0.8 * again.printed.sum())
        if index in cramped or convincing:
            result[index] = again
    return result


def _is_poor(reading: Reading) -> bool:
    strip = reading.strip
    sure = (reading.confidences[reading.printed] ** 4).sum()
    return (
        not strip.is_steep
        and strip.aspect > 3
        and sure < max(0.3 * strip.aspect, 0.45 * reading.printed.sum())
    )


def _is_cramped(reading: Reading) -> bool:
    """Whether a line is set so much closer than the rest of its page that the squeeze may cost letters."""
    width = sum(crop.image.shape[1] for crop in reading.crops)
    return width < _LEAST_PITCH * (len(reading.text) + count_cjk(reading.text))


def _directions(strip: Strip) -> list[Strip]:
    if not strip.is_steep:
        return [strip]
    if strip.aspect < 1.5:
        return [strip.turned(-1)]
    # A side label may run either way, and a short one may be a single tall character.
    return [strip, strip.turned(2)] if strip.aspect > 3 else [strip.turned(-1), strip, strip.turned(2)]


def _merit(reading: Reading) -> float:
    return reading.evidence if reading.strip.is_steep else 1.5 * reading.evidence + 0.3
