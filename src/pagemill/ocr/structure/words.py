"""A page's words in a level frame."""

from collections.abc import Sequence

import numpy as np

from pagemill.cell_text import is_filler, without_leaders
from pagemill.cjk import count_cjk
from pagemill.ocr.geometry import Floats
from pagemill.ocr.structure.sheet import LevelFrame
from pagemill.results import Line


class LevelWords:
    """Every word of some lines. A word is as high as its line, and `texts` lack dot leaders."""

    def __init__(self, lines: Sequence[Line], level_quads: Floats, frame: LevelFrame) -> None:
        counts = [len(line.words) for line in lines]
        self.owners = np.repeat(np.arange(len(lines)), counts)
        self.firsts = np.cumsum([0, *counts])
        words = [word for line in lines for word in line.words]
        boxes = np.array([word.box for word in words], np.float64).reshape(-1, 4)
        self.x = frame.from_page((boxes[:, :2] + boxes[:, 2:]) / 2)[:, 0]
        starts, ends = (level_quads[self.owners][:, side].mean(axis=1) for side in ([0, 3], [1, 2]))
        along = (self.x - starts[:, 0]) / np.maximum(ends[:, 0] - starts[:, 0], 1)
        self.y = starts[:, 1] + along.clip(0, 1) * (ends[:, 1] - starts[:, 1])
        self.height = np.maximum(np.hypot(*(level_quads[:, 3] - level_quads[:, 0]).T), 1)[self.owners]
        # The upright box of a slanted word is wider than the word.
        cos, sin = np.abs(np.cos(frame.angle)), np.abs(np.sin(frame.angle))
        extent = (boxes[:, 2:] - boxes[:, :2])[:, int(sin > cos)]
        half = np.maximum(extent - self.height * min(cos, sin), 1) / max(cos, sin) / 2
        self.left, self.right = self.x - half, self.x + half
        self.top, self.bottom = self.y - self.height / 2, self.y + self.height / 2
        self.boxes = np.column_stack((self.left, self.top, self.right, self.bottom))
        self.texts = [word.text for word in words]
        for index, text in enumerate(self.texts):
            if (kept := without_leaders(text)) != text:
                self._shorten(index, kept)
        self.lengths = np.array([len(text) + count_cjk(text) for text in self.texts])

    def _shorten(self, index: int, kept: str) -> None:
        text, self.texts[index] = self.texts[index], kept
        if not is_filler(text):
            # A dot is half as wide as a letter.
            step = (self.right[index] - self.left[index]) / (len(text) + len(kept))
            self.left[index] += text.index(kept) * step
            self.right[index] = self.left[index] + 2 * len(kept) * step
            self.x[index] = (self.left[index] + self.right[index]) / 2
