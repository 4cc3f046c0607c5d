"""The engine: models on one device, through one provider that never changes."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from pagemill.engine import self_test
from pagemill.engine.adapter import as_model_session
from pagemill.engine.inference import ModelRunner, Pixels
from pagemill.engine.models import Models
from pagemill.engine.outputs import SPLITTERS
from pagemill.engine.provider import ModelSession, Session
from pagemill.engine.shapes import Shape
from pagemill.engine.types import Device, DeviceFault, TraceEntry, UnsupportedModelError
from pagemill.profiles import ModelSpec

# Runtimes have no exception class for a full device. These words only choose a fault's label.
_OUT_OF_MEMORY = (
    "out of memory",
    "outofmemory",
    "out_of_device_memory",
    "alloc",
    "available memory",
    "8007000e",
)


class Engine(ModelRunner):
    """A failure of the device is a `DeviceFault`; a wrong shape is a ValueError."""

    def __init__(self, session: Session, device: Device, models: Models) -> None:
        self.device = device
        self.profile = models.profile
        self.config = models.config
        self.trace: tuple[TraceEntry, ...] = ()
        self.graph_ids = tuple(dict.fromkeys(models.graph_ids))
        self._models = models
        self._session: ModelSession | None = as_model_session(session, models, device)
        self._one_call = threading.Lock()
        self._batch_sizes: dict[tuple[ModelSpec, Shape], int] = {}
        # Now, so that a thread that queues inputs does not wait for a call to end.
        for model in self.profile.models:
            for shape in model.shapes:
                self.batch_size(model, shape)

    def sibling(self) -> "Engine | None":
        """An engine for another of the processor's cores, if the provider has one to give."""
        with self._calling() as session:
            other = session.sibling()
        return None if other is None else Engine(other, self.device, self._models)

    def batch_size(self, model: ModelSpec, shape: Shape) -> int:
        """The rows of every call for this model and shape. Fewer inputs cost the same."""
        if (model, shape) not in self._batch_sizes:
            if shape not in model.shapes:
                raise ValueError(f"{model.name} takes inputs of the shapes {model.shapes}, not {shape}")
            with self._calling() as session:
                self._batch_sizes[model, shape] = session.rows(model, shape)
        return self._batch_sizes[model, shape]

    def run(self, model: ModelSpec, inputs: Sequence[Pixels]) -> list[Any]:
        """In as few calls of the provider as the inputs' shapes allow."""
        by_shape: dict[Shape, list[int]] = {}
        for position, pixels in enumerate(inputs):
            by_shape.setdefault(pixels.shape, []).append(position)
        outputs: dict[int, Any] = {}
        for shape, positions in by_shape.items():
            rows = self.batch_size(model, shape)
            for start in range(0, len(positions), rows):
                batch = positions[start : start + rows]
                outputs.update(zip(batch, self.run_batch(model, [inputs[p] for p in batch]), strict=True))
        return [outputs[position] for position in range(len(inputs))]

    def run_batch(self, model: ModelSpec, inputs: Sequence[Pixels]) -> Sequence[Any]:
        """Up to `batch_size` inputs of one shape, in exactly one call of the provider."""
        shapes = {pixels.shape for pixels in inputs}
        rows = self.batch_size(model, inputs[0].shape) if len(shapes) == 1 else -1
        if len(inputs) > rows or any(pixels.dtype != np.uint8 for pixels in inputs):
            raise ValueError(
                f"{len(inputs)} inputs of the shapes {sorted(shapes)} are not one batch of uint8"
            )
        tensor = np.zeros((rows, 1, *inputs[0].shape), np.uint8)
        np.stack(inputs, out=tensor[: len(inputs), 0])
        with self._calling() as session:
            outputs = session.run(model, tensor)
        return SPLITTERS[model.task](outputs, tensor, len(inputs), self.config, self.device.name)

    def check(self) -> None:
        """Run the self-test, or raise `DeviceFault`."""
        self_test.check(self)

    def warm_up(self) -> None:
        """Pay now for the first use of every shape."""
        with self._calling() as session:
            session.warm_up()

    def close(self) -> None:
        with self._one_call:
            session, self._session = self._session, None
            if session is not None:
                session.close()

    @contextmanager
    def _calling(self) -> Iterator[ModelSession]:
        with self._one_call:
            if self._session is None:
                raise ValueError("the engine is closed")
            try:
                yield self._session
            except (DeviceFault, UnsupportedModelError):
                raise
            except Exception as error:
                message = f"{self.device.name}: {str(error) or type(error).__name__}"
                full = isinstance(error, MemoryError) or any(w in message.lower() for w in _OUT_OF_MEMORY)
                raise DeviceFault("out_of_memory" if full else "lost", message) from error
