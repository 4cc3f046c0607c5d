"""Downloads from a local server that answers as the hub does, and the `models` commands."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants
from typer.testing import CliRunner

from pagemill.cli.models import app
from pagemill.engine import download
from pagemill.engine.registry import ensure_models, model_folder
from pagemill.engine.types import EngineError
from pagemill.errors import UsageError
from pagemill.profiles import PROFILES

FAST = PROFILES["fast"]
GRAPH = Path(FAST.detector.name, "inference.onnx")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        if self.path.startswith("/storage/"):
            return self.send_file((hub.files / self.path.removeprefix("/storage/")).read_bytes())
        hub.requests.append(self.path)
        _, _, name, _, revision, file = self.path.split("/")
        if hub.mood == "silent":
            return hub.closing.wait()
        if hub.mood == "forbidden" or (hub.mood == "rewritten" and revision != "main"):
            return self.send_error(403 if hub.mood == "forbidden" else 404)
        self.send_response(302)
        self.send_header("Location", f"/storage/{name}/{file}")
        return self.end_headers()

    def send_file(self, content):
        mood = self.server.mood
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        while mood == "trickling" and not self.server.closing.wait(0.05):
            self.wfile.write(b"x")
        self.wfile.write(
            {"tampered": content[::-1], "cut": content[:500], "trickling": b""}.get(mood, content)
        )

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(model_dir, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.mood, server.requests, server.closing = model_dir, "", [], threading.Event()
        server.handle_error = lambda *arguments: None  # The client hangs up on purpose.
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def filled(model_dir, tmp_path):
    return shutil.copytree(model_dir, tmp_path / "models", ignore=shutil.ignore_patterns("*small*", ".*"))


def models(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_workers_that_start_together_download_each_file_once(hub, tmp_path, capsys):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: ensure_models(FAST, tmp_path, offline=False), range(3)))
    assert hub.requests == [
        f"/{m.repository}/resolve/{m.revision}/{f.name}" for m in FAST.models for f in m.files
    ]
    assert (tmp_path / GRAPH).read_bytes() == (hub.files / GRAPH).read_bytes()
    printed = capsys.readouterr()
    assert "Downloading models" in printed.err
    assert not printed.out


def test_a_lost_revision_is_taken_from_main(hub, tmp_path):
    hub.mood = "rewritten"
    ensure_models(FAST, tmp_path, offline=False)
    assert sum("/main/" in path for path in hub.requests) == 4


@pytest.mark.parametrize("mood", ["forbidden", "silent", "trickling", "cut", "tampered"])
def test_a_failing_hub_names_the_files_and_the_folder(hub, tmp_path, monkeypatch, mood):
    hub.mood = mood
    if mood in ("silent", "trickling"):
        monkeypatch.setattr(download, "STALL_SECONDS", 0.5)
    with pytest.raises(EngineError) as caught:
        ensure_models(FAST, tmp_path, offline=False)
    assert caught.value.reason == ("artifact_hash_mismatch" if mood == "tampered" else "models_unavailable")
    assert str(tmp_path) in str(caught.value)
    assert all(str(Path(m.name, f.name)) in str(caught.value) for m in FAST.models for f in m.files)
    assert not (tmp_path / GRAPH).exists()


def test_offline_asks_nobody(hub, tmp_path):
    with pytest.raises(EngineError, match="offline"):
        ensure_models(FAST, tmp_path, offline=True)
    assert not hub.requests


def test_a_model_folder_that_is_a_file_is_a_clear_error(hub, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(EngineError, match="PAGEMILL_MODEL_DIR"):
        ensure_models(FAST, tmp_path / "file", offline=False)


def test_a_complete_folder_is_never_written_to(open_fast, filled):
    before = {path: path.stat().st_mtime_ns for path in [filled, *filled.rglob("*")]}
    open_fast(provider="cpu", model_dir=filled)
    assert {path: path.stat().st_mtime_ns for path in [filled, *filled.rglob("*")]} == before


def test_only_pull_replaces_a_damaged_file(hub, filled):
    (filled / GRAPH).write_bytes(b"damaged")
    with pytest.raises(EngineError, match=r"artifact_hash_mismatch.*models pull --profile fast"):
        ensure_models(FAST, filled, offline=False)
    with pytest.raises(EngineError, match="artifact_hash_mismatch"):
        models("verify", "--models", filled)
    assert not hub.requests
    models("pull", "--models", filled, "--profile", "fast")
    assert len(hub.requests) == 1
    assert models("verify", "--models", filled, "--profile", "fast").stdout.count(": ok") == 2


def test_list_gives_states_and_marks_medium_as_not_run(filled):
    rows = {row.split()[0]: row for row in models("list", "--models", filled).stdout.splitlines()}
    assert " ok " in rows[FAST.detector.name]
    assert rows["PP-OCRv6_medium_rec_onnx"].endswith("missing  medium (not run)")


def test_an_unknown_profile_is_a_usage_error(filled):
    with pytest.raises(UsageError, match="fast, standard"):
        models("pull", "--models", filled, "--profile", "huge")


def test_the_folder_is_the_configured_one_then_the_local_one_then_the_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert tmp_path not in model_folder(None).parents
    (tmp_path / "models" / "weights").mkdir(parents=True)
    assert model_folder(None) == tmp_path / "models" / "weights"
    assert model_folder(Path("mine")) == tmp_path / "mine"
