"""A worker's present rate, over working time alone, and how long it has been stalled.

It is fed samples, so that it costs a page nothing.
"""

from collections import deque
from dataclasses import dataclass

# A shorter wait for the next page is part of the work.
_IDLE_SECONDS = 3
# The rate goes back as far as the worker has had the same jobs, within these bounds.
_SHORTEST_SECONDS, _LONGEST_SECONDS = 10, 120
# Nothing moves if no page has ended for this long, nor for this many times the longest wait for one.
_QUIET_SECONDS, _QUIET_FACTOR = 10, 2


@dataclass(frozen=True)
class WorkSample:
    """What has ended since the last sample, the jobs whose pages the worker holds, and whether more wait."""

    pages: float = 0
    busy_seconds: float = 0
    jobs: frozenset[str] = frozenset()
    is_offered_pages: bool = False


@dataclass(frozen=True)
class Rate:
    pages_per_second: float = 0
    busy_share: float = 0
    working_seconds: float = 0


@dataclass(frozen=True)
class _Interval:
    """From one sample in which pages had ended to the next."""

    start: float
    end: float
    pages: float
    busy_seconds: float
    jobs: frozenset[str]


class RateMeter:
    def __init__(self, now: float) -> None:
        self.stalled_seconds = 0.0
        self._intervals: deque[_Interval] = deque()
        self._jobs: frozenset[str] = frozenset()
        self._now = self._worked_at = self._start = self._rested_at = now

    def add(self, now: float, sample: WorkSample) -> None:
        # A long gap between samples means that the store was away, which is not the worker's stall.
        elapsed, self._now = min(now - self._now, _IDLE_SECONDS), now
        is_stalled = not sample.pages and (sample.jobs or sample.is_offered_pages)
        self.stalled_seconds = self.stalled_seconds + elapsed if is_stalled else 0
        if not sample.pages and not sample.jobs:
            if now - self._worked_at > _IDLE_SECONDS:
                self._intervals.clear()
            if not self._intervals:
                self._start, self._rested_at, self._jobs = now, now, frozenset()
            return
        self._worked_at = now
        self._jobs |= sample.jobs
        if sample.pages:
            self._intervals.append(_Interval(self._start, now, sample.pages, sample.busy_seconds, self._jobs))
            self._start, self._jobs = now, sample.jobs
            while self._intervals[0].end < now - _LONGEST_SECONDS:
                self._intervals.popleft()

    def rate(self) -> Rate:
        """Zero while nothing moves."""
        if not self._intervals:
            return Rate()
        longest = max(interval.end - interval.start for interval in self._intervals)
        if self._now - self._start > max(_QUIET_SECONDS, _QUIET_FACTOR * longest):
            return Rate()
        window = self._window()
        seconds = max(window[-1].end - window[0].start, 1e-3)
        busy_seconds = sum(interval.busy_seconds for interval in window)
        pages = sum(interval.pages for interval in window)
        return Rate(pages / seconds, min(busy_seconds / seconds, 1), self._now - self._rested_at)

    def _window(self) -> list[_Interval]:
        """Another job's pages may be far quicker or slower, and a job's first page includes warming up."""
        intervals = list(self._intervals)
        first = next(n for n, i in enumerate(intervals) if i.end > self._start - _SHORTEST_SECONDS)
        jobs = frozenset[str]().union(*(interval.jobs for interval in intervals[first:]))
        arrivals = [next(n for n, i in enumerate(intervals) if job in i.jobs) for job in jobs]
        others = [n for n, interval in enumerate(intervals) if interval.jobs - jobs]
        return intervals[min(first, max([*arrivals, *others], default=0) + 1) :]
