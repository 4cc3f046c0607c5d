"""What the coordinator lends to its services: intake, watchers and maintenance."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from pagemill.broker.app import Broker
from pagemill.db.database import Store
from pagemill.settings import Settings


@dataclass(frozen=True)
class CoordinatorContext:
    """`serving` is false in the short-lived coordinator of `pagemill run`, which takes no outside work.

    Each of `problems` gives a sentence for `status` while something holds a service up, and otherwise "".
    """

    settings: Settings
    store: Store
    broker: Broker
    stop: threading.Event
    serving: bool
    problems: list[Callable[[], str]] = field(default_factory=list)
