"""Notice steps of the database's clock, on which every deadline depends."""

import logging
import time
from dataclasses import dataclass

from pagemill.db import clock
from pagemill.db.database import Store
from pagemill.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Sample:
    """The database's time, read at some moment between two monotonic times."""

    now: float
    asked_at: float
    answered_at: float


class ClockMonitor:
    """Compares the database's clock with this host's monotonic one, and with the times in the store."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._lease_seconds = settings.lease_seconds
        self._store = store
        self._last: _Sample | None = None

    def check(self) -> bool:
        """Correct the store if the clock has stepped, and say whether it has."""
        asked_at = time.monotonic()
        reading = clock.read(self._store)
        sample = _Sample(reading.now, asked_at, time.monotonic())
        last = self._last or sample
        elapsed = sample.now - last.now
        # The least that each can be, so that a slow query is not taken for a step.
        back = max(sample.asked_at - last.answered_at - elapsed, reading.behind_seconds)
        forward = elapsed - (sample.answered_at - last.asked_at)
        if back > clock.TOLERANCE_SECONDS:
            clock.correct_step_back(self._store, back, self._lease_seconds)
            log.warning("The database's clock went back by %.0f s. Deadlines are corrected.", back)
        elif forward > clock.TOLERANCE_SECONDS:
            clock.correct_step_forward(self._store, last.now, self._lease_seconds)
            log.warning(
                "The database's clock went forward by %.0f s, or this host slept. Leases are renewed.",
                forward,
            )
        # Only now, so that a correction that the store's absence cut short is made again.
        self._last = sample
        return max(back, forward) > clock.TOLERANCE_SECONDS
