"""How the inputs of one call lie in its tensor. Every call of a batch has a tensor of the same shape."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.engine.shapes import LINE_HEIGHT, Shape

# Lines in a strip begin at multiples of this many pixels, and are as far apart. Every line width is one.
STRIP_GAP = 32


@dataclass(frozen=True)
class Rows:
    """Inputs of one shape, a row of the tensor for each."""

    rows: int
    shape: Shape

    @property
    def tensor_shape(self) -> Shape:
        return self.rows, 1, *self.shape

    def share(self, shape: Shape) -> float:
        """The part of a call that an input of this shape takes."""
        return 1 / self.rows

    def holds(self, count: int, width: int) -> bool:
        """Whether it has room for so many inputs, of this width together."""
        return count <= self.rows

    def tensor(self, inputs: Sequence[Pixels]) -> Pixels:
        tensor = np.zeros(self.tensor_shape, np.uint8)
        for row, pixels in zip(tensor, inputs, strict=False):
            row[0] = pixels
        return tensor


@dataclass(frozen=True)
class Strip:
    """Lines of any widths, end to end in one image, so that a few pages fill a call.

    A further row of pixels numbers the line that each column belongs to, from 1, with 0 in the gaps.
    The graph keeps the lines apart by it, and its outputs have `rows` rows: see `graphs.strip`.
    """

    rows: int
    width: int

    @property
    def tensor_shape(self) -> Shape:
        return 1, 1, LINE_HEIGHT + 1, self.width

    def share(self, shape: Shape) -> float:
        return (shape[1] + STRIP_GAP) / (self.width + STRIP_GAP)

    def holds(self, count: int, width: int) -> bool:
        return count <= self.rows and width + (count - 1) * STRIP_GAP <= self.width

    def tensor(self, inputs: Sequence[Pixels]) -> Pixels:
        tensor = np.zeros(self.tensor_shape, np.uint8)
        image, numbers, left = tensor[0, 0, :-1], tensor[0, 0, -1], 0
        for number, pixels in enumerate(inputs, 1):
            right = left + pixels.shape[1]
            image[:, left:right], numbers[left:right] = pixels, number
            left = right + STRIP_GAP
        return tensor


Batch = Rows | Strip


def leading(batch: Batch, inputs: Iterable[Pixels]) -> int:
    """How many of the first inputs fit into one call."""
    count = width = 0
    for pixels in inputs:
        width += pixels.shape[1]
        if not batch.holds(count + 1, width):
            break
        count += 1
    return count
