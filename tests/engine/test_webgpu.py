"""The real plugin on lavapipe, and pinning against a simulated Vulkan loader."""

import json
import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from pagemill.engine import self_test
from pagemill.engine.options import EngineOptions
from pagemill.engine.providers import vulkan, webgpu
from pagemill.engine.providers.memory import SpareMemory
from pagemill.engine.providers.webgpu_replay import can_replay
from pagemill.engine.selection import list_devices, open_engine
from pagemill.engine.types import EngineError
from pagemill.profiles import PROFILES

RADEON = vulkan.Adapter("Radeon", 2, 0x1002, 0x744C, "aa", "radv", "0000_03_00_0", 8192)
TWIN = replace(RADEON, uuid="bb", pci="0000_04_00_0")
INTEGRATED = vulkan.Adapter("Iris", 1, 0x8086, 0x46A6, "cc", "anv", "0000_00_02_0", 512)

# A process of its own, because the plugin keeps the Vulkan driver that it first saw.
READ_ON_WEBGPU = """
import json, pathlib, sys
from pagemill.engine import self_test
from pagemill.engine.providers import runtime
from pagemill.engine.options import EngineOptions
from pagemill.engine.selection import open_engine
from pagemill.profiles import PROFILES
from pagemill.recognisers import shipped_file

sessions, create = [], runtime.create
def recording(graph, options, *rest):
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    sessions.append(create(graph, options, *rest))
    return sessions[-1]
runtime.create = recording

models, cache = map(pathlib.Path, sys.argv[1:])
engine = open_engine(PROFILES["standard"], EngineOptions("webgpu", model_dir=models, cache_dir=cache))
(steps,) = engine.recognise([self_test.line()[:, ::-1]])
# A head reads alike as a recogniser of its own, and beside the profile's.
head = engine.add_recogniser(shipped_file("historical"))
(alone,) = engine.run(head.model, [self_test.line()[:, ::-1]])
assert alone.classes.any() and (alone.classes == steps.of_heads[0][0]).all()
parts = [part for session in sessions for part in session.get_provider_graph_assignment_info()]
print(json.dumps([sorted({p.ep_name for p in parts}), steps.classes.tolist(), steps.probabilities.tolist()]))
"""


@pytest.mark.slow
def test_webgpu_runs_every_operator_and_agrees_with_the_processor(
    lavapipe, python, model_dir, cache_dir, monkeypatch
):
    placed_on, classes, probabilities = json.loads(python(READ_ON_WEBGPU, model_dir, cache_dir))
    # The very graph that WebGPU ran.
    monkeypatch.setattr("pagemill.engine.providers.cpu._GOOD_WITH_TANH", ())
    cpu = open_engine(
        PROFILES["standard"],
        EngineOptions(provider="cpu", model_dir=model_dir, cache_dir=cache_dir, threads=1),
    )
    (expected,) = cpu.recognise([self_test.line()[:, ::-1]])
    assert placed_on == ["WebGpuExecutionProvider"]
    assert classes == expected.classes.tolist()
    np.testing.assert_allclose(probabilities, expected.probabilities, atol=1e-3)


REPLAY_ON_WEBGPU = (
    READ_ON_WEBGPU.partition("engine = ")[0]
    + """
from pagemill.engine.graphs.cache import DerivedCache
from pagemill.engine.models import Models
from pagemill.engine.providers import webgpu
from pagemill.engine.providers.webgpu_models import WebGpuModel
from pagemill.engine.providers.webgpu_replay import CallQueue, ReplayedModel

webgpu._register()
profile, line = PROFILES["standard"], self_test.line()[None, None]
found = {}
for model, variant, rows, widths in (
    (profile.recogniser, "webgpu", 48, (32, 64)),
    (profile.detector, "webgpu", 32, (64,)),
    (PROFILES["fast"].recogniser, "fp32", 48, (64,)),
):
    graph = Models(profile, models, DerivedCache(cache)).graph(model, variant)
    tensors = [line[..., :rows, start : start + width].copy() for start in (0, 60) for width in widths]
    replaying, plain = ReplayedModel(graph, CallQueue()), WebGpuModel(graph)
    # Each shape is started twice before any call is waited for.
    replayed = [[o.tolist() for o in wait()[0]] for wait in list(map(replaying.start, tensors))]
    encoded = [[o.tolist() for o in plain.run(tensor)] for tensor in tensors]
    assert replayed == encoded and encoded[0] != encoded[len(widths)]
    found[f"{model.task} {variant}"] = all(replaying.recordings.values())
print(json.dumps(found))
"""
)


