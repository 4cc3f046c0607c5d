"""A second try in single precision for what overflows in half."""

import numpy as np
import pytest

from pagemill.engine.provider import LoadedModel
from pagemill.engine.providers.overflow import HalfPrecision


class Overflowing(LoadedModel):
    """Answers with the precision as the class. In half precision, a white row overflows."""

    def __init__(self, bits, overflow=np.nan):
        self.bits, self.overflow = bits, overflow

    def run(self, tensor):
        probabilities = np.ones((len(tensor), 12), np.float32)
        probabilities[tensor.all(axis=(1, 2, 3)) & (self.bits == 16), 5] = self.overflow
        return [np.full(probabilities.shape, self.bits, np.int32), probabilities]


@pytest.mark.parametrize("overflow", [np.nan, 0])
def test_only_a_line_that_overflows_is_read_again_in_single_precision(overflow):
    loads = []
    model = HalfPrecision(Overflowing(16, overflow), lambda: loads.append(32) or Overflowing(32))
    tensor = np.zeros((3, 1, 48, 96), np.uint8)
    assert (model.run(tensor)[0][:, 0].tolist(), loads) == ([16, 16, 16], [])
    tensor[1:] = 255
    classes, probabilities = model.run(tensor)
    assert (classes[:, 0].tolist(), loads) == ([16, 32, 32], [32])
    assert (probabilities == 1).all()
