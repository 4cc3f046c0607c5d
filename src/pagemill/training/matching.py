"""Which truth belongs to which of a page's lines. Each function maps a line's index to its text."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np
from rapidfuzz import fuzz, process

from pagemill.training.lines import FoundLine
from pagemill.transcriptions import TranscribedLine

Matches = dict[int, str]

# Similarities, of 100.
_ALIKE, _ALIKE_AS_PART = 60, 80
_SHORTEST_PART = 8
# In units of the mismatch that a line of the right length may have.
_UNMATCHED_COST = 1.5


def by_text(readings: Sequence[str], truth: Sequence[TranscribedLine]) -> Matches:
    """A line is a whole line of the truth or, as when that is written in paragraphs, some words of one."""
    if not readings:
        return {}
    read, written = [_plain(" ".join(text.split())) for text in readings], [_plain(t.text) for t in truth]
    scores = process.cdist(read, written, scorer=fuzz.ratio)
    matches, taken = {}, set()
    for line, best in enumerate(scores.argmax(axis=1).tolist()):
        is_mutual = scores[line, best] >= max(_ALIKE, scores[:, best].max())
        if is_mutual and _is_as_long(read[line], written[best]):
            matches[line] = truth[best].text
            taken.add(best)
    rest = "\n".join(line.text for index, line in enumerate(truth) if index not in taken)
    plain_rest = _plain(rest)
    for line, reading in enumerate(read):
        if line not in matches and (part := _words_like(reading, rest, plain_rest)):
            matches[line] = part
    return matches


def by_place(lines: Sequence[FoundLine], truth: Sequence[TranscribedLine]) -> Matches:
    """Where the truth has boxes: the line at the same height that begins and ends with it."""
    placed = [line for line in truth if line.box]
    if not placed or not lines:
        return {}
    ours, theirs = np.array([line.bounds for line in lines]), np.array([line.box for line in placed])
    heights = np.array([line.box.height for line in lines])
    offsets = (ours[:, None] - theirs) / heights[:, None, None]
    middles = np.abs(offsets[..., :2] + offsets[..., 2:]).max(axis=2) / 2
    distances = np.where(np.abs(offsets).max(axis=2) < 1, middles, np.inf)
    return {
        line: placed[best].text
        for line, best in enumerate(distances.argmin(axis=1).tolist())
        if distances[line, best] <= min(0.45, distances[:, best].min())
    }


def by_order(lines: Sequence[FoundLine], truth: Sequence[TranscribedLine]) -> Matches:
    """A guess for an alphabet that nothing can read yet: lines from the top down, of lengths that agree."""
    if not lines:
        return {}
    lengths, widths = np.array([len(t.text) for t in truth]), np.array([line.box.length for line in lines])
    expected = widths * np.quantile(lengths, 0.7) / np.quantile(widths, 0.7)
    words = np.array([[len(line.text.split())] for line in lines]) - [len(t.text.split()) for t in truth]
    costs = np.abs(expected[:, None] - lengths) / (2 + 0.1 * lengths) + 0.4 * np.abs(words)
    totals = _UNMATCHED_COST * np.add.outer(np.arange(len(lines) + 1.0), np.arange(len(truth) + 1.0))
    skipped = totals[0].copy()
    for row, cost in enumerate(costs, 1):
        totals[row, 1:] = np.minimum(totals[row - 1, :-1] + cost, totals[row - 1, 1:] + _UNMATCHED_COST)
        totals[row] = np.minimum.accumulate(totals[row] - skipped) + skipped
    matches, row, column = {}, len(lines), len(truth)
    while row and column:
        if math.isclose(totals[row, column], totals[row - 1, column - 1] + costs[row - 1, column - 1]):
            row, column = row - 1, column - 1
            matches[row] = truth[column].text
        elif math.isclose(totals[row, column], totals[row - 1, column] + _UNMATCHED_COST):
            row -= 1
        else:
            column -= 1
    return matches


def _is_as_long(reading: str, text: str) -> bool:
    """A match with a word too many would teach the head to see what is not there."""
    ours, theirs = len(reading.replace(" ", "")), len(text.replace(" ", ""))
    return abs(ours - theirs) <= 1 + 0.12 * theirs


def _words_like(reading: str, text: str, plain: str) -> str | None:
    if not _SHORTEST_PART <= len(reading) < len(plain):
        return None
    found = fuzz.partial_ratio_alignment(reading, plain, score_cutoff=_ALIKE_AS_PART)
    if found is None:
        return None
    words = [word.span() for word in re.finditer(r"\S+", text)]
    start = min((a for a, _ in words), key=lambda a: abs(a - found.dest_start))
    end = min((b for _, b in words), key=lambda b: abs(b - found.dest_end))
    part = plain[start:end]
    ends_agree = min(fuzz.ratio(reading[:4], part[:4]), fuzz.ratio(reading[-4:], part[-4:])) >= 75
    return " ".join(text[start:end].split()) if ends_agree and _is_as_long(reading, part) else None


def _plain(text: str) -> str:
    """Of the same length, without the differences that a first reading tends to miss."""
    return "".join(map(_plain_character, text))


@cache
def _plain_character(character: str) -> str:
    plain = unicodedata.normalize("NFKD", character)[0].lower()[0]
    return {"f": "s", "¬": "-", "⸗": "-", "=": "-", "’": "'"}.get(plain, plain)
