"""Downloads from a local server that answers as the hub does, and the `models` commands."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from huggingface_hub import constants
from typer.testing import CliRunner

from pagemill.cli.models import app
from pagemill.engine.graphs.cache import DerivedCache
from pagemill.engine.models import Models
from pagemill.engine.registry import ensure_models, model_folder
from pagemill.engine.types import EngineError
from pagemill.errors import UsageError
from pagemill.profiles import PROFILES, TABLE_DETECTOR
from tests.support.hub import local_hub
from tests.support.system import COMMAND

FAST = PROFILES["fast"]
SMALL_DETECTOR = PROFILES["accurate"].detector
GRAPH = Path(FAST.detector.name, "inference.onnx")


@pytest.fixture
def hub(model_dir, monkeypatch):
    with local_hub(model_dir) as server:
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_TOKEN", "hf_for_tests")
        yield server


@pytest.fixture
def filled(model_dir, tmp_path):
    return shutil.copytree(
        model_dir, tmp_path / "models", ignore=shutil.ignore_patterns("*small*", "table*", ".*")
    )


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
    assert rows["PP-DocLayoutV3_onnx"].endswith("missing  --structure layout (not run)")


def test_the_commands_name_a_missing_or_damaged_structure_model(filled):
    for command in (["verify"], ["pull", "--offline"]):
        with pytest.raises(EngineError, match=r"(?s)models_unavailable.*table-transformer-detection/resolve"):
            models(*command, "--models", filled, "--profile", "fast", "--structure", "tables")
    (filled / TABLE_DETECTOR.name).mkdir()
    (filled / TABLE_DETECTOR.name / TABLE_DETECTOR.graph.name).write_bytes(b"damaged")
    with pytest.raises(EngineError, match=r"artifact_hash_mismatch.*models pull --structure tables"):
        models("verify", "--models", filled, "--profile", "fast")


def test_a_hub_that_refused_is_not_asked_for_every_page_but_the_folder_is_looked_at(hub, tmp_path):
    hub.refusals = [403, 404]
    engine_models = Models(FAST, tmp_path, DerivedCache(tmp_path))
    for _ in range(2):
        with pytest.raises(EngineError, match="answered 403"):
            engine_models.prepare(SMALL_DETECTOR)
    assert hub.refusals == [404]
    shutil.copytree(hub.files / SMALL_DETECTOR.name, tmp_path / SMALL_DETECTOR.name, dirs_exist_ok=True)
    engine_models.prepare(SMALL_DETECTOR)
    assert engine_models.graph_ids[0].startswith(SMALL_DETECTOR.name)


def test_an_unknown_profile_is_a_usage_error(filled):
    with pytest.raises(UsageError, match="fast, standard"):
        models("pull", "--models", filled, "--profile", "huge")


def test_the_folder_is_the_configured_one_then_the_local_one_then_the_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert tmp_path not in model_folder(None).parents
    (tmp_path / "models" / "weights").mkdir(parents=True)
    assert model_folder(None) == tmp_path / "models" / "weights"
    assert model_folder(Path("mine")) == tmp_path / "mine"
