"""DirectML needs Windows, so these tests stand at ONNX Runtime's boundary.

The provider's real options are recorded there, and then used to run the graphs on the processor.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from pagemill.engine import known
from pagemill.engine.providers import runtime
from pagemill.engine.selection import list_devices
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.engine.types import DeviceFault, EngineError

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
    width = known.line().shape[1]
    assert [session.get_inputs()[0].shape for session in boundary.sessions] == [
        [1, 1, *known.page().shape],
        [engine.batch_size(width), 1, LINE_HEIGHT, width],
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
