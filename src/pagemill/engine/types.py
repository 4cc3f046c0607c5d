"""Devices, the selection trace and faults. Standard library only, so any process may import it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from pagemill.errors import StartError

Outcome = Literal["selected", "skipped", "fatal"]
FaultKind = Literal["lost", "out_of_memory", "hang", "non_finite", "wrong_output"]
Reason = Literal[
    "adapter_unavailable",
    "model_compute_unsupported",
    "device_memory_insufficient",
    "driver_version_unsupported",
    "output_check_failed",
    "slower_than_cpu",
    "models_unavailable",
    "package_corrupt",
    "artifact_hash_mismatch",
    "provider_abi_mismatch",
    "internal_assertion_failed",
    "unrecoverable_load_failed",
]

# The reasons for which `auto` tries the next candidate. Any other would be hidden by moving on.
SKIPPABLE: frozenset[Reason] = frozenset(
    {
        "adapter_unavailable",
        "model_compute_unsupported",
        "device_memory_insufficient",
        "driver_version_unsupported",
        "output_check_failed",
        "slower_than_cpu",
    }
)


@dataclass(frozen=True)
class Device:
    """One device as a provider sees it.

    `key` is safe in a file name and names the physical card, whichever provider drives it.
    """

    provider: str
    index: int
    name: str
    key: str
    hardware_gpu: bool
    discrete: bool = False
    driver: str = ""
    memory_mb: int | None = None


@dataclass(frozen=True)
class TraceEntry:
    """What became of one candidate during selection."""

    provider: str
    device: str | None
    outcome: Outcome
    reason: str | None
    detail: str

    @property
    def candidate(self) -> str:
        return f"{self.provider} ({self.device})" if self.device else self.provider

    def __str__(self) -> str:
        return ": ".join(part for part in (self.candidate, self.outcome, self.reason, self.detail) if part)


class EngineError(StartError):
    """No engine could be opened. Providers raise it without a trace, and selection adds one."""

    def __init__(self, reason: Reason, detail: str, trace: Iterable[TraceEntry] = ()) -> None:
        self.reason = reason
        self.detail = detail
        self.trace = tuple(trace)
        super().__init__(reason, detail, self.trace)

    def __str__(self) -> str:
        entries = [replace(e, detail="") if e.detail == self.detail else e for e in self.trace]
        return "\n  ".join([f"{self.reason}: {self.detail}", *map(str, entries)])


class DeviceFault(Exception):
    """An open engine failed. It is not to be used again."""

    def __init__(self, kind: FaultKind, message: str) -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.message = message

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


class UnsupportedModelError(StartError):
    """The provider cannot run this model. The device is sound, and the engine goes on."""

    code = "model_unsupported"


class NoRoomError(UnsupportedModelError):
    """The model does not fit into the device's memory beside those that are loaded."""
