import pickle
import shutil
import time

import pytest

from pagemill.engine import calibration
from pagemill.engine.selection import list_devices
from pagemill.engine.types import EngineError
from pagemill.errors import UsageError
from tests.engine import providers


@pytest.fixture
def auto(open_fast, register, tmp_path, monkeypatch):
    """Open with `auto`, given what stands in for CUDA and how long a page takes on it."""
    measured = []

    def prepare(cuda, seconds=0.001):
        def page_seconds(engine):
            measured.append(engine.device.provider)
            return seconds if engine.device.hardware_gpu else 1

        register(cuda=cuda, webgpu="Absent", directml="Absent", other="Gpu")
        monkeypatch.setattr(calibration, "page_seconds", page_seconds)
        return lambda **options: open_fast(cache_dir=tmp_path / "cache", **options)

    prepare.measured = measured
    return prepare


def outcomes(trace):
    return [(entry.provider, entry.outcome, entry.reason) for entry in trace]


def test_auto_takes_a_fast_gpu_and_measures_it_once(auto):
    open_auto = auto("Gpu")
    first, second = open_auto(), open_auto()
    assert outcomes(first.trace) == outcomes(second.trace) == [("cuda", "selected", None)]
    assert auto.measured == ["cuda", "cpu"]


@pytest.mark.parametrize(
    ("cuda", "reason"),
    [
        ("Absent", "adapter_unavailable"),
        ("FullGpu", "device_memory_insufficient"),
        ("MisreadingGpu", "output_check_failed"),
        ("BlindGpu", "output_check_failed"),
    ],
)
def test_auto_moves_on_for_typed_reasons_and_an_explicit_provider_does_not(auto, cuda, reason):
    open_auto = auto(cuda)
    assert outcomes(open_auto().trace) == [
        ("cuda", "skipped", reason),
        ("webgpu", "skipped", "adapter_unavailable"),
        ("directml", "skipped", "adapter_unavailable"),
        ("cpu", "selected", None),
    ]
    with pytest.raises(EngineError, match=reason) as caught:
        open_auto(provider="cuda")
    assert outcomes(caught.value.trace) == [("cuda", "fatal", reason)]


@pytest.mark.parametrize(
    ("cuda", "reason"),
    [
        ("CrashingGpu", "unrecoverable_load_failed"),
        ("NoSuchClass", "package_corrupt"),
        ("Stranger", "provider_abi_mismatch"),
    ],
)
def test_auto_stops_at_anything_else_whatever_the_message_says(auto, cuda, reason):
    with pytest.raises(EngineError) as caught:
        auto(cuda)()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.reason, copy.exit_code, str(copy)) == (reason, 3, str(caught.value))
    assert outcomes(copy.trace) == [("cuda", "fatal", reason)]


def test_a_slow_gpu_is_left_alone_for_a_week_unless_it_is_named(auto, monkeypatch):
    open_auto, claimed = auto("Gpu", seconds=100), []
    for _ in range(2):
        engine = open_auto(claim=lambda device: claimed.append(device.key))
        assert engine.trace[0].reason == "slower_than_cpu"
    assert claimed == ["gpu-0", "cpu", "cpu"]
    assert open_auto(provider="cuda").device.key == "gpu-0"
    later = time.time() + 8 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    open_auto()
    assert auto.measured == ["cuda", "cpu"] * 2


def test_a_new_driver_is_measured_again(auto, monkeypatch):
    open_auto = auto("Gpu")
    device = open_auto().device
    updated = type(device)(**vars(device) | {"driver": "newer"})
    monkeypatch.setattr(providers.Gpu, "devices", lambda self: [updated])
    open_auto()
    assert auto.measured == ["cuda", "cpu"] * 2


def test_real_calibration_reports_both_rates(open_fast):
    engine = open_fast(provider="cpu")
    assert "pages/s, against" in calibration.compare(engine, engine).detail


def test_a_refused_claim_passes_through_before_anything_loads(auto):
    def refuse(device):
        raise BlockingIOError(device.key)

    with pytest.raises(BlockingIOError, match="gpu-1"):
        auto("CrashingGpu")(device=1, claim=refuse)


def test_a_missing_device_names_those_that_exist(open_fast):
    with pytest.raises(EngineError, match="no device 5, only 0"):
        open_fast(provider="cpu", device=5)


def test_an_unknown_provider_is_a_usage_error(open_fast):
    with pytest.raises(UsageError, match="auto, cuda, webgpu, directml, cpu"):
        open_fast(provider="tpu")


def test_a_damaged_model_stops_selection_although_its_graph_is_cached(open_fast, model_dir, tmp_path):
    open_fast(provider="cpu")
    folder = shutil.copytree(
        model_dir, tmp_path / "models", ignore=shutil.ignore_patterns("*small*", "table*")
    )
    (folder / "PP-OCRv6_tiny_rec_onnx" / "inference.onnx").write_bytes(b"damaged")
    with pytest.raises(EngineError) as caught:
        open_fast(model_dir=folder)
    assert outcomes(caught.value.trace) == [("auto", "fatal", "artifact_hash_mismatch")]


def test_workers_go_to_the_discrete_gpus_of_the_first_provider_that_has_any(register):
    register(cuda="Absent", webgpu="Gpu")
    assert [device.key for device in list_devices("auto")] == ["gpu-0", "gpu-1"]
    assert [device.key for device in list_devices("cpu")] == ["cpu"]


def test_gpus_that_cannot_be_told_apart_get_one_worker(register, caplog):
    register(cuda="UnpinnableGpu")
    assert [device.index for device in list_devices("cuda")] == [0]
    assert "the cards are twins" in caplog.text


def test_types_and_registry_load_no_native_library(python):
    loaded = python("import sys, pagemill.engine.types, pagemill.engine.registry; print(*sys.modules)")
    assert not {"numpy", "onnxruntime", "cv2", "huggingface_hub"} & set(loaded.split())


def test_a_warm_start_parses_neither_onnx_nor_yaml(open_fast, python, model_dir, cache_dir):
    open_fast(provider="cpu")
    code = """
import pathlib, sys
from pagemill.engine.options import EngineOptions
from pagemill.engine.selection import open_engine
from pagemill.profiles import PROFILES
models, cache = map(pathlib.Path, sys.argv[1:])
open_engine(PROFILES["fast"], EngineOptions(provider="cpu", model_dir=models, cache_dir=cache))
print(*sys.modules)
"""
    assert not {"onnx", "yaml", "huggingface_hub"} & set(python(code, model_dir, cache_dir).split())
