import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from pagemill.db.database import Store
from pagemill.settings import Settings
from tests.support import weights
from tests.support.needs import require
from tests.support.servers import PostgresServer, RedisServer, postgres_programs
from tests.support.system import System

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session", autouse=True)
def _no_outside_settings(tmp_path_factory):
    """Keep the developer's own store, broker and cloud account out of reach."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("PAGEMILL_", "AWS_"))]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("PAGEMILL_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def model_dir():
    return weights.supply()


@pytest.fixture(scope="session")
def table_model_dir(model_dir):
    """The same folder, with Table Transformer too."""
    if problem := weights.supply_tables():
        pytest.skip(f"needs Table Transformer: {problem}")
    return model_dir


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    # Also in CI, which can install every program but has nowhere to fetch this from.
    if not folder.is_dir():
        pytest.skip("needs the test corpus in ../shared")
    return folder


@pytest.fixture
def redis_server():
    require(shutil.which("redis-server"), "redis-server")
    with closing(RedisServer()) as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    require(postgres_programs(), "PostgreSQL's server programs")
    with closing(PostgresServer()) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'store' / 'pagemill.db'}"
    return request.getfixturevalue("postgres_server").new_database()


@pytest.fixture
def settings(tmp_path, database_url):
    return Settings(home=tmp_path / "home", database_url=database_url)


@pytest.fixture
def store(settings):
    with Store.open(settings) as opened:
        yield opened


@pytest.fixture
def make_system(tmp_path, model_dir):
    """Makes a `System` with the given settings, and ends its processes after the test."""
    with ExitStack() as stack:

        def make(name="system", **values):
            return stack.enter_context(closing(System(tmp_path / name, model_dir, **values)))

        yield make


@pytest.fixture
def small_disk():
    """Mounts a file system of so many megabytes."""
    with ExitStack() as stack:

        def mount(megabytes):
            # Not under pytest's folder, which the user that PostgreSQL runs as may not enter.
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
            if subprocess.run(command, capture_output=True).returncode:
                pytest.skip("needs the right to mount a file system")
            stack.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
            return Path(folder)

        yield mount


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    require(program, "Chromium")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program)) as browser,
    ):
        yield browser
