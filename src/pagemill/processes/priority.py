"""Stay out of the way of whoever is working at this machine."""

import os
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
    """Lower the priority of the session that this process leads: Linux may share out time by session first.

    A session that it does not lead, such as the terminal's, is left alone.
    """
    if sys.platform != "linux" or os.getsid(0) != os.getpid():
        return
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
