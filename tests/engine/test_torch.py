"""The torch provider on its CPU device, and the graphs that it would run on a GPU."""

import numpy as np
import pytest

from pagemill.engine import self_test
from pagemill.engine.batches import Strip
from pagemill.engine.graphs import derive
from pagemill.engine.options import EngineOptions
from pagemill.engine.selection import open_engine
from pagemill.engine.types import UnsupportedModelError
from pagemill.profiles import PROFILES, TABLE_RECOGNISER
from tests.engine.test_graphs import run, scanned

torch = pytest.importorskip("torch", reason="needs pagemill[torch]")


def run_in_torch(graph, tensor, traced=False):
    from pagemill.engine.providers.torch_graph import to_module

    module = torch.compile(to_module(graph, torch.device("cpu")), backend="eager", disable=not traced)
    return [output.numpy() for output in module(torch.tensor(tensor))]


def source(model_dir, model):
    return (model_dir / model.name / model.graph.name).read_bytes()


def engine_on(provider, profile, model_dir):
    return open_engine(PROFILES[profile], EngineOptions(provider, model_dir=model_dir, threads=1))


@pytest.mark.parametrize("profile", ["fast", "accurate"])
def test_it_finds_and_reads_what_onnx_runtime_does(profile, model_dir):
    ours, theirs = (engine_on(provider, profile, model_dir) for provider in ("torch", "cpu"))
    assert ours.device.provider == "torch"
    page, line = scanned(self_test.page())[0, 0], scanned(self_test.line())[0, 0]
    assert np.abs(ours.detect(page).astype(int) - theirs.detect(page)).max() <= 1
    (found,), (expected,) = ours.recognise([line]), theirs.recognise([line])
    assert found.classes.tolist() == expected.classes.tolist()
    np.testing.assert_allclose(found.probabilities, expected.probabilities, atol=0.02)


@pytest.mark.parametrize("traced", [False, True])
def test_it_runs_the_strips_of_a_gpu(model_dir, traced):
    strip, line = Strip(3, 1216), scanned(self_test.line())[0, 0]
    graph = derive.recogniser(source(model_dir, PROFILES["standard"].recogniser), strip=strip)
    tensor = strip.tensor([line[:, :96], line])
    (classes, probabilities), expected = run_in_torch(graph, tensor, traced), run(graph, tensor)
    assert classes.tolist() == expected[0].tolist()
    np.testing.assert_allclose(probabilities, expected[1], atol=1e-3)


@pytest.mark.slow
def test_table_transformer_passes_its_check(model_dir):
    image = np.full(TABLE_RECOGNISER.shapes[0], 255, np.uint8)
    (found,) = engine_on("torch", "fast", model_dir).run(TABLE_RECOGNISER, [image])
    (expected,) = engine_on("cpu", "fast", model_dir).run(TABLE_RECOGNISER, [image])
    np.testing.assert_allclose(found.boxes, expected.boxes, atol=1e-3)


def test_a_graph_with_an_operator_that_it_lacks_is_refused_by_name():
    from onnx import helper

    graph = helper.make_graph([helper.make_node("Acos", ["pixels"], ["angle"])], "", [], [])
    with pytest.raises(UnsupportedModelError, match="Acos"):
        run_in_torch(helper.make_model(graph).SerializeToString(), np.zeros(1, np.uint8))
