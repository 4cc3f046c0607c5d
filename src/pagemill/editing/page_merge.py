"""The edits that bring a page of an edited file into the page's current revision.

A text file cannot say which revision it was edited from, and an editor that stayed open saves an old one
over a new one. So the file is compared with the page's whole history, and only its own changes are taken.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rapidfuzz.distance import Indel

from pagemill.editing.alignment import AlignmentError, Segment, align, comparable, segments_of
from pagemill.editing.boxes import area, common_area
from pagemill.editing.changes import moved_lines
from pagemill.editing.text_merge import MergedText, merge_text
from pagemill.editing.texts import similarity
from pagemill.edits import AddLine, DeleteLine, Edit, MoveLine, ReplaceLine
from pagemill.errors import UsageError, shorten
from pagemill.page_geometry import upright
from pagemill.results import Box, Page
from pagemill.transcriptions.model import TranscribedLine, TranscribedPage

# A page with less text than this may be retyped altogether.
_FEW_CHARACTERS = 20


@dataclass
class PageMerge:
    """`lacks_corrections` if the file has text as it was before a correction. That correction stays."""

    edits: list[Edit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    lacks_corrections: bool = False


def merge_page(
    page: TranscribedPage, versions: Sequence[Page], seen: Collection[int], *, force: bool = False
) -> PageMerge:
    """`versions` are all of the page's revisions, and `seen` the numbers of those that the file may know.

    With `force` the file's text holds, whatever it undoes. Raises AlignmentError.
    """
    versions = versions[-1:] if force else versions
    known = [version for version in versions if force or version.revision in seen]
    merger = _Merger(page, versions, known)
    if not force:
        merger.require_likeness()
    merger.change_lines()
    merger.move_lines()
    merger.add_lines()
    return merger.merge


def _quoted(text: str) -> str:
    return f'"{shorten(text, 80)}"'


def _as_meant(page: TranscribedPage, versions: Sequence[Page]) -> list[TranscribedLine]:
    """With boxes in the page's pixels. Of a line's texts at several levels, the edited one counts."""
    current, stored = versions[-1], set()
    if any(line.other_texts for line in page.lines):
        found = (s for v in versions for by_cell in (False, True) for s in segments_of(v, by_cell=by_cell))
        stored = {segment.text.replace(" ", "") for segment in found}
    x, y = current.width / (page.width or current.width), current.height / (page.height or current.height)
    # Then the editor has turned or cropped the scan.
    is_misplaced = not 0.95 < x / y < 1.05
    lines = []
    for line in page.lines:
        edited = (text for text in (line.text, *line.other_texts) if text.replace(" ", "") not in stored)
        box = None
        if line.box and not is_misplaced:
            left, top, right, bottom = (
                max(0, round(n * k)) for n, k in zip(line.box, (x, y) * 2, strict=True)
            )
            box = left, top, right, bottom
        lines.append(replace(line, text=next(edited, line.text), box=box))
    return lines


class _Merger:
    def __init__(self, page: TranscribedPage, versions: Sequence[Page], known: Sequence[Page]) -> None:
        self.merge = PageMerge()
        self._page, self._lines = versions[-1], _as_meant(page, versions)
        self._current = {line.id: comparable(line.text) for line in self._page.lines}
        self._history, self._seen = _texts_by_line(versions), _texts_by_line(known)
        self._newest_known = known[-1]

        text, cuts = "\n".join(line.text for line in self._lines), (False, True)
        candidates = [(v, segments_of(v, by_cell=by_cell)) for v in reversed(known) for by_cell in cuts]
        self._base, self._segments = min(
            candidates, key=lambda pair: Indel.distance("\n".join(s.text for s in pair[1]), text)
        )
        self._found = align(self._segments, self._lines)
        self._deleted: set[str] = set()

    def require_likeness(self) -> None:
        sizes = [len(segment.text) for segment in self._segments]
        kept = sum(sizes[index] for index in self._found.certain)
        if sum(sizes) > _FEW_CHARACTERS and 2 * kept < sum(sizes):
            raise AlignmentError(
                "more than half of the stored text has no counterpart. It may be another page, or cut short."
            )

    def change_lines(self) -> None:
        by_line: dict[str, list[tuple[Segment, str]]] = defaultdict(list)
        for index, segment in enumerate(self._segments):
            by_line[segment.line].append((segment, self._found.texts.get(index, "")))
        for line in self._base.lines:
            before, parts = (
                comparable(line.text),
                sorted(by_line[line.id], key=lambda p: p[0].words or (0, 0)),
            )
            changed = [(segment, text) for segment, text in parts if text != segment.text]
            theirs = " ".join(text for _, text in parts if text) if changed else before
            merged, current = self._merged(line.id, theirs), self._current.get(line.id, "")
            if merged.text is None:
                now = f"now has {_quoted(current)}" if current else "has deleted the line"
                has = f"has {_quoted(theirs)}" if theirs else f"deletes {_quoted(before)}"
                raise AlignmentError(f"the file {has}, where a correction that it lacks {now}.")
            self.merge.lacks_corrections |= merged.lacks_corrections
            if merged.replaces_corrections:
                self.merge.notes.append(f"{_quoted(merged.text)} replaces the correction {_quoted(current)}.")
            if merged.text == current:
                continue
            if not merged.text:
                self._deleted.add(line.id)
                self.merge.edits.append(DeleteLine(line=line.id))
            elif merged.text == theirs and line in self._page.lines:
                # Slices keep new words in their cell. The last comes first, so that the others stay in place.
                for segment, text in reversed(changed):
                    self._add(ReplaceLine, line=line.id, text=text, words=segment.words)
            else:
                self._add(ReplaceLine, line=line.id, text=merged.text)
        self.merge.lacks_corrections |= _order(self._base) != _order(self._newest_known)

    def _merged(self, name: str, theirs: str) -> MergedText:
        current, history = self._current.get(name, ""), self._history[name]
        if not theirs:
            return MergedText("" if current in ("", *self._seen[name]) else None)
        if not current:
            return MergedText("" if theirs in history else None)
        return merge_text(theirs, self._seen[name], history)

    def move_lines(self) -> None:
        """A table's lines stay, as their order follows from its cells."""
        in_tables = {name for region in self._page.regions if region.cells for name in region.lines}
        stored = dict.fromkeys(segment.line for segment in self._segments)
        wanted = list(dict.fromkeys(name for _, name in self._surviving()))
        moved = moved_lines(list(stored), wanted) - in_tables
        if moved and moved_lines(_order(self._base), _order(self._page)):
            raise AlignmentError(
                "the file and a correction that it lacks both change the order of the lines."
            )
        for after, name in zip([None, *wanted], wanted, strict=False):
            if name in moved:
                self.merge.edits.append(MoveLine(line=name, after=after))

    def add_lines(self) -> None:
        unseen = self._history.keys() - {line.id for line in self._base.lines}
        surviving = self._surviving()
        places = Counter(sum(source < index for source, _ in surviving) for index in self._found.added)
        # From the last, as several may follow the same line.
        for index in sorted(self._found.added, reverse=True):
            line, place = self._lines[index], sum(source < index for source, _ in surviving)
            if twins := [n for n in unseen if any(similarity(t, line.text) >= 0.8 for t in self._history[n])]:
                if not any(line.text in self._history[name] for name in twins):
                    raise AlignmentError(
                        f"a correction has added or deleted a line like {_quoted(line.text)}."
                    )
                self.merge.lacks_corrections |= not self._current.keys() & twins
                continue
            box = line.box or (next(self._free_boxes(index, line.text), None) if places[place] == 1 else None)
            if box is None:
                raise AlignmentError(
                    f"the line {_quoted(line.text)} is new, and the scan has no room for it beside its "
                    "neighbours. Add it with a box: in the console, in ALTO or in PAGE."
                )
            if line.box is None:
                self.merge.notes.append(f"The new line {_quoted(line.text)} got a box beside its neighbour.")
            self._add(AddLine, text=line.text, box=box, after=surviving[place - 1][1] if place else None)

    def _surviving(self) -> list[tuple[int, str]]:
        """Indexes of the file's lines in order, with the ids of the lines that they stand for."""
        pairs = sorted((source, index) for index, source in self._found.sources.items())
        named = ((source, self._segments[index].line) for source, index in pairs)
        return [
            (source, name) for source, name in named if name in self._current and name not in self._deleted
        ]

    def _free_boxes(self, index: int, text: str) -> Iterator[Box]:
        """Below the line before it or above the one after it, if no other line is there."""
        page, segments = self._page, {j: self._segments[i] for i, j in self._found.sources.items()}
        turns = page.rotation % 360
        size = (page.height, page.width) if turns % 180 else (page.width, page.height)
        back = replace(page, width=size[0], height=size[1], rotation=-turns % 360)
        for step in (1, -1):
            if (neighbour := segments.get(index - step)) is None or "mirrored" in page.flags:
                continue
            left, top, right, bottom = upright(neighbour.box, page)
            shift = step * round(1.15 * (bottom - top))
            right = min(left + round((right - left) * len(text) / len(neighbour.text)) + 1, size[0])
            box = upright((left, top + shift, right, bottom + shift), back)
            is_taken = any(common_area(box, other.box) > 0.2 * area(box) for other in self._segments)
            if not is_taken and top + shift >= 0 and bottom + shift <= size[1]:
                yield box

    def _add(self, kind: type[ReplaceLine] | type[AddLine], **fields: Any) -> None:
        try:
            self.merge.edits.append(kind.parse(fields))
        except UsageError as error:
            raise AlignmentError(f"the line {_quoted(fields['text'])} is refused. {error}.") from None


def _order(page: Page) -> list[str]:
    return [line.id for line in page.lines]


def _texts_by_line(versions: Sequence[Page]) -> dict[str, list[str]]:
    texts = defaultdict(list)
    for line in (line for version in versions for line in version.lines):
        texts[line.id].append(comparable(line.text))
    return texts
