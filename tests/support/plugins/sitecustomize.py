"""Changes that tests make inside pagemill's processes, which load this file when it is on PYTHONPATH.

SABOTAGE=1          a decoder crashes, hangs or eats memory on page 2 of a file named for that fault
CLOCK_SKEW=SECONDS  this host's clock is wrong
VNNI=1              the device process takes the processor for one with VNNI
"""

import os
import sys
import time

if os.environ.get("SABOTAGE") and "pagemill.worker.lane:serve" in sys.orig_argv:
    from pagemill.documents.reader import PageLoader

    _load = PageLoader.load

    def _sabotaged(self, path, number, **options):
        if number == 2 and path.stem == "crash":
            os.abort()
        if number == 2 and path.stem in ("hang", "out_of_memory"):
            hoard = b"x" * (300 << 20) if path.stem == "out_of_memory" else b""
            time.sleep(3600 + len(hoard))
        return _load(self, path, number, **options)

    PageLoader.load = _sabotaged

if os.environ.get("VNNI") and "pagemill.worker.device_server:serve" in sys.orig_argv:
    from pagemill.engine.providers import cpu

    cpu.has_vnni = lambda: True

if _skew := float(os.environ.get("CLOCK_SKEW", "0")):
    _time, _time_ns = time.time, time.time_ns
    time.time = lambda: _time() + _skew
    time.time_ns = lambda: _time_ns() + int(_skew * 1e9)
