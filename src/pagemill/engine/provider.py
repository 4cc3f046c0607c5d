"""The boundary that a provider implements.

A provider is a class with no constructor arguments, named in the entry-point group `pagemill.providers`.
It lists devices and runs two graphs; padding, checks and selection are the engine's.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import Pixels
from pagemill.engine.models import Models
from pagemill.engine.types import Device


@dataclass(frozen=True)
class Limits:
    """What an engine may use. None leaves the choice to the provider."""

    threads: int | None = None
    vram_mb: int | None = None


class Detection(NamedTuple):
    """The detector graph's outputs, in any shape.

    Bytes cannot hold a NaN, so `witness` has means of the logits: finite, and never all zero.
    """

    map: Pixels
    witness: NDArray[np.float32]


class Recognition(NamedTuple):
    """The recogniser graph's outputs, each of shape (rows, steps)."""

    classes: NDArray[np.int32]
    probabilities: NDArray[np.float32]


class Session(ABC):
    """Both models on one device. Calls come one at a time, and return arrays that the caller may keep.

    Raise `DeviceFault` to name the kind of a failure; any other exception counts as a lost device.
    """

    @abstractmethod
    def detect(self, tensor: Pixels) -> Detection:
        """Run the detector on a tensor of shape (1, 1, height, width)."""

    @abstractmethod
    def recognise(self, tensor: Pixels) -> Recognition:
        """Run the recogniser on a tensor of shape (batch_size(width), 1, LINE_HEIGHT, width)."""

    def batch_size(self, width: int) -> int:
        return 1

    def sibling(self) -> "Session | None":
        """On the processor: a session that may be called at the same time as this one, for another core."""
        return None

    def warm_up(self) -> None:  # noqa: B027
        """Pay now for the first use of every shape, where that costs anything."""

    def close(self) -> None:  # noqa: B027
        """Free the device."""


class Provider(ABC):
    """Both methods refuse by raising `EngineError` with a reason that a check established."""

    # The operator types that its runtime is known to leave on the processor. `qualify` allows no others.
    operators_on_cpu: frozenset[str] = frozenset()

    @abstractmethod
    def devices(self) -> list[Device]:
        """The usable devices, the best first."""

    @abstractmethod
    def open(self, device: Device, models: Models, limits: Limits) -> Session:
        """Load both models on one of `devices()`."""

    def pinning_problem(self) -> str | None:
        """Why workers opened on different devices might land on the same one, if they might."""
        return None
