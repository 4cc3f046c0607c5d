import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill.engine.shapes import DETECTOR_SHAPES, LINE_HEIGHT, LINE_WIDTHS
from pagemill.ocr.geometry import LineBox, turn_back
from pagemill.ocr.recognition.crops import cut, warp
from pagemill.results import Line, Page, Word

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
line_boxes = st.builds(
    LineBox,
    x=st.floats(0, 300),
    y=st.floats(0, 200),
    length=st.floats(8, 3000),
    height=st.floats(8, 120),
    angle=st.floats(-math.pi, math.pi),
)


def test_there_are_no_more_shapes_than_a_cuda_session_remembers():
    assert len(DETECTOR_SHAPES) <= 8 and len(LINE_WIDTHS) <= 8
    assert all(side % 32 == 0 for side in (*LINE_WIDTHS, *np.ravel(DETECTOR_SHAPES)))


@seeded
@given(line_boxes, st.integers(-3, 3))
def test_a_strip_read_in_another_direction_keeps_its_corners(line_box, quarters):
    expected = np.roll(line_box.outline(), -quarters, axis=0)
    assert line_box.turned(quarters).outline() == pytest.approx(expected, abs=1e-6)


@seeded
@given(line_boxes, st.floats(0.5, 1), st.integers(0, 9))
def test_crops_have_allowed_shapes_and_cover_their_strip_once_uncrushed(line_box, squeeze, seed):
    pixels = np.random.default_rng(seed).integers(256, size=(200, 300), dtype=np.uint8)
    crops = cut(pixels, line_box, squeeze)
    assert [crop.start for crop in crops] + [line_box.length] == [0] + [crop.end for crop in crops]
    for crop in crops:
        assert crop.tensor.shape in [(LINE_HEIGHT, width) for width in LINE_WIDTHS]
        natural = (crop.end - crop.start) / line_box.height * LINE_HEIGHT
        assert crop.image.shape[1] >= squeeze * natural - 1e-6


@seeded
@given(st.floats(-math.pi, math.pi), st.integers(20, 180), st.integers(10, 38))
def test_a_point_of_a_crop_maps_back_to_where_it_was_cut_from(angle, along, across):
    line_box = LineBox(150, 150, 200, LINE_HEIGHT, angle)
    x, y = line_box.corners(np.array([[along, across, along, across]]))[0, 0].round().astype(int)
    pixels = np.zeros((300, 300), np.uint8)
    pixels[y - 2 : y + 2, x - 2 : x + 2] = 255
    rows, columns = np.nonzero(warp(pixels, line_box, 200) > 127)
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx((along, across), abs=1)


@seeded
@given(st.sampled_from([0, 90, 180, 270]), *[st.integers(0, 20)] * 2, *[st.integers(1, 20)] * 2)
def test_a_box_on_the_turned_page_covers_the_same_pixels_when_turned_back(rotation, x, y, width, height):
    original = np.arange(50 * 70).reshape(50, 70)
    turned = np.rot90(original, -rotation // 90)
    quad = (x, y), (x + width, y), (x + width, y + height), (x, y + height)
    found = Line("a", 1, quad, (Word("a", 1, (*quad[0], *quad[2])),))
    (line,) = turn_back(Page(1, "read", 70, 50, lines=(found,)), rotation).lines
    left, top, right, bottom = line.words[0].box
    assert set(original[top:bottom, left:right].flat) == set(turned[y : y + height, x : x + width].flat)
    assert set(line.quad) == {(left, top), (right, top), (right, bottom), (left, bottom)}
