"""Moving words from the frames of their line boxes to whole pixels of the page."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pagemill.ocr.arrays import Floats, offsets_of
from pagemill.ocr.recognition.words import LineWords
from pagemill.results import Line, Word


def placed_lines(lines: Sequence[LineWords], width: int, height: int) -> list[Line]:
    """Lines that have words, on a page of that size."""
    if not lines:
        return []
    counts = [len(line.words) for line in lines]
    offsets = offsets_of(counts)
    spans = list(pairwise(offsets.tolist()))
    own = np.concatenate([line.boxes for line in lines])
    whole = np.hstack(
        (np.minimum.reduceat(own[:, :2], offsets[:-1]), np.maximum.reduceat(own[:, 2:], offsets[:-1]))
    )
    frames = np.array(
        [
            (box.x, box.y, box.length / 2, box.height / 2, math.cos(box.angle), math.sin(box.angle))
            for box in (line.line_box for line in lines)
        ]
    )
    quads, corners = _corners(frames, whole), _corners(frames.repeat(counts, axis=0), own)
    low, high = corners.min(axis=0), corners.max(axis=0)
    curved = [index for index, line in enumerate(lines) if line.line_box.spine]
    for index in curved:
        line_box, words = lines[index].line_box, slice(*spans[index])
        along = np.linspace(own[words, 0], own[words, 2], 8).T.repeat(2, axis=1)
        rims = line_box.place(along, np.tile(own[words, 1::2], 8))
        low[words], high[words] = rims.min(axis=1), rims.max(axis=1)
        quads[:, index] = line_box.corners(whole[index : index + 1])[0]
    low = np.minimum(np.maximum(np.rint(low), 0), (width - 1, height - 1))
    high = np.minimum(np.maximum(np.rint(high), low + 1), (width, height))
    for index in curved:
        if lines[index].line_box.is_arc:
            # The ends of an arc say little of where it lies.
            words = slice(*spans[index])
            (x0, y0), (x1, y1) = low[words].min(axis=0), high[words].max(axis=0)
            quads[:, index] = (x0, y0), (x1, y0), (x1, y1), (x0, y1)
    points = np.minimum(np.maximum(np.rint(quads), 0), (width, height)).astype(int).swapaxes(0, 1).tolist()
    texts = [word for line in lines for word in line.words]
    confidences = np.concatenate([line.confidences for line in lines]).round(3).tolist()
    boxes = zip(*np.vstack((low.T, high.T)).astype(int).tolist(), strict=True)
    placed = tuple(map(Word, texts, confidences, boxes))
    return [
        Line(
            line.text, round(line.confidence, 3), (tuple(a), tuple(b), tuple(c), tuple(d)), placed[start:end]
        )
        for line, (a, b, c, d), (start, end) in zip(lines, points, spans, strict=True)
    ]


def _corners(frames: Floats, boxes: Floats) -> Floats:
    """As `LineBox.corners`, for boxes that each have a straight frame of their own. A row is a corner."""
    x, y, half_length, half_height, cos, sin = frames.T
    along, down = boxes.T[[0, 2, 2, 0]] - half_length, boxes.T[[1, 1, 3, 3]] - half_height
    return np.stack((x + (along * cos - down * sin), y + (along * sin + down * cos)), axis=-1)
