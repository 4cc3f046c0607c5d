"""Reading every box of an upright page, each in the direction that it is written."""

from collections.abc import Sequence
from dataclasses import replace

from pagemill.cjk import count_cjk, mostly_cjk
from pagemill.engine.inference import Inference, Pixels
from pagemill.ocr.detection.detector import DetectedLines
from pagemill.ocr.detection.ink import Ink
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.candidates import with_candidates
from pagemill.ocr.recognition.cells import unstacked
from pagemill.ocr.recognition.combs import read_combs
from pagemill.ocr.recognition.crops import cut
from pagemill.ocr.recognition.decoding import Reading, read, read_crops
from pagemill.ocr.recognition.figures import with_figures
from pagemill.ocr.recognition.initials import read_initials
from pagemill.ocr.recognition.leaders import without_leaders
from pagemill.ocr.recognition.omissions import with_omissions
from pagemill.ocr.recognition.second_reading import with_second_readings
from pagemill.ocr.recognition.spacing import respaced
from pagemill.ocr.recognition.vertical import read_stacked
from pagemill.ocr.scripts import with_latin_marks

# Pixels for each character. The recogniser has one step for every 8, and doubled letters take three.
_LEAST_PITCH = 10.5


def read_lines(
    pixels: Pixels,
    ink: Ink,
    detection: DetectedLines,
    known: Sequence[Reading],
    squeeze: float,
    inference: Inference,
) -> list[Reading]:
    """Read a page's lines, but not again those that are `known`. Each later step has work on few pages."""
    fields, line_boxes = read_combs(pixels, detection.line_boxes, detection.rules, inference)
    initials, line_boxes = read_initials(pixels, line_boxes, ink, inference)
    readings = _read_each_way(pixels, line_boxes, known, squeeze, inference)
    readings = unstacked(pixels, readings, ink.print_size or 0.005 * max(pixels.shape), squeeze, inference)
    readings = without_leaders(pixels, readings, inference)
    readings = _reconsidered(pixels, readings, squeeze, inference)
    readings = with_second_readings(pixels, readings, squeeze, inference)
    readings = with_candidates(pixels, readings, detection.candidates, inference)
    readings = with_omissions(pixels, with_figures(pixels, _in_page_script(readings), inference), inference)
    return [*(respaced(pixels, reading) for reading in readings), *fields, *initials]


def _read_each_way(
    pixels: Pixels,
    line_boxes: Sequence[LineBox],
    known: Sequence[Reading],
    squeeze: float,
    inference: Inference,
) -> list[Reading]:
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
    return best


def _in_page_script(readings: Sequence[Reading]) -> Sequence[Reading]:
    """On a page with no Chinese or Japanese, take their marks for the Latin ones that they look like."""
    texts = [with_latin_marks(reading.text) for reading in readings]
    text = "".join(texts)
    is_written = any(mostly_cjk(own) and r.evidence > 2 for own, r in zip(texts, readings, strict=True))
    if is_written or 50 * count_cjk(text) >= len(text):
        return readings
    return [r if own == r.text else replace(r, text=own) for own, r in zip(texts, readings, strict=True)]


def _reconsidered(
    pixels: Pixels, readings: Sequence[Reading], squeeze: float, inference: Inference
) -> list[Reading]:
    """Read again the few lines that were squeezed too hard, or that may stand on their heads."""
    cramped = [i for i, reading in enumerate(readings) if _is_cramped(reading)]
    poor = [i for i, reading in enumerate(readings) if _is_poor(reading) and i not in cramped]
    line_boxes = [readings[i].line_box for i in cramped] + [readings[i].line_box.turned(2) for i in poor]
    result = list(readings)
    crops = [cut(pixels, box, 1 if box.aspect < 8 else min(1.3 * squeeze, 1)) for box in line_boxes]
    second = read_crops(line_boxes, crops, inference)
    for index, again in zip(cramped + poor, second, strict=True):
        if index in cramped or _is_clearly_better(again, result[index]):
            result[index] = again
    return _turned_like_neighbours(pixels, result, inference)


def _is_clearly_better(turned: Reading, first: Reading) -> bool:
    if turned.confidence > 0.97 and sum(map(str.isalpha, turned.text)) >= 2:
        return turned.evidence > 1.15 * first.evidence + 0.9
    return turned.evidence > max(2 * first.evidence + 2, 0.8 * turned.printed.sum())


def _turned_like_neighbours(pixels: Pixels, readings: list[Reading], inference: Inference) -> list[Reading]:
    """Figures read well either way up, so a short line next to an inverted one is tried as that one is."""
    inverted = [r.line_box for r in readings if r.line_box.is_inverted]
    near = [
        index
        for index, box in enumerate(reading.line_box for reading in readings)
        if box.aspect < 12
        and not (box.is_steep or box.is_inverted)
        and any(abs(box.y - o.y) < 2.5 * o.height and abs(box.x - o.x) < o.length for o in inverted)
    ]
    for index, again in zip(
        near, read(pixels, [readings[i].line_box.turned(2) for i in near], 1, inference), strict=True
    ):
        if again.evidence > readings[index].evidence:
            readings[index] = again
    return readings


def _is_poor(reading: Reading) -> bool:
    line_box = reading.line_box
    sure = (reading.confidences[reading.printed] ** 4).sum()
    is_doubtful_label = 2 < line_box.aspect < 8 and reading.confidence < 0.95
    is_illegible = line_box.aspect > 3 and sure < max(
        min(0.8 * line_box.aspect, 8 + 0.3 * line_box.aspect), 0.45 * reading.printed.sum()
    )
    return not line_box.is_steep and (is_doubtful_label or is_illegible)


def _is_cramped(reading: Reading) -> bool:
    """Whether a line is set so much closer than the rest of its page that the squeeze may cost letters."""
    width = sum(crop.image.shape[1] for crop in reading.crops)
    return width < _LEAST_PITCH * (len(reading.text) + count_cjk(reading.text))


def _directions(line_box: LineBox) -> list[LineBox]:
    if line_box.is_arc:
        # Round a stamp, the letters stand on either side of the arc.
        return [line_box, line_box.turned(2)]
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
