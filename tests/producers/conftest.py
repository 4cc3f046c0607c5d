from contextlib import ExitStack

import httpx2
import pytest

from pagemill.settings import Settings
from tests.support.api import api_in_thread
from tests.support.system import write_scan


@pytest.fixture
def root(tmp_path):
    """An allowed root with one scan, a.png."""
    return write_scan(tmp_path / "root" / "a.png", "Alpha").parent


@pytest.fixture
def make_api(tmp_path, root):
    """An API with no coordinator behind it. The answer is an HTTP client, with `.settings`."""
    with ExitStack() as stack:

        def make(**values):
            settings = Settings(**{"home": tmp_path / "home", "allowed_roots": [str(root)]} | values)
            url = stack.enter_context(api_in_thread(settings))
            http = stack.enter_context(httpx2.Client(base_url=url, timeout=60))
            http.settings = settings
            return http

        yield make
