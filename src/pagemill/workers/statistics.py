"""The coordinator's duty of keeping the history small."""

from pagemill.store import history
from pagemill.workers.duties import Office
from pagemill.workers.lifeline import Loop

_REST_SECONDS = 300
# Between transactions, so that pages are committed meanwhile.
_BREATH_SECONDS = 0.1


def loops(office: Office) -> list[Loop]:
    return [
        Loop("statistics", lambda: _BREATH_SECONDS if history.merge_some(office.store) else _REST_SECONDS)
    ]
