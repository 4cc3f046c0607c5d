"""Jobs whose structure models are slow to come, cannot be had, or are refused."""

import json

import pytest

from pagemill.profiles import PROFILES
from tests.support.hub import local_hub
from tests.support.system import write_scan


@pytest.fixture
def bare_folder(model_dir, tmp_path):
    """A model folder with the `fast` profile alone."""
    (folder := tmp_path / "models").mkdir()
    for model in PROFILES["fast"].models:
        (folder / model.name).symlink_to(model_dir / model.name)
    return folder


def make_with(make_system, folder, **settings):
    system = make_system(**settings)
    system.values["model_dir"] = folder
    write_scan(system.inbox / "a.tif", "First page", "Second page")
    return system


def attempts(system):
    return system.rows("SELECT kind, charged FROM attempts")


def test_run_stops_before_it_starts_anything_if_a_model_is_missing(make_system, bare_folder):
    system = make_with(make_system, bare_folder)
    said = system.cli(
        "run", system.inbox, "-o", system.out, "--structure", "tables", "--offline", code=3
    ).stderr
    assert "models_unavailable" in said and "models pull --structure tables" in said
    assert not system.settings.home.exists()


@pytest.mark.slow
def test_a_provider_with_two_methods_fails_each_page_once_and_downloads_nothing(make_system, bare_folder):
    system = make_with(make_system, bare_folder, offline=True).serve()
    assert system.finish(system.submit(structure="tables")).pages.failed == 2
    assert attempts(system) == [("model_unsupported", False)] * 2
    assert "subclass ModelSession" in system.manifest()["a.tif"]["error"]


@pytest.mark.slow
def test_neither_a_slow_hub_nor_a_refusal_is_blamed_on_the_device(make_system, bare_folder, table_model_dir):
    system = make_with(make_system, bare_folder, provider="cpu", device_timeout_seconds=12)
    # It has no layout model, and takes longer than the device's deadline to send the first of the others.
    with local_hub(table_model_dir) as hub:
        hub.delays, system.extra_env = [13], {"HF_ENDPOINT": hub.url, "HF_TOKEN": "hf_for_tests"}
        job = system.serve().submit(structure="layout")
        assert system.finish(job).pages.failed == 2
    assert len(hub.starts) == 2 and attempts(system) == [("models_unavailable", False)] * 2
    assert "answered 403 for PaddlePaddle/PP-DocLayoutV3" in system.manifest()["a.tif"]["error"]

    system.cli("retry", job, "--structure", "tables", "--wait")
    first, _ = json.loads((system.out / "a.json").read_text())["pages"]
    assert first["text"] == "First page"
    assert list(first["provenance"]["models"]) == [m.name for m in PROFILES["fast"].models_with("tables")]
    assert not system.rows("SELECT kind FROM device_events")
    system.cli("verify", system.out)
