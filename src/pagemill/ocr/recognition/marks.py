"""The connected marks of one line. They show how high a sign stands, and where one was skipped."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import Pixels
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.ocr.recognition.crops import ink_mask, natural, paper_of
from pagemill.ocr.recognition.decoding import Reading


class LineMarks:
    """Marks from left to right, in pixels of `image`. `columns` places the reading's characters there."""

    def __init__(self, pixels: Pixels, reading: Reading) -> None:
        self.image = natural(pixels, reading.line_box)
        mask = ink_mask(self.image)
        _, self._labels, stats, _ = cv2.connectedComponentsWithStatsWithAlgorithm(
            mask, 8, cv2.CV_16U, cv2.CCL_BBDT
        )
        self.mask = mask
        top, bottom = stats[:, 1], stats[:, 1] + stats[:, 3]
        # What reaches in from the lines above and below is not this line's.
        own = (stats[:, 4] >= 4) & ((top > 0) | (bottom > 0.45 * LINE_HEIGHT))
        own &= (bottom < LINE_HEIGHT) | (top < 0.6 * LINE_HEIGHT)
        own[0] = False
        self._numbers = np.flatnonzero(own)[np.argsort(stats[own, 0], kind="stable")]
        self.left, self.top, self.width, self.height, self.area = stats[self._numbers].T
        self.right, self.bottom = self.left + self.width, self.top + self.height
        self.x = (self.left + self.right) / 2
        self.scale = reading.line_box.length / self.image.shape[1]
        self.columns = reading.positions / self.scale
        # The height of capitals and figures.
        self.size = float(np.sort(self.height)[len(self.height) * 17 // 20]) if len(self.height) else 0.0

    def baseline(self, x: float) -> float:
        """From the nearest letters, for a line may slope in its box."""
        letters = np.flatnonzero(self.height > 0.55 * self.size)
        return float(np.median(self.bottom[letters[np.argsort(np.abs(self.x[letters] - x))[:11]]]))

    def mask_of(self, chosen: NDArray[np.intp]) -> Pixels:
        """The ink of some marks, cut out tightly."""
        rows = slice(self.top[chosen].min(), self.bottom[chosen].max())
        columns = slice(self.left[chosen].min(), self.right[chosen].max())
        return np.isin(self._labels[rows, columns], self._numbers[chosen]).view(np.uint8)

    def drawn(self, chosen: NDArray[np.intp], left: int, right: int) -> Pixels:
        """Some columns of the image, with only the chosen marks."""
        columns = slice(max(left, 0), right)
        image, mask = self.image[:, columns], self.mask[:, columns]
        kept = np.isin(self._labels[:, columns], self._numbers[chosen]).view(np.uint8)
        others = cv2.dilate(mask - kept, np.ones((3, 3), np.uint8)) > kept
        return np.asarray(np.where(others, paper_of(self.image, self.mask), image), np.uint8)
