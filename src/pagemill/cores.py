"""How much of the processor there is to share out."""

import contextlib
import os
from pathlib import Path


def usable_cores() -> int:
    """The cores that this process may use. ONNX Runtime's own count ignores a container's quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, max(1, int(quota) // int(period)))
    return cores
