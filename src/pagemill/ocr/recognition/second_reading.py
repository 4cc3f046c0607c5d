"""Reading unsure lines once more, drawn another way.

On worn newsprint a closer crop and a slight blur help most. More contrast or sharpness gains next to nothing.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from pagemill.engine.inference import Inference, Pixels
from pagemill.ocr.recognition.crops import Crop, cut, padded
from pagemill.ocr.recognition.decoding import Reading, read_crops

# Below the first, a line is more likely show-through or another script than worn.
_LEGIBLE, _SURE = 0.75, 0.975
_TRIAL, _GAIN = 4, 1.02
# Of a box's height, at its top and bottom, where close-set lines reach in.
_RIM = 0.08
_BLUR = 1.0


def with_second_readings(
    pixels: Pixels, readings: Sequence[Reading], squeeze: float, inference: Inference
) -> list[Reading]:
    """Keep whichever reading of a line has more sure characters."""
    unsure = [index for index, reading in enumerate(readings) if _is_unsure(reading)]
    # A few lines show whether the rest will gain. An unfamiliar face, such as Fraktur, does not.
    trial = unsure[:: len(unsure) // _TRIAL + 1]
    seconds = dict(zip(trial, _again(pixels, [readings[i] for i in trial], squeeze, inference), strict=True))
    if sum(second.evidence for second in seconds.values()) > _GAIN * sum(readings[i].evidence for i in trial):
        rest = [index for index in unsure if index not in seconds]
        seconds.update(
            zip(rest, _again(pixels, [readings[i] for i in rest], squeeze, inference), strict=True)
        )
    result = list(readings)
    for index, second in seconds.items():
        if second.evidence > result[index].evidence and second.confidence > result[index].confidence:
            result[index] = second
    return result


def _again(
    pixels: Pixels, readings: Sequence[Reading], squeeze: float, inference: Inference
) -> list[Reading]:
    boxes = [reading.line_box for reading in readings]
    boxes = [box if box.spine else box.rows(_RIM * box.height, (1 - _RIM) * box.height) for box in boxes]
    return read_crops(
        boxes, [[_blurred(crop) for crop in cut(pixels, box, squeeze)] for box in boxes], inference
    )


def _is_unsure(reading: Reading) -> bool:
    return (
        not reading.line_box.is_steep
        and reading.line_box.aspect > 3
        and _LEGIBLE < reading.confidence < _SURE
    )


def _blurred(crop: Crop) -> Crop:
    """For the recogniser only: words are still fitted to the sharp image."""
    return replace(crop, tensor=padded(np.asarray(cv2.GaussianBlur(crop.image, (0, 0), _BLUR), np.uint8)))
