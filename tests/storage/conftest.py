import pytest

from pagemill.db.database import Store
from pagemill.settings import Settings


@pytest.fixture
def local(tmp_path):
    """A store and its settings, for tests to which the kind of database is nothing."""
    settings = Settings(home=tmp_path / "home")
    with Store.open(settings) as store:
        yield store, settings
