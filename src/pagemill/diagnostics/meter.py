"""CPU time and memory of this process and all that it has started, and the use of GPUs."""

import math
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryFile
from typing import Self

import psutil


class TreeMeter:
    """Counts from its creation. What a process spent after the last `sample` before its end is missed."""

    def __init__(self) -> None:
        self.peak_rss: dict[str, int] = defaultdict(int)
        self.peak_total_rss = 0
        self._kinds: dict[psutil.Process, str] = {}
        self._seconds: dict[psutil.Process, float] = {}
        self.sample()
        self._before = dict(self._seconds)

    def sample(self) -> None:
        rss: dict[str, int] = defaultdict(int)
        own = psutil.Process()
        for process in (own, *own.children(recursive=True)):
            with suppress(psutil.Error), process.oneshot():
                if process not in self._kinds:
                    self._kinds[process] = "coordinator" if process == own else _kind(process)
                times = process.cpu_times()
                self._seconds[process] = times.user + times.system
                rss[self._kinds[process]] += process.memory_info().rss
        for kind, size in rss.items():
            self.peak_rss[kind] = max(self.peak_rss[kind], size)
        self.peak_total_rss = max(self.peak_total_rss, sum(rss.values()))

    def cpu_seconds(self) -> dict[str, float]:
        """By kind of process."""
        spent: dict[str, float] = defaultdict(float)
        for process, seconds in self._seconds.items():
            spent[self._kinds[process]] += seconds - self._before.get(process, 0)
        return spent


def _kind(process: psutil.Process) -> str:
    command = process.cmdline()
    if "pagemill.processes" in command:
        return command[-1]
    return "broker" if re.search(r"(redis|valkey)-server", " ".join(command)) else "other"


class UtilisationMeter:
    """The share of the time in which NVIDIA's cards run any program's kernels, by `nvidia-smi`."""

    def __enter__(self) -> Self:
        self._tool: subprocess.Popen[bytes] | None = None
        self._readings = TemporaryFile()
        query = [
            "nvidia-smi",
            "--query-gpu=index,utilization.gpu",
            "--format=csv,noheader,nounits",
            "-lms",
            "250",
        ]
        with suppress(OSError):
            self._tool = subprocess.Popen(query, stdout=self._readings, stderr=self._readings)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop()
        self._readings.close()

    def mean(self, cards: int) -> float | None:
        """End the measuring, and average over so many of the busiest cards."""
        self._stop()
        self._readings.seek(0)
        by_card: dict[bytes, list[int]] = defaultdict(list)
        for index, percent in re.findall(rb"^(\d+), (\d+)\s", self._readings.read(), re.MULTILINE):
            by_card[index].append(int(percent))
        busiest = sorted(map(fmean, by_card.values()), reverse=True)[:cards]
        return fmean(busiest) / 100 if busiest else None

    def _stop(self) -> None:
        if self._tool:
            self._tool.terminate()
            self._tool.wait()


def vram_in_use_mb() -> int | None:
    """By every program on every card, where NVIDIA's tool or Linux's AMD driver tells."""
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        if tool := shutil.which("nvidia-smi"):
            query = [tool, "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
            return sum(map(int, subprocess.check_output(query, timeout=10).split()))
        if counters := list(Path("/sys/class/drm").glob("card?/device/mem_info_vram_used")):
            return sum(int(counter.read_text()) for counter in counters) >> 20
    return None


def percentile(values: Iterable[float], percent: int) -> float:
    """By nearest rank, so that the answer is a time that was really measured."""
    ordered = sorted(values)
    return ordered[math.ceil(len(ordered) * percent / 100) - 1]
