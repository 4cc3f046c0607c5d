"""Whether a page or the device is to blame for a failure, and when the device is quarantined.

A pure state machine: it starts nothing, waits for nothing and takes no lock.
"""

import time
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from pagemill.db.records import PageLease

# So many failures within so many seconds, that no page took the blame for, quarantine the device.
MAX_FAILURES = 3
FAILURE_WINDOW_SECONDS = 600
# When so many different pages in a row break a fresh engine, it is the device that is suspected.
MAX_BLAMED_IN_A_ROW = 5
_MAX_BACK_OFF = 20


@dataclass(frozen=True)
class Quarantine:
    """Wait `seconds`, then probe the device with a new engine. `is_new` unless a probe has failed."""

    reason: str
    seconds: float
    is_new: bool


class DeviceHealth:
    def __init__(self, quarantine_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._quarantine_seconds = quarantine_seconds
        self._clock = clock
        self._failures: dict[Hashable, float] = {}
        self._last_failure = ""
        self._blamed: list[PageLease] = []
        # By page id: how often it has failed alone without proof that the device was sound, and whether
        # the device has read another page since.
        self._unproven: Counter[int] = Counter()
        self._outlasted: set[int] = set()
        self._verdict: str | None = None
        self._is_quarantined = False
        self._back_off = 1
        self._recovered_at = float("-inf")

    @property
    def is_quarantine_due(self) -> bool:
        """Whether a quarantine is due although the engine may still run."""
        return self._verdict is not None

    def engine_failed(self, engine: Hashable, detail: str, *, under_isolated_page: bool = False) -> None:
        """A page that runs in isolation is expected to break the engine again, so that does not count."""
        self._last_failure = detail
        if not under_isolated_page:
            self._failures[engine] = self._clock()

    def start_failed(self, detail: str) -> None:
        self.engine_failed(object(), detail)
        if self._is_quarantined:
            self._verdict = detail

    def engine_started(self) -> bool:
        """Whether that ends a quarantine."""
        recovered, self._is_quarantined = self._is_quarantined, False
        if recovered:
            self._recovered_at = self._clock()
        return recovered

    def next_quarantine(self) -> Quarantine | None:
        """Ask before each start of an engine."""
        now = self._clock()
        self._failures = {key: at for key, at in self._failures.items() if at > now - FAILURE_WINDOW_SECONDS}
        is_repeated = len(self._failures) >= MAX_FAILURES
        reason = f"repeated failures, the last being {self._last_failure}" if is_repeated else self._verdict
        if reason is None:
            return None
        if not self._is_quarantined and now - self._recovered_at > FAILURE_WINDOW_SECONDS:
            self._back_off = 1
        quarantine = Quarantine(reason, self._back_off * self._quarantine_seconds, not self._is_quarantined)
        self._back_off = min(2 * self._back_off, _MAX_BACK_OFF)
        self._failures, self._verdict, self._is_quarantined = {}, None, True
        self._unproven, self._outlasted = Counter(), set()
        return quarantine

    def page_read(self) -> None:
        self._outlasted.update(page.id for page in self._blamed)
        self._blamed = []

    def page_failed_alone(self, page: PageLease) -> bool:
        """On a fresh engine. True if a control page is to be tried: one that the device has read before."""
        self._blamed.append(page)
        different = self._different_pages()
        return different < len(self._blamed) or different >= MAX_BLAMED_IN_A_ROW

    def judge(
        self, first_engine: Hashable, fault: str, control_failed: bool | None
    ) -> list[PageLease] | None:
        """None if the page takes the blame, also for `first_engine`. Otherwise the attempts to refund.

        `control_failed` is None if no control page was tried.
        """
        if control_failed is None:
            control_failed = self._different_pages() >= MAX_BLAMED_IN_A_ROW
        if not control_failed:
            self._failures.pop(first_engine, None)
            return None
        self._verdict = f"it passes its check but fails on every page, the last with {fault}"
        blamed, self._blamed = self._blamed, []
        return blamed

    def proven_failures(self, page: PageLease) -> int:
        """Ask when a page has taken the blame: how many of its failures that newly proves to be its own.

        None is, until the device has read another page since the first of them.
        """
        self._unproven[page.id] += 1
        return self._unproven.pop(page.id) if page.id in self._outlasted else 0

    def _different_pages(self) -> int:
        return len({page.id for page in self._blamed})
