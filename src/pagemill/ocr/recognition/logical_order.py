"""A trained or added recogniser reads right-to-left text as it stands, from the left."""

import re
from dataclasses import replace

import numpy as np

from pagemill.ocr.recognition.words import LineWords
from pagemill.visual_order import has_right_to_left, reordering


def in_logical_order(line: LineWords) -> LineWords:
    """With its words, and their letters, in the order in which they are written."""
    if not has_right_to_left(line.text):
        return line
    indexes, characters = zip(*reordering(line.text), strict=True)
    word_at = np.repeat(np.arange(len(line.words)), [len(word) + 1 for word in line.words])
    words = list(re.finditer(r"\S+", "".join(characters)))
    order = word_at[[indexes[(word.start() + word.end()) // 2] for word in words]]
    return replace(
        line,
        words=tuple(word[0] for word in words),
        confidences=line.confidences[order],
        boxes=line.boxes[order],
        contrasts=line.contrasts[order],
    )
