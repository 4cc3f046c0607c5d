import cv2
import numpy as np
import pytest

from pagemill.ocr.detection.bitmap import ACROSS, DOWN, Bitmap
from pagemill.ocr.detection.ink import measure_marks

SHAPES = [(1, 1), (1, 40), (40, 1), (57, 83), (30, 64), (150, 255)]


def speckled(shape, inked):
    return (np.random.default_rng(0).random(shape) < inked).astype(np.uint8)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("inked", [0, 0.1, 0.4, 0.6, 1])
def test_marks_measure_as_opencv_measures_them(shape, inked):
    mask = speckled(shape, inked)
    measured = measure_marks(Bitmap.of(mask)).T.tolist()
    assert sorted(measured) == sorted(cv2.connectedComponentsWithStats(mask)[2][1:].tolist())
    assert measured == sorted(measured, key=lambda mark: mark[1])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("inked", [0, 0.01, 0.5, 0.99, 1])
def test_a_bitmap_is_filtered_as_opencv_filters_it(shape, inked):
    mask = speckled(shape, inked)
    bitmap = Bitmap.of(mask)
    filters = {
        cv2.MORPH_DILATE: bitmap.dilated,
        cv2.MORPH_ERODE: bitmap.eroded,
        cv2.MORPH_OPEN: bitmap.opened,
        cv2.MORPH_CLOSE: bitmap.closed,
    }
    for size in (1, 2, 3, 6, 31, 129, 201):
        for axis, line in ((DOWN, (size, 1)), (ACROSS, (1, size))):
            for operation, filtered in filters.items():
                wanted = cv2.morphologyEx(mask, operation, np.ones(line, np.uint8))
                assert np.array_equal(filtered(size, axis).pixels(), wanted)


def test_a_crop_ends_at_the_border():
    mask = speckled((20, 150), 0.5)
    for x, y, width, height in (
        (60, 3, 70, 5),
        (140, 18, 30, 9),
        (400, 0, 5, 5),
        (70, 30, 5, 1),
        (70, 0, -9, 1),
    ):
        crop = Bitmap.of(mask).crop(x, y, width, height)
        assert np.array_equal(crop, mask[y : y + height, x : x + width])


def test_reaches_count_the_pixels_set_above_and_below():
    mask = speckled((30, 70), 0.8)
    y, x = np.indices(mask.shape).reshape(2, -1)
    up, down = Bitmap.of(mask).reaches(x, y)
    assert up.tolist() == [mask[row::-1, column].cumprod().sum() for row, column in zip(y, x, strict=True)]
    assert down.tolist() == [mask[row:, column].cumprod().sum() for row, column in zip(y, x, strict=True)]
