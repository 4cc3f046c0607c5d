"""What the coordinator lends to its other duties: intake, ingestion, indexing and statistics."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from pagemill.jobs.broker import Broker
from pagemill.settings import Settings
from pagemill.store.database import Store


@dataclass(frozen=True)
class Office:
    """`serving` is false in the short-lived coordinator of `pagemill run`, which takes no outside work.

    Each of `troubles` gives a sentence for `status` while something holds a duty up, and otherwise "".
    """

    settings: Settings
    store: Store
    broker: Broker
    stop: threading.Event
    serving: bool
    troubles: list[Callable[[], str]] = field(default_factory=list)
