"""The connected marks of lines. They show how high a sign stands, and where one was skipped."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import Pixels
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.ocr.arrays import Indices, Mask, spread
from pagemill.ocr.detection.bitmap import Bitmap
from pagemill.ocr.detection.marks import find_marks
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.crops import ink_mask, natural, paper_of
from pagemill.ocr.recognition.line_ink import LineInk

# The share of a line's marks that are smaller than its capitals and figures.
SMALLER = 0.85
# About so many of the ink's columns are labelled at a time, which bounds the memory.
_AT_ONCE = 16384


class MarkBoxes:
    """Marks from left to right, given as rows of their left, top, width, height and area."""

    def __init__(self, stats: Indices) -> None:
        self.left, self.top, self.width, self.height, self.area = stats
        self.right, self.bottom = self.left + self.width, self.top + self.height
        self.x = (self.left + self.right) / 2

    def clusters(self) -> tuple[Indices, Indices, Indices]:
        """Of each run of marks that share columns: the first, the one after, and the right edge."""
        reached = np.maximum.accumulate(self.right)
        borders = np.concatenate(([0], (self.left[1:] >= reached[:-1]).nonzero()[0] + 1, [len(reached)]))
        return borders[:-1], borders[1:], reached[borders[1:] - 1]


class SpanMarks(MarkBoxes):
    """The marks in some spans of the ink, which are in order, and the `lines` that they are in."""

    def __init__(self, line_ink: LineInk, starts: Indices, ends: Indices) -> None:
        cuts = (ends - starts).cumsum() // _AT_ONCE
        parts = [np.zeros((5, 0), np.intp)]
        for first, after in pairwise([0, *((cuts[1:] > cuts[:-1]).nonzero()[0] + 1).tolist(), len(cuts)]):
            # A blank column after each span keeps their marks apart.
            counts = (ends + 1 - starts)[first:after]
            _, columns = spread(starts[first:after], counts)
            ink = line_ink.ink[columns]
            ink[counts.cumsum() - 1] = 0
            if ink.any():
                # As a bitmap, the ink lies on its side.
                found = find_marks(Bitmap(ink[None], LINE_HEIGHT))
                top, left, height, width = found.boxes()
                stats = np.array((columns[left], top, width, height, found.areas()))
                parts.append(stats[:, _are_own(stats)])
        super().__init__(np.concatenate(parts, axis=1))
        self.lines = line_ink.lines_at(self.left)


class LineMarks(MarkBoxes):
    """The marks of one box, cut anew at its natural width, in pixels of `image`."""

    def __init__(self, pixels: Pixels, line_box: LineBox) -> None:
        self.image = natural(pixels, line_box)
        self.mask = ink_mask(self.image)
        _, labels, found, _ = cv2.connectedComponentsWithStatsWithAlgorithm(
            self.mask, 8, cv2.CV_16U, cv2.CCL_BBDT
        )
        stats = np.array(found[1:].T, np.intp)
        own = _are_own(stats).nonzero()[0]
        own = own[stats[0, own].argsort(kind="stable")]
        self._labels, self._numbers = np.asarray(labels, np.uint16), own + 1
        super().__init__(stats.take(own, axis=1))
        self.scale = line_box.length / self.image.shape[1]
        # The height of capitals and figures.
        heights = sorted(self.height.tolist())
        self.size = float(heights[int(len(heights) * SMALLER + 1e-9)]) if heights else 0.0

    def mask_of(self, chosen: Indices) -> Pixels:
        """The ink of some marks, cut out tightly."""
        rows = slice(min(self.top[chosen].tolist()), max(self.bottom[chosen].tolist()))
        columns = slice(min(self.left[chosen].tolist()), max(self.right[chosen].tolist()))
        return self._ink_of(chosen, self._labels[rows, columns])

    def drawn(self, chosen: Indices, columns: slice) -> Pixels:
        """Some columns of the image, with only the chosen marks."""
        kept, image = self._ink_of(chosen, self._labels[:, columns]), self.image[:, columns].copy()
        others = cv2.dilate(self.mask[:, columns] - kept, np.ones((3, 3), np.uint8)) > kept
        image[others] = paper_of(self.image, self.mask)
        return image

    def _ink_of(self, chosen: Indices, labels: NDArray[np.uint16]) -> Pixels:
        is_chosen = np.zeros(self._numbers.max(initial=0) + 2, np.uint8)
        is_chosen[self._numbers[chosen]] = 1
        return np.asarray(is_chosen.take(labels, mode="clip"), np.uint8)


def _are_own(stats: Indices) -> Mask:
    """Specks are not a line's marks, nor is what reaches in from the lines above and below."""
    _, top, _, height, area = stats
    bottom = top + height
    is_clear_of_top = (top > 0) | (bottom > 0.45 * LINE_HEIGHT)
    return np.asarray((area >= 4) & is_clear_of_top & ((bottom < LINE_HEIGHT) | (top < 0.6 * LINE_HEIGHT)))
