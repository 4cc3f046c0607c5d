"""Which way up a page is, judged from the direction of its lines and a reading of a few of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pagemill.cjk import mostly_cjk
from pagemill.engine.inference import Inference, Pixels
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.crops import padded
from pagemill.ocr.recognition.decoding import Reading, read, read_crops
from pagemill.ocr.recognition.vertical import is_stack_of_cells, read_stacked

_SAMPLE_LINES = 3
# In line heights.
_SAMPLE_LENGTH = 40
# A page counts as lying on its side only if it has this many times more steep text than level text.
_STEEP_MAJORITY = 3
# The most of the paper's light that print on the other side takes away.
_SHOW_THROUGH = 0.35


@dataclass(frozen=True)
class Orientation:
    """The clockwise turn that sets a page upright. `sample` is what was read of it as it lies.

    `legible` is false if the sample read poorly both ways.
    """

    rotation: int
    certain: bool
    sample: Sequence[Reading]
    legible: bool = True


def orient(
    pixels: Pixels, line_boxes: Sequence[LineBox], squeeze: float, inference: Inference
) -> Orientation:
    """Keep the page as it lies unless another way up reads clearly better."""
    level = _level(line_boxes)
    # A single digit or letter is taller than wide, and says nothing of its line's direction.
    steep = [line_box for line_box in line_boxes if line_box.is_steep and line_box.aspect > 1.8]
    level_length, steep_length = (sum(line_box.aspect - 1 for line_box in group) for group in (level, steep))
    if level_length * _STEEP_MAJORITY >= steep_length or len(level) >= len(steep):
        sample = read_sample(pixels, line_boxes, squeeze, inference)
        if level_length >= steep_length:
            return _judge(pixels, sample, squeeze, inference)
        if _is_sure(sample):
            return Orientation(0, len(level) >= len(steep), sample)
    return _judge(pixels, read(pixels, _choose(steep), squeeze, inference), squeeze, inference)


def is_mirrored(sample: Sequence[Reading], inference: Inference) -> bool:
    """Whether a page that read poorly reads well in a mirror, and is too dark to be show-through."""
    if not sample or _is_sure(sample):
        return False
    for turns in ((slice(None), slice(None, None, -1)), (slice(None, None, -1), slice(None))):
        crops = [[replace(c, tensor=padded(c.image[turns])) for c in reading.crops] for reading in sample]
        mirrored = read_crops([reading.line_box for reading in sample], crops, inference)
        if _is_sure(mirrored) and _evidence(mirrored) > 1.5 * _evidence(sample) + 5:
            dark, light = np.quantile(np.hstack([r.crops[0].image for r in sample]), (0.02, 0.98))
            return bool(light - dark > _SHOW_THROUGH * light)
    return False


def read_sample(
    pixels: Pixels, line_boxes: Sequence[LineBox], squeeze: float, inference: Inference
) -> list[Reading]:
    """Read a few typical level lines."""
    return read(pixels, _choose(_level(line_boxes)), squeeze, inference)


def _level(line_boxes: Sequence[LineBox]) -> list[LineBox]:
    return [line_box for line_box in line_boxes if not line_box.is_steep and line_box.aspect > 1.5]


def _choose(line_boxes: Sequence[LineBox]) -> list[LineBox]:
    """Pick from the longer half, but not simply the longest, which may all be rules or rows of dots."""
    by_length = sorted(line_boxes, key=lambda line_box: -line_box.aspect)
    step = max(1, len(line_boxes) // (2 * _SAMPLE_LINES + 1))
    chosen: list[LineBox] = []
    for line_box in by_length[step - 1 :: step]:
        if len(chosen) >= _SAMPLE_LINES and sum(other.aspect for other in chosen) >= _SAMPLE_LENGTH:
            break
        chosen.append(line_box)
    return chosen


def _judge(pixels: Pixels, sample: Sequence[Reading], squeeze: float, inference: Inference) -> Orientation:
    if not sample:
        return Orientation(0, True, sample)
    steep = sample[0].line_box.is_steep
    best, rotation, certain = sample, 270 if steep else 0, True
    if steep or not _is_sure(sample):
        flipped = read(pixels, [reading.line_box.turned(2) for reading in sample], squeeze, inference)
        if _beats(flipped, sample):
            best, rotation = flipped, (rotation + 180) % 360
        elif not _beats(sample, flipped):
            if not (steep and _is_sure(sample) and _evidence(sample) > 20):
                certain = not steep and _evidence(flipped) <= _evidence(sample) + 1
                return Orientation(0, certain, sample, _is_sure(sample) or _is_sure(flipped))
            certain = False
    if _is_vertical_writing(pixels, best, inference):
        rotation = (rotation + 90) % 360
    return Orientation(rotation, certain, sample)


def _is_vertical_writing(pixels: Pixels, readings: Sequence[Reading], inference: Inference) -> bool:
    """The recogniser reads a column as readily as a line, so only standing its characters up can tell."""
    probe = max(readings, key=lambda reading: reading.evidence)
    if not mostly_cjk(probe.text):
        return all(is_stack_of_cells(pixels, reading) for reading in readings)
    return read_stacked(pixels, [probe], inference)[0].evidence > 0.8 * probe.evidence


def _evidence(readings: Sequence[Reading]) -> float:
    return sum(reading.evidence for reading in readings)


def _reads(readings: Sequence[Reading], confidence: float, signs_per_height: float) -> bool:
    signs = sum(len(reading.printed_confidences) for reading in readings)
    total = sum(sum(reading.printed_confidences) for reading in readings)
    length = sum(reading.line_box.aspect for reading in readings)
    return bool(total >= confidence * signs and _evidence(readings) >= signs_per_height * length)


def _is_sure(readings: Sequence[Reading]) -> bool:
    return _reads(readings, 0.93, 0.6)


def _beats(one: Sequence[Reading], other: Sequence[Reading]) -> bool:
    # A script that the model lacks may look more like Latin upside down, but never much like it.
    margin = 1.2 if _reads(one, 0.88, 0.5) else 2.0
    return _reads(one, 0.8, 0.3) and _evidence(one) > margin * _evidence(other) + 2
