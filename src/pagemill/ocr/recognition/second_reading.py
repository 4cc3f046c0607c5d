"""Reading unsure lines once more, drawn another way.

On worn newsprint a closer crop and a slight blur help most. More contrast or sharpness gains next to nothing.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from pagemill.engine.inference import Inference, Pixels
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.crops import Crop, cut, padded
from pagemill.ocr.recognition.decoding import Cut, Reading, read_together

# Below the first, a line is more likely show-through or another script than worn.
_LEGIBLE, _SURE = 0.75, 0.975
_TRIAL, _GAIN = 4, 1.02
# Of a box's height, at its top and bottom, where close-set lines reach in.
_RIM = 0.08
_BLUR = 1.0


def cut_trial(pixels: Pixels, readings: Sequence[Reading], squeeze: float) -> list[Cut]:
    """The lines that `with_second_readings` would try first, so that they can be read along with others."""
    return [_redrawn(pixels, _closer(readings[index]), squeeze) for index in _trial(_unsure(readings))]


def with_second_readings(
    pixels: Pixels,
    readings: Sequence[Reading],
    tried: Sequence[Reading],
    squeeze: float,
    inference: Inference,
) -> list[Reading]:
    """Keep whichever reading of a line has more sure characters. What is `tried` is not read again."""
    known = {reading.line_box: reading for reading in tried}

    def again(indices: Sequence[int]) -> dict[int, Reading]:
        boxes = {index: _closer(readings[index]) for index in indices}
        cuts = [_redrawn(pixels, box, squeeze) for box in boxes.values() if box not in known]
        known.update((reading.line_box, reading) for reading in read_together([cuts], inference)[0])
        return {index: known[box] for index, box in boxes.items()}

    unsure = _unsure(readings)
    seconds = again(_trial(unsure))
    if sum(second.evidence for second in seconds.values()) > _GAIN * sum(
        readings[i].evidence for i in seconds
    ):
        seconds = again(unsure)
    result = list(readings)
    for index, second in seconds.items():
        if second.evidence > result[index].evidence and second.confidence > result[index].confidence:
            result[index] = second
    return result


def _unsure(readings: Sequence[Reading]) -> list[int]:
    return [
        index
        for index, r in enumerate(readings)
        if _LEGIBLE < r.confidence < _SURE and not r.line_box.is_steep and r.line_box.aspect > 3
    ]


def _trial(unsure: list[int]) -> list[int]:
    """A few lines show whether the rest will gain. An unfamiliar face, such as Fraktur, does not."""
    return unsure[:: len(unsure) // _TRIAL + 1]


def _closer(reading: Reading) -> LineBox:
    box = reading.line_box
    return box if box.spine else box.rows(_RIM * box.height, (1 - _RIM) * box.height)


def _redrawn(pixels: Pixels, box: LineBox, squeeze: float) -> Cut:
    return box, [_blurred(crop) for crop in cut(pixels, box, squeeze)]


def _blurred(crop: Crop) -> Crop:
    """For the recogniser only: words are still fitted to the sharp image."""
    return replace(crop, tensor=padded(np.asarray(cv2.GaussianBlur(crop.image, (0, 0), _BLUR), np.uint8)))
