"""INT8 on the processor. Its sums are exact without VNNI too, so these tests run on any."""

from contextlib import closing
from itertools import groupby

import numpy as np
import onnx
import pytest

from pagemill.diagnostics.pages import built_in
from pagemill.engine import self_test
from pagemill.engine.inference import WithRecogniser
from pagemill.engine.options import EngineOptions
from pagemill.engine.providers import cpu
from pagemill.engine.selection import open_engine
from pagemill.ocr.pipeline import read_page
from pagemill.profiles import FEATURE_MODEL, PROFILES
from tests.training.made import head_that_writes


@pytest.fixture
def opened(model_dir, cache_dir, monkeypatch, request):
    def engine(profile="standard", precision="auto", vnni=True):
        monkeypatch.setattr(cpu, "has_vnni", lambda: vnni)
        options = EngineOptions("cpu", None, model_dir, cache_dir, threads=1, precision=precision)
        made = open_engine(PROFILES[profile], options)
        request.addfinalizer(made.close)
        return made

    return engine


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({}, "int8"),
        ({"vnni": False}, "fp32"),
        ({"precision": "fp32"}, "fp32"),
        ({"profile": "accurate"}, "fp32"),
        ({"profile": "fast"}, "fp32"),
    ],
)
def test_an_engine_says_the_precision_of_the_graph_that_it_loaded(opened, asked, expected):
    engine = opened(**asked)
    assert engine.config.precision == expected
    assert any(name.endswith("-int8") for name in engine.graph_ids) == (expected == "int8")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [("avx2 avx512f", False), ("avx2 avx_vnni", True), ("avx512_vnni amx_int8", True)],
)
def test_vnni_is_told_by_the_processors_flags(monkeypatch, flags, expected):
    monkeypatch.setattr(cpu, "_cpuinfo", lambda field: flags)
    assert cpu.has_vnni.__wrapped__() == expected


def test_no_two_products_can_saturate_sixteen_bits(opened):
    models = opened()._models
    graph = onnx.load_from_string(models.graph(models.profile.recogniser, "int8")).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    weights = [constants[node.input[1]] for node in graph.node if node.op_type == "MatMulIntegerToFloat"]
    assert len(weights) == 26
    assert all(255 * np.abs(matrix[::2].astype(int) + matrix[1::2]).max() < 2**15 for matrix in weights)


def test_the_shipped_heads_read_as_in_single_precision(opened):
    (rounded,), (exact,) = (opened(precision=p).recognise([self_test.line()]) for p in ("auto", "fp32"))
    for found, expected in zip(rounded.of_heads[0], exact.of_heads[0], strict=True):
        assert written(found) == written(expected)


def test_a_trained_head_reads_in_int8_and_features_stay_in_single_precision(opened, model_dir):
    engine, line = opened(), self_test.line()
    added = engine.add_recogniser(head_that_writes(model_dir, engine.config.alphabet, str.upper))
    runner = WithRecogniser(engine, added)
    text = "".join(added.alphabet[index] for index in written(runner.recognise([line])[0].classes))
    assert (text.strip(), runner.config.precision) == (self_test.TEXT.upper(), "int8")
    (found,), (expected,) = (e.run(FEATURE_MODEL, [line]) for e in (engine, opened(precision="fp32")))
    np.testing.assert_array_equal(found.features, expected.features)


@pytest.mark.slow
def test_the_pages_of_qualify_have_the_text_of_single_precision(opened):
    def texts(engine):
        with closing(engine):
            return [read_page(page, engine, engine.profile).text for page in built_in().values()]

    assert texts(opened()) == texts(opened(precision="fp32"))


def written(classes):
    return [index for index, _ in groupby(classes.tolist()) if index]
