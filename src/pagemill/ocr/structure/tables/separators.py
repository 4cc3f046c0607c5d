"""Where a table's columns part: at upright rules, and at white channels that its lines agree on."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pagemill.ocr.arrays import Floats
from pagemill.ocr.structure.ruling import side_by_side
from pagemill.ocr.structure.tables.phrases import Phrase, PrintedLines

# Headings may cross a channel, but fewer than this share of the lines beside it.
_CROSSING = 0.34
_AMOUNT = re.compile(r"[-−+]?\d(?:[\d.,' ]*\d)?")
_CURRENCIES = frozenset("$£€¥")


@dataclass(frozen=True, order=True)
class Separator:
    x: float
    is_ruled: bool = False


def find_separators(printed: PrintedLines, header_end: float) -> list[Separator]:
    """Also sets each phrase's columns, and parts the phrases that run two cells together."""
    ruled = _ruled(printed)
    separators = sorted([*ruled, *(Separator(x) for x in _channels(printed, ruled))])
    while True:
        _assign(printed.phrases, separators, printed.unit)
        needless = (s for n, s in enumerate(separators) if not _is_needed(printed, separators, n, header_end))
        if (separator := next(needless, None)) is None:
            break
        separators.remove(separator)
    printed.lines = [
        [part for phrase in line for part in _parted(printed, phrase, separators, header_end)]
        if any(phrase.first < phrase.last for phrase in line)
        else line
        for line in printed.lines
    ]
    _assign(printed.phrases, separators, printed.unit)
    return separators


def _ruled(printed: PrintedLines) -> list[Separator]:
    left, top, right, bottom = printed.area
    unit, separators = printed.unit, []
    for group in side_by_side(printed.ruling.upright, left + unit / 4, right - unit / 4, 0.6 * unit):
        lengths = [max(min(end, bottom) - max(start, top), 0) for _, start, end in group]
        if (total := sum(lengths)) > min(0.3 * (bottom - top), 2.5 * unit):
            x = sum(segment[0] * length for segment, length in zip(group, lengths, strict=True)) / total
            # The stems of a heading that runs upwards are no rule, for the words below run across them.
            if total > 0.3 * (bottom - top) or not _is_crossed(printed, x):
                separators.append(Separator(x, True))
    return separators


def _is_crossed(printed: PrintedLines, x: float) -> bool:
    reach = printed.character / 2
    return sum(p.left - reach < x < p.right + reach for p in printed.phrases) > 0.25 * len(printed.lines)


def _channels(printed: PrintedLines, ruled: Sequence[Separator]) -> Iterator[float]:
    left, _, right, _ = printed.area
    step = printed.character / 3
    edges = (np.array([(phrase.left, phrase.right) for phrase in printed.phrases]) - left) / step
    starts, ends = edges.astype(np.intp).T
    # In tenths. A phrase alone on its line is often a heading, which says little of the columns.
    weights = np.array([10 if len(line) > 1 else 3 for line in printed.lines for _ in line]) * (
        ends >= starts
    )
    size = int((right - left) / step) + 2
    changes = np.bincount(starts.clip(0, size), weights, size + 1) - np.bincount(
        (ends + 1).clip(0, size), weights, size + 1
    )
    cover = changes.cumsum()[:size] / 10
    pending = list(pairwise([0, *(int((rule.x - left) / step) for rule in ruled), len(cover)]))
    while pending:
        start, end = pending.pop()
        if valley := _valley(cover[start:end]):
            yield left + (start + sum(valley) / 2) * step
            pending += [(start, start + valley[0]), (start + valley[1], end)]


def _valley(cover: Floats) -> tuple[int, int] | None:
    """The lowest stretch with far more text on both sides."""
    sides = np.minimum(np.maximum.accumulate(cover), np.maximum.accumulate(cover[::-1])[::-1])
    low = (sides > 0) & (cover <= _CROSSING * sides)
    if not low.any():
        return None
    lowest = np.zeros(len(cover) + 2, np.bool_)
    lowest[1:-1] = low & (cover < cover[low].min() + 0.01)
    runs = (lowest[1:] != lowest[:-1]).nonzero()[0].reshape(-1, 2)
    start, end = runs[(runs[:, 1] - runs[:, 0]).argmax()].tolist()
    return start, end


