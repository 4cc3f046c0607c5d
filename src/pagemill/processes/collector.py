"""Garbage collection that is safe among threads on Python 3.11.

There a collection can start inside any allocation, and its finalisers can let another thread run. If both
threads are asking for the same object's `__dict__` for the first time, they get two dictionaries that own
one array, and the process later crashes. SQLAlchemy's shared statements are such objects.
"""

import gc
import itertools
import sys
import threading
import time
from functools import cache

_POLL_SECONDS = 0.1


@cache
def collect_in_own_thread() -> None:
    """Not for a process that uses pdfium, whose finalisers must run in the thread that calls it."""
    if sys.version_info < (3, 12):
        gc.disable()
        threading.Thread(target=_collect, name="collector", daemon=True).start()


def _collect() -> None:
    for turn in itertools.count(1):
        time.sleep(_POLL_SECONDS)
        while gc.get_count()[0] < gc.get_threshold()[0]:
            time.sleep(_POLL_SECONDS)
        gc.collect(2 if turn % 100 == 0 else 1 if turn % 10 == 0 else 0)
