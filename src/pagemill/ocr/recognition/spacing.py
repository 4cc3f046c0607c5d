"""Letter-spaced words, within which the recogniser puts spaces and between which it may put none."""

from dataclasses import replace
from itertools import pairwise
from statistics import median

import numpy as np

from pagemill.cjk import count_cjk
from pagemill.engine.inference import Pixels
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.ocr.arrays import Floats, runs_of
from pagemill.ocr.recognition.crops import ink_mask, natural
from pagemill.ocr.recognition.decoding import Reading

# In line heights: more than the letters of a word leave between them, and less than table cells do.
_LOOSE, _APART = 0.13, 1.0
_LEAST_SPACE = 0.4
_FEWEST_LETTERS = 4
_VOWELS = frozenset("AEIOUYÀÁÂÄÈÉÊËÍÎÏÓÔÖÚÛÜ")


def respaced(pixels: Pixels, reading: Reading) -> Reading:
    """Where letters stand evenly apart, only a blank that is clearly wider than the rest is a space."""
    if reading.has_all_spaces or not _may_be_spaced(reading.text) or reading.line_box.is_steep:
        return reading
    printed = np.flatnonzero(reading.printed)
    blanks = _blanks(pixels, reading)
    letters = [reading.text[index] for index in printed.tolist()]
    lettered = np.array([letter.isalpha() for letter in letters])
    spaces = np.diff(printed) > 1
    wanted = spaces.copy()
    for first, end in runs_of((blanks > _LOOSE) & lettered[:-1] & lettered[1:]).tolist():
        if end + 1 - first < _FEWEST_LETTERS:
            continue
        usual = median(blanks[first:end].tolist())
        is_wide = blanks > np.where(spaces, 1.45 * usual, max(1.7 * usual, _LEAST_SPACE))
        is_wide |= ~(lettered[:-1] & lettered[1:])
        borders = np.flatnonzero(np.concatenate(([True], is_wide, [True])))
        # One-letter words also stand evenly apart, but no further from their neighbours.
        spans = [(a, b) for a, b in pairwise(borders.tolist()) if a >= first and b <= end + 1]
        if usual < _APART and any(_is_word("".join(letters[a:b])) for a, b in spans):
            for a, b in spans:
                wanted[a : b - 1] = False
                if b - 1 < end:
                    wanted[b - 1] = True
    for gap in np.flatnonzero(wanted != spaces)[::-1].tolist():
        before, after = printed[gap : gap + 2].tolist()
        middle = float(reading.positions[[before, before + 1]].mean())
        reading = replace(
            reading.spliced(before + 1, after, " " * int(wanted[gap]), 1.0, middle), has_all_spaces=True
        )
    return reading


def _may_be_spaced(text: str) -> bool:
    """Whether it has lone letters, or capitals that may be several words."""
    words = text.split()
    lone = [word for word in words if len(word) == 1 and word.isalpha()]
    run_on = [word for word in words if len(word) > 9 and word.isupper()]
    return (len(lone) >= 2 or bool(run_on)) and not count_cjk(text)


def _is_word(letters: str) -> bool:
    """Rather than the headings of columns, A B C D."""
    is_series = all(ord(b) - ord(a) == 1 for a, b in pairwise(letters))
    return len(letters) >= _FEWEST_LETTERS and not is_series and not _VOWELS.isdisjoint(letters.upper())


def _blanks(pixels: Pixels, reading: Reading) -> Floats:
    """The widest blank between each two characters, in line heights."""
    inked = ink_mask(natural(pixels, reading.line_box))[LINE_HEIGHT // 5 : -LINE_HEIGHT // 5].max(axis=0)
    runs = runs_of(inked == 0)
    columns = reading.positions[reading.printed] * len(inked) / reading.line_box.length
    blanks = np.zeros(len(columns) + 1)
    inner = runs[(runs[:, 0] > 0) & (runs[:, 1] < len(inked))]
    if len(inner) == len(columns) - 1:
        return np.asarray((inner[:, 1] - inner[:, 0]) / LINE_HEIGHT)
    np.maximum.at(blanks, np.searchsorted(columns, inner.mean(axis=1)), inner[:, 1] - inner[:, 0])
    return blanks[1:-1] / LINE_HEIGHT
