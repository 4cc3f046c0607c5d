"""What the coordinator lends to its other duties: intake, ingestion, indexing and statistics."""

import threading
from dataclasses import dataclass

from pagemill.jobs.broker import Broker
from pagemill.settings import Settings
from pagemill.store.database import Store


@dataclass(frozen=True)
class Office:
    """`serving` is false in the short-lived coordinator of `pagemill run`, which takes no outside work."""

    settings: Settings
    store: Store
    broker: Broker
    stop: threading.Event
    serving: bool
