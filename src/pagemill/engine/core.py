"""The engine: models on one device, through one provider that never changes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from pagemill.engine import self_test, structure_check
from pagemill.engine.adapter import as_model_session, warn_of_unused_heads
from pagemill.engine.batches import Batch, leading
from pagemill.engine.inference import AddedRecogniser, ModelRunner, Pixels
from pagemill.engine.models import Models
from pagemill.engine.outputs import SPLITTERS
from pagemill.engine.provider import ModelSession, Session
from pagemill.engine.recogniser_file import RecogniserFileError
from pagemill.engine.shapes import Shape
from pagemill.engine.types import Device, DeviceFault, EngineError, TraceEntry, UnsupportedModelError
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


class Called(NamedTuple):
    """An output for each input, and the time that the device spent on the call."""

    outputs: Sequence[Any]
    busy_seconds: float


@dataclass(frozen=True)
class _Checks:
    """The further models that an engine or its siblings have tried, each with its refusal or None."""

    refusals: dict[ModelSpec, str | None] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Engine(ModelRunner):
    """A failure of the device is a `DeviceFault`; a wrong shape is a ValueError.

    A structure model or added recogniser is loaded and checked at its first use. One that fails is an
    `UnsupportedModelError`.
    """

    def __init__(
        self, session: Session, device: Device, models: Models, checks: _Checks | None = None
    ) -> None:
        self.device = device
        self.profile = models.profile
        self.trace: tuple[TraceEntry, ...] = ()
        self.graph_ids = tuple(dict.fromkeys(models.graph_ids))
        self._models = models
        if checks is None:
            warn_of_unused_heads(session, models, device)
        self._checks = checks or _Checks()
        self._session: ModelSession | None = as_model_session(session, models, device)
        self.config = replace(models.config, precision=self._session.precision(self.profile.recogniser))
        self.queues_calls = self._session.queues_calls
        self._one_call = threading.Lock()
        self._batches: dict[tuple[ModelSpec, Shape], Batch] = {}
        # Now, so that a thread that queues inputs does not wait for a call to end.
        for model in self.profile.models:
            for shape in model.shapes:
                self.batch(model, shape)

    def sibling(self) -> "Engine | None":
        """An engine for another of the processor's cores, if the provider has one to give."""
        with self._calling() as session:
            other = session.sibling()
        return None if other is None else Engine(other, self.device, self._models, self._checks)

    def batch(self, model: ModelSpec, shape: Shape) -> Batch:
        """Inputs with the same batch can share a call of the model. Fewer inputs cost the same."""
        if (batch := self._batches.get((model, shape))) is None:
            if shape not in model.shapes:
                raise ValueError(f"{model.name} takes inputs of the shapes {model.shapes}, not {shape}")
            with self._calling() as session:
                batch = self._batches[model, shape] = session.batch(model, shape)
        return batch

    def batch_size(self, model: ModelSpec, shape: Shape) -> int:
        """How many inputs of this shape fill a call."""
        return leading(self.batch(model, shape), repeat(np.empty(shape, np.uint8)))

    def add_recogniser(self, content: bytes) -> AddedRecogniser:
        """From its file. Raises what `prepare` raises."""
        try:
            added = self._models.add(content)
        except RecogniserFileError as error:
            raise UnsupportedModelError(f"The recogniser cannot be used: {error}") from None
        self.prepare(added.model)
        with self._calling() as session:
            return replace(added, precision=session.precision(added.model))

    def prepare(self, model: ModelSpec) -> None:
        """The slow part of a further model's first use, during which other calls go on.

        Raises `UnsupportedModelError`, or `EngineError` if the model cannot be had.
        """
        self.batch(model, model.shapes[0])
        if refusal := self._checks.refusals.get(model):
            raise UnsupportedModelError(refusal)
        try:
            self._models.prepare(model)
        except EngineError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise UnsupportedModelError(
                self._refusal(model, f"its graph cannot be derived ({cause})")
            ) from error

    def run(self, model: ModelSpec, inputs: Sequence[Pixels]) -> list[Any]:
        """In as few calls of the provider as the inputs' shapes allow."""
        by_batch: dict[Batch, list[int]] = {}
        for position, pixels in enumerate(inputs):
            by_batch.setdefault(self.batch(model, pixels.shape), []).append(position)
        outputs: dict[int, Any] = {}
        for batch, left in by_batch.items():
            while left:
                count = leading(batch, (inputs[position] for position in left))
                taken, left = left[:count], left[count:]
                called = self.run_batch(model, [inputs[position] for position in taken])
                outputs.update(zip(taken, called.outputs, strict=True))
        return [outputs[position] for position in range(len(inputs))]

    def run_batch(self, model: ModelSpec, inputs: Sequence[Pixels]) -> Called:
        """One call of the provider."""
        return self.start_batch(model, inputs)()

    def start_batch(self, model: ModelSpec, inputs: Sequence[Pixels]) -> Callable[[], Called]:
        """Gives what waits for the call. If the engine `queues_calls`, others may be started meanwhile."""
        if model.finds_structure or model.added:
            self._require_checked(model)
        return self._start(model, inputs)

    def _require_checked(self, model: ModelSpec) -> None:
        refusals = self._checks.refusals
        if model not in refusals:
            self.prepare(model)
            with self._checks.lock:
                if model not in refusals:
                    refusals[model] = self._try(model)
        if refusal := refusals[model]:
            raise UnsupportedModelError(refusal)

    def _try(self, model: ModelSpec) -> str | None:
        try:
            problem = None
            if model.finds_structure:
                problem = structure_check.problem(
                    model, lambda pixels: self._start(model, [pixels])().outputs[0]
                )
            else:
                # Its alphabet may lack the test line's, so only the form of its outputs is checked.
                self._start(model, [self_test.line()])()
        except DeviceFault as fault:
            problem = fault.message
        except UnsupportedModelError as error:
            return str(error)
        if problem is None:
            return None
        # The model is to blame only if the device still works.
        self.check()
        return self._refusal(model, problem)

    def _refusal(self, model: ModelSpec, problem: str) -> str:
        return (
            f"{model.title} cannot be used on {self.device.name} ({self.device.provider}): {problem}. "
            f"Choose another {'recogniser' if model.added else 'structure'} or another provider."
        )

    def _start(self, model: ModelSpec, inputs: Sequence[Pixels]) -> Callable[[], Called]:
        shapes = {pixels.shape for pixels in inputs}
        batches = {self.batch(model, shape) for shape in shapes}
        batch = batches.pop() if len(batches) == 1 else None
        if not batch or leading(batch, inputs) < len(inputs) or any(p.dtype != np.uint8 for p in inputs):
            raise ValueError(
                f"{len(inputs)} inputs of the shapes {sorted(shapes)} are not one batch of uint8"
            )
        tensor = batch.tensor(inputs)
        with self._calling() as session:
            pending = session.start(model, tensor)

        def finish() -> Called:
            with self._as_faults():
                outputs, seconds = pending()
            config = self._models.config_of(model)
            return Called(SPLITTERS[model.task](outputs, batch, inputs, config, self.device.name), seconds)

        return finish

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
            with self._as_faults():
                yield self._session

    @contextmanager
    def _as_faults(self) -> Iterator[None]:
        try:
            yield
        except (DeviceFault, UnsupportedModelError):
            raise
        except Exception as error:
            message = f"{self.device.name}: {str(error) or type(error).__name__}"
            full = isinstance(error, MemoryError) or any(w in message.lower() for w in _OUT_OF_MEMORY)
            raise DeviceFault("out_of_memory" if full else "lost", message) from error
