"""Parting a reading into words, with boxes that are tight on the ink."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pagemill.cjk import count_cjk, is_cjk
from pagemill.engine.inference import Pixels
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.ocr.geometry import Floats, LineBox
from pagemill.ocr.recognition.crops import ink_mask
from pagemill.ocr.recognition.decoding import Reading
from pagemill.results import Line, Word

_WORD = re.compile(r"\S+")
# In line heights.
_LEAST_SPACE = 0.25
_CLINGING = "(['‘’\"“-/"
# Rows that hold a line's own letters and nothing of its neighbours' or of an underline.
_BODY = slice(LINE_HEIGHT // 5, LINE_HEIGHT * 4 // 5)


@dataclass(frozen=True)
class LineWords:
    """The words of one box. `boxes` are in the box's frame, `contrasts` in grey levels.

    `contrast` is that of the whole box, and `unread` the share of its ink that gave no character.
    """

    line_box: LineBox
    words: tuple[str, ...]
    confidences: Floats
    boxes: Floats
    contrasts: Floats
    contrast: float
    unread: float
    is_blot: bool = False
    omissions: int = 0

    @cached_property
    def text(self) -> str:
        return " ".join(self.words)

    @cached_property
    def confidence(self) -> float:
        lengths = [len(word) for word in self.words]
        return float(self.confidences @ lengths / max(sum(lengths), 1))

    @property
    def evidence(self) -> float:
        """As `Reading.evidence`."""
        return float(self.confidences**4 @ [sum(map(str.isalnum, word)) for word in self.words])

    @property
    def ink_height(self) -> float:
        return float(self.boxes[:, 3].max() - self.boxes[:, 1].min())

    def part(self, start: int, end: int) -> Self:
        return replace(
            self,
            words=self.words[start:end],
            confidences=self.confidences[start:end],
            boxes=self.boxes[start:end],
            contrasts=self.contrasts[start:end],
        )

    def to_line(self, width: int, height: int) -> Line:
        whole = np.concatenate((self.boxes[:, :2].min(axis=0), self.boxes[:, 2:].max(axis=0)))
        corners = np.rint(self.line_box.corners(np.vstack((whole, self.boxes)))).astype(int)
        rims = corners[1:]
        if self.line_box.spine:
            along = np.linspace(self.boxes[:, 0], self.boxes[:, 2], 8).T.repeat(2, axis=1)
            rims = np.rint(self.line_box.place(along, np.tile(self.boxes[:, 1::2], 8))).astype(int)
        low = np.clip(rims.min(axis=1), 0, (width - 1, height - 1))
        high = np.clip(rims.max(axis=1), low + 1, (width, height))
        boxes = np.hstack((low, high)).tolist()
        words = tuple(
            Word(text, round(confidence, 3), tuple(box))
            for text, confidence, box in zip(self.words, self.confidences.tolist(), boxes, strict=True)
        )
        if self.line_box.is_arc:
            # The ends of an arc say little of where it lies.
            (x0, y0), (x1, y1) = low.min(axis=0), high.max(axis=0)
            corners[0] = (x0, y0), (x1, y0), (x1, y1), (x0, y1)
        a, b, c, d = ((x, y) for x, y in np.clip(corners[0], 0, (width, height)).tolist())
        return Line(self.text, round(self.confidence, 3), (a, b, c, d), words)


def find_words(reading: Reading) -> LineWords:
    line_box, crops = reading.line_box, reading.crops
    image = np.hstack([crop.image for crop in crops])
    # The crops of a split line differ in scale, so columns map to distances piece by piece.
    seams = np.cumsum([0, *(crop.image.shape[1] for crop in crops)])
    distances = [crops[0].start, *(crop.end for crop in crops)]
    columns = np.interp(reading.positions, distances, seams).astype(np.intp).clip(0, seams[-1] - 1)
    mask = ink_mask(image)
    weights = mask[_BODY].sum(axis=0, dtype=np.uint8)
    inked = weights > 0
    lights, darks = image[_BODY].max(axis=0), image[_BODY].min(axis=0)
    contrast = float(lights.max() - darks.min())
    unread = _unread(weights, columns[reading.printed], line_box.aspect)
    spans = _spans(reading, columns.tolist(), inked.tobytes())
    spans = _parted(spans, reading, columns, inked)
    if not spans:
        return LineWords(line_box, (), np.zeros(0), np.zeros((0, 4)), np.zeros(0), contrast, unread)
    first, after = np.array(spans).T
    left, right = _ends(columns[first].tolist(), columns[after - 1].tolist(), inked.tobytes())
    _add_overhangs(left, right, mask[3:-3].any(axis=0).tobytes())
    bounds = np.column_stack((left, right)).ravel().clip(0, image.shape[1] - 1)
    top, bottom = _heights(np.maximum.reduceat(mask, bounds, axis=1)[:, ::2])
    lightest = np.maximum.reduceat(lights, bounds)[::2]
    darkest = np.minimum.reduceat(darks, bounds)[::2]
    across = line_box.height / LINE_HEIGHT
    boxes = (
        np.interp(left, seams, distances),
        top * across,
        np.interp(right, seams, distances),
        bottom * across,
    )
    running = np.concatenate(([0], np.cumsum(reading.confidences)))
    return LineWords(
        line_box,
        tuple("".join(reading.text[start:end].split()) for start, end in spans),
        (running[after] - running[first]) / (after - first),
        np.column_stack(boxes),
        (lightest - darkest).astype(np.float64),
        contrast,
        unread,
        len(reading.text) <= 2 and _is_blot(mask[int(top[0]) : int(bottom[0]), left[0] : right[0]]),
        reading.omissions,
    )


def _unread(weights: Pixels, columns: NDArray[np.intp], aspect: float) -> float:
    # Dots and rules are too thin to count, for the recogniser is right to pass over them.
    strokes = np.flatnonzero(weights > LINE_HEIGHT // 6)
    # Nor do bars and edges, which are unbroken.
    if np.count_nonzero(np.diff(strokes) > 1) < max(2, 0.7 * aspect):
        return 0.0
    reach = LINE_HEIGHT * 2 // 5
    read = np.searchsorted(columns, strokes + reach) > np.searchsorted(columns, strokes - reach)
    return float(1 - read.mean())


def _is_blot(mask: Pixels) -> bool:
    """Whether ink is solid and roundish, as no letter is."""
    height, width = mask.shape
    if not 0 < height < 2 * width < 6 * height:
        return False
    return bool(mask[height // 4 : height - height // 4, width // 4 : width - width // 4].mean() > 0.95)


def _spans(reading: Reading, columns: list[int], inked: bytes) -> list[tuple[int, int]]:
    """Where each word starts and ends in the text. A space between CJK characters needs a blank to match."""
    text = reading.text
    spans = [match.span() for match in _WORD.finditer(text)]
    if not count_cjk(text):
        return spans
    em = 0.6 * reading.line_box.height * len(inked) / reading.line_box.length
    joined = spans[:1]
    for start, end in spans[1:]:
        last = joined[-1][1] - 1
        blank_start, blank_end = _widest_blank(inked, columns[last], columns[start])
        spaced = blank_end - blank_start > em and text[last].isalnum() and text[start].isalnum()
        if is_cjk(text[last]) and is_cjk(text[start]) and not spaced:
            joined[-1] = joined[-1][0], end
        else:
            joined.append((start, end))
    return joined


def _parted(
    spans: list[tuple[int, int]], reading: Reading, columns: NDArray[np.intp], inked: NDArray[np.bool_]
) -> list[tuple[int, int]]:
    """Restore the spaces that the recogniser passed over, where the ink leaves a blank as wide as one."""
    text = reading.text
    letters = np.flatnonzero(reading.printed)
    if len(letters) < 2 or reading.line_box.is_steep or reading.has_all_spaces:
        return spans
    edges = np.flatnonzero(inked[1:] != inked[:-1])[int(not inked[0]) :]
    starts, ends = edges[:-1:2], edges[1::2]
    blanks = np.zeros(len(letters) + 1)
    np.maximum.at(blanks, np.searchsorted(columns[letters], (starts + ends) / 2), ends - starts)
    blanks = blanks[1:-1] * reading.line_box.aspect / len(inked)
    spaced = np.diff(letters) > 1
    known, others = sorted(blanks[spaced].tolist()), sorted(blanks[~spaced].tolist())
    space = max(1.1 * known[len(known) // 2], _LEAST_SPACE) if known else 1.4 * _LEAST_SPACE
    if len(others) > 2:
        space = max(space, 2.5 * others[len(others) // 2])
    # A narrow letter may be placed on the wrong side of the blank that a space beside it stands for.
    unmet = np.pad(spaced & (blanks < space / 2), 1)
    cuts = [
        index
        for index in letters[1:][~spaced & (blanks >= space) & ~unmet[:-2] & ~unmet[2:]].tolist()
        if text[index].isalnum()
        and text[index - 1] not in _CLINGING
        and not count_cjk(text[index - 1 : index + 1])
    ]
    if not cuts:
        return spans
    firsts, afters = zip(*spans, strict=True)
    return list(zip(sorted([*firsts, *cuts]), sorted([*afters, *cuts]), strict=True))


def _widest_blank(inked: bytes, start: int, end: int) -> tuple[int, int]:
    widest = max(inked[start:end].split(b"\1"), key=len)
    found = inked.find(widest, start, end) if widest else (start + end) // 2
    return found, found + len(widest)


def _ends(firsts: list[int], lasts: list[int], inked: bytes) -> tuple[list[int], list[int]]:
    """The columns where each word's ink begins and ends, given those of its first and last characters."""
    # The recogniser places a character somewhere within it; ink any further out is not part of the word.
    reach = LINE_HEIGHT * 2 // 3
    blanks = [_widest_blank(inked, last, first) for last, first in zip(lasts, firsts[1:], strict=False)]
    starts = [0, *(end for _, end in blanks)]
    ends = [*(start for start, _ in blanks), len(inked)]
    lefts, rights = [], []
    for start, end, first, last in zip(starts, ends, firsts, lasts, strict=True):
        start, end = max(start, first - reach), min(end, last + reach)
        left, right = inked.find(1, start, end), inked.rfind(1, start, end) + 1
        lefts.append(left if left >= 0 else start)
        rights.append(right if left >= 0 else max(end, start + 1))
    return lefts, rights


def _add_overhangs(lefts: list[int], rights: list[int], inked: bytes) -> None:
    """Widen words by ink that ends just beyond them, as the hook of a J does and an underline does not."""
    reach = LINE_HEIGHT // 3
    for index, (left, right) in enumerate(zip(lefts, rights, strict=True)):
        blank = inked.rfind(0, max(0, left - reach), left)
        if blank >= 0 or left < reach:
            lefts[index] = blank + 1
        if (blank := inked.find(0, right, right + reach)) >= 0:
            rights[index] = blank


def _heights(rows: Pixels) -> tuple[Floats, Floats]:
    """The top and bottom of each word's ink, leaving out what reaches in from the lines above and below."""

    def margin(inked: Pixels) -> Floats:
        intruding = inked.argmin(axis=0)
        intruding[intruding > LINE_HEIGHT // 4] = 0
        own = inked & (np.arange(LINE_HEIGHT)[:, None] >= intruding)
        return np.asarray(own.argmax(axis=0), np.float64)

    return margin(rows), LINE_HEIGHT - margin(rows[::-1])