@pytest.mark.slow
def test_commands_are_replayed_only_where_they_read_each_new_input(lavapipe, python, model_dir, cache_dir):
    if not can_replay():
        pytest.skip("this ONNX Runtime cannot bind WebGPU's buffers")
    # The plain graph ends in a copy, which a replay would leave out.
    expected = {"recognition webgpu": True, "detection webgpu": True, "recognition fp32": False}
    assert json.loads(python(REPLAY_ON_WEBGPU, model_dir, cache_dir)) == expected


ON_A_LARGE_CARD = (
    READ_ON_WEBGPU.partition("engine = ")[0]
    + """
from dataclasses import replace
from pagemill.engine.graphs.cache import DerivedCache
from pagemill.engine.models import Models
from pagemill.engine.provider import Limits
from pagemill.engine.providers import webgpu
from pagemill.engine.selection import find_devices

webgpu._SOFTWARE_BATCH_PIXELS = 96
profile, line = PROFILES["standard"], self_test.line()[None, None, :, :96].copy()
found = []
for name in ("cpu", "webgpu"):
    provider, (device,) = find_devices(name)
    own = Models(profile, models, DerivedCache(cache), may_round=name == "webgpu")
    session = provider.open(replace(device, memory_mb=24000), own, Limits(1))
    found.append(session.run(profile.recogniser, line)[0].tolist())
parts = [part for each in sessions[-2:] for part in each.get_provider_graph_assignment_info()]
placed_on = sorted({part.ep_name for part in parts})
print(json.dumps([placed_on, session.precision(profile.recogniser), session.queues_calls, *found]))
"""
)


@pytest.mark.slow
def test_a_large_card_queues_its_calls_and_reads_in_half_precision(lavapipe, python, model_dir, cache_dir):
    if not can_replay():
        pytest.skip("this ONNX Runtime cannot bind WebGPU's buffers")
    *how, expected, found = json.loads(python(ON_A_LARGE_CARD, model_dir, cache_dir))
    assert how == [["WebGpuExecutionProvider"], "fp16", True]
    assert found == expected and any(found[0])


@pytest.mark.parametrize(
    ("may_round", "refusal", "precision"),
    [
        (True, None, "fp16"),
        (False, None, "fp32"),
        (True, "Program Cast requires f16 but the device does not support it.", "fp32"),
    ],
)
def test_half_precision_needs_the_setting_and_the_device(monkeypatch, may_round, refusal, precision):
    class Replayed:
        def __init__(self, graph, queue):
            self.graph = graph

        def warm_up(self, shapes):
            if refusal and "fp16" in self.graph:
                raise RuntimeError(refusal)

        def start(self, tensor):
            return lambda: ([self.graph, np.ones((1, 1))], 0)

    monkeypatch.setattr(webgpu, "ReplayedModel", Replayed)
    monkeypatch.setattr(webgpu, "can_replay", lambda: True)
    profile = PROFILES["standard"]
    models = SimpleNamespace(profile=profile, may_round=may_round, graph=lambda model, variant: variant)
    session = webgpu._WebGpuSession(models, 14000, SpareMemory(None, 1200, 24000), warm=False)
    assert [session.precision(model) for model in profile.models] == ["fp32", precision]
    assert ("fp16" in session.run(profile.recogniser, None)[0]) == (precision == "fp16")


