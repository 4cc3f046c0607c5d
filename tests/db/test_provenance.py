"""A result is credited to the models and the pipeline that read it, whatever runs later."""

import hashlib
import json
from dataclasses import replace

import pytest

from pagemill import profiles
from pagemill.db import documents, results
from pagemill.db.database import Store
from pagemill.export.verify import Checked, verify
from pagemill.request import ReadOptions
from pagemill.results import Provenance
from tests.db.test_released_stores import RELEASED, restore
from tests.support import mill
from tests.support.system import write_scan

TINY_DETECTOR = "193bab7a04fca699a6c82e6abb5b81bdb28177f0abd4062552b04908dafb19f8"
NEW_HASH = "ab" * 32


def upgrade(monkeypatch, pipeline):
    monkeypatch.setattr(profiles, "PIPELINE_VERSION", pipeline)
    for name, profile in profiles.PROFILES.items():
        detector = replace(profile.detector, graph=replace(profile.detector.graph, sha256=NEW_HASH))
        monkeypatch.setitem(profiles.PROFILES, name, replace(profile, detector=detector))


def test_outputs_credit_what_read_the_page(store, settings, tmp_path, monkeypatch):
    out, read_by = tmp_path / "out", profiles.PIPELINE_VERSION
    detector = profiles.PROFILES["standard"].detector.graph.sha256
    formats = ("json", "alto", "hocr", "page")
    leases = mill.read(store, settings, mill.scan(tmp_path / "a.pdf"), output=out, formats=formats)
    upgrade(monkeypatch, read_by + 1)
    mill.export(store, settings, leases)
    for file in out.iterdir():
        assert detector in file.read_text() and NEW_HASH not in file.read_text(), file.name
    assert mill.lines(out, settings)[0]["engines"][0]["pipeline"] == read_by
    assert f"pipeline={read_by};" in (out / "a.alto.xml").read_text()


def test_verify_accepts_outputs_of_other_models(store, settings, tmp_path, monkeypatch):
    mill.run(store, settings, mill.scan(tmp_path / "a.pdf"), output=tmp_path / "out")
    upgrade(monkeypatch, profiles.PIPELINE_VERSION)
    assert list(verify(str(tmp_path / "out"), settings, Checked(), inputs=True)) == []


def test_results_from_before_provenance_was_stored_get_that_of_their_time(settings, monkeypatch):
    saved = json.loads(RELEASED[0].read_bytes())
    restore(settings, "0005", saved["tables"])
    upgrade(monkeypatch, 99)
    with Store.open(settings) as store:
        listed = documents.listing(store, saved["finished_job"], limit=10)
        pages = [page for d in listed for page in results.finished_pages(store, d.id) if page.engine]
    facts = {(page.provenance.pipeline, page.provenance.models[0]) for page in pages}
    assert facts == {(1, ("PP-OCRv6_tiny_det_onnx", TINY_DETECTOR))}
    assert {page.provenance.precision for page in pages} == {None}


def test_a_checksum_covers_the_precision_only_where_one_was_recorded():
    facts = {"pipeline": 1, "models": {"a": "b"}}
    assert Provenance.from_json(facts).id == hashlib.sha256(b'[1, [["a", "b"]]]').hexdigest()[:16]
    assert len({Provenance.from_json(facts | {"precision": p}).id for p in (None, "fp32", "int8")}) == 3


@pytest.mark.slow
def test_a_job_that_asks_for_fp32_never_gets_a_rounded_result(make_system):
    system = make_system(provider="cpu", profile="standard", lanes=1)
    system.extra_env = {"VNNI": "1"}
    write_scan(system.inbox / "a.png", "First page")

    def page():
        return json.loads((system.out / "a.json").read_text())["pages"][0]

    system.serve().finish(system.submit(formats=["json", "alto"]))
    assert (page()["text"], page()["provenance"]["precision"]) == ("First page", "int8")
    assert "precision=int8;" in (system.out / "a.alto.xml").read_text()
    assert list(verify(str(system.out), system.settings, Checked(), inputs=False)) == []

    system.values["precision"] = "fp32"
    job = system.submit(formats=["json"])
    assert system.finish(job).pages.failed == 1
    assert "PAGEMILL_PRECISION=fp32" in json.dumps(system.manifest())

    system.worker.terminate()
    system.worker.wait()
    system.wait_ready(system.start("worker"))
    system.cli("retry", job)
    assert (system.finish(job).pages.reused, page()["provenance"]["precision"]) == (0, "fp32")


@pytest.mark.parametrize(
    ("profile", "key"),
    [
        ("fast", "7608816e71dec11def1f49902ef68267b16b42d73765747e0eadc5363f536a43"),
        ("standard", "e4b4d6df254f0e40da863ee3392326764b8c14a54eed4ad57653f6ce8e3b2341"),
        ("accurate", "669622b1e6b80ce14bacfa5d4e5b8956dd30eadee44e495280f9bd469b589418"),
        ("medium", "274863b88d857c4dec8f95136537e054a40d2c290d2a8dc5b9db175d3d58774e"),
    ],
)
def test_the_bytes_of_the_result_key(profile, key):
    """A change here makes every user's archive be read again. Only a new pin, head or pipeline may."""
    assert results.result_key("0" * 64, 7, profile, ReadOptions()).hex() == key
