"""The width and the slant of the stems of each row's type, from the ink along its middle."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import Pixels
from pagemill.ocr.arrays import Floats
from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.rows import TextRow
from pagemill.ocr.structure.sheet import LevelImage

# In line heights. More of a line says no more of its type.
_SAMPLE = 40
# In grey levels.
_LEAST_CONTRAST = 30
_GREYS = np.arange(256, dtype=np.float32)


def stems(page: LevelPage, rows: Sequence[TextRow]) -> Floats:
    """Their width and their slant for each row, or zeros if they cannot be seen."""
    found = np.zeros((len(rows), 2))
    if page.image is None:
        return found
    middles = _middles(page.image, page.boxes[[row.widest for row in rows]])
    crops = {number: crop for number, crop in enumerate(middles) if min(crop.shape) >= 3}
    histograms = [cv2.calcHist([crop], [0], None, [256], [0, 256]) for crop in crops.values()]
    counts = np.array(histograms, np.float32).reshape(-1, 256)
    inks = _inks(counts)
    amounts = ((inks * counts).sum(axis=1) / page.image.scale).tolist()
    for (number, crop), ink, amount in zip(crops.items(), inks, amounts, strict=True):
        if amount:
            count, slant = _count_and_slant(np.asarray(cv2.LUT(crop, ink), np.float32))
            found[number] = amount / max(count, 1), slant
    return found


def _middles(image: LevelImage, boxes: Floats) -> list[Pixels]:
    left, top, right, bottom = boxes.T
    height = bottom - top
    areas = np.column_stack(
        (left, top + height / 4, np.minimum(right, left + _SAMPLE * height), bottom - height / 4)
    )
    corners = np.maximum(image.to_pixels(areas) + 0.5, 0).astype(np.intp).tolist()
    return [image.pixels[y0:y1, x0:x1] for x0, y0, x1, y1 in corners]


def _inks(histograms: NDArray[np.float32]) -> NDArray[np.float32]:
    """How much ink each grey stands for in each crop: from 0 to 1, and none where there is no contrast."""
    shares = histograms.cumsum(axis=1)
    shares /= shares[:, -1:]
    dark, middle, light = (
        (shares >= np.float64(share)).argmax(axis=1, keepdims=True).astype(np.float32)
        for share in (0.01, 0.5, 0.99)
    )
    contrast = light - dark
    inks = ((light - _GREYS) / np.maximum(contrast, 1)).clip(0, 1)
    is_light_on_dark = (middle < dark + contrast / 4)[:, 0]
    inks[is_light_on_dark] = 1 - inks[is_light_on_dark]
    inks[contrast[:, 0] < _LEAST_CONTRAST] = 0
    return np.asarray(inks, np.float32)


def _count_and_slant(ink: NDArray[np.float32]) -> tuple[int, float]:
    """How often the rows of pixels enter a stem, and how far the stems lean."""
    across, down = ink[1:-1, 2:] - ink[1:-1, :-2], ink[2:, 1:-1] - ink[:-2, 1:-1]
    inked = ink > 0.4
    count = int(np.count_nonzero(inked[:, 1:] > inked[:, :-1]))
    return count, float(np.vdot(across, down)) / max(float(np.vdot(across, across)), 1)
