"""A line with new text: unchanged words keep their boxes, and the others share those they replace."""

from dataclasses import replace
from difflib import SequenceMatcher
from itertools import accumulate, product

from pagemill.editing.line_frame import Extent, LineFrame
from pagemill.editing.texts import joined, moved_offsets, similarity, tokenise, tokens_of
from pagemill.page_structure import script_of, union
from pagemill.results import Line, Page, Word

# The confidence of what a person typed.
TYPED = 1.0


def reworded(
    line: Line, text: str, page: Page, span: tuple[int, int] | None = None
) -> tuple[Line, list[int | None]]:
    """Replace the line's words, or a slice of them.

    Also gives, for each word of the result, the index of the one that it is or stands for, if there is one.
    """
    old = tokens_of(line)
    start, end = span or (0, len(old))
    tokens = [*old[:start], *tokenise(text, old[start:end]), *old[end:]]
    stop = len(tokens) - len(old) + end
    if stop > start:
        tokens[stop - 1] = tokens[stop - 1][0], old[end - 1][1] if start < end else True
    if start and (start == end or stop == start):
        tokens[start - 1] = tokens[start - 1][0], True
    if joined(tokens) == joined(old) and old:
        return line, list(range(len(old)))

    placer = _Placer(line, [word for word, _ in old], [word for word, _ in tokens], page)
    placer.keep(range(start))
    matcher = SequenceMatcher(None, placer.old[start:end], placer.new[start:stop], autojunk=False)
    for _, a, b, c, d in matcher.get_opcodes():
        placer.place(range(start + a, start + b), range(start + c, start + d))
    placer.keep(range(end, len(old)))

    words, text = tuple(placer.words), joined(tokens)
    if not words:
        return replace(line, text="", words=()), []
    letters = sum(len(word.text) for word in words)
    confidence = round(sum(word.confidence * len(word.text) for word in words) / max(letters, 1), 3)
    frame, origins = placer.frame, placer.origins
    quad = line.quad
    if old:
        first = None if origins[0] == 0 else frame.extent(words[0].box).start
        last = None if origins[-1] == len(old) - 1 else frame.extent(words[-1].box).end
        quad = frame.quad_between(first, last)
    changed = replace(line, text=text, confidence=confidence, words=words, quad=quad, script=script_of(text))
    return changed, origins


class _Placer:
    """Makes the new words from first to last. Ranges are of indexes into `old` and `new`."""

    def __init__(self, line: Line, old: list[str], new: list[str], page: Page) -> None:
        self.old, self.new = old, new
        self.frame = LineFrame(line, page.width, page.height)
        self.words: list[Word] = []
        self.origins: list[int | None] = []
        self._before = line.words
        self._extents = [self.frame.extent(word.box) for word in line.words]
        # The length of a character.
        self._pitch = sum(e.end - e.start for e in self._extents) / max(sum(map(len, old)), 1)

    def keep(self, olds: range) -> None:
        self.words += (self._before[index] for index in olds)
        self.origins += olds

    def place(self, olds: range, news: range) -> None:
        if not news:
            return
        if not olds:
            self._insert(olds.start, news)
            return
        pairs = list(zip(olds, news, strict=False))
        is_alike = similarity("".join(self.old[i] for i in olds), "".join(self.new[j] for j in news)) >= 0.7
        # "th ecat" becomes "the cat" in as many words, but not in the same places.
        is_shifted = is_alike and any(abs(len(self.old[i]) - len(self.new[j])) > 1 for i, j in pairs)
        if len(olds) == len(news) and (len(olds) == 1 or not is_shifted):
            for i, j in pairs:
                word = self._before[i]
                self.words.append(word if self.old[i] == self.new[j] else Word(self.new[j], TYPED, word.box))
                self.origins.append(i)
            return
        if not is_alike and len(olds) * len(news) <= 400:
            score, i, j = max((similarity(self.old[i], self.new[j]), i, j) for i, j in product(olds, news))
            if score >= 0.6:
                self.place(range(olds.start, i), range(news.start, j))
                self.place(range(i, i + 1), range(j, j + 1))
                self.place(range(i + 1, olds.stop), range(j + 1, news.stop))
                return
        self._share(olds, news, is_alike)

    def _share(self, olds: range, news: range, is_alike: bool) -> None:
        """Give each new word the room of the old characters that it stands for."""
        if len(news) == 1:
            self.words.append(Word(self.new[news.start], TYPED, union(self._before[i].box for i in olds)))
            self.origins.append(None)
            return
        old, new = "".join(self.old[i] for i in olds), "".join(self.new[j] for j in news)
        characters = [
            (self._extents[i], step, len(self.old[i])) for i in olds for step in range(len(self.old[i]))
        ]
        edges = [0, *accumulate(len(self.new[j]) for j in news)]
        moved = [0, *moved_offsets(new, old, edges[1:])]
        if not is_alike or len(set(moved)) < len(moved):
            first, last = self._extents[olds[0]], self._extents[olds[-1]]
            self._spread(news, first.start, last.end, first, last)
            return
        for j, begin, end in zip(news, moved, moved[1:], strict=False):
            (first, step, count), (last, last_step, last_count) = characters[begin], characters[end - 1]
            start = first.start + (first.end - first.start) * step / count
            stop = last.start + (last.end - last.start) * (last_step + 1) / last_count
            self._spread(range(j, j + 1), start, stop, first, last)

    def _insert(self, at: int, news: range) -> None:
        """In the gap before an old word, or beyond an end of the line."""
        if not self._extents:
            whole = self.frame.whole
            self._spread(news, whole.start, whole.end, whole, whole)
            return
        length = self._pitch * (sum(len(self.new[j]) + 1 for j in news) - 1)
        before, after = self._extents[max(at - 1, 0)], self._extents[min(at, len(self._extents) - 1)]
        if at == 0:
            start = after.start - self._pitch / 2 - length
        elif at == len(self._extents):
            start = before.end + self._pitch / 2
        else:
            # With no room it overlaps its neighbours, whose boxes must stay.
            length = min(length, max(after.start - before.end, length / 3))
            start = (before.end + after.start - length) / 2
        self._spread(news, start, start + length, before, after)

    def _spread(self, news: range, start: float, end: float, first: Extent, last: Extent) -> None:
        """By their lengths, at a level that passes from that of `first` to that of `last`."""
        total = sum(len(self.new[j]) + 1 for j in news) - 1
        pitch, done = max(end - start, 1) / total, 0
        for j in news:
            size = len(self.new[j])
            middle = first.middle + (last.middle - first.middle) * (done + size / 2) / total
            thickness = max(first.thickness, last.thickness)
            extent = Extent(start + done * pitch, start + (done + size) * pitch, middle, thickness)
            self.words.append(Word(self.new[j], TYPED, self.frame.box(extent)))
            self.origins.append(None)
            done += size + 1
