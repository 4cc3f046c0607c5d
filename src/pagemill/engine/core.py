"""One detector and one recogniser, frozen on one device."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from pagemill.engine import self_test
from pagemill.engine.inference import ModelConfig, Pixels, Steps
from pagemill.engine.provider import Session
from pagemill.engine.shapes import DETECTOR_SHAPES, LINE_HEIGHT, LINE_WIDTHS, PIXELS_PER_STEP
from pagemill.engine.types import Device, DeviceFault, TraceEntry
from pagemill.profiles import Profile

# Runtimes have no exception class for a full device. These words only choose a fault's label.
_OUT_OF_MEMORY = (
    "out of memory",
    "outofmemory",
    "out_of_device_memory",
    "alloc",
    "available memory",
    "8007000e",
)
# A softmax in half precision can round to just over one.
_MAX_PROBABILITY = 1.01


class Engine:
    """Implements `Inference`. A failure of the device is a `DeviceFault`; a wrong shape is a ValueError."""

    def __init__(self, session: Session, device: Device, profile: Profile, config: ModelConfig) -> None:
        self.device = device
        self.profile = profile
        self.config = config
        self.trace: tuple[TraceEntry, ...] = ()
        self.graph_ids: tuple[str, ...] = ()
        self._session: Session | None = session
        self._batch_sizes = {width: session.batch_size(width) for width in LINE_WIDTHS}
        self._one_call = threading.Lock()

    def sibling(self) -> "Engine | None":
        """An engine for another of the processor's cores, if the provider has one to give."""
        with self._calling() as session:
            other = session.sibling()
        return None if other is None else Engine(other, self.device, self.profile, self.config)

    def batch_size(self, width: int) -> int:
        """The rows of every recogniser call for this width. Fewer lines cost the same."""
        return self._batch_sizes[width]

    def detect(self, image: Pixels) -> Pixels:
        if image.shape not in DETECTOR_SHAPES or image.dtype != np.uint8:
            raise ValueError(
                f"the detector takes uint8 in {DETECTOR_SHAPES}, not {image.dtype} {image.shape}"
            )
        with self._calling() as session:
            found, witness = session.detect(np.ascontiguousarray(image)[None, None])
        if not np.isfinite(witness).all():
            raise DeviceFault("non_finite", f"the detector on {self.device.name} gave NaN or infinity")
        if found.size != image.size or found.dtype != np.uint8:
            raise DeviceFault(
                "wrong_output", f"the detector on {self.device.name} gave a map of the wrong form"
            )
        # A lost device may hand back buffers that it never wrote, which would pass for a blank page.
        if not witness.any():
            raise DeviceFault("wrong_output", f"the detector on {self.device.name} gave only zeros")
        return found.reshape(image.shape)

    def recognise(self, lines: Sequence[Pixels]) -> list[Steps]:
        """Read lines of any widths, in as few calls as their widths allow."""
        by_width: dict[int, list[int]] = {}
        for position, line in enumerate(lines):
            by_width.setdefault(_width(line), []).append(position)
        read: dict[int, Steps] = {}
        for width, positions in by_width.items():
            rows = self.batch_size(width)
            for start in range(0, len(positions), rows):
                batch = positions[start : start + rows]
                read.update(zip(batch, self.recognise_batch([lines[p] for p in batch]), strict=True))
        return [read[position] for position in range(len(lines))]

    def recognise_batch(self, lines: Sequence[Pixels]) -> list[Steps]:
        """Read up to `batch_size` lines of one width in exactly one call of the provider."""
        widths = {_width(line) for line in lines}
        if len(widths) != 1 or len(lines) > self.batch_size(min(widths)):
            raise ValueError(f"{len(lines)} lines of widths {sorted(widths)} are not one batch")
        (width,) = widths
        tensor = np.zeros((self.batch_size(width), 1, LINE_HEIGHT, width), np.uint8)
        np.stack(lines, out=tensor[: len(lines), 0])
        with self._calling() as session:
            classes, probabilities = session.recognise(tensor)
        source = f"the recogniser on {self.device.name}"
        if not classes.shape == probabilities.shape == (len(tensor), width // PIXELS_PER_STEP):
            raise DeviceFault("wrong_output", f"{source} gave the shape {classes.shape} for {tensor.shape}")
        classes, probabilities = classes[: len(lines)], probabilities[: len(lines)]
        if not np.isfinite(probabilities).all():
            raise DeviceFault("non_finite", f"{source} gave NaN or infinity")
        if classes.min() < 0 or classes.max() >= len(self.config.alphabet):
            raise DeviceFault("wrong_output", f"{source} gave a class outside its alphabet")
        # The best class cannot have probability zero, but a buffer that the device never wrote does.
        if probabilities.min() <= 0 or probabilities.max() > _MAX_PROBABILITY:
            raise DeviceFault("wrong_output", f"{source} gave an impossible probability")
        return list(map(Steps, classes, np.minimum(probabilities, 1)))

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
    def _calling(self) -> Iterator[Session]:
        with self._one_call:
            if self._session is None:
                raise ValueError("the engine is closed")
            try:
                yield self._session
            except DeviceFault:
                raise
            except Exception as error:
                message = f"{self.device.name}: {str(error) or type(error).__name__}"
                full = isinstance(error, MemoryError) or any(w in message.lower() for w in _OUT_OF_MEMORY)
                raise DeviceFault("out_of_memory" if full else "lost", message) from error


def _width(line: Pixels) -> int:
    if line.dtype != np.uint8 or line.shape not in [(LINE_HEIGHT, width) for width in LINE_WIDTHS]:
        raise ValueError(
            f"a line is uint8, {LINE_HEIGHT} by one of {LINE_WIDTHS}, not {line.dtype} {line.shape}"
        )
    return int(line.shape[1])
