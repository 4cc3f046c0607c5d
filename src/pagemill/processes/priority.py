"""Stay out of the way of whoever is working at this machine."""

import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

_NICENESS = 10


def yield_to_others() -> None:
    """Lower the priority of this process and those it starts. Call it before starting threads."""
    with suppress(psutil.Error):
        process = psutil.Process()
        if sys.platform == "win32":
            process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            process.nice(max(process.nice(), _NICENESS))


def yield_session() -> None:
    """For a child, which leads a session of its own: Linux may share out time by session first."""
    # Unprivileged writes are limited to one in 100 ms on the whole machine.
    for _ in range(5):
        try:
            Path("/proc/self/autogroup").write_text(str(_NICENESS))
        except BlockingIOError:
            time.sleep(0.11)
        except OSError:
            return
        else:
            return
