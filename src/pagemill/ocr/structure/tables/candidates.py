"""The areas of a page that may be tables: within crossing rules, between like rules, or along white channels."""

from collections.abc import Iterator, Sequence
from itertools import compress, groupby, pairwise

import numpy as np

from pagemill.ocr.geometry import Floats
from pagemill.ocr.structure.pieces import Indices
from pagemill.ocr.structure.ruling import Ruling, covered
from pagemill.ocr.structure.sheet import Area, contains
from pagemill.ocr.structure.tables.phrases import Phrase, PrintedLines, is_number, level_of
from pagemill.ocr.structure.wording import is_caption, is_note
from pagemill.ocr.structure.words import LevelWords

Gaps = list[tuple[float, float]]


def lattices(ruling: Ruling, words: LevelWords, unit: float) -> Iterator[Area]:
    """Level and upright rules that meet, without a title or notes that their frame holds too."""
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
        shares = [covered(ruling.level[levels], n - unit / 2, n + unit / 2, start, end) for n in y[levels]]
        wide = np.sort(y[levels][np.array(shares) > 0.7])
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
        for fits, group in groupby(zip(bands, kinds, strict=True), lambda pair: pair[1] is not None):
            run = list(group) if fits else []
            if columnar := [band for band, kind in run if kind]:
                area = left, columnar[0][1], right, columnar[-1][3]
                yield _with_open_body(area, ruling, words, unit) if len(columnar) == 1 else area


def _with_open_body(area: Area, ruling: Ruling, words: LevelWords, unit: float) -> Area:
    """Rules may enclose only the header. The body then ends where its columns do."""
    left, top, right, bottom = area
    if (
        sum(map(is_number, compress(words.texts, contains(area, words.x, words.y)))) * 3
        > contains(area, words.x, words.y).sum()
    ):
        return area
    below = PrintedLines(
        words, np.flatnonzero(contains((left, bottom, right, np.inf), words.x, words.y)), ruling
    )
    start = next((n for n, line in enumerate(below.lines[:2]) if len(line) > 1), None)
    if start is None or level_of(below.lines[0]) - bottom > 3 * unit or _is_foreign(below.lines[0], area):
        return area
    end, _ = _run_from(below, start)
    return (left, top, right, level_of(below.lines[end - 1]) + below.unit / 2) if end - start >= 3 else area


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
    if max(np.diff(levels)) > 6 * printed.unit:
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


def aligned_runs(words: LevelWords, members: Indices, ruling: Ruling) -> Iterator[Indices]:
    """The words of lines that follow each other with gaps in the same places."""
    printed = PrintedLines(words, members, ruling)
    lines, start, taken = printed.lines, 0, 0
    while start < len(lines) - 2:
        end, gaps = _run_from(printed, start)
        if sum(len(line) > 1 for line in lines[start:end]) < 3:
            start += 1
            continue
        while start > taken and _is_heading(printed, start, end, gaps):
            start -= 1
        top, bottom = level_of(lines[start]) - printed.unit / 2, level_of(lines[end - 1]) + printed.unit / 2
        written = [index for line in lines[start:end] for phrase in line for index in phrase.words]
        leaders = members[
            (words.lengths[members] == 0) & (words.y[members] > top) & (words.y[members] < bottom)
        ]
        yield np.union1d(written, leaders)
        start = taken = end


def _run_from(printed: PrintedLines, start: int) -> tuple[int, Gaps]:
    lines, end = printed.lines, start + 1
    gaps = [(before.right, after.left) for before, after in pairwise(lines[start])]
    found = gaps
    for index in range(start + 1, len(lines) if gaps else 0):
        line, step = lines[index], level_of(lines[index]) - level_of(lines[index - 1])
        kept = _narrowed(gaps, line, printed.character)
        is_single = len(line) == 1
        lost = len(gaps) - len(kept)
        if (
            step > (7 if len(gaps) > 2 and not lost else 4) * printed.unit
            or not kept
            or index - end > 2
            or lost > len(gaps) / 2
        ):
            break
        if is_single and (is_caption(line[0].text) or is_note(line[0].text) or (lost and line[0].is_prose)):
            break
        if not is_single:
            gaps = found = kept
        is_wrapped = index == end and step < 1.6 * printed.unit and line[0].left > gaps[0][0] and not lost
        if not is_single or is_wrapped:
            end = index + 1
    return end, found


def _narrowed(gaps: Gaps, line: Sequence[Phrase], least: float) -> Gaps:
    """What a line leaves open of each gap."""
    blanks = [
        (-np.inf, line[0].left),
        *((a.right, b.left) for a, b in pairwise(line)),
        (line[-1].right, np.inf),
    ]
    kept = []
    for start, end in gaps:
        shared = [(max(start, first), min(end, last)) for first, last in blanks]
        if open_ := [(first, last) for first, last in shared if last - first > least]:
            kept += open_ if len(line) > 1 else [max(open_, key=lambda gap: gap[1] - gap[0])]
    return kept


def _is_heading(printed: PrintedLines, start: int, end: int, gaps: Gaps) -> bool:
    """Whether the line above a run names its columns."""
    line, unit = printed.lines[start - 1], printed.unit
    y, below = level_of(line), level_of(printed.lines[start])
    left = min(own[0].left for own in printed.lines[start:end])
    right = max(own[-1].right for own in printed.lines[start:end])
    is_ruled = covered(printed.ruling.level, y, below, left, right) > 0.5
    if below - y > (4 if is_ruled else 2.6) * unit or is_caption(" ".join(p.text for p in line)):
        return False
    if line[0].left < left - 3 * unit or line[-1].right > right + 3 * unit:
        return False
    if len(line) > 1:
        return not any(phrase.is_prose for phrase in line) or len(_narrowed(gaps, line, 0)) >= len(gaps)
    return line[0].left > gaps[0][0] and not line[0].is_prose and line[0].x > (left + right) / 2 + 2 * unit
