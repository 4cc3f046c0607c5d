"""Which of a page's lines each line of a transcription stands for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import product

from rapidfuzz.distance import Levenshtein

from pagemill.editing.boxes import common_area, intersection_over_union
from pagemill.editing.texts import distribute, joined, similarity, tokens_of
from pagemill.errors import UsageError
from pagemill.page_structure import bounds, union
from pagemill.reflow.escaping import writable
from pagemill.results import Box, Page
from pagemill.transcriptions.model import TranscribedLine, tidy

# Pairs of lines in one stretch without an unchanged line, beyond which they are not compared.
_MOST_PAIRS = 90_000
# In characters. It keeps a line that was deleted or added from passing for part of its neighbour.
_JOIN_COST = 2


class AlignmentError(UsageError):
    """A page of a file cannot be taken as a correction."""


@dataclass(frozen=True)
class Segment:
    """A line or, as ALTO and PAGE have a table, the slice of its words that is in one cell."""

    line: str
    words: tuple[int, int] | None
    text: str
    box: Box


@dataclass
class Alignment:
    """By index: each segment's new text and its line in the file, and the file's lines that are new.

    A segment that is not in `texts` was deleted. `certain` are those whose box or text leaves no doubt.
    """

    texts: dict[int, str] = field(default_factory=dict)
    sources: dict[int, int] = field(default_factory=dict)
    certain: set[int] = field(default_factory=set)
    added: list[int] = field(default_factory=list)


def comparable(text: str) -> str:
    """Without the differences that writing a text to a file and reading it back may bring."""
    return tidy(writable(text))


def segments_of(page: Page, *, by_cell: bool) -> list[Segment]:
    lines = {line.id: line for line in page.lines}
    slices = {line.id: [Segment(line.id, None, comparable(line.text), bounds([line]))] for line in page.lines}
    for table in (region for region in page.regions if by_cell and region.cells):
        spans = [span for cell in table.cells for span in cell.words]
        slices |= {name: [] for name, _, _ in spans}
        for name, start, end in spans:
            text = comparable(joined(tokens_of(lines[name])[start:end]))
            box = union(word.box for word in lines[name].words[start:end])
            slices[table.lines[0]].append(Segment(name, (start, end), text, box))
    return [segment for found in slices.values() for segment in found]


def align(segments: Sequence[Segment], lines: Sequence[TranscribedLine]) -> Alignment:
    """By their boxes where those agree, and then by their text. Editors do not keep ids."""
    aligner = _Aligner(segments, lines)
    aligner.pair_by_box()
    aligner.pair_the_rest()
    return aligner.found


class _Aligner:
    def __init__(self, segments: Sequence[Segment], lines: Sequence[TranscribedLine]) -> None:
        self.found = Alignment()
        self._segments, self._lines = segments, lines

    def pair_by_box(self) -> None:
        by_band = defaultdict(list)
        for i, segment in enumerate(self._segments):
            for band in range(segment.box[1] // 64, segment.box[3] // 64 + 1):
                by_band[band].append(i)
        scored = []
        for j, line in enumerate(self._lines):
            for i in by_band[(line.box[1] + line.box[3]) // 128] if line.box else ():
                overlap = intersection_over_union(self._segments[i].box, line.box or (0, 0, 0, 0))
                alike = similarity(self._segments[i].text, line.text) if overlap >= 0.3 else 0
                if overlap >= 0.85 or alike >= 0.8:
                    scored.append((overlap + alike, i, j))
        taken = set()
        for _, i, j in sorted(scored, reverse=True):
            if i not in self.found.texts and j not in taken:
                self._pair(i, j)
                self.found.certain.add(i)
                taken.add(j)

    def pair_the_rest(self) -> None:
        """Equal lines in order, then moved ones, then those between by the least edit distance."""
        paired = {j: i for i, j in self.found.sources.items()}
        old = [i if i in self.found.texts else segment.text for i, segment in enumerate(self._segments)]
        new = [paired.get(j, line.text) for j, line in enumerate(self._lines)]
        gaps = []
        for tag, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            if tag == "equal":
                for i, j in zip(range(a, b), range(c, d), strict=True):
                    self._pair(i, j)
            else:
                gaps.append((range(a, b), range(c, d)))
        free = defaultdict(list)
        for i in (i for i in reversed(range(len(old))) if i not in self.found.texts):
            free[self._segments[i].text].append(i)
        for j in self._free_lines(range(len(new))):
            if equal := free[self._lines[j].text]:
                self._pair(equal.pop(), j)
        for olds, news in gaps:
            self._fill([i for i in olds if i not in self.found.texts], self._free_lines(news))
        self._pair_moved()

    def _free_lines(self, indexes: range) -> list[int]:
        taken = set(self.found.sources.values())
        return [j for j in indexes if j not in taken]

    def _pair(self, i: int, j: int, text: str | None = None) -> None:
        text = self._lines[j].text if text is None else text
        if text:
            self.found.texts[i], self.found.sources[i] = text, j
        if similarity(self._segments[i].text, text) >= 0.5:
            self.found.certain.add(i)

    def _fill(self, olds: list[int], news: list[int]) -> None:
        if len(olds) * len(news) > _MOST_PAIRS:
            raise AlignmentError(f"{len(news):,} lines in a row differ from the stored ones.")
        texts = [self._segments[i].text for i in olds]
        for (a, c), (b, d) in _cheapest_path(texts, [self._lines[j].text for j in news]):
            text = " ".join(self._lines[j].text for j in news[c:d])
            box = self._lines[news[c]].box if d - c == b - a == 1 else None
            is_elsewhere = box and not common_area(box, self._segments[olds[a]].box)
            if a == b or (is_elsewhere and similarity(texts[a], text) < 0.5):
                self.found.added += news[c:d]
            elif c < d:
                for i, part in zip(olds[a:b], distribute(texts[a:b], text), strict=True):
                    self._pair(i, news[c], part)

    def _pair_moved(self) -> None:
        """Lines that were both moved and changed."""
        deleted = [i for i in range(len(self._segments)) if i not in self.found.texts]
        if len(deleted) * len(self.found.added) > _MOST_PAIRS:
            return
        pairs = product(deleted, self.found.added)
        scored = [(similarity(self._segments[i].text, self._lines[j].text), i, j) for i, j in pairs]
        for score, i, j in sorted(scored, reverse=True):
            if score >= 0.7 and i not in self.found.texts and j in self.found.added:
                self._pair(i, j)
                self.found.added.remove(j)


_Node = tuple[int, int]


def _cheapest_path(old: Sequence[str], new: Sequence[str]) -> list[tuple[_Node, _Node]]:
    """Steps that each keep, delete, add, join or split lines, as the counts of lines before and after."""
    best: dict[_Node, tuple[int, _Node]] = {(0, 0): (0, (0, 0))}
    for node in product(range(len(old) + 1), range(len(new) + 1)):
        for following, cost in _steps(old, new, *node):
            if following not in best or best[node][0] + cost < best[following][0]:
                best[following] = best[node][0] + cost, node
    path, node = [], (len(old), len(new))
    while node != (0, 0):
        path.append((best[node][1], node))
        node = best[node][1]
    return path[::-1]


def _steps(old: Sequence[str], new: Sequence[str], i: int, j: int) -> Iterator[tuple[_Node, int]]:
    if i < len(old):
        yield (i + 1, j), len(old[i])
    if j < len(new):
        yield (i, j + 1), len(new[j])
    if i < len(old) and j < len(new):
        yield (i + 1, j + 1), Levenshtein.distance(old[i], new[j])
        yield from (((i + count, j + 1), cost) for count, cost in _joins(old[i:], new[j]))
        yield from (((i + 1, j + count), cost) for count, cost in _joins(new[j:], old[i]))


def _joins(parts: Sequence[str], whole: str) -> Iterator[tuple[int, int]]:
    """How many of the parts may make the whole, and at what cost."""
    text = parts[0]
    for count, part in enumerate(parts[1:], 2):
        text += f" {part}"
        if len(text) > 1.3 * len(whole):
            return
        if len(text) > 0.7 * len(whole) and (distance := Levenshtein.distance(text, whole)) < 0.3 * len(
            whole
        ):
            yield count, distance + _JOIN_COST * (count - 1)
