"""Reading boxes: one recogniser call for any number of them, and greedy CTC decoding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import Inference, Pixels, Steps
from pagemill.engine.shapes import PIXELS_PER_STEP
from pagemill.ocr.geometry import Floats, LineBox
from pagemill.ocr.recognition.crops import Crop, cut

# A blank wider than this many line heights is a space between words.
_WORD_GAP = 0.14


@dataclass(frozen=True)
class Reading:
    """A box's characters, each with its confidence and its distance from the box's beginning.

    `has_all_spaces` says that no wide blank is to be taken for one. `omissions` counts the places where
    letters gave no character. `outputs` are what the recogniser gave for the crops.
    """

    line_box: LineBox
    crops: Sequence[Crop]
    text: str
    confidences: Floats
    positions: Floats
    has_all_spaces: bool = False
    omissions: int = 0
    outputs: Sequence[Steps] = ()

    @cached_property
    def printed(self) -> NDArray[np.bool_]:
        """Picks the characters other than spaces."""
        return np.array([not character.isspace() for character in self.text], np.bool_)

    @cached_property
    def evidence(self) -> float:
        """About how many letters and digits were read for sure. Text read the wrong way up yields few."""
        signs = np.array([character.isalnum() for character in self.text], np.bool_)
        return float((self.confidences[signs] ** 4).sum())

    @cached_property
    def confidence(self) -> float:
        return float(self.confidences[self.printed].mean()) if self.printed.any() else 0.0

    def spliced(self, start: int, end: int, text: str, confidence: float, position: float) -> Self:
        """With `text` in place of some characters."""
        confidences, positions = (
            np.concatenate((old[:start], np.full(len(text), new), old[end:]))
            for old, new in ((self.confidences, confidence), (self.positions, position))
        )
        text = self.text[:start] + text + self.text[end:]
        return replace(self, text=text, confidences=confidences, positions=positions)


def read(
    pixels: Pixels, line_boxes: Sequence[LineBox], squeeze: float, inference: Inference
) -> list[Reading]:
    return read_crops(line_boxes, [cut(pixels, line_box, squeeze) for line_box in line_boxes], inference)


def read_crops(
    line_boxes: Sequence[LineBox], crops: Sequence[Sequence[Crop]], inference: Inference
) -> list[Reading]:
    if not line_boxes:
        return []
    steps = iter(inference.recognise([crop.tensor for pieces in crops for crop in pieces]))
    alphabet = inference.config.alphabet
    return [
        decode(line_box, pieces, list(islice(steps, len(pieces))), alphabet)
        for line_box, pieces in zip(line_boxes, crops, strict=True)
    ]


def decode(
    line_box: LineBox, crops: Sequence[Crop], outputs: Sequence[Steps], alphabet: Sequence[str]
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
        peaks = np.maximum.reduceat(steps.probabilities, starts)[written]
        entries = [alphabet[index] for index in classes[starts][written].tolist()]
        if len(piece := "".join(entries)) > len(entries):
            # A class may be a letter with its marks.
            peaks, middles = (np.repeat(values, list(map(len, entries))) for values in (peaks, middles))
        text += piece
        confidences += peaks.tolist()
        positions += (crop.start + np.minimum(middles, 1) * (crop.end - crop.start)).tolist()
    return Reading(line_box, crops, text, np.array(confidences), np.array(positions), outputs=outputs)
