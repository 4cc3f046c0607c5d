from pagemill.settings import Settings
from pagemill.store.database import Store


def monitor(store: Store, settings: Settings, job_id: str | None) -> None:
    raise NotImplementedError
