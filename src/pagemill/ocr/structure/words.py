"""A page's words in a level frame."""

import math
from collections.abc import Sequence
from itertools import chain, compress

import numpy as np

from pagemill.cell_text import is_filler, may_have_leaders, without_leaders
from pagemill.cjk import count_cjk
from pagemill.ocr.arrays import Floats
from pagemill.ocr.structure.sheet import LevelFrame
from pagemill.results import Line, Word


class LevelWords:
    """Every word of some lines. A word is as high as its line, and `texts` lack dot leaders.

    `printed` are the texts with them, and `page_sizes` the width and height of the words' boxes on the page.
    """

    def __init__(self, lines: Sequence[Line], level_quads: Floats, frame: LevelFrame) -> None:
        counts = [len(line.words) for line in lines]
        self.owners = np.arange(len(lines)).repeat(counts)
        self.firsts = np.array([0, *counts]).cumsum()
        words = [word for line in lines for word in line.words]
        boxes = word_boxes(words)
        self.page_sizes = boxes[:, 2:] - boxes[:, :2]
        self.x = frame.from_page((boxes[:, :2] + boxes[:, 2:]) / 2)[:, 0].copy()
        first, second, third, fourth = level_quads.transpose(1, 2, 0)
        (x0, y0), (x1, y1) = (end.take(self.owners, axis=1) / 2 for end in (first + fourth, second + third))
        self.y = y0 + ((self.x - x0) / np.maximum(x1 - x0, 1)).clip(0, 1) * (y1 - y0)
        self.height = np.maximum(np.hypot(*(fourth - first)), 1)[self.owners]
        # The upright box of a slanted word is wider than the word.
        cos, sin = abs(math.cos(frame.angle)), abs(math.sin(frame.angle))
        extent = self.page_sizes[:, int(sin > cos)]
        half = np.maximum(extent - self.height * min(cos, sin), 1) / max(cos, sin) / 2
        self.left, self.right = self.x - half, self.x + half
        self.top, self.bottom = self.y - self.height / 2, self.y + self.height / 2
        self.boxes = np.column_stack((self.left, self.top, self.right, self.bottom))
        self.printed = [word.text for word in words]
        self.texts = self.printed.copy()
        for index in compress(range(len(words)), map(may_have_leaders, self.printed)):
            if (kept := without_leaders(self.texts[index])) != self.texts[index]:
                self._shorten(index, kept)
        self.lengths = np.fromiter(map(len, self.texts), np.intp, len(words))
        if count_cjk("".join(self.texts)):
            self.lengths += [count_cjk(text) for text in self.texts]

    def _shorten(self, index: int, kept: str) -> None:
        text, self.texts[index] = self.texts[index], kept
        if not is_filler(text):
            # A dot is half as wide as a letter.
            step = (self.right[index] - self.left[index]) / (len(text) + len(kept))
            self.left[index] += text.index(kept) * step
            self.right[index] = self.left[index] + 2 * len(kept) * step
            self.x[index] = (self.left[index] + self.right[index]) / 2


def word_boxes(words: Sequence[Word]) -> Floats:
    corners = chain.from_iterable([word.box for word in words])
    return np.fromiter(corners, np.float64, 4 * len(words)).reshape(-1, 4)


def line_quads(lines: Sequence[Line]) -> Floats:
    coordinates = chain.from_iterable([point for line in lines for point in line.quad])
    return np.fromiter(coordinates, np.float64, 8 * len(lines)).reshape(-1, 4, 2)
