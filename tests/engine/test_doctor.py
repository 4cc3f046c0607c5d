import pytest
import typer
from typer.testing import CliRunner

from pagemill.cli.doctor import doctor
from pagemill.engine.providers import runtime
from pagemill.engine.types import EngineError
from pagemill.errors import StartError


@pytest.fixture
def run_doctor(model_dir, cache_dir, monkeypatch):
    monkeypatch.setenv("PAGEMILL_CACHE_DIR", str(cache_dir))
    monkeypatch.setenv("PAGEMILL_HOME", str(cache_dir / "home"))
    app = typer.Typer()
    app.command()(doctor)
    return lambda *flags: CliRunner().invoke(app, ["--profile", "fast", "--models", str(model_dir), *flags])


def test_doctor_shows_versions_devices_models_and_the_trace(run_doctor):
    result = run_doctor("--provider", "cpu")
    assert result.exit_code == 0, result.stdout
    for expected in ("onnxruntime", "cpu 0: ", "directml", "tiny_rec_onnx: ok", "entries", "selected"):
        assert expected in result.stdout


def test_doctor_reports_an_unusable_provider_after_everything_else(run_doctor, register):
    register(cuda="Absent")
    result = run_doctor("--provider", "cuda")
    assert isinstance(result.exception, StartError)
    assert "cpu 0: " in result.stdout
    assert "cuda: fatal: adapter_unavailable" in result.stdout


def test_clashing_runtime_packages_are_named(run_doctor, open_fast, tmp_path, monkeypatch):
    for name in ("onnxruntime", "onnxruntime-gpu"):
        package = tmp_path / f"{name.replace('-', '_')}-1.dist-info"
        package.mkdir()
        (package / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(runtime.onnxruntime(), "get_available_providers", lambda: ["CPUExecutionProvider"])
    assert "onnxruntime and onnxruntime-gpu overwrite" in str(run_doctor("--provider", "cpu").exception)
    with pytest.raises(EngineError, match="package_corrupt"):
        open_fast()
