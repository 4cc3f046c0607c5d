"""DirectML needs Windows, so these tests stand at ONNX Runtime's boundary.

The provider's real options are recorded there, and then used to run the graphs on the processor.
"""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import onnx
import pytest

from pagemill.engine import self_test, structure_check
from pagemill.engine.options import EngineOptions
from pagemill.engine.providers import runtime
from pagemill.engine.selection import list_devices, open_engine
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.engine.structure_inputs import table_input
from pagemill.engine.types import DeviceFault, EngineError, UnsupportedModelError
from pagemill.profiles import PROFILES, TABLE_DETECTOR, TABLE_RECOGNISER
from tests.engine.directml_operators import TABLE

DML = "DmlExecutionProvider"
ort = runtime.onnxruntime()


def adapter(number, name, vendor, megabytes, discrete):
    facts = {
        "DxgiAdapterNumber": str(number),
        "Description": name,
        "LUID": str(7000 + number),
        "DxgiVideoMemory": f"{megabytes} MB",
        "Discrete": str(int(discrete)),
    }
    hardware = SimpleNamespace(type=ort.OrtHardwareDeviceType.GPU, vendor_id=vendor, metadata=facts)
    return SimpleNamespace(ep_name=DML, device=hardware)


@pytest.fixture
def boundary(monkeypatch):
    seen = SimpleNamespace(sessions=[], provider=DML, error=None, running=threading.Lock())

    class Session(ort.InferenceSession):
        def __init__(self, graph, options, providers, **keywords):
            super().__init__(graph, options, providers=["CPUExecutionProvider"], **keywords)
            self.options, self.asked, self.keywords = options, providers, keywords
            self.graph = graph
            seen.sessions.append(self)

        def get_providers(self):
            return [seen.provider]

        def run(self, *arguments):
            if seen.error:
                raise seen.error
            assert seen.running.acquire(blocking=False), "two calls at once"
            try:
                return super().run(*arguments)
            finally:
                seen.running.release()

    adapters = [
        adapter(0, "Integrated", 0x8086, 128, discrete=False),
        adapter(1, "Discrete", 0x1002, 8192, discrete=True),
        adapter(2, "Microsoft Basic Render Driver", 0x1414, 0, discrete=False),
    ]
    monkeypatch.setattr(ort, "get_available_providers", lambda: [DML, "CPUExecutionProvider"])
    monkeypatch.setattr(ort, "get_ep_devices", lambda: adapters)
    monkeypatch.setattr(ort, "InferenceSession", Session)
    return seen


def test_discrete_adapters_come_first_and_software_ones_never(boundary):
    assert [(d.index, d.key) for d in list_devices("directml")] == [(1, "luid-7001"), (0, "luid-7000")]


@pytest.mark.parametrize(("device", "device_id"), [(None, "1"), (0, "0")])
def test_sessions_are_pinned_sequential_and_of_fixed_shape(boundary, open_fast, device, device_id):
    engine = open_fast(provider="directml", device=device)
    for session in boundary.sessions:
        assert session.asked == [(DML, {"device_id": device_id})]
        assert not session.options.enable_mem_pattern
        assert session.options.execution_mode == ort.ExecutionMode.ORT_SEQUENTIAL
        assert session.keywords == {"enable_fallback": 0}
    width = self_test.line().shape[1]
    assert [session.get_inputs()[0].shape for session in boundary.sessions] == [
        [1, 1, *self_test.page().shape],
        [engine.batch_size(engine.profile.recogniser, (LINE_HEIGHT, width)), 1, LINE_HEIGHT, width],
    ]


def test_calls_never_overlap_and_a_removed_device_is_reported(boundary, open_fast):
    engine = open_fast(provider="directml", vram_mb=1500)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: engine.check(), range(3)))
    boundary.error = RuntimeError("887A0005 The GPU device instance has been suspended")
    with pytest.raises(DeviceFault, match="lost"):
        engine.check()
    assert len(boundary.sessions) == 2


def test_a_session_that_fell_back_to_the_processor_is_refused(boundary, open_fast):
    boundary.provider = "CPUExecutionProvider"
    with pytest.raises(EngineError, match="unrecoverable_load_failed"):
        open_fast(provider="directml")


def test_too_little_memory_is_found_before_anything_loads(boundary, open_fast):
    with pytest.raises(EngineError, match="device_memory_insufficient"):
        open_fast(provider="directml", vram_mb=300)
    assert not boundary.sessions


def unregistered(model):
    """The operators that DirectML lacks, at the version and for the types that the model uses."""
    registered = json.loads(TABLE.read_text())
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {v.name: v.type.tensor_type.elem_type for v in (*graph.input, *graph.value_info, *graph.output)}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    for node in graph.node:
        if node.domain:
            version, formal = opsets[node.domain], []
        else:
            schema = onnx.defs.get_schema(node.op_type, opsets[""])
            version = schema.since_version
            formal = [
                *zip(schema.inputs, node.input, strict=False),
                *zip(schema.outputs, node.output, strict=False),
            ]
        key = f"{node.domain}:{node.op_type}:{version}"
        if key not in registered:
            yield key
            continue
        for parameter, tensor in formal:
            if types.get(tensor) and parameter.type_str in registered[key]:
                kind = onnx.TensorProto.DataType.Name(types[tensor]).lower()
                if kind not in registered[key][parameter.type_str]:
                    yield f"{key} on {kind}"


@pytest.mark.parametrize("profile", ["fast", "accurate"])
def test_directml_registers_every_operator_of_its_graphs(boundary, model_dir, cache_dir, tmp_path, profile):
    open_engine(
        PROFILES[profile],
        EngineOptions(provider="directml", model_dir=model_dir, cache_dir=cache_dir, vram_mb=1500),
    )
    for session in boundary.sessions[:2]:
        assert set(unregistered(onnx.load_from_string(session.graph))) == set()
        # The runtime's first rewrites come before placement. One turns an unfused GELU into opset 20's.
        session.options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        session.options.optimized_model_filepath = str(tmp_path / "rewritten.onnx")
        ort.InferenceSession(session.graph, session.options, providers=None)
        assert set(unregistered(onnx.load(tmp_path / "rewritten.onnx"))) == set()


@pytest.mark.slow
def test_directml_registers_table_transformers_operators_and_loads_what_fits(
    boundary, open_fast, table_model_dir, tmp_path
):
    engine, inputs = open_fast(provider="directml", vram_mb=3600), [table_input(structure_check.table())]
    engine.run(TABLE_RECOGNISER, inputs)
    session = boundary.sessions[-1]
    assert session.get_inputs()[0].shape == [1, 1, *inputs[0].shape]
    session.options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    session.options.optimized_model_filepath = str(tmp_path / "rewritten.onnx")
    ort.InferenceSession(session.graph, session.options, providers=None)
    assert set(unregistered(onnx.load(tmp_path / "rewritten.onnx"))) == set()

    with pytest.raises(UnsupportedModelError, match=r"does not fit.*3600 MB.*PAGEMILL_VRAM_MB"):
        engine.run(TABLE_DETECTOR, inputs)
    engine.check()


def test_telemetry_is_turned_off_by_the_call_that_windows_needs(monkeypatch):
    calls = []
    monkeypatch.setattr(ort, "disable_telemetry_events", lambda: calls.append("off"))
    runtime.onnxruntime()
    assert calls
