"""Reading the two ends of a line of dot leaders apart. The dots would crowd the words out of the crop."""

import re
from collections.abc import Sequence
from itertools import compress, islice, pairwise
from operator import sub

import numpy as np

from pagemill.engine.inference import Inference, Pixels
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.ocr.arrays import runs_of
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.crops import ink_mask, natural
from pagemill.ocr.recognition.decoding import Reading, read

# An ellipsis that ends a sentence has four.
_FEWEST_DOTS = 6
# The detector may break leaders, which leaves a few dots at the end of a box.
_BROKEN = re.compile(r"^[.．]|[ .．][.．]$")
_BEYOND = 5


def without_leaders(pixels: Pixels, readings: Sequence[Reading], inference: Inference) -> list[Reading]:
    ends = [_ends(pixels, reading) if _may_have_leaders(reading) else None for reading in readings]
    parts = iter(read(pixels, [box for boxes in ends for box in boxes or ()], 1, inference))
    result: list[Reading] = []
    for reading, boxes in zip(readings, ends, strict=True):
        own = list(islice(parts, len(boxes or ())))
        # Noughts and dots are alike at the height of a line, so the words must all be there still.
        is_whole = boxes is not None and sum(part.evidence for part in own) > 0.8 * reading.evidence - 1
        result += own if is_whole else [reading]
    return result


def _may_have_leaders(reading: Reading) -> bool:
    box = reading.line_box
    if box.is_steep or _BROKEN.search(reading.text):
        return not box.is_steep
    places = [0, *compress(reading.positions.tolist(), map(str.isalnum, reading.text)), box.length]
    return bool(max(map(sub, places[1:], places)) > 2 * box.height)


def _ends(pixels: Pixels, reading: Reading) -> list[LineBox] | None:
    """What stands before, between and after the leaders, if there are any."""
    own = reading.line_box
    beyond = _BEYOND * own.height if _BROKEN.search(reading.text) else 0
    box = own.part(-beyond, own.length + beyond)
    mask = ink_mask(natural(pixels, box))[LINE_HEIGHT // 6 : -LINE_HEIGHT // 12]
    weights = mask.sum(axis=0)
    marks = runs_of(weights > 0)
    if not len(marks):
        return None
    heights, widths = np.maximum.reduceat(weights, marks[:, 0]), marks[:, 1] - marks[:, 0]
    leaders = runs_of((heights < 0.22 * LINE_HEIGHT) & (widths < 0.25 * LINE_HEIGHT))
    leaders = leaders[leaders[:, 1] - leaders[:, 0] >= _FEWEST_DOTS]
    if not len(leaders):
        return None
    # The stop of an abbreviation is closer to its word than to the first dot.
    first = leaders[:, 0]
    before, after = (marks[first + step, 0] - marks[first + step - 1, 1] for step in (0, 1))
    leaders[:, 0] += (first > 0) & (before < 0.6 * after)
    edges = (
        np.concatenate(([0], (marks + np.array((-1, 1))).ravel(), [len(weights)])) * box.length / len(weights)
    )
    bounds = list(pairwise([0, *leaders.ravel().tolist(), len(marks)]))[::2]
    margin = 0.3 * box.height
    spans = [
        (
            max(edges[2 * first], edges[2 * first + 1] - margin, beyond),
            min(edges[2 * end + 1], edges[2 * end] + margin, beyond + own.length),
        )
        for first, end in bounds
        if first < end
    ]
    return [box.part(start, end) for start, end in spans if end - start > margin]
