"""Latin words within lines of another script. The recogniser may see them only when it is given no more."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from pagemill.engine.inference import Inference, Pixels
from pagemill.ocr.arrays import runs_of
from pagemill.ocr.recognition.decoding import read
from pagemill.ocr.recognition.words import LineWords, find_words
from pagemill.ocr.tesseract.merging import LOOKALIKES, joined

_POOR, _SURE = 0.85, 0.97
_LATIN = re.compile(r"(?=.*[A-Za-z]{3})[ -~À-ÿ]+")
# In line heights.
_MARGIN = 0.15


def with_latin_words(pixels: Pixels, lines: Sequence[LineWords], inference: Inference) -> list[LineWords]:
    """Read each run of poor words again by itself, and take what is plainly Latin."""
    # From the end, so that a replacement moves no place that is still to come.
    runs = list(_poor_runs(lines))[::-1]
    boxes = [lines[index].line_box.part(left, right) for index, _, _, left, right in runs]
    result = list(lines)
    for (index, start, end, left, _), reading in zip(runs, read(pixels, boxes, 1, inference), strict=True):
        if reading.confidence < _SURE or not _LATIN.fullmatch(reading.text):
            continue
        (found,), line = find_words([reading]), result[index]
        is_whole = found.unread < 0.1 and len(found.text) + 2 >= len(line.part(start, end).text)
        if is_whole and not LOOKALIKES.fullmatch(found.text):
            found.boxes[:, ::2] += left
            result[index] = joined(line, [line.part(0, start), found, line.part(end, len(line.words))])
    return result


def _poor_runs(lines: Sequence[LineWords]) -> Iterator[tuple[int, int, int, float, float]]:
    """A line's index, a slice of its words, and where that lies along the line."""
    for index, line in enumerate(lines):
        box = line.line_box
        for start, end in runs_of(np.asarray(line.confidences < _POOR)).tolist():
            left = max(line.boxes[start, 0] - _MARGIN * box.height, 0)
            right = min(line.boxes[end - 1, 2] + _MARGIN * box.height, box.length)
            if right - left > box.height and end - start < len(line.words):
                yield index, start, end, float(left), float(right)
