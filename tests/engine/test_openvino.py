import numpy as np

from pagemill.engine import known


def test_openvino_agrees_with_onnx_runtime(open_fast):
    ours, theirs = open_fast(provider="cpu"), open_fast(provider="openvino")
    difference = ours.detect(known.page()).astype(int) - theirs.detect(known.page())
    assert np.abs(difference).max() <= 1
    (expected,), (read,) = ours.recognise([known.line()]), theirs.recognise([known.line()])
    assert read.classes.tolist() == expected.classes.tolist()
