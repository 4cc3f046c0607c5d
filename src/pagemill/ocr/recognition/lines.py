"""Reading every box of an upright page, each in the direction that it is written."""

from collections.abc import Sequence
from dataclasses import replace

from pagemill.cjk import count_cjk, mostly_cjk
from pagemill.engine.inference import Inference, Pixels
from pagemill.ocr.detection.detector import DetectedLines
from pagemill.ocr.detection.ink import Ink
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.candidates import cut_candidates, with_candidates
from pagemill.ocr.recognition.cells import unstacked
from pagemill.ocr.recognition.combs import read_combs
from pagemill.ocr.recognition.crops import cut
from pagemill.ocr.recognition.decoding import Reading, read, read_together
from pagemill.ocr.recognition.figures import with_figures
from pagemill.ocr.recognition.initials import read_initials
from pagemill.ocr.recognition.leaders import without_leaders
from pagemill.ocr.recognition.line_ink import LineInk
from pagemill.ocr.recognition.omissions import with_omissions
from pagemill.ocr.recognition.second_reading import cut_trial, with_second_readings
from pagemill.ocr.recognition.spacing import respaced
from pagemill.ocr.recognition.vertical import read_stacked
from pagemill.ocr.scripts import with_latin_marks

# Pixels for each character. The recogniser has one step for every 8, and doubled letters take three.
# With 11, clean drawn print loses one letter in a thousand, and with this a tenth of that.
_LEAST_PITCH = 11.5


def read_lines(
    pixels: Pixels,
    ink: Ink,
    detection: DetectedLines,
    known: Sequence[Reading],
    squeeze: float,
    inference: Inference,
) -> tuple[list[Reading], LineInk]:
    """Read a page's lines, but not again those that are `known`. Each later step has work on few pages."""
    fields, line_boxes = read_combs(pixels, detection.line_boxes, detection.rules, inference)
    initials, line_boxes = read_initials(pixels, line_boxes, ink, inference)
    readings = _read_each_way(pixels, line_boxes, known, squeeze, inference)
    readings = unstacked(pixels, readings, ink.print_size or 0.005 * max(pixels.shape), squeeze, inference)
    readings = without_leaders(pixels, readings, inference)
    doubts = _doubts(readings)
    cuts = (
        [(box, cut(pixels, box, 1 if box.aspect < 8 else min(1.3 * squeeze, 1))) for box in doubts.values()],
        cut_trial(pixels, readings, squeeze),
        cut_candidates(pixels, readings, detection.candidates),
    )
    again, tried, candidates = read_together(cuts, inference)
    readings = _turned_like_neighbours(
        pixels, _reconsidered(readings, dict(zip(doubts, again, strict=True))), inference
    )
    readings = with_candidates(with_second_readings(pixels, readings, tried, squeeze, inference), candidates)
    line_ink = LineInk([*readings, *fields, *initials])
    readings = with_figures(pixels, _in_page_script(readings), line_ink, inference)
    readings = with_omissions(pixels, [*readings, *fields, *initials], line_ink, inference)
    return [respaced(pixels, reading) for reading in readings], line_ink


def _read_each_way(
    pixels: Pixels,
    line_boxes: Sequence[LineBox],
    known: Sequence[Reading],
    squeeze: float,
    inference: Inference,
) -> list[Reading]:
    readings = {reading.line_box: reading for reading in known}
    ways = [directions(line_box) for line_box in line_boxes]
    unread = [way for choices in ways for way in choices if way not in readings]
    readings.update(zip(unread, read(pixels, unread, squeeze, inference), strict=True))
    best = [max(map(readings.__getitem__, own), key=_merit) if own[1:] else readings[own[0]] for own in ways]
    columns = [i for i, reading in enumerate(best) if reading.line_box.is_steep and mostly_cjk(reading.text)]
    stood_up = read_stacked(pixels, [best[i] for i in columns], inference)
    for index, stacked in zip(columns, stood_up, strict=True):
        if stacked.evidence > 0.85 * best[index].evidence:
            best[index] = stacked
    return best


def _in_page_script(readings: Sequence[Reading]) -> Sequence[Reading]:
    """On a page with no Chinese or Japanese, take their marks for the Latin ones that they look like."""
    if not count_cjk("".join([reading.text for reading in readings])):
        return readings
    texts = [with_latin_marks(reading.text) for reading in readings]
    text = "".join(texts)
    is_written = any(mostly_cjk(own) and r.evidence > 2 for own, r in zip(texts, readings, strict=True))
    if is_written or 50 * count_cjk(text) >= len(text):
        return readings
    return [r if own == r.text else replace(r, text=own) for own, r in zip(texts, readings, strict=True)]


def _doubts(readings: Sequence[Reading]) -> dict[int, LineBox]:
    """The boxes to read again, for the few lines that were squeezed too hard or may stand on their heads."""
    doubts = {}
    for index, reading in enumerate(readings):
        if _is_cramped(reading):
            doubts[index] = reading.line_box
        elif _is_poor(reading):
            doubts[index] = reading.line_box.turned(2)
    return doubts


def _reconsidered(readings: Sequence[Reading], again: dict[int, Reading]) -> list[Reading]:
    result = list(readings)
    for index, second in again.items():
        if second.line_box == result[index].line_box or _is_clearly_better(second, result[index]):
            result[index] = second
    return result


def _is_clearly_better(turned: Reading, first: Reading) -> bool:
    if turned.confidence > 0.97 and sum(map(str.isalpha, turned.text)) >= 2:
        return turned.evidence > 1.15 * first.evidence + 0.9
    return turned.evidence > max(2 * first.evidence + 2, 0.8 * len(turned.printed_confidences))


def _turned_like_neighbours(pixels: Pixels, readings: list[Reading], inference: Inference) -> list[Reading]:
    """Figures read well either way up, so a short line next to an inverted one is tried as that one is."""
    inverted = [r.line_box for r in readings if r.line_box.is_inverted]
    if not inverted:
        return readings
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
    aspect = line_box.aspect
    if line_box.is_steep or aspect <= 2:
        return False
    if aspect < 8 and reading.confidence < 0.95:
        return True
    confidences = reading.printed_confidences
    least = max(min(0.8 * aspect, 8 + 0.3 * aspect), 0.45 * len(confidences))
    # The mean of the powers is no less than the power of the mean, which settles it for most lines.
    if aspect <= 3 or len(confidences) * reading.confidence**4 >= least:
        return False
    return sum([confidence**4 for confidence in confidences]) < least


def _is_cramped(reading: Reading) -> bool:
    """Whether a line is set so much closer than the rest of its page that the squeeze may cost letters."""
    width = sum(crop.image.shape[1] for crop in reading.crops)
    return width < _LEAST_PITCH * (len(reading.text) + count_cjk(reading.text))


def directions(line_box: LineBox) -> list[LineBox]:
    """The ways in which a box is read."""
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
