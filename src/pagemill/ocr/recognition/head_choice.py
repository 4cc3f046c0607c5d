"""Whether a shipped head reads a page better than the profile's recogniser. Both read every line.

Confidence cannot tell, for the recogniser takes a long s for an f without a doubt. So a head is chosen
where it sees, again and again, the very thing that it was made for.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import ModelRunner, Pixels, Steps
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.decoding import Reading, decode, read
from pagemill.profiles import ModelSpec
from pagemill.recognisers import SHIPPED

_SURE = 0.9
# Of the characters that the recogniser reads. In a script that it lacks, a head is sure of a few at random.
_LEAST_READ = 0.6
_FEWEST_SIGHTINGS = 3
# Of every s. Old print has a quarter or more, and the head imagines up to a tenth in heavy modern type.
_LONG_S_SHARE = 1 / 6
# Of all letters. About one in seven of a Vietnamese text has marks that no other language uses.
_TONED_SHARE = 0.05
# A line with so many letters that a head lacks, as in a Greek quotation, is left to the recogniser.
_FOREIGN_LETTERS = 3


@lru_cache(maxsize=8)
def _picked(alphabet: tuple[str, ...], test: Callable[[str], bool]) -> NDArray[np.bool_]:
    return np.array(list(map(test, alphabet)))


def _is_s(character: str) -> bool:
    return character == "s"


def _is_toned(character: str) -> bool:
    return "\u1ea0" <= character <= "\u1ef9"


def _has_long_s(counts: NDArray[np.intp], alphabet: tuple[str, ...]) -> bool:
    """The head writes both kinds as s, and the long one is the later class."""
    round_s, long_s = counts[_picked(alphabet, _is_s)]
    return bool(long_s >= max(_FEWEST_SIGHTINGS, _LONG_S_SHARE * (round_s + long_s)))


def _has_toned_vowels(counts: NDArray[np.intp], alphabet: tuple[str, ...]) -> bool:
    """Of several kinds, since specks under a line make dotted vowels only."""
    toned = counts[_picked(alphabet, _is_toned)]
    letters = counts[_picked(alphabet, str.isalpha)].sum()
    return bool(np.count_nonzero(toned) >= _FEWEST_SIGHTINGS and toned.sum() >= _TONED_SHARE * letters)


# Each takes how often the head was sure of each of its classes on the page.
_IS_FOR = {"historical": _has_long_s, "vietnamese": _has_toned_vowels}


def choose_head(
    pixels: Pixels,
    line_boxes: Sequence[LineBox],
    known: Sequence[Reading],
    squeeze: float,
    inference: ModelRunner,
) -> tuple[str | None, Sequence[Reading], ModelRunner]:
    """The name of the head for this page or None, the lines that are read by now, and what reads the rest."""
    if not inference.config.head_alphabets:
        return None, known, inference
    have = {reading.line_box for reading in known}
    unread = [box for box in line_boxes if box not in have]
    readings = [*known, *read(pixels, unread, squeeze, inference)]
    index = _suitable_head([reading for reading in readings if not reading.line_box.is_steep], inference)
    if index is None:
        return None, readings, inference
    reader = _WithHead(inference, index)
    outputs = [reader.by_head(steps) for reading in readings for steps in reading.outputs]
    again = decode(
        [r.line_box for r in readings], [r.crops for r in readings], outputs, reader.config.alphabet
    )
    return SHIPPED[index], again, reader


def _suitable_head(readings: Sequence[Reading], inference: ModelRunner) -> int | None:
    of_heads = [steps.of_heads for reading in readings for steps in reading.outputs if steps.of_heads]
    characters = sum(len(reading.text) for reading in readings)
    if not of_heads:
        return None
    classes, probabilities = (np.concatenate(values, axis=1) for values in zip(*of_heads, strict=True))
    for index, alphabet in enumerate(inference.config.head_alphabets):
        sure = classes[index] * (probabilities[index] > _SURE)
        counts = np.bincount(sure[np.append(True, sure[1:] != sure[:-1])], minlength=len(alphabet))
        reads_most = counts[1:].sum() >= _LEAST_READ * characters
        if reads_most and _IS_FOR[SHIPPED[index]](counts, alphabet):
            return index
    return None


@lru_cache(maxsize=8)
def _foreign(alphabet: tuple[str, ...], of_head: tuple[str, ...]) -> NDArray[np.bool_]:
    """Picks the letters of other scripts than the Latin that the head lacks."""
    known = set(of_head)
    return np.array([c.isalpha() and c >= "\u0370" and c not in known for c in alphabet])


def _count_runs(flags: NDArray[np.bool_]) -> int:
    return int(np.count_nonzero(flags[1:] & ~flags[:-1]) + flags[:1].sum())


class _WithHead(ModelRunner):
    """Reads with a shipped head, whose classes follow the recogniser's own in the alphabet."""

    def __init__(self, runner: ModelRunner, index: int) -> None:
        self._runner = runner
        self._index = index
        own, of_head = runner.config.alphabet, runner.config.head_alphabets[index]
        self._offset = len(own)
        self._foreign = _foreign(own, of_head)
        self.profile = runner.profile
        self.config = replace(runner.config, alphabet=own + of_head, head_alphabets=())

    def run(self, model: ModelSpec, inputs: Sequence[Pixels]) -> list[Any]:
        return self._runner.run(model, inputs)

    def recognise(self, lines: Sequence[Pixels]) -> list[Steps]:
        return list(map(self.by_head, self._runner.recognise(lines)))

    def by_head(self, steps: Steps) -> Steps:
        foreign = self._foreign[steps.classes] & (steps.probabilities > _SURE)
        if steps.of_heads is None or _count_runs(foreign) >= _FOREIGN_LETTERS:
            return steps
        classes, probabilities = (values[self._index] for values in steps.of_heads)
        shifted = np.where(classes > 0, classes + self._offset, 0)
        return replace(steps, classes=shifted, probabilities=probabilities, of_heads=None)
