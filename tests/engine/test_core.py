import numpy as np
import pytest

from pagemill.engine import self_test
from pagemill.engine.core import Engine
from pagemill.engine.provider import Limits
from pagemill.engine.providers.cpu import CpuProvider
from pagemill.engine.shapes import DETECTOR_SHAPES, LINE_HEIGHT, LINE_WIDTHS, PIXELS_PER_STEP
from pagemill.engine.types import DeviceFault, UnsupportedModelError
from pagemill.profiles import PROFILES
from tests.engine.providers import Wrapper


@pytest.fixture(scope="module")
def cpu(open_fast):
    return open_fast(provider="cpu")


@pytest.fixture
def session(cpu, fast_models):
    return Wrapper(CpuProvider().open(cpu.device, fast_models, Limits(threads=1)))


@pytest.fixture
def engine(cpu, session, fast_models):
    return Engine(session, cpu.device, fast_models)


def line(width, shift=0):
    return np.tile(np.roll(self_test.line(), shift, axis=1), 20)[:, :width]


def test_every_shape_runs(cpu):
    for shape in DETECTOR_SHAPES:
        assert cpu.detect(np.full(shape, 255, np.uint8)).shape == shape
    read = cpu.recognise([line(width) for width in LINE_WIDTHS])
    assert [len(steps.classes) * PIXELS_PER_STEP for steps in read] == list(LINE_WIDTHS)
    assert cpu.recognise([]) == []


def test_lines_are_batched_by_width_and_read_as_if_alone(cpu, engine, session):
    narrow, wide = LINE_WIDTHS[:2]
    lines = [line(width, 20 * n) for n, width in enumerate([narrow, wide, narrow, narrow, narrow])]
    for together, alone in zip(engine.recognise(lines), cpu.recognise(lines), strict=True):
        assert together.classes.tolist() == alone.classes.tolist()
        np.testing.assert_allclose(together.probabilities, alone.probabilities, atol=1e-4)
    assert session.shapes == [(3, 1, LINE_HEIGHT, width) for width in (narrow, narrow, wide)]


def test_another_model_is_loaded_into_the_same_engine(cpu):
    (found,) = cpu.run(PROFILES["accurate"].detector, [self_test.page()])
    assert found.max() > 200 and (found != cpu.detect(self_test.page())).any()


def test_a_two_model_provider_refuses_another_model_and_goes_on(engine):
    with pytest.raises(UnsupportedModelError, match=r"cpu runs only .* not PP-OCRv6_small_det_onnx"):
        engine.run(PROFILES["accurate"].detector, [self_test.page()])
    engine.check()


def test_a_callers_mistake_is_not_the_devices_fault(engine):
    narrow, wide = map(line, LINE_WIDTHS[:2])
    for batch in ([], [narrow] * 4, [narrow, wide], [narrow[:, 1:]], [narrow.astype(np.float32)]):
        with pytest.raises(ValueError, match="shapes"):
            engine.run_batch(engine.profile.recogniser, batch)
    with pytest.raises(ValueError, match="det_onnx takes"):
        engine.detect(narrow)
    engine.close()
    with pytest.raises(ValueError, match="closed"):
        engine.check()


@pytest.mark.parametrize(
    ("call", "field", "value", "kind"),
    [
        ("detect", "witness", np.nan, "non_finite"),
        ("detect", "witness", 0, "wrong_output"),
        ("detect", "map", 255, "wrong_output"),
        ("recognise", "probabilities", np.inf, "non_finite"),
        ("recognise", "probabilities", 0, "wrong_output"),
        ("recognise", "probabilities", 2, "wrong_output"),
        ("recognise", "classes", 10**6, "wrong_output"),
        ("recognise", "classes", -1, "wrong_output"),
    ],
)
def test_impossible_output_is_a_fault(engine, session, call, field, value, kind):
    def spoil(tensor):
        result = getattr(session.inner, call)(tensor)
        getattr(result, field)[...] = value
        return result

    setattr(session, call, spoil)
    with pytest.raises(DeviceFault) as caught:
        engine.check()
    assert caught.value.kind == kind


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (RuntimeError("CUDA failure 2: out of memory"), "out_of_memory"),
        (MemoryError(), "out_of_memory"),
        (RuntimeError("Device is lost"), "lost"),
        (DeviceFault("hang", "no answer"), "hang"),
    ],
)
def test_a_providers_exception_is_a_typed_fault(engine, session, error, kind):
    def fail(tensor):
        raise error

    session.recognise = fail
    with pytest.raises(DeviceFault) as caught:
        engine.recognise([self_test.line()])
    assert caught.value.kind == kind
