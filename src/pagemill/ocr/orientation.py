"""Which way up a page is, judged from the direction of its lines and a reading of a few of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pagemill.engine.inference import Inference, Pixels
from pagemill.ocr.geometry import Strip
from pagemill.ocr.recognition import Reading, read

_SAMPLE_LINES = 3
_SAMPLE_LENGTH = 40
_SURE = 0.93
# How much better another way up must read before a page is turned.
_CLEARLY, _FEWEST_SIGNS = 1.25, 3


@dataclass(frozen=True)
class Orientation:
    """`sample` holds the lines that were read to decide, as they lie on the unturned page."""

    rotation: int
    certain: bool
    sample: Sequence[Reading]


def read_sample(
    pixels: Pixels, strips: Sequence[Strip], squeeze: float, inference: Inference
) -> list[Reading]:
    """Read a few long lines that run in the page's main direction."""
    steep = sum(s.aspect - 1.5 if s.is_steep else 1.5 - s.aspect for s in strips if s.aspect > 1.5) > 0
    lines = [s for s in strips if s.is_steep == steep and s.aspect > 1.5]
    lines.sort(key=lambda strip: -strip.aspect)
    # Not simply the longest, which may all be rows of dots or one upside-down stamp.
    step = max(1, len(lines) // (2 * _SAMPLE_LINES + 1))
    chosen: list[Strip] = []
    for strip in lines[step - 1 :: step]:
        if len(chosen) >= _SAMPLE_LINES and sum(s.aspect for s in chosen) >= _SAMPLE_LENGTH:
            break
        chosen.append(strip)
    return read(pixels, chosen, squeeze, inference)


def orient(pixels: Pixels, sample: Sequence[Reading], squeeze: float, inference: Inference) -> Orientation:
    if not sample:
        return Orientation(0, True, sample)
    steep = sample[0].strip.is_steep
    forward = sum(reading.evidence for reading in sample)
    if not steep and _is_sure(sample):
        return Orientation(0, True, sample)
    flipped = read(pixels, [reading.strip.turned(2) for reading in sample], squeeze, inference)
    backward = sum(reading.evidence for reading in flipped)
    better, worse = max(forward, backward), min(forward, backward)
    clear = better > _CLEARLY * worse + _FEWEST_SIGNS
    if steep and better > 2 * _FEWEST_SIGNS:
        return Orientation(270 if forward >= backward else 90, clear, sample)
    if backward > forward and clear:
        return Orientation(180, True, sample)
    return Orientation(0, clear or (not steep and forward >= backward), sample)


def _is_sure(sample: Sequence[Reading]) -> bool:
    characters = sum(len(reading.text) for reading in sample)
    confidence = sum(reading.confidences.sum() for reading in sample) / max(characters, 1)
    return bool(confidence >= _SURE and characters >= 0.8 * sum(reading.strip.aspect for reading in sample))