def _assign(phrases: Sequence[Phrase], separators: Sequence[Separator], unit: float) -> None:
    xs = [separator.x for separator in separators]
    for phrase in phrases:
        slack = (width if (width := phrase.right - phrase.left) < unit else unit) / 2
        phrase.first, phrase.last = bisect(xs, phrase.left + slack), bisect(xs, phrase.right - slack)
    # To reach into a channel is not yet to reach the next column.
    extents = column_extents(phrases, len(xs) + 1)
    for phrase in phrases:
        if phrase.first < phrase.last and not separators[phrase.last - 1].is_ruled:
            phrase.last -= phrase.right < extents[phrase.last][0] and phrase.x < xs[phrase.last - 1]
        if phrase.first < phrase.last and not separators[phrase.first].is_ruled:
            phrase.first += phrase.left > extents[phrase.first][1] and phrase.x > xs[phrase.first]


def column_extents(phrases: Sequence[Phrase], count: int) -> list[tuple[float, float]]:
    """How far the text of each column reaches. For one without any, the start is beyond the end."""
    extents = [(np.inf, -np.inf)] * count
    for phrase in phrases:
        if phrase.first == phrase.last:
            start, end = extents[phrase.first]
            if phrase.left < start or phrase.right > end:
                extents[phrase.first] = min(start, phrase.left), max(end, phrase.right)
    return extents


def _is_needed(printed: PrintedLines, separators: Sequence[Separator], index: int, header_end: float) -> bool:
    if separators[index].is_ruled:
        return True
    lines = [[p for p in line if index <= p.first == p.last <= index + 1] for line in printed.lines]
    sides = [[p for line in lines for p in line if p.first == column] for column in (index, index + 1)]
    headed = [any(phrase.y < header_end for phrase in side) for side in sides]
    bodies = [[phrase for phrase in side if phrase.y > header_end] for side in sides]
    if bodies[0] and all(phrase.text in _CURRENCIES for phrase in bodies[0]):
        return False
    shared = sum(len({p.first for p in line if p.y > header_end}) > 1 for line in lines if line[1:])
    if any(separator.is_ruled for separator in separators):
        # Within a ruled column, gaps line up in dates and in justified text too.
        is_values = all(2 * sum(p.is_number for p in body) > len(body) for body in bodies)
        are_amounts = all(2 * sum(_AMOUNT.fullmatch(p.text) is not None for p in b) > len(b) for b in bodies)
        if are_amounts and shared >= max(3, 0.6 * len(printed.lines)):
            return True
        return all(headed) and shared >= (1 if is_values else 3)
    if all(headed):
        is_unfilled = not bodies[1] and len(bodies[0]) > 2
        return all(bodies) or is_unfilled or _is_apart(sides[0], sides[1], 4 * printed.character)
    return shared >= 2 or (shared == 1 and len(printed.lines) <= 3)


def _is_apart(before: Sequence[Phrase], after: Sequence[Phrase], gap: float) -> bool:
    return min(phrase.left for phrase in after) - max(phrase.right for phrase in before) > gap


def _parted(
    printed: PrintedLines, phrase: Phrase, separators: Sequence[Separator], header_end: float
) -> Iterator[Phrase]:
    words, start = printed.words, 0
    for separator in separators[phrase.first : phrase.last]:
        cut = int(np.searchsorted(words.x[phrase.words], separator.x))
        if not start < cut < len(phrase.words):
            continue
        before, after = phrase.words[cut - 1], phrase.words[cut]
        gap = words.left[after] - words.right[before]
        reaches = words.right[before] - gap < separator.x < words.left[after] + gap
        sides = [phrase.words[cut:], *([phrase.words[start:cut]] if separator.is_ruled else [])]
        is_value = phrase.y > header_end and any(printed.phrase(side).is_number for side in sides)
        is_wide = gap > 1.15 * printed.character or words.owners[before] != words.owners[after]
        if (reaches and is_wide) or (is_value and (reaches or is_wide)):
            yield printed.phrase(phrase.words[start:cut])
            start = cut
    yield printed.phrase(phrase.words[start:]) if start else phrase
