"""The areas that rules mark out as possible tables: where they cross, and where like ones are stacked."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np

from pagemill.ocr.arrays import Floats
from pagemill.ocr.structure.ruling import Ruling
from pagemill.ocr.structure.sheet import Area, contains
from pagemill.ocr.structure.tables.phrases import Phrase, PrintedLines, level_of
from pagemill.ocr.structure.tables.runs import header_start, run_from
from pagemill.ocr.structure.wording import is_caption, is_note
from pagemill.ocr.structure.words import LevelWords

# In line heights: how far a header reaches above its rule.
_HEADER = 10
# Under one rule, more lines are columns of text under a running head.
_MOST_OPEN_LINES = 45


def lattices(ruling: Ruling, words: LevelWords, unit: float) -> Iterator[Area]:
    """Level and upright rules that meet, without a title or notes that their frame holds too."""
    if not (len(ruling.level) and len(ruling.upright)):
        return
    ruling = ruling.mended(unit)
    (y, left, right), (x, top, bottom) = ruling.level.T, ruling.upright.T
    reach = 0.7 * unit
    meets = (
        (x > left[:, None] - reach)
        & (x < right[:, None] + reach)
        & (y[:, None] > top - reach)
        & (y[:, None] < bottom + reach)
    )
    unseen = meets.any(axis=1)
    while unseen.any():
        levels = np.arange(len(y)) == unseen.argmax()
        while (more := meets[:, meets[levels].any(axis=0)].any(axis=1)).sum() > levels.sum():
            levels = more
        unseen &= ~levels
        start, end = float(left[levels].min()), float(right[levels].max())
        uprights = meets[levels].any(axis=0)
        inner = uprights & (x > start + unit) & (x < end - unit)
        if not inner.any():
            continue
        first, last = float(top[inner].min()), float(bottom[inner].max())
        own = Ruling(ruling.level[levels])
        wide = np.array([n for n in sorted(y[levels].tolist()) if own.across(n, start, end, unit / 2) > 0.7])
        # A band without inner rules is still the table's, if it is one short line.
        for border in wide[wide < first - unit][::-1][:1].tolist():
            first = border if _is_label(words, (start, border, end, first)) else first
        for border in wide[wide > last + unit][:1].tolist():
            last = border if _is_label(words, (start, last, end, border)) else last
        if len(wide):
            yield start, first, end, last


def _is_label(words: LevelWords, area: Area) -> bool:
    printed = PrintedLines(words, np.flatnonzero(contains(area, words.x, words.y)), Ruling())
    if not printed.lines or _is_foreign(printed.lines[0], area):
        return False
    return len(printed.lines) == 1 or _is_tabular(printed, area)


def rule_stacks(ruling: Ruling, words: LevelWords, unit: float) -> Iterator[Area]:
    """Rules of one length above each other, as far as what lies between them stands in columns."""
    rules = _long_rules(ruling.level, unit)
    unseen = np.ones(len(rules), np.bool_)
    for index in np.argsort(rules[:, 1] - rules[:, 2]).tolist():
        if not unseen[index]:
            continue
        alike = unseen & (np.abs(rules[:, 1:] - rules[index, 1:]) < 1.5 * unit).all(axis=1)
        unseen &= ~alike
        left, right = float(rules[alike, 1].min()), float(rules[alike, 2].max())
        bands = [(left, top, right, bottom) for top, bottom in pairwise(np.sort(rules[alike, 0]).tolist())]
        kinds = [_kind_of_band(band, ruling, words, unit) for band in bands]
        used = set[float]()
        for fits, group in groupby(zip(bands, kinds, strict=True), lambda pair: pair[1] is not None):
            if columnar := [band for band, kind in group if fits and kind]:
                used |= {y for band in bands for y in band[1::2] if columnar[0][1] <= y <= columnar[-1][3]}
                yield _opened((left, columnar[0][1], right, columnar[-1][3]), ruling, words, unit)
        for y in sorted(set(rules[alike, 0].tolist()) - used):
            if _has_wide_gap(words, (left, y - 2.5 * unit, right, y), unit):
                area = _opened((left, y, right, y), ruling, words, unit)
                if area[1] < y < area[3] < y + 1.5 * _MOST_OPEN_LINES * unit:
                    yield area


def _has_wide_gap(words: LevelWords, area: Area, unit: float) -> bool:
    members = np.flatnonzero(contains(area, words.x, words.y))
    members = members[np.argsort(words.left[members])]
    return bool((words.left[members[1:]] - np.maximum.accumulate(words.right[members[:-1]]) > unit).any())


def _opened(area: Area, ruling: Ruling, words: LevelWords, unit: float) -> Area:
    """With the header above the first rule and the rows below the last, if the rules do not enclose those."""
    left, top, right, bottom = area
    x, upper, lower = ruling.upright.T
    ends = (np.abs(upper - top) < unit) & (np.abs(lower - bottom) < unit)
    if (ends & (x > left + unit) & (x < right - unit)).any():
        return area
    members = np.flatnonzero(contains((left, top - _HEADER * unit, right, np.inf), words.x, words.y))
    printed = PrintedLines(words, members, ruling)
    levels = [level_of(line) for line in printed.lines]
    several = [n for n, line in enumerate(printed.lines) if len(line) > 1 and levels[n] > top]
    inner = [n for n in several if levels[n] < bottom]
    if not several or (not inner and levels[several[0]] - top > 5 * unit):
        return area
    # A header alone says little of the columns beneath it.
    is_header = len(inner) < len(several) and not any(
        p.is_number for n in inner[-1:] for p in printed.lines[n][1:]
    )
    starts = [*inner[-1:], *(several[len(inner) :][:1] if is_header else ())]
    end, gaps = max(
        run_from(printed, start) for start in starts if start in inner or levels[start] - bottom < 6 * unit
    )
    beyond = [n for n in several if len(inner) and inner[-1] < n < end] if inner else several[:1]
    after = next((n for n, y in enumerate(levels) if y > bottom), len(levels))
    if beyond and not any(_is_foreign(line, area) for line in printed.lines[after : beyond[0] + 1]):
        bottom = levels[end - 1] + printed.unit / 2
    first = next(n for n, y in enumerate(levels) if y > top)
    start = header_start(printed, range(first, max(end, first + 1)), gaps)
    widest = max(map(len, printed.lines[start:first]), default=0)
    if widest > max(1, 0.6 * len(gaps)) and top - levels[first - 1] < 2 * unit:
        top = levels[start] - printed.unit / 2
    return left, top, right, bottom


def _long_rules(level: Floats, unit: float) -> Floats:
    return level[level[:, 2] - level[:, 1] > 8 * unit]


def _kind_of_band(band: Area, ruling: Ruling, words: LevelWords, unit: float) -> bool | None:
    """True for columns, False for a line or two that may head some, and None for anything else."""
    members = np.flatnonzero(contains(band, words.x, words.y))
    if not len(members):
        return False if band[3] - band[1] < 2 * unit else None
    if words.left[members].min() < band[0] - unit or words.right[members].max() > band[2] + unit:
        return None
    # Running text is the usual case, and shows in its few wide gaps.
    same = np.diff(words.owners[members]) == 0
    wide = words.left[members[1:]] - words.right[members[:-1]] > 0.8 * unit
    if len(members) > 60 and (~same | wide).mean() < 0.1 and not len(ruling.within(band).upright):
        return None
    printed = PrintedLines(words, members, ruling.within(band))
    if not printed.lines or any(_is_foreign(line, band) for line in printed.lines):
        return None
    levels = [band[1], *map(level_of, printed.lines), band[3]]
    if max(below - above for above, below in pairwise(levels)) > 6 * printed.unit:
        return None
    if _is_tabular(printed, band):
        return True
    return False if len(printed.lines) <= 2 else None


def _is_foreign(line: Sequence[Phrase], band: Area) -> bool:
    """Whether a line is a caption, a note or running text."""
    first, text = line[0], " ".join(phrase.text for phrase in line)
    is_wide = first.is_prose and first.right - first.left > 0.8 * (band[2] - band[0])
    return is_caption(text) or (len(line) == 1 and (is_wide or is_note(text)))


def _is_tabular(printed: PrintedLines, band: Area) -> bool:
    several = sum(len(line) > 1 or line[0].left > (band[0] + band[2]) / 2 for line in printed.lines)
    return several >= max(1, 0.25 * len(printed.lines))
