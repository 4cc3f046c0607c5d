import numpy as np
import pytest

from pagemill.engine import self_test, structure_check
from pagemill.ocr.structure.tables.proposals import recognise_tables


def test_openvino_agrees_with_onnx_runtime(open_fast):
    ours, theirs = open_fast(provider="cpu"), open_fast(provider="openvino")
    difference = ours.detect(self_test.page()).astype(int) - theirs.detect(self_test.page())
    assert np.abs(difference).max() <= 1
    (expected,), (read,) = ours.recognise([self_test.line()]), theirs.recognise([self_test.line()])
    assert read.classes.tolist() == expected.classes.tolist()


@pytest.mark.slow
def test_openvino_finds_the_same_grid(open_fast, table_model_dir):
    (ours,), (theirs,) = (
        recognise_tables([structure_check.table()], open_fast(provider=name)) for name in ("cpu", "openvino")
    )
    np.testing.assert_allclose(theirs.rows, ours.rows, atol=0.1)
    np.testing.assert_allclose(theirs.columns, ours.columns, atol=0.1)
