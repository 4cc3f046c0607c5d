"""Whether a shipped head reads a page better than the profile's recogniser. Both read every line.

Confidence cannot tell, for the recogniser takes a long s for an f without a doubt. So a head is chosen
where it sees, again and again, the very thing that it was made for.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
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
_FEWEST_SIGHTINGS = 4
# Of what the recogniser reads as f. Old print has more long s than f, and modern print none.
_LONG_S_SHARE = 0.25
# A line with so many letters that a head lacks, as in a Greek quotation, is left to the recogniser.
_FOREIGN_LETTERS = 3


@dataclass(frozen=True)
class _Sightings:
    """For each step of a page, the character that the recogniser and that a head is sure of, or ""."""

    own: NDArray[np.str_]
    head: NDArray[np.str_]


def _has_long_s(seen: _Sightings) -> bool:
    like_f = (seen.own == "f") | (seen.own == "ſ")
    long_s = _count_runs(like_f & (seen.head == "s"))
    return long_s >= max(_FEWEST_SIGHTINGS, _LONG_S_SHARE * _count_runs(like_f))


_IS_FOR: dict[str, Callable[[_Sightings], bool]] = {"historical": _has_long_s}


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
    unread = [box for box in line_boxes if not box.is_steep and box not in have]
    readings = [*known, *read(pixels, unread, squeeze, inference)]
    index = _suitable_head([steps for reading in readings for steps in reading.outputs], inference)
    if index is None:
        return None, readings, inference
    reader = _WithHead(inference, index)
    again = [
        decode(r.line_box, r.crops, list(map(reader.by_head, r.outputs)), reader.config.alphabet)
        for r in readings
    ]
    return SHIPPED[index], again, reader


def _suitable_head(outputs: Sequence[Steps], inference: ModelRunner) -> int | None:
    of_heads = [steps.of_heads for steps in outputs if steps.of_heads]
    if not of_heads:
        return None
    own = _characters(inference.config.alphabet)[np.concatenate([steps.classes for steps in outputs])]
    classes, probabilities = (np.hstack(values) for values in zip(*of_heads, strict=True))
    for index, alphabet in enumerate(inference.config.head_alphabets):
        sure = _characters(alphabet)[classes[index] * (probabilities[index] > _SURE)]
        if _IS_FOR[SHIPPED[index]](_Sightings(own, sure)):
            return index
    return None


@lru_cache(maxsize=8)
def _characters(alphabet: tuple[str, ...]) -> NDArray[np.str_]:
    return np.array(alphabet, "U1")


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
