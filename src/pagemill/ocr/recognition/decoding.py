"""Reading boxes: one recogniser call for any number of them, and greedy CTC decoding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, islice, pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import Inference, Pixels, Steps
from pagemill.engine.shapes import PIXELS_PER_STEP
from pagemill.ocr.arrays import Floats, offsets_of
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.crops import Crop, cut

Cut = tuple[LineBox, Sequence[Crop]]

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
    def printed_confidences(self) -> list[float]:
        return list(compress(self.confidences.tolist(), map(str.strip, self.text)))

    @cached_property
    def evidence(self) -> float:
        """About how many letters and digits were read for sure. Text read the wrong way up yields few."""
        signs: Iterator[float] = compress(self.confidences.tolist(), map(str.isalnum, self.text))
        return sum([confidence**4 for confidence in signs], 0.0)

    @cached_property
    def confidence(self) -> float:
        return sum(self.printed_confidences) / max(len(self.printed_confidences), 1)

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
    outputs = inference.recognise([crop.tensor for pieces in crops for crop in pieces])
    return decode(line_boxes, crops, outputs, inference.config.alphabet)


def read_together(groups: Sequence[Sequence[Cut]], inference: Inference) -> list[list[Reading]]:
    """What several steps want to have read, in one call, since each call waits for the device."""
    cuts = [own for group in groups for own in group]
    readings = iter(read_crops([box for box, _ in cuts], [crops for _, crops in cuts], inference))
    return [list(islice(readings, len(group))) for group in groups]


def decode(
    line_boxes: Sequence[LineBox],
    crops: Sequence[Sequence[Crop]],
    outputs: Sequence[Steps],
    alphabet: Sequence[str],
) -> list[Reading]:
    """Each box has its own crops, and each crop the next of `outputs`."""
    decoded = _decoded([crop for pieces in crops for crop in pieces], outputs, alphabet)
    steps = iter(outputs)
    readings = []
    for line_box, pieces in zip(line_boxes, crops, strict=True):
        text, confidences, positions = next(decoded)
        for crop, (more, its_confidences, its_positions) in zip(pieces[1:], decoded, strict=False):
            spaces = int(crop.gap > _WORD_GAP)
            text += " " * spaces + more
            confidences = np.concatenate((confidences, [1.0] * spaces, its_confidences))
            positions = np.concatenate((positions, [crop.start] * spaces, its_positions))
        own = list(islice(steps, len(pieces)))
        readings.append(Reading(line_box, pieces, text, confidences, positions, outputs=own))
    return readings


def _decoded(
    crops: Sequence[Crop], outputs: Sequence[Steps], alphabet: Sequence[str]
) -> Iterator[tuple[str, Floats, Floats]]:
    """Each crop's text, confidences and positions."""
    offsets = offsets_of([len(steps.classes) for steps in outputs])
    classes = np.concatenate([steps.classes for steps in outputs])
    is_bound = np.empty(len(classes) + 1, np.bool_)
    is_bound[1:-1], is_bound[offsets] = classes[1:] != classes[:-1], True
    bounds = is_bound.nonzero()[0]
    written = classes[bounds[:-1]].nonzero()[0]
    peaks = np.maximum.reduceat(np.concatenate([steps.probabilities for steps in outputs]), bounds[:-1])
    entries = [alphabet[index] for index in classes[bounds[written]].tolist()]
    if len(text := "".join(entries)) > len(entries):
        # A class may be a letter with its marks.
        written = written.repeat(list(map(len, entries)))
    firsts = bounds[written].searchsorted(offsets)
    frames = [
        (PIXELS_PER_STEP / 2 / crop.image.shape[1], crop.start, crop.end - crop.start) for crop in crops
    ]
    counts = firsts[1:] - firsts[:-1]
    scales, starts, lengths = np.array(frames).T.repeat(counts, axis=1)
    middles = (bounds[written] + bounds[written + 1] - 2 * offsets[:-1].repeat(counts)) * scales
    confidences, positions = peaks[written].astype(np.float64), starts + np.minimum(middles, 1) * lengths
    for first, end in pairwise(firsts.tolist()):
        yield text[first:end], confidences[first:end], positions[first:end]
