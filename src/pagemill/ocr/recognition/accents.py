"""Marks that stand clear above or below their letters."""

import re
import unicodedata

import numpy as np

from pagemill.ocr.arrays import Mask
from pagemill.ocr.recognition.marks import MarkBoxes

# Any accent but the horn, the cedilla and the ogonek, or the dot of a plain i or j.
_DETACHED = re.compile("[\u0300-\u031a\u0323-\u0326]|[ij](?![\u0300-\u031a])")
_DIAERESIS = "\u0308"
# In italics, the next letters may begin before an accent's middle.
_BACK = np.array([[1], [2], [3]])


def count_accents(word: str) -> int:
    """How many such marks a word has in print."""
    parts = unicodedata.normalize("NFD", word)
    return len(_DETACHED.findall(parts)) + parts.count(_DIAERESIS)


def letters_and_accents(marks: MarkBoxes, size: float) -> tuple[Mask, Mask]:
    """Picks both kinds of mark, in print whose capitals are of that height."""
    is_letter = (marks.height > 0.55 * size) & (marks.width < 3 * size)
    if not len(letters := is_letter.nonzero()[0]):
        return is_letter, is_letter
    near = letters.take(marks.left[letters].searchsorted(marks.x + 1) - _BACK, mode="clip")
    over = (marks.x > marks.left[near] - 1) & (marks.x < marks.right[near] + 1)
    clear = (marks.bottom <= marks.top[near]) | (marks.top >= marks.bottom[near])
    is_small = (marks.height < 0.5 * size) & (marks.area > 0.012 * size**2)
    return is_letter, is_small & (over & clear).any(axis=0)
