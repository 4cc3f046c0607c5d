"""Reading strips: one recogniser call for any number of them, and greedy CTC decoding."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import Inference, Pixels, Steps
from pagemill.engine.shapes import PIXELS_PER_STEP
from pagemill.ocr.crops import Crop, cut
from pagemill.ocr.geometry import Floats, Strip

# A blank wider than this many line heights is a space between words.
_WORD_GAP = 0.14


@dataclass(frozen=True)
class Reading:
    """A strip's characters, each with its confidence and its distance from the strip's beginning."""

    strip: Strip
    crops: Sequence[Crop]
    text: str
    confidences: Floats
    positions: Floats

    @cached_property
    def printed(self) -> NDArray[np.bool_]:
        """Picks the characters other than spaces."""
        return np.array([not character.isspace() for character in self.text], np.bool_)

    @cached_property
    def evidence(self) -> float:
        """About how many letters and digits were read for sure. Text read the wrong way up yields few."""
        signs = np.array([character.isalnum() for character in self.text], np.bool_)
        return float((self.confidences[signs] ** 4).sum())


def read(pixels: Pixels, strips: Sequence[Strip], squeeze: float, inference: Inference) -> list[Reading]:
    return read_crops(strips, [cut(pixels, strip, squeeze) for strip in strips], inference)


def read_crops(
    strips: Sequence[Strip], crops: Sequence[Sequence[Crop]], inference: Inference
) -> list[Reading]:
    if not strips:
        return []
    steps = iter(inference.recognise([crop.tensor for pieces in crops for crop in pieces]))
    alphabet = inference.config.alphabet
    return [
        _decode(strip, pieces, list(islice(steps, len(pieces))), alphabet)
        for strip, pieces in zip(strips, crops, strict=True)
    ]


def _decode(
    strip: Strip, crops: Sequence[Crop], outputs: Sequence[Steps], alphabet: Sequence[str]
) -> Reading:
    text = ""
    confidences: list[float] = []
    positions: list[float] = []
    for crop, steps in zip(crops, outputs, strict=True):
        if crop.gap > _WORD_GAP:
            text += " "
            confidences.append(1.0)
            positions.append(crop.start)
        classes = steps.classes
        bounds = np.flatnonzero(np.concatenate(([True], classes[1:] != classes[:-1], [True])))
        starts = bounds[:-1]
        written = classes[starts] != 0
        middles = (starts + bounds[1:])[written] * (PIXELS_PER_STEP / 2 / crop.image.shape[1])
        text += "".join([alphabet[index][0] for index in classes[starts][written].tolist()])
        confidences += np.maximum.reduceat(steps.probabilities, starts)[written].tolist()
        positions += (crop.start + np.minimum(middles, 1) * (crop.end - crop.start)).tolist()
    return Reading(strip, crops, text, np.array(confidences), np.array(positions))