# One small tensor and no built-in page, since lavapipe takes seconds for a real shape.
TABLE_ON_WEBGPU = (
    READ_ON_WEBGPU.partition("engine = ")[0]
    + """
import numpy as np
from pagemill.engine import structure_check
from pagemill.engine.graphs.cache import DerivedCache
from pagemill.engine.models import Models
from pagemill.engine.provider import Limits
from pagemill.engine.selection import find_devices
from pagemill.profiles import TABLE_DETECTOR

tensor = np.pad(structure_check.table()[:50, :100].clip(1), ((0, 14), (0, 28)))[None, None]
outputs = []
for name in ("cpu", "webgpu"):
    provider, devices = find_devices(name)
    session = provider.open(devices[0], Models(PROFILES["fast"], models, DerivedCache(cache)), Limits(1))
    outputs.append(np.concatenate(session.run(TABLE_DETECTOR, tensor), axis=2).tolist())
print(json.dumps([sorted({p.ep_name for p in sessions[-1].get_provider_graph_assignment_info()}), *outputs]))
"""
)


@pytest.mark.slow
def test_webgpu_runs_all_of_table_transformer(lavapipe, python, table_model_dir, cache_dir):
    placed_on, expected, found = json.loads(python(TABLE_ON_WEBGPU, table_model_dir, cache_dir))
    assert placed_on == ["WebGpuExecutionProvider"]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_auto_passes_over_a_software_adapter(lavapipe, register, open_fast):
    register(cuda="Absent", directml="Absent")
    (device,) = list_devices("webgpu")
    assert device.name.startswith("llvmpipe")
    assert open_fast().trace[1].reason == "slower_than_cpu"
    assert [device.key for device in list_devices("auto")] == ["cpu"]


def test_a_software_adapter_must_be_asked_for(lavapipe, monkeypatch, open_fast):
    monkeypatch.delenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER")
    with pytest.raises(EngineError, match="adapter_unavailable"):
        open_fast(provider="webgpu")


@pytest.fixture
def host(monkeypatch):
    """A host with these cards, whose loader honours the bus filter only if it has Mesa's layer."""

    def build(*cards, layer):
        def adapters(filters=None):
            wanted = (filters or {}).get("DRI_PRIME") if layer else None
            return [card for card in cards if wanted in (None, f"pci-{card.pci}!")]

        monkeypatch.setattr(vulkan, "adapters", adapters)
        monkeypatch.setattr(webgpu, "_uses_vulkan", lambda: True)
        monkeypatch.setattr(webgpu, "_register", lambda: None)
        monkeypatch.setattr(webgpu, "_WebGpuSession", lambda *a, **k: os.environ.get("DRI_PRIME"))
        monkeypatch.delenv("DRI_PRIME", raising=False)
        return webgpu.WebGpuProvider()

    return build


def opened_under(provider, index):
    return provider.open(provider.devices()[index], None, webgpu.Limits())


def test_twin_cards_are_pinned_by_bus_address(host):
    provider = host(RADEON, TWIN, layer=True)
    assert [device.key for device in list_devices("webgpu")] == ["gpu-aa", "gpu-bb"]
    assert opened_under(provider, 1) == "pci-0000_04_00_0!"
    assert "DRI_PRIME" not in os.environ


def test_twins_that_no_filter_separates_get_one_worker(host, caplog):
    provider = host(RADEON, TWIN, layer=False)
    assert len(list_devices("webgpu")) == 1
    assert "tells these GPUs apart" in caplog.text
    with pytest.raises(EngineError, match="cannot be pinned to device 1"):
        opened_under(provider, 1)


def test_the_only_discrete_card_needs_no_filter(host, caplog):
    assert opened_under(host(RADEON, INTEGRATED, layer=False), 0) is None
    assert not caplog.text
