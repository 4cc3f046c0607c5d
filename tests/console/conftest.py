"""One running system for each database, which the browser tests share."""

from contextlib import ExitStack, closing, suppress

import pytest
from playwright.sync_api import expect

from pagemill.db import control, jobs
from pagemill.errors import ConflictError
from tests.console.driving import KEY, READ_KEY, start_roles
from tests.support.system import System

expect.set_options(timeout=90_000)


@pytest.fixture(scope="package")
def system(request, tmp_path_factory, model_dir):
    values = {"provider": "cpu", "lanes": 1, "api_key": KEY, "api_read_keys": READ_KEY, "api_port": 0}
    if request.param == "postgresql":
        values["database_url"] = request.getfixturevalue("postgres_server").new_database()
    with closing(System(tmp_path_factory.mktemp("console"), model_dir, **values)) as system:
        start_roles(system)
        yield system


@pytest.fixture
def new_page(browser, system):
    """Opens a browser profile of its own. No script may fail, break the policy, or ask any other server."""
    faults, urls = [], []
    with ExitStack() as stack:

        def open_page(address="", key=KEY, **options):
            page = stack.enter_context(closing(browser.new_context(**options))).new_page()
            page.set_default_timeout(90_000)
            page.on("pageerror", faults.append)
            page.on("console", lambda message: message.type == "error" and faults.append(message.text))
            page.on("request", lambda request: urls.append(request.url))
            if key:
                page.add_init_script(f"sessionStorage.setItem('pagemill-key', {key!r})")
            page.goto(f"{system.url}/{address}")
            return page

        yield open_page
    for job in jobs.recent(system.store, 100, open_only=True):
        with suppress(ConflictError):  # It has ended meanwhile.
            control.cancel(system.store, job.id)
    # The browser logs each refused or broken request as an error.
    assert [fault for fault in faults if "status of 4" not in str(fault) and "net::" not in str(fault)] == []
    assert all(url.removeprefix("blob:").startswith(system.url) for url in urls)
    assert not any(secret in url for url in urls for secret in ("ouvre", READ_KEY, "cire"))
