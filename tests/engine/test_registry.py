"""Downloads from a local server that answers as the hub does, and the `models` commands."""

import hashlib
import json
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants
from typer.testing import CliRunner

from pagemill.cli.models import app
from pagemill.engine.registry import ensure_models, model_folder
from pagemill.engine.types import EngineError
from pagemill.errors import UsageError
from pagemill.profiles import PROFILES
from tests.support.system import COMMAND

FAST = PROFILES["fast"]
GRAPH = Path(FAST.detector.name, "inference.onnx")


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub = self.server
        if self.path.startswith("/storage/"):
            return self.send_file()
        if "/resolve/" not in self.path:
            return self.answer(404, {})
        hub.tokens.add(self.headers["Authorization"])
        _, _, name, _, revision, file = self.path.split("/")
        if hub.refusals:
            return self.answer(hub.refusals.pop(0), {})
        if hub.mood == "forbidden":
            return self.answer(403, {})
        if hub.mood == "rewritten" and revision != "main":
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        hub.requests.append(self.path)
        # Another host, as the hub's storage is.
        location = f"http://localhost:{hub.server_port}/storage/{name}/{file}"
        content = (hub.files / name / file).read_bytes()
        etag = hashlib.sha256(content).hexdigest()
        facts = {"X-Repo-Commit": "0" * 40, "X-Linked-Etag": f'"{etag}"', "X-Linked-Size": len(content)}
        return self.answer(302, {"Location": location} | facts)

    do_GET = do_HEAD

    def send_file(self):
        hub = self.server
        content = (hub.files / self.path.removeprefix("/storage/")).read_bytes()
        start = int(self.headers.get("Range", "0").removeprefix("bytes=").removesuffix("-"))
        hub.starts.append(start)
        span = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"} if start else {}
        self.answer(206 if start else 200, {"Content-Length": len(content) - start} | span)
        end = 2**20 if hub.mood == "cut" and not start else None
        self.wfile.write((content[::-1] if hub.mood == "tampered" else content)[start:end])

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(model_dir, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.mood, server.tokens = model_dir, "", set()
        server.requests, server.refusals, server.starts = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_TOKEN", "hf_for_tests")
        yield server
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
    assert not capsys.readouterr().out


def test_a_lost_revision_is_taken_from_main(hub, tmp_path):
    hub.mood = "rewritten"
    ensure_models(FAST, tmp_path, offline=False)
    assert sum("/main/" in path for path in hub.requests) == 4


def test_a_busy_hub_is_asked_again(hub, tmp_path):
    hub.refusals = [503, 429]
    ensure_models(FAST, tmp_path, offline=False)
    assert (tmp_path / GRAPH).read_bytes() == (hub.files / GRAPH).read_bytes()


def test_a_dropped_connection_is_resumed(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 2**16)
    hub.mood = "cut"
    ensure_models(FAST, tmp_path, offline=False)
    assert hub.starts.count(2**20) == 2
    assert (tmp_path / GRAPH).read_bytes() == (hub.files / GRAPH).read_bytes()


def test_the_command_uses_the_mirror_and_the_token_and_logs_as_told(hub, tmp_path):
    hub.refusals = [503, 503]
    env = os.environ | {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "0", "PAGEMILL_LOG_FORMAT": "json"}
    command = [*COMMAND, "models", "pull", "--profile", "fast", "--models", tmp_path]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert hub.tokens == {"Bearer hf_for_tests"}
    assert any("503" in json.loads(line)["message"] for line in done.stderr.splitlines())
    assert all(json.loads(line) for line in done.stderr.splitlines())
    assert done.stdout == f"fast: ready in {tmp_path}\n"


@pytest.mark.parametrize(("mood", "cause"), [("forbidden", "403"), ("tampered", "SHA-256")])
def test_a_failing_hub_names_the_cause_the_files_and_the_folder(hub, tmp_path, mood, cause):
    hub.mood = mood
    with pytest.raises(EngineError) as caught:
        ensure_models(FAST, tmp_path, offline=False)
    assert caught.value.reason == ("artifact_hash_mismatch" if mood == "tampered" else "models_unavailable")
    assert str(tmp_path) in str(caught.value)
    assert all(str(Path(m.name, f.name)) in str(caught.value) for m in FAST.models for f in m.files)
    assert cause in str(caught.value).splitlines()[0]
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} <= {".download.lock"}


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
