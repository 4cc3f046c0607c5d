"""Pages that are read from the right. They are arranged in a mirror, where they run as any other does."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from pagemill.ocr.structure.sheet import Sheet
from pagemill.page_structure import with_words_in_order
from pagemill.results import Cell, Line, Region, Word
from pagemill.visual_order import has_right_to_left

_SIDES = {"L": 1, "R": -1, "AL": -1}
# A line runs as its page does, unless less than this share of its letters do.
_LEAST_SHARE = 0.25


def runs_leftwards(lines: Sequence[Line]) -> bool:
    """Whether most of the letters are of scripts that do."""
    text = "".join(line.text for line in lines)
    return has_right_to_left(text) and _side(text) < 0


def mirrored_sheet(sheet: Sheet) -> Sheet:
    return replace(
        sheet,
        rules=[points * (-1, 1) + (sheet.width, 0) for points in sheet.rules],
        warp=sheet.warp.mirrored(sheet.width),
        image=None if sheet.image is None else np.asarray(cv2.flip(sheet.image, 1), np.uint8),
        is_mirrored=True,
    )


def in_written_order(
    lines: Sequence[Line], regions: Sequence[Region], ids: Sequence[str], side: int
) -> tuple[tuple[Line, ...], tuple[Region, ...]]:
    """Turn round the runs of words that go against their page, within each line or cell.

    The words come in the order of a page that runs rightwards if `side` is 1, and leftwards if it is -1.
    """
    cuts: dict[str, set[int]] = {name: set() for name in ids}
    for name, start, end in (span for region in regions for cell in region.cells for span in cell.words):
        cuts[name] |= {start, end}
    changed = {}
    for name, line in zip(ids, lines, strict=True):
        if side < 0 or has_right_to_left(line.text):
            bounds = pairwise(sorted({0, *cuts[name], len(line.words)}))
            words = [word for start, end in bounds for word in _written(line.words[start:end], side)]
            if (written := with_words_in_order(line, words)) is not line:
                changed[name] = written
    by_id = dict(zip(ids, lines, strict=True)) | changed

    def rewritten(cell: Cell) -> Cell:
        if not any(name in changed for name, _, _ in cell.words):
            return cell
        return replace(cell, text=" ".join(w.text for n, a, b in cell.words for w in by_id[n].words[a:b]))

    return tuple(by_id.values()), tuple(replace(r, cells=tuple(map(rewritten, r.cells))) for r in regions)


def _letters(text: str) -> Counter[int]:
    return Counter(_SIDES.get(unicodedata.bidirectional(character), 0) for character in text)


def _side(text: str) -> int:
    letters = _letters(text)
    return int(np.sign(letters[1] - letters[-1]))


def _written(given: Sequence[Word], side: int) -> list[Word]:
    words = list(given)
    letters = _letters("".join(word.text for word in words))
    if letters[side] < _LEAST_SHARE * (letters[1] + letters[-1]):
        words, side = words[::-1], -side
    sides = [_side(word.text) for word in words]
    borders = [-1, *(index for index, own in enumerate(sides) if own == side), len(words)]
    for before, after in pairwise(borders):
        if against := [index for index in range(before + 1, after) if sides[index]]:
            first, last = against[0], against[-1] + 1
            # A number to the right of a Latin word goes on from it: Windows 10.
            while side < 0 and first > before + 1 and words[first - 1].text[:1].isdigit():
                first -= 1
            words[first:last] = words[first:last][::-1]
    return words
