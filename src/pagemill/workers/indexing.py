"""The coordinator's loop that adds stored results to the search index, apart from their commit."""

from pagemill.search.indexer import BATCH, index_some
from pagemill.workers.duties import Office
from pagemill.workers.lifeline import Loop

# Long enough for a batch to gather. A search indexes what is left over by itself.
_REST_SECONDS = 0.5
# Between full batches, so that workers that wait for SQLite's lock get it.
_BREATH_SECONDS = 0.02


def loops(office: Office) -> list[Loop]:
    def step() -> float:
        return _BREATH_SECONDS if index_some(office.store) == BATCH else _REST_SECONDS

    return [Loop("indexing", step)] if office.settings.search_index else []
