"""What a worker, its lanes and its device process say to each other. Nothing here loads native code."""

from dataclasses import dataclass, field

from pagemill.db.records import Fingerprint, PackedPage, PageMetrics
from pagemill.engine.types import Device, TraceEntry
from pagemill.request import ExistingText


@dataclass(frozen=True)
class DeviceAddress:
    """Where lanes reach one device process."""

    address: str
    key: bytes = field(repr=False)


@dataclass(frozen=True)
class ClaimDevice:
    """Device process to worker, before it loads anything. The answer is the number of lanes."""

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
    """Worker to lane."""

    location: str
    fingerprint: Fingerprint
    number: int
    profile: str
    existing_text: ExistingText
    roots: tuple[str, ...] | None
    password: str | None = field(repr=False)


@dataclass(frozen=True)
class PageRead:
    page: PackedPage
    metrics: PageMetrics


class DeviceGoneError(Exception):
    """A lane lost its device process in the middle of a page."""
