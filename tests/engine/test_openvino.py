import numpy as np

from pagemill.engine import self_test


def test_openvino_agrees_with_onnx_runtime(open_fast):
    ours, theirs = open_fast(provider="cpu"), open_fast(provider="openvino")
    difference = ours.detect(self_test.page()).astype(int) - theirs.detect(self_test.page())
    assert np.abs(difference).max() <= 1
    (expected,), (read,) = ours.recognise([self_test.line()]), theirs.recognise([self_test.line()])
    assert read.classes.tolist() == expected.classes.tolist()
