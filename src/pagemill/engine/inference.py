"""What the OCR core needs from an engine, in this process or in another."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pagemill.profiles import ModelSpec, Profile
from pagemill.results import Precision

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Steps:
    """The recogniser's best class and its probability for every 8 pixels of one line.

    Where shipped heads read too, `of_heads` has their classes and probabilities, a row for each head.
    `features` come from `FEATURE_MODEL` alone.
    """

    classes: NDArray[np.int32]
    probabilities: NDArray[np.float32]
    of_heads: tuple[NDArray[np.int32], NDArray[np.float32]] | None = None
    features: NDArray[np.float16] | None = None


@dataclass(frozen=True)
class AddedRecogniser:
    """A recogniser that an engine runs besides its profile's."""

    model: ModelSpec
    alphabet: tuple[str, ...]
    precision: Precision = "fp32"


@dataclass(frozen=True)
class Objects:
    """What a structure model finds in one image, however unlikely. `labels` index its `ModelSpec.labels`.

    Boxes are left, top, right and bottom as fractions of the image. `ranks` ascend in reading order,
    and are all zero from a model that gives no order.
    """

    labels: NDArray[np.intp]
    scores: NDArray[np.float32]
    boxes: NDArray[np.float32]
    ranks: NDArray[np.float32]

    def boxes_in(self, image: Pixels) -> NDArray[np.float64]:
        """In the pixels of the image, at whatever size."""
        height, width = image.shape
        return self.boxes.astype(np.float64) * (width, height, width, height)


@dataclass(frozen=True)
class ModelConfig:
    """What the models' own configuration files say. `alphabet[0]` is the blank, `alphabet[-1]` the space.

    `head_alphabets` are those of the profile's `heads`. `precision` is the recogniser's on its device.
    """

    alphabet: tuple[str, ...]
    pixel_threshold: float
    box_threshold: float
    unclip_ratio: float
    head_alphabets: tuple[tuple[str, ...], ...] = ()
    precision: Precision = "fp32"


class Inference(Protocol):
    @property
    def config(self) -> ModelConfig: ...

    def detect(self, image: Pixels) -> Pixels:
        """Map a grey image of one of `shapes.DETECTOR_SHAPES` to its text probabilities, 0 to 255."""

    def detect_tiles(self, tiles: Sequence[Pixels]) -> list[Pixels]:
        """As `detect` for each, in one call, so that a device can take them together."""

    def recognise(self, lines: Sequence[Pixels]) -> list[Steps]:
        """Read grey lines, each `shapes.LINE_HEIGHT` high and one of `shapes.LINE_WIDTHS` wide."""


class ModelRunner(ABC):
    """Runs any model, and so implements `Inference` with those of its profile."""

    profile: Profile
    config: ModelConfig

    @abstractmethod
    def run(self, model: ModelSpec, inputs: Sequence[Pixels]) -> list[Any]:
        """An output for each input, of the type that `engine.outputs` gives the model's task."""

    def detect(self, image: Pixels) -> Pixels:
        return self.detect_tiles([image])[0]

    def detect_tiles(self, tiles: Sequence[Pixels]) -> list[Pixels]:
        return self.run(self.profile.detector, tiles)

    def recognise(self, lines: Sequence[Pixels]) -> list[Steps]:
        return self.run(self.profile.recogniser, lines)


class WithRecogniser(ModelRunner):
    """Reads lines with an added recogniser or, given none, with the profile's own and no shipped head."""

    def __init__(self, runner: ModelRunner, added: AddedRecogniser | None) -> None:
        self._runner = runner
        own = added or runner.config
        self.profile = replace(runner.profile, recogniser=added.model) if added else runner.profile
        self.config = replace(
            runner.config, alphabet=own.alphabet, head_alphabets=(), precision=own.precision
        )

    def run(self, model: ModelSpec, inputs: Sequence[Pixels]) -> list[Any]:
        return self._runner.run(model, inputs)
