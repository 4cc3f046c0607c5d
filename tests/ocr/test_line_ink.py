"""The lines of a page are worked on together, and none may bear on another."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill.engine.inference import Steps
from pagemill.engine.shapes import LINE_HEIGHT, PIXELS_PER_STEP
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.accents import count_accents
from pagemill.ocr.recognition.crops import Crop, ink_mask, padded, paper_of
from pagemill.ocr.recognition.decoding import decode
from pagemill.ocr.recognition.line_ink import LineInk
from pagemill.ocr.recognition.marks import SpanMarks
from pagemill.ocr.recognition.words import find_words

ALPHABET = ("", "a", "7", "字", "e\u0323\u0302", " ")
seeded = settings(derandomize=True, deadline=None)
pages = st.lists(st.integers(0, 10_000), min_size=1, max_size=5)


def random_line(seed):
    """A box, its crops with blots for letters, and outputs that have nothing to do with them."""
    random = np.random.default_rng(seed)
    crops, outputs = [], []
    for piece in range(random.integers(1, 3)):
        image = np.full((LINE_HEIGHT, random.choice((1, 9, 96, 300))), 230, np.uint8)
        for x, y in random.integers((image.shape[1], LINE_HEIGHT), size=(random.integers(25), 2)):
            image[y : y + random.integers(1, 25), x : x + random.integers(1, 9)] = 20
        crops.append(Crop(padded(image), image, 200.0 * piece, 200.0 * piece + 200, 0.3 * piece))
        count = crops[-1].tensor.shape[1] // PIXELS_PER_STEP
        classes = random.integers(len(ALPHABET), size=count) * (
            random.random(count) < random.choice((0, 0.6))
        )
        outputs.append(Steps(classes.astype(np.int32), random.random(count, np.float32)))
    return LineBox(0, 0, crops[-1].end, 30, 0), crops, outputs


def decoded(seeds):
    boxes, crops, outputs = zip(*map(random_line, seeds), strict=True)
    return decode(boxes, crops, [steps for own in outputs for steps in own], ALPHABET)


@seeded
@given(pages)
def test_a_line_has_the_same_words_alone_as_among_others(seeds):
    for seed, line in zip(seeds, find_words(decoded(seeds)), strict=True):
        (alone,) = find_words(decoded([seed]))
        assert (line.words, line.unread, line.contrast) == (alone.words, alone.unread, alone.contrast)
        assert line.boxes == pytest.approx(alone.boxes)
        assert line.confidences == pytest.approx(alone.confidences)
        assert (line.boxes[:, 2:] > line.boxes[:, :2]).all()


@seeded
@given(pages)
def test_the_ink_has_the_marks_that_its_lines_have_in_their_middle(seeds):
    readings = decoded(seeds)
    line_ink = LineInk(readings)
    marks = SpanMarks(line_ink, line_ink.starts, line_ink.ends)
    found = np.array(
        (marks.left - line_ink.starts[marks.lines], marks.top, marks.width, marks.height, marks.area)
    ).T
    for line, reading in enumerate(readings):
        mask = ink_mask(np.hstack([crop.image for crop in reading.crops]))
        every = set(map(tuple, cv2.connectedComponentsWithStats(mask)[2][1:].tolist()))
        inner = {mark for mark in every if mark[4] >= 4 and 0 < mark[1] < LINE_HEIGHT - mark[3]}
        assert inner <= set(map(tuple, found[marks.lines == line].tolist())) <= every


@seeded
@given(st.integers(0, 10_000))
def test_the_paper_is_the_median_outside_the_ink(seed):
    image, mask = np.random.default_rng(seed).integers(256, size=(2, 3, 4), dtype=np.uint8)
    mask %= 2
    assert paper_of(image, mask) == (255 if mask.all() else int(np.median(image[mask == 0])))


@pytest.mark.parametrize(
    ("word", "count"), [("port", 0), ("für", 2), ("Việt", 3), ("ça", 0), ("naïf", 2), ("Thị", 2)]
)
def test_accents_are_counted_as_they_are_printed(word, count):
    assert count_accents(word) == count
