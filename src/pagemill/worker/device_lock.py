"""One worker per device: a file lock, which the operating system frees when its holder dies."""

import json
import os
import socket
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from pagemill.engine.types import Device
from pagemill.errors import StartError


@dataclass(frozen=True)
class LockHolder:
    pid: int
    home: str
    store_id: str
    profiles: list[str]


class DeviceBusyError(StartError):
    def __init__(self, message: str, holder: LockHolder | None) -> None:
        super().__init__(message, holder)
        self.holder = holder

    def __str__(self) -> str:
        return str(self.args[0])


def device_id(device: Device) -> str:
    return f"{socket.gethostname()}/{device.key}"


class DeviceLock:
    """A GPU is locked for the whole machine. The processor can be shared, so it is locked per home."""

    def __init__(self, device: Device, holder: LockHolder) -> None:
        self.device = device
        folder = Path(tempfile.gettempdir()) if device.hardware_gpu else Path(holder.home)
        path = folder / f"pagemill-{socket.gethostname()}-{device.key}.lock"
        note = path.with_suffix(".json")
        # Open to every user, since any of them may run the next worker.
        self._lock = FileLock(path, thread_local=False, mode=0o666)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            other = _read_holder(note)
            who = f" (process {other.pid}, home {other.home})" if other else ""
            message = (
                f"The device {device.name} already has a worker{who}. Stop it, or choose another --device."
            )
            raise DeviceBusyError(message, other) from None
        except OSError as error:
            raise StartError(f"Cannot lock the device {device.name} with {path}: {error.strerror}.") from None
        with suppress(OSError), tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as draft:
            json.dump(asdict(holder), draft)
            draft.close()
            try:
                os.replace(draft.name, note)
            except OSError:
                os.unlink(draft.name)

    def release(self) -> None:
        self._lock.release()


def _read_holder(note: Path) -> LockHolder | None:
    try:
        return LockHolder(**json.loads(note.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
