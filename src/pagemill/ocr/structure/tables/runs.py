"""Runs of lines that follow each other with gaps in the same places."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from pagemill.ocr.arrays import Indices
from pagemill.ocr.structure.ruling import Ruling
from pagemill.ocr.structure.tables.phrases import Phrase, PrintedLines, level_of
from pagemill.ocr.structure.tables.records import goes_on
from pagemill.ocr.structure.wording import is_caption, is_note
from pagemill.ocr.structure.words import LevelWords

Gaps = list[tuple[float, float]]


def aligned_runs(words: LevelWords, members: Indices, ruling: Ruling) -> Iterator[Indices]:
    """The words of each run with three lines of several phrases, and of the header above it."""
    printed = PrintedLines(words, members, ruling)
    lines, start, taken = printed.lines, 0, 0
    while start < len(lines) - 2:
        end, gaps = run_from(printed, start)
        if end - start < 3 or sum(len(line) > 1 for line in lines[start:end]) < 3:
            start += 1
            continue
        start = header_start(printed, range(start, end), gaps, taken)
        top, bottom = level_of(lines[start]) - printed.unit / 2, level_of(lines[end - 1]) + printed.unit / 2
        written = [index for line in lines[start:end] for phrase in line for index in phrase.words]
        leaders = (words.lengths[members] == 0) & (words.y[members] > top) & (words.y[members] < bottom)
        yield np.array(written + members[leaders].tolist())
        start = taken = end


def run_from(printed: PrintedLines, start: int) -> tuple[int, Gaps]:
    """Where the run that begins with a line ends, and the gaps that all its lines leave open."""
    lines, end = printed.lines, start + 1
    if len(lines[start]) == 1:
        return end, []
    gaps = [(before.right, after.left) for before, after in pairwise(lines[start])]
    for index in range(start + 1, len(lines)):
        line, step = lines[index], (level_of(lines[index]) - level_of(lines[index - 1])) / printed.unit
        kept = _narrowed(gaps, line, printed.character)
        lost = len(gaps) - len(kept)
        if step > (7 if len(gaps) > 2 and not lost else 4) or index - end > 2 or 2 * lost > len(gaps):
            break
        if len(line) > 1:
            gaps, end = kept, index + 1
        elif is_caption(line[0].text) or is_note(line[0].text) or (lost and line[0].is_prose):
            break
        elif index == end and step < 1.6 and not lost:
            # The rest of a cell.
            end += line[0].left > gaps[0][0] or goes_on(lines[index - 1][0], line[0])
    return end, gaps


def _narrowed(gaps: Gaps, line: Sequence[Phrase], least: float) -> Gaps:
    """What a line leaves open of each gap."""
    blanks = list(zip([-np.inf] + [p.right for p in line], [p.left for p in line] + [np.inf], strict=True))
    kept = []
    for start, end in gaps:
        shared = [
            (max(start, first), min(end, last)) for first, last in blanks if last > start and first < end
        ]
        if open_ := [(first, last) for first, last in shared if last - first > least]:
            kept += open_ if len(line) > 1 else [max(open_, key=lambda gap: gap[1] - gap[0])]
    return kept


def header_start(printed: PrintedLines, run: range, gaps: Gaps, least: int = 0) -> int:
    """The first of the lines above a run that name its columns, but none before `least`."""
    lines, unit, start = printed.lines, printed.unit, run.start
    left, right = min(lines[n][0].left for n in run), max(lines[n][-1].right for n in run)
    while start > least:
        line = lines[start - 1]
        y, below = level_of(line), level_of(lines[start])
        reach = 4 if printed.ruling.level_between(y, below, left, right) > 0.5 else 2.6
        is_within = line[0].left > left - 3 * unit and line[-1].right < right + 3 * unit
        if below - y > reach * unit or not is_within or is_caption(" ".join(p.text for p in line)):
            break
        if len(line) > 1:
            fits = not any(phrase.is_prose for phrase in line) or len(_narrowed(gaps, line, 0)) >= len(gaps)
        else:
            # A title is centred or flush left, and stands apart.
            is_aside = line[0].left > gaps[0][0] and line[0].x > (left + right) / 2 + 2 * unit
            fits = not line[0].is_prose and (is_aside or below - y < 0.85 * unit)
        if not fits:
            break
        start -= 1
    return start
