"""The ink of a page's lines, set end to end, so that a step can look at all of them at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import Pixels
from pagemill.engine.shapes import LINE_HEIGHT
from pagemill.ocr.arrays import Floats, Indices, Mask, offsets_of, spread
from pagemill.ocr.recognition.crops import ink_mask
from pagemill.ocr.recognition.decoding import Reading

Bits = NDArray[np.uint64]

# Blank columns on either side of a line, which keep a search around a character from the next line's ink.
GAP = LINE_HEIGHT * 2 // 3
# Rows that hold a line's own letters and nothing of its neighbours' or of an underline.
BODY = slice(LINE_HEIGHT // 5, LINE_HEIGHT * 4 // 5)


@dataclass(frozen=True)
class Letters:
    """The characters of all lines other than spaces. `indices` are their places in `text`, which joins them.

    `offsets` part them by line, and `text_offsets` part the text.
    """

    text: str
    characters: NDArray[np.str_]
    indices: Indices
    lines: Indices
    columns: Indices
    offsets: Indices
    text_offsets: Indices

    @cached_property
    def is_joined(self) -> Mask:
        """For each but the last, whether the next is in the same line."""
        return np.asarray(self.lines[1:] == self.lines[:-1])

    @cached_property
    def is_spaced(self) -> Mask:
        """For each but the last, whether a space parts it from the next in its line."""
        return self.is_joined & (self.indices[1:] - self.indices[:-1] > 1)

    def words(self, breaks: Mask) -> tuple[Indices, Indices]:
        """The first and last letter of each word, where words end with their lines and at `breaks`."""
        lasts = (breaks | ~self.is_joined).nonzero()[0]
        return np.concatenate(([0], lasts + 1)), np.concatenate((lasts, [len(self.lines) - 1]))


class LineInk:
    """Line n lies between columns `starts[n]` and `ends[n]`, at the scale at which the recogniser saw it.

    `ink` has a number for each column, with a bit for each row from the top. `lights` and `darks` are
    the extreme greys in each column's body, and `aspects` the lines' lengths in line heights.
    """

    def __init__(self, readings: Sequence[Reading]) -> None:
        # The crops of a split line differ in scale, so columns map to distances piece by piece.
        seams, distances, origins, starts, ends = [0], [-1.0], [], [], []
        for reading in readings:
            origins.append(distances[-1] + 1)
            starts.append(seams[-1] + GAP)
            seams.append(starts[-1])
            distances.append(origins[-1] + reading.crops[0].start)
            for crop in reading.crops:
                seams.append(seams[-1] + crop.image.shape[1])
                distances.append(origins[-1] + crop.end)
            ends.append(seams[-1])
        self._seams, self._distances, self._origins = np.array(seams), np.array(distances), np.array(origins)
        self.starts, self.ends = np.array(starts, np.intp), np.array(ends, np.intp)
        self.aspects = np.array([reading.line_box.aspect for reading in readings])
        self.width = seams[-1] + GAP
        self.lights, self.darks = np.zeros(self.width, np.uint8), np.full(self.width, 255, np.uint8)
        packed = np.zeros((self.width, 8), np.uint8)
        # As one item to a column, which is copied far faster than so many single bytes.
        rows = packed[:, : LINE_HEIGHT // 8].view(f"V{LINE_HEIGHT // 8}")[:, 0]
        for reading, start, end in zip(readings, starts, ends, strict=True):
            crops = reading.crops
            image = crops[0].image if len(crops) == 1 else np.hstack([crop.image for crop in crops])
            lying = np.asarray(cv2.transpose(ink_mask(image)), np.uint8)
            rows[start:end] = np.packbits(lying, bitorder="little").view(rows.dtype)
            np.maximum.reduce(image[BODY], out=self.lights[start:end])
            np.minimum.reduce(image[BODY], out=self.darks[start:end])
        self.ink: Bits = packed.view("<u8")[:, 0]

    def within(self, rows: slice) -> Bits:
        """The ink of some rows."""
        return self.ink & np.uint64((1 << rows.stop) - (1 << rows.start))

    def lines_at(self, columns: Indices) -> Indices:
        return self.starts.searchsorted(columns, "right") - 1

    def columns_at(self, lines: Indices, distances: Floats) -> Indices:
        # Most characters stand on the very edge of a column, where rounding must not decide.
        places = np.interp(distances + self._origins[lines], self._distances, self._seams) + 1e-4
        return np.asarray(np.minimum(np.maximum(places, self.starts[lines]), self.ends[lines] - 1), np.intp)

    def distances_at(self, lines: Indices, columns: Indices) -> Floats:
        """From the beginnings of their lines' boxes."""
        return np.asarray(np.interp(columns, self._seams, self._distances) - self._origins[lines])

    def letters(self, readings: Sequence[Reading]) -> Letters:
        """Of the readings that the ink was made from, or of the same with their texts mended."""
        text = "".join([reading.text for reading in readings])
        text_offsets = offsets_of([len(reading.text) for reading in readings])
        characters = np.frombuffer(text.encode("utf-32-le"), "<U1")
        indices = (~np.strings.isspace(characters)).nonzero()[0]
        offsets = indices.searchsorted(text_offsets)
        lines = np.arange(len(readings)).repeat(offsets[1:] - offsets[:-1])
        positions = np.concatenate([reading.positions for reading in readings])[indices]
        columns = self.columns_at(lines, positions)
        return Letters(text, characters[indices], indices, lines, columns, offsets, text_offsets)


def unpacked(ink: Bits) -> Pixels:
    """Columns of the ink as a mask that lies on its side, with a row for each."""
    return np.unpackbits(ink.view(np.uint8), bitorder="little").reshape(-1, 64)[:, :LINE_HEIGHT]


class Blanks:
    """The runs of the ink's columns that have no ink. Each has `starts` and `ends`, and ink lies between."""

    def __init__(self, ink: Bits) -> None:
        inked = ink != 0
        edges = np.concatenate(([0], (inked[1:] != inked[:-1]).nonzero()[0] + 1, [len(ink)]))
        self.starts, self.ends = edges[::2].copy(), edges[1::2].copy()

    def around(self, columns: Indices) -> Indices:
        """The blank in which each column lies, or else the last one before it."""
        return self.starts.searchsorted(columns, "right") - 1

    def widest(self, starts: Indices, ends: Indices) -> tuple[Indices, Indices]:
        """The first of the widest blanks within each span, cut to fit, or else the span's middle."""
        firsts = self.around(starts)
        counts = np.maximum(self.around(ends) - firsts, 0) + 1
        offsets, (spans, blanks) = offsets_of(counts), spread(firsts, counts)
        lefts = np.maximum(self.starts[blanks], starts[spans])
        widths = np.maximum(np.minimum(self.ends[blanks], ends[spans]) - lefts, 0)
        limit = self.ends[-1]
        widths, rest = np.divmod(np.maximum.reduceat((widths + 1) * limit - 1 - lefts, offsets[:-1]), limit)
        lefts = np.where(widths > 0, limit - 1 - rest, (starts + ends) // 2)
        return lefts, lefts + widths
