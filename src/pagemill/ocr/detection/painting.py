"""Drawing all the boxes of a page into an image."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.ocr.arrays import Floats
from pagemill.ocr.geometry import LineBox, outlines


def fill_boxes(
    image: NDArray[np.uint8] | NDArray[np.int32],
    line_boxes: Sequence[LineBox],
    values: Iterable[int],
    matrix: Floats,
) -> None:
    """Later boxes cover earlier ones. `matrix` is the affine map from the page to the image."""

    def placed(points: Floats) -> NDArray[np.int32]:
        return np.asarray(points @ matrix[:, :2].T + matrix[:, 2]).astype(np.int32)

    quads = placed(outlines(line_boxes).reshape(-1, 2)).reshape(-1, 4, 2)
    for line_box, quad, value in zip(line_boxes, quads, values, strict=True):
        if line_box.spine:
            cv2.fillPoly(image, [placed(np.array(line_box.outline()))], value)
        else:
            cv2.fillConvexPoly(image, quad, value)
