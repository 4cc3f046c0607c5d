"""What a worker, its lanes and its device process say to each other. Nothing here loads native code."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pagemill.db.records import Fingerprint, PackedPage, PageMetrics
from pagemill.engine.types import Device, TraceEntry
from pagemill.profiles import ModelSpec
from pagemill.request import ReadOptions


@dataclass(frozen=True)
class DeviceAddress:
    """Where lanes reach one device process."""

    address: str
    key: bytes = field(repr=False)


@dataclass(frozen=True)
class ClaimDevice:
    """Device process to worker, before it loads anything. Any answer lets it go on."""

    device: Device
    cores: int


@dataclass(frozen=True)
class EngineReady:
    device: Device
    trace: tuple[TraceEntry, ...]
    address: DeviceAddress


@dataclass(frozen=True)
class Heartbeat:
    """Device process to worker. `busy_with` numbers the oldest call in flight, if there is one."""

    busy_with: int | None


@dataclass(frozen=True)
class ReadPage:
    """What a lane needs to read a page."""

    location: str
    fingerprint: Fingerprint
    number: int
    profile: str
    options: ReadOptions
    roots: tuple[str, ...] | None
    password: str | None = field(repr=False)


@dataclass(frozen=True)
class LaneCall:
    """Worker to lane. The file of the page's recogniser comes only after a `RecogniserNeededError`."""

    page: ReadPage
    device: DeviceAddress
    recogniser_file: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True)
class ShareTensors:
    """Lane to device process, to begin its connection for `RunModel`. The answer is the ModelConfig."""


@dataclass(frozen=True)
class PrepareModel:
    """Lane to device process, on a connection of its own, before it runs a structure model.

    The answer is None, EngineError or UnsupportedModelError, after any number of `Preparing`.
    """

    model: ModelSpec


@dataclass(frozen=True)
class AddRecogniser:
    """Lane to device process. It is answered as `PrepareModel` is, but with an AddedRecogniser for None."""

    file: bytes = field(repr=False)


@dataclass(frozen=True)
class Preparing:
    """Device process to lane: the model is still being downloaded, or its graph derived."""


@dataclass(frozen=True)
class RunModel:
    """Lane to device process. The inputs, of these shapes, are in the memory that the two share."""

    model: ModelSpec
    shapes: Sequence[tuple[int, ...]]


@dataclass
class ModelOutputs:
    """Device process to lane: an output for each input, and their share of the calls that made them.

    `outputs` travel as `packed_outputs` has them. `batch_rows` is the number of inputs, raised by
    their calls' padding. A model that the provider cannot run gets UnsupportedModelError instead.
    """

    outputs: Any
    cpu_seconds: float = 0
    busy_seconds: float = 0
    batch_rows: float = 0


@dataclass(frozen=True)
class PageRead:
    """Lane to worker."""

    page: PackedPage
    metrics: PageMetrics


class DeviceGoneError(Exception):
    """A lane lost its device process in the middle of a page."""


class RecogniserNeededError(Exception):
    """A lane has yet to give its device process the page's recogniser, which is in the store."""
