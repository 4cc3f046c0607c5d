"""The derived graphs against the published ones, and their cache."""

import os

import numpy as np
import onnx
import pytest

from pagemill.engine import self_test
from pagemill.engine.batches import Strip
from pagemill.engine.graphs import derive
from pagemill.engine.graphs.cache import DerivedCache
from pagemill.engine.providers import runtime
from pagemill.profiles import PROFILES


@pytest.fixture(params=["fast", "accurate"])
def sources(request, model_dir):
    return [(model_dir / m.name / m.graph.name).read_bytes() for m in PROFILES[request.param].models]


def run(graph, tensor):
    session = runtime.create(graph, runtime.session_options(), "CPUExecutionProvider", {})
    return session.run(None, {session.get_inputs()[0].name: tensor})


def scanned(picture):
    """Two rows of grey, noisy paper with ink on the edges, where a wrong fold of the padding shows."""
    noise = np.random.default_rng(0).normal(20, 8, (2, 1, *picture.shape))
    return (np.roll(picture, -20, axis=1) * 0.7 + noise).clip(0, 255).astype(np.uint8)


def with_nan(source):
    model = onnx.load_from_string(source)
    last = [node for node in model.graph.node if node.op_type in ("MatMul", "ConvTranspose")][-1]
    (weights,) = (tensor for tensor in model.graph.initializer if tensor.name == last.input[1])
    values = onnx.numpy_helper.to_array(weights).copy()
    values.flat[0] = np.nan
    weights.CopyFrom(onnx.numpy_helper.from_array(values, weights.name))
    return model.SerializeToString()


def test_the_detector_gives_the_published_map(sources):
    grey = scanned(np.tile(self_test.line()[12:44, :256], (3, 1)))
    mean, std = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).reshape(2, 3, 1, 1)
    (expected,) = run(sources[0], ((grey / 255 - mean) / std).astype(np.float32))
    found, _ = run(derive.detector(sources[0]), grey)
    assert expected.max() > 0.5
    assert np.abs(found.reshape(expected.shape) - expected * 255).max() < 0.6


def test_the_recogniser_gives_the_published_best_classes(sources):
    grey = scanned(self_test.line())
    (expected,) = run(sources[1], np.repeat(grey / 127.5 - 1, 3, axis=1).astype(np.float32))
    graph = derive.recogniser(sources[1])
    classes, probabilities = run(graph, grey)
    assert classes.tolist() == expected.argmax(axis=2).tolist()
    np.testing.assert_allclose(probabilities, expected.max(axis=2), atol=1e-3)
    operators = {node.op_type for node in onnx.load_from_string(graph).graph.node}
    assert not operators & {"Erf", "Pow", "Identity", "BatchNormalization", "Shape"}


@pytest.mark.parametrize(
    ("variant", "tolerance"),
    [({"for_cuda": True}, 1e-3), ({"for_cuda": True, "half": True}, 0.03), ({"tanh": True}, 0.02)],
)
def test_the_variants_read_like_the_plain_graph(sources, variant, tolerance):
    grey = scanned(self_test.line())
    expected = run(derive.recogniser(sources[1]), grey)
    classes, probabilities = run(derive.recogniser(sources[1], **variant), grey)
    np.testing.assert_allclose(probabilities, expected[1], atol=tolerance)
    assert (classes == expected[0])[expected[1] > 0.55].all()


def test_the_last_projection_comes_after_the_pooling(model_dir):
    model = PROFILES["standard"].recogniser
    derived = derive.recogniser((model_dir / model.name / model.graph.name).read_bytes())
    nodes = onnx.load_from_string(derived).graph.node
    pooled = {node.output[0] for node in nodes if node.op_type == "AveragePool"}
    assert sorted(node.op_type for node in nodes if node.input[0] in pooled) == ["Add", "Conv"]


def test_a_nan_reaches_the_outputs(sources):
    grey = scanned(self_test.line()[:32, :64])
    assert np.isnan(run(derive.detector(with_nan(sources[0])), grey)[1]).any()
    assert np.isnan(run(derive.recogniser(with_nan(sources[1])), scanned(self_test.line()))[1]).any()


def test_an_entry_is_built_once_and_again_when_damaged(tmp_path):
    cache = DerivedCache(tmp_path)
    assert cache.get("graph", lambda: b"first") == cache.get("graph", lambda: b"second") == b"first"
    (path,) = cache.entries()
    for damage in (path.read_bytes()[:-1], b""):
        path.write_bytes(damage)
        assert cache.get("graph", lambda: b"again") == b"again"


def test_the_least_recently_used_entry_goes_at_the_cap(tmp_path):
    cache = DerivedCache(tmp_path, max_bytes=250)
    for age, name in enumerate(["used", "unused"]):
        cache.write(name, bytes(100))
        os.utime(cache.folder / name, (age, age))
    cache.read("used")
    cache.write("new", bytes(100))
    assert {path.name for path in cache.entries()} == {"used", "new"}


def test_a_cache_that_cannot_be_written_only_warns(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert DerivedCache(tmp_path / "file").get("graph", lambda: b"built") == b"built"
    assert "PAGEMILL_CACHE_DIR" in caplog.text


@pytest.mark.parametrize("for_cuda", [False, True])
def test_a_line_in_a_strip_reads_as_it_does_alone_wherever_it_lies(sources, for_cuda):
    long = scanned(np.tile(self_test.line(), 4))[0, 0]
    lines = [long[:, 40 : 40 + width] for width in (96, 1216, 320)]
    strip = Strip(4, 1952)
    graph, alone = (
        derive.recogniser(sources[1], strip=strip, for_cuda=for_cuda),
        derive.recogniser(sources[1]),
    )
    classes, probabilities = run(graph, strip.tensor(lines))
    for row, line in enumerate(lines):
        (best,), (sure,) = run(alone, line[None, None])
        assert classes[row, : len(best)].tolist() == best.tolist()
        np.testing.assert_allclose(probabilities[row, : len(best)], sure, atol=1e-3)
    _, moved = run(graph, strip.tensor([255 - lines[2], lines[2], lines[0], lines[0][::-1]]))
    assert moved[[1, 2]].tolist() == probabilities[[2, 0]].tolist()
