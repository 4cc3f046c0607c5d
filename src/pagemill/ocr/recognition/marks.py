"""The connected marks of lines. They show how high a sign stands, and where one was skipped."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import Pixels
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.crops import ink_mask, natural, paper_of
from pagemill.ocr.recognition.groups import Indices, ranges
from pagemill.ocr.recognition.strip import Strip, unpacked

# The share of a line's marks that are smaller than its capitals and figures.
SMALLER = 0.85
# About so many of a strip's columns are labelled at a time, which bounds the memory.
_AT_ONCE = 4096


class Marks:
    """Marks from left to right, given as OpenCV's statistics of them."""

    def __init__(self, stats: NDArray[np.integer]) -> None:
        self.left, self.top, self.width, self.height, self.area = np.array(stats.T, np.intp, order="C")
        self.right, self.bottom = self.left + self.width, self.top + self.height
        self.x = (self.left + self.right) / 2

    def clusters(self) -> tuple[Indices, Indices, Indices]:
        """Of each run of marks that share columns: the first, the one after, and the right edge."""
        reached = np.maximum.accumulate(self.right)
        borders = np.concatenate(([0], (self.left[1:] >= reached[:-1]).nonzero()[0] + 1, [len(reached)]))
        return borders[:-1], borders[1:], reached[borders[1:] - 1]


class StripMarks(Marks):
    """The marks in some spans of a strip, which are in order, and the `lines` that they are in."""

    def __init__(self, strip: Strip, starts: Indices, ends: Indices) -> None:
        columns = ranges(starts, ends + 1)
        ink = strip.ink[columns]
        ink[(ends + 1 - starts).cumsum() - 1] = 0
        # One blank column is enough to keep marks apart.
        is_kept = ink != 0
        is_kept[1:] |= is_kept[:-1].copy()
        columns, ink = columns[is_kept], ink[is_kept]
        blanks = (ink == 0).nonzero()[0]
        cuts = blanks[blanks.searchsorted(np.arange(0, len(ink), _AT_ONCE)[1:])].tolist()
        parts = [np.zeros((0, 5), np.int32)]
        for start, end in pairwise([0, *cuts, len(ink)]):
            if start < end:
                *_, stats = _labelled(cv2.transpose(unpacked(ink[start:end])))
                stats[:, 0] = columns[start + stats[:, 0]]
                parts.append(stats)
        super().__init__(np.concatenate(parts))
        self.lines = strip.lines_at(self.left)


class LineMarks(Marks):
    """The marks of one box, cut anew at its natural width, in pixels of `image`."""

    def __init__(self, pixels: Pixels, line_box: LineBox) -> None:
        self.image = natural(pixels, line_box)
        self.mask = ink_mask(self.image)
        self._labels, self._numbers, stats = _labelled(self.mask)
        super().__init__(stats)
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

    def _ink_of(self, chosen: Indices, labels: cv2.typing.MatLike) -> Pixels:
        is_chosen = np.zeros(self._numbers.max(initial=0) + 2, np.uint8)
        is_chosen[self._numbers[chosen]] = 1
        return np.asarray(is_chosen.take(labels, mode="clip"), np.uint8)


def _labelled(mask: cv2.typing.MatLike) -> tuple[cv2.typing.MatLike, Indices, NDArray[np.int32]]:
    """The labels of a line's pixels, and the labels and statistics of its own marks from left to right."""
    _, labels, stats, _ = cv2.connectedComponentsWithStatsWithAlgorithm(
        mask, 8, cv2.CV_32S, cv2.CCL_SPAGHETTI
    )
    top, bottom = stats[:, 1], stats[:, 1] + stats[:, 3]
    # What reaches in from the lines above and below is not this line's.
    own = (stats[:, 4] >= 4) & ((top > 0) | (bottom > 0.45 * LINE_HEIGHT))
    own &= (bottom < LINE_HEIGHT) | (top < 0.6 * LINE_HEIGHT)
    own[0] = False
    numbers = own.nonzero()[0]
    numbers = numbers[stats[numbers, 0].argsort(kind="stable")]
    return labels, numbers, np.asarray(stats[numbers], np.int32)
