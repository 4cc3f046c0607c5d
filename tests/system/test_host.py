"""What pagemill's processes do to the machine and the terminal that they run on."""

import os
import sys
from contextlib import closing
from pathlib import Path

import pytest

from pagemill.processes.sandbox import ChildFailedError, Sandbox
from pagemill.processes.targets import Target
from pagemill.settings import Settings
from tests.support.servers import wait_for
from tests.support.system import COMMAND, ROOT, write_scan

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's sessions and signals")


def test_low_impact_lowers_its_own_sessions_and_not_the_terminals(make_system):
    if not Path("/proc/self/autogroup").exists():
        pytest.skip("needs a kernel with autogroups")
    system = make_system(lanes=None)
    # A session of its own stands for the terminal's.
    worker = system.start("worker", "--low-impact", command=["setsid", *COMMAND])
    system.wait_ready(worker)
    assert os.getsid(worker.pid) == worker.pid

    def niceness(process):
        return int(Path(f"/proc/{process.pid}/autogroup").read_text().split()[-1])

    busy = [*system.processes("lane"), *system.processes("device")]
    wait_for(lambda: [niceness(process) for process in busy] == [10, 10], "the children to yield")
    assert niceness(worker) == 0


def test_an_idle_lane_closes_the_last_scan(make_system):
    system = make_system(lanes=1).serve()
    scan = write_scan(system.inbox / "scan.tif", "one", "two")
    assert system.finish(system.submit()).state == "done"

    def open_files():
        return [file.path for process in system.processes() for file in process.open_files()]

    wait_for(lambda: str(scan) not in open_files(), "the scan to be closed", 20)


HOARDER = """
import time
from pagemill.processes.sandbox import answer_calls

def serve(parent, settings):
    answer_calls(parent, lambda size: (b"x" * size, time.sleep(3600)))
"""


def test_the_memory_limit_applies_to_the_interpreter_behind_a_launcher(tmp_path, monkeypatch):
    # A virtual environment's python.exe on Windows starts the real interpreter as its child.
    launcher = tmp_path / "python"
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    (tmp_path / "hoarder.py").write_text(HOARDER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(launcher))
    sandbox = Sandbox(Target("lane", "hoarder:serve"), Settings(lane_memory_mb=256, page_timeout_seconds=15))
    with closing(sandbox), pytest.raises(ChildFailedError, match="lane_memory_mb"):
        sandbox.call(300 << 20)


# Presses Ctrl-C as a module is imported, in each of the ways that this can go wrong.
INTERRUPTED_AT_IMPORT = """
import runpy, signal, sys
module, place = sys.argv.pop(1), sys.argv.pop(1)
signal.signal(signal.SIGINT, signal.default_int_handler)

class Finder:
    def find_spec(self, name, *rest):
        if name == module:
            sys.meta_path.remove(self)
            globals()[place]()

def plain(*ignored):
    signal.raise_signal(signal.SIGINT)

def extension():
    try:
        plain()
    except KeyboardInterrupt:
        raise ImportError("initialization failed") from None

def finalizer():
    type("Garbage", (), {"__del__": plain})()

def half_imported():
    garbage = type("Garbage", (), {"__del__": lambda self: 1 / 0})()
    plain()

sys.meta_path.insert(0, Finder())
runpy.run_module("pagemill", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("module", "place"),
    [
        ("typer", "plain"),
        ("pydantic", "extension"),
        ("pydantic", "finalizer"),
        ("sqlalchemy", "half_imported"),
        pytest.param("pagemill.coordinator.role", "plain", marks=pytest.mark.slow),
    ],
)
def test_ctrl_c_during_start_up_prints_one_line(make_system, module, place):
    system = make_system()
    command = [sys.executable, "-c", INTERRUPTED_AT_IMPORT, module, place]
    run = system.start("run", ROOT / "samples", "-o", system.out, command=command)
    assert (run.wait(), run.log.read_text()) == (130, "Interrupted.\n")
    wait_for(lambda: not system.processes(), "the children to end")


@pytest.mark.slow
def test_a_worker_says_that_it_stops_even_before_it_is_ready(make_system):
    system = make_system()
    worker = system.start("worker")
    wait_for(lambda: system.processes("lane"), "the worker to begin its start")
    worker.terminate()
    assert worker.wait() == 0
    assert "Stopping." in worker.log.read_text()
