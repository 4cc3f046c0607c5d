"""Recognisers in files, in the store, in an engine and in jobs."""

import hashlib
import json
import pickle

import numpy as np
import onnx
import pytest
from typer.testing import CliRunner

import pagemill
from pagemill.cli import app
from pagemill.db import control, jobs, recognisers, results
from pagemill.engine import provider, recogniser_file, self_test
from pagemill.engine.inference import WithRecogniser
from pagemill.engine.recogniser_sources import recogniser_from
from pagemill.engine.types import EngineError
from pagemill.errors import UsageError
from pagemill.profiles import PROFILES
from pagemill.recognisers import SHIPPED, shipped_file
from pagemill.request import AcceptedRequest
from tests.support import weights
from tests.support.hub import local_hub
from tests.support.system import write_scan


def text_by(runner):
    (steps,) = runner.recognise([self_test.line()])
    firsts = steps.classes[np.diff(steps.classes, prepend=0) != 0]
    return "".join(runner.config.alphabet[index] for index in firsts).strip()


def test_shipped_heads_are_small():
    assert all(len(shipped_file(name)) <= 300_000 for name in SHIPPED)


def test_a_job_keeps_the_version_that_it_was_submitted_with(store, capitals, small_letters):
    def options(reference):
        return jobs.get(store, jobs.create(store, AcceptedRequest(sources=("/a",), recogniser=reference)))

    first = recognisers.save(store, "own", capitals, "head", {})
    assert recognisers.save(store, "own", capitals, "head", {}) == first
    early = options("own")
    second = recognisers.save(store, "own", small_letters, "head", {})
    assert (str(second), second.sha256) == ("own@2", hashlib.sha256(small_letters).hexdigest())
    assert jobs.get(store, early.id).request.read_options.recogniser == first
    references = ("own", "own@1", "general", "historical", None)
    asked = [options(reference).request.read_options for reference in references]
    assert [read.recogniser for read in asked[:2]] == [second, first]
    assert len({results.result_key("0" * 64, 1, "standard", read) for read in asked}) == len(references)
    assert recognisers.content(store, first) == capitals
    assert [(r.name, r.version) for r in recognisers.listing(store)][-2:] == [("own", 1), ("own", 2)]

    control.cancel(store, early.id)
    with pytest.raises(UsageError, match="no recogniser 'own@3'"):
        control.retry(store, early.id, recogniser="own@3")
    control.retry(store, early.id, recogniser="own")
    assert jobs.get(store, early.id).request.read_options.recogniser == second


def test_export_add_list_and_read(tmp_path, monkeypatch, model_dir, capitals):
    def cli(*arguments):
        return CliRunner().invoke(app, ["models", *map(str, arguments)], catch_exceptions=False).stdout

    monkeypatch.chdir(tmp_path)
    for name, value in (("HOME", tmp_path / "home"), ("MODEL_DIR", model_dir), ("PROVIDER", "cpu")):
        monkeypatch.setenv(f"PAGEMILL_{name}", str(value))
    (tmp_path / "given").write_bytes(capitals)
    assert "own@1" in cli("add", "own", "given") and "own@1" in cli("list")
    assert (tmp_path / cli("export", "own").strip()).read_bytes() == capitals
    (page,) = pagemill.read(write_scan(tmp_path / "a.png", "First page"), profile="fast", recogniser="own")
    assert (page.text, page.recogniser) == ("FIRST PAGE", "own@1")
    assert page.provenance.models[-1] == ("own@1", hashlib.sha256(capitals).hexdigest())

    for content in (capitals[:-9], pickle.dumps({}), b""):
        (tmp_path / "given").write_bytes(content)
        with pytest.raises(UsageError, match="given cannot be added: it is damaged"):
            cli("add", "own", "given")
    with pytest.raises(UsageError, match="comes with pagemill"):
        cli("add", "historical", "own.safetensors")
    with pytest.raises(UsageError, match="is no recogniser"):
        cli("export", "own", "-o", "a.png")


def test_an_engine_unloads_a_recogniser_for_another_and_loads_it_again(
    engine, capitals, small_letters, monkeypatch
):
    monkeypatch.setattr(provider, "_MOST_ADDED_RECOGNISERS", 1)
    one, other = (WithRecogniser(engine, engine.add_recogniser(file)) for file in (capitals, small_letters))
    text = self_test.TEXT
    assert list(map(text_by, (one, other, engine, one))) == [text.upper(), text.lower(), text, text.upper()]
    assert sum(bool(model.added) for model in engine._session._loaded) == 1


@pytest.mark.slow
def test_a_recogniser_that_the_rewrites_do_not_fit_runs_as_published(engine, tmp_path):
    folder = weights.supply_other_recogniser()
    model = onnx.load(folder / "rec.onnx")
    model.graph.node.append(onnx.helper.make_node("Relu", [model.graph.output[0].name], ["other_end"]))
    model.graph.output[0].name = "other_end"
    onnx.save(model, tmp_path / "rec.onnx")
    dictionary = (folder / "ppocrv5_dict.txt").read_text("utf-8")
    (tmp_path / "dict.txt").write_text(dictionary, "utf-8-sig", newline="\r\n")
    for source in (folder, tmp_path):
        content = recogniser_from(str(source), offline=True)
        assert recogniser_file.load(content).rewritable == (source == folder)
        assert text_by(WithRecogniser(engine, engine.add_recogniser(content))) == self_test.TEXT

    (tmp_path / "dict.txt").write_text("a\r\nb\r\n", "utf-8-sig")
    with pytest.raises(UsageError, match="and its dictionary 2"):
        recogniser_from(str(tmp_path), offline=True)


@pytest.mark.slow
def test_jobs_with_different_recognisers_share_a_worker(make_system, model_dir, capitals):
    system = make_system(provider="cpu", profile="standard")
    write_scan(system.inbox / "a.png", "First page")
    recognisers.save(system.store, "own", capitals, "head", {})
    with local_hub(model_dir) as hub:
        system.extra_env = {"HF_ENDPOINT": hub.url}
        added = system.cli("models", "add", "tiny", PROFILES["fast"].recogniser.repository).stdout
        assert "tiny@1" in added and "as published" not in added
        assert (
            "answered 403 for PaddlePaddle/eslav_" in system.cli("models", "add", "a", "eslav", code=3).stderr
        )
    devices = system.serve().processes("device")
    names = ("own", "tiny", None)
    for job in [system.submit(recogniser=name, output=str(system.out / str(name))) for name in names]:
        assert system.finish(job).pages.reused == 0
    pages = [json.loads((system.out / str(name) / "a.json").read_text())["pages"][0] for name in names]
    assert [page["text"] for page in pages] == ["FIRST PAGE", "First page", "First page"]
    assert [page["recogniser"] for page in pages] == ["own@1", "tiny@1", None]
    assert pages[0]["provenance"]["models"]["own@1"] == hashlib.sha256(capitals).hexdigest()
    assert system.processes("device") == devices


@pytest.mark.slow
def test_a_provider_with_two_methods_refuses_a_recogniser(make_system):
    system = make_system().serve()
    write_scan(system.inbox / "a.png", "First page")
    assert system.finish(system.submit(recogniser="historical")).pages.failed == 1
    assert "subclass ModelSession" in system.manifest()["a.png"]["error"]


def test_nothing_is_fetched_offline():
    with pytest.raises(EngineError, match="downloads are off"):
        recogniser_from("eslav", offline=True)
    with pytest.raises(UsageError, match="none of: eslav"):
        recogniser_from("no such thing", offline=True)
