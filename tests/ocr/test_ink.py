import cv2
import numpy as np
import pytest

from pagemill.ocr.detection.ink import measure_marks


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (57, 83)])
@pytest.mark.parametrize("inked", [0, 0.1, 0.4, 1])
def test_marks_measure_as_opencv_measures_them(shape, inked):
    mask = (np.random.default_rng(0).random(shape) < inked).astype(np.uint8)
    assert measure_marks(mask).tolist() == cv2.connectedComponentsWithStats(mask)[2][1:].tolist()
