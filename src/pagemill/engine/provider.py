"""The boundary that a provider implements.

A provider is a class with no constructor arguments, named in the entry-point group `pagemill.providers`.
It lists devices and runs graphs; padding, checks and selection are the engine's.
"""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pagemill.engine.batches import Batch, Rows, Strip
from pagemill.engine.inference import Pixels
from pagemill.engine.models import Models
from pagemill.engine.shapes import LINE_HEIGHT, Shape
from pagemill.engine.types import Device, NoRoomError
from pagemill.profiles import ModelSpec
from pagemill.results import Precision

# A graph's outputs, in its own order.
Outputs = Sequence[NDArray[Any]]
# Waits for a call that has been started, and gives its outputs and the seconds that the device spent on it.
Pending = Callable[[], tuple[Outputs, float]]
# Each holds its own weights and working memory.
_MOST_ADDED_RECOGNISERS = 8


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
    """The recogniser graph's outputs, each of shape (rows, steps).

    In a graph from `Models.graph`, the steps of each shipped head follow in the same rows.
    """

    classes: NDArray[np.int32]
    probabilities: NDArray[np.float32]


class Session(ABC):
    """A profile's two models on one device, and no other: see `ModelSession`.

    Calls come one at a time, and return arrays that the caller may keep.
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


class LoadedModel(ABC):
    """One graph on a device."""

    @abstractmethod
    def run(self, tensor: Pixels) -> Outputs:
        """Run it on a tensor of shape (rows, 1, height, width)."""

    def start(self, tensor: Pixels) -> Pending:
        """Override it if the device can queue a call: the next may then start before it is waited for."""
        began = time.perf_counter()
        finished = self.run(tensor), time.perf_counter() - began
        return lambda: finished

    def warm_up(self, shapes: Sequence[Shape]) -> None:  # noqa: B027
        """Pay now for the first use of these tensor shapes, where that costs anything."""

    def close(self) -> None:  # noqa: B027
        """Free what is not freed with the object."""


class QueuedModel(LoadedModel):
    """One that implements `start` instead of `run`."""

    @abstractmethod
    def start(self, tensor: Pixels) -> Pending: ...

    def run(self, tensor: Pixels) -> Outputs:
        return self.start(tensor)()[0]


class ModelSession(Session):
    """Any models on one device: the profile's are loaded at once, and others at their first use."""

    # Whether its usual models are `QueuedModel`s, whose `start` returns before the device has finished.
    queues_calls = False

    def __init__(self, models: Models) -> None:
        self.models = models
        self._loading = threading.Lock()
        self._loaded = {model: self.load(model) for model in models.profile.models}

    @abstractmethod
    def load(self, model: ModelSpec) -> LoadedModel:
        """Load `self.models.graph(model)`, or raise `UnsupportedModelError`."""

    def rows(self, model: ModelSpec, shape: Shape) -> int:
        """The rows of every batch of inputs with this height and width."""
        return 1

    def batch(self, model: ModelSpec, shape: Shape) -> Batch:
        """The tensor in which such inputs come. For a `Strip`, load the graph that was derived for it."""
        return Rows(self.rows(model, shape), shape)

    def precision(self, model: ModelSpec) -> Precision:
        """The lowest in which `load` makes the model compute. Results record their recogniser's.

        It must be `fp32` unless `self.models.may_round`.
        """
        return "fp32"

    def strip(self, model: ModelSpec) -> Strip | None:
        """The one that `batch` gives this model's inputs, if it gives one."""
        batch = self.batch(model, model.shapes[0])
        return batch if isinstance(batch, Strip) else None

    def run(self, model: ModelSpec, tensor: Pixels) -> Outputs:
        return self.start(model, tensor)()[0]

    def start(self, model: ModelSpec, tensor: Pixels) -> Pending:
        with self._loading:
            # Put back at the end, so that the least recently used comes first.
            loaded = self._loaded.pop(model) if model in self._loaded else self._load_with_room(model)
            self._loaded[model] = loaded
        return loaded.start(tensor)

    def unloaded(self, model: ModelSpec) -> None:
        """An added recogniser was closed to make room. It is loaded again at its next use."""

    def _load_with_room(self, model: ModelSpec) -> LoadedModel:
        added = [other for other in self._loaded if other.added]
        while True:
            try:
                if not model.added or len(added) < _MOST_ADDED_RECOGNISERS:
                    return self.load(model)
            except NoRoomError:
                if not added:
                    raise
            oldest = added.pop(0)
            self._loaded.pop(oldest).close()
            self.unloaded(oldest)

    def tensor_shapes(self, model: ModelSpec) -> list[Shape]:
        return list(dict.fromkeys(self.batch(model, shape).tensor_shape for shape in model.shapes))

    def warm_up(self) -> None:
        for model, loaded in self._loaded.items():
            loaded.warm_up(self.tensor_shapes(model))

    def close(self) -> None:
        while self._loaded:
            self._loaded.popitem()[1].close()

    def detect(self, tensor: Pixels) -> Detection:
        return Detection(*self.run(self.models.profile.detector, tensor))

    def recognise(self, tensor: Pixels) -> Recognition:
        return Recognition(*self.run(self.models.profile.recogniser, tensor))

    def batch_size(self, width: int) -> int:
        return self.rows(self.models.profile.recogniser, (LINE_HEIGHT, width))


class Provider(ABC):
    """Both methods refuse by raising `EngineError` with a reason that a check established."""

    # The operator types that its runtime is known to leave on the processor. `qualify` allows no others.
    operators_on_cpu: frozenset[str] = frozenset()

    @abstractmethod
    def devices(self) -> list[Device]:
        """The usable devices, the best first."""

    @abstractmethod
    def open(self, device: Device, models: Models, limits: Limits) -> Session:
        """Load the profile's models on one of `devices()`."""

    def pinning_problem(self) -> str | None:
        """Why workers opened on different devices might land on the same one, if they might."""
        return None
