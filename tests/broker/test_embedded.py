import os
import shutil
import sys

import pytest

from pagemill.broker import embedded
from pagemill.errors import StartError
from pagemill.settings import Settings

pytestmark = pytest.mark.skipif(
    sys.platform == "win32" or not shutil.which("redis-server"), reason="needs a shell and redis-server"
)


@pytest.fixture
def server_script(tmp_path, monkeypatch):
    def write(line):
        (tmp_path / "redis-server").write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / "redis-server").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    return write


def test_a_slow_private_redis_is_awaited_without_kombus_pause(tmp_path, monkeypatch, server_script):
    server_script(f'sleep 0.3; exec "{shutil.which("redis-server")}" "$@"')
    pauses = []
    monkeypatch.setattr("kombu.utils.functional.sleep", pauses.append)
    with embedded.open_broker(Settings(home=tmp_path / "home")) as broker:
        assert broker.is_redis
    assert not pauses


def test_a_private_redis_that_never_listens_is_named(tmp_path, monkeypatch, server_script):
    server_script("exit 1")
    monkeypatch.setattr(embedded, "_START_SECONDS", 0.3)
    with (
        pytest.raises(StartError, match="redis-server did not start"),
        embedded.open_broker(Settings(home=tmp_path / "home")),
    ):
        pass
