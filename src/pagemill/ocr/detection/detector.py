"""Finding the lines of a page, at a resolution that suits its print."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product

import cv2
import numpy as np

from pagemill.engine.inference import Inference, ModelConfig, Pixels
from pagemill.engine.shapes import DETECTOR_SHAPES
from pagemill.ocr.detection.ink import Ink, halve
from pagemill.ocr.geometry import Floats, LineBox, rotate, slant, weighted_median

# The letter size, in the detector's pixels, below which it begins to miss lines or run them together.
_LEAST_GLYPH, _AMPLE_GLYPH = 4.5, 6.5
_WORTH_A_SECOND_LOOK = 12
_OVERLAP = 96
_MOST_ENLARGEMENT = 1.5
# Below this ratio of length to height a blob's own direction is mostly noise.
_DIRECTED = 10


def find_line_boxes(pixels: Pixels, ink: Ink, inference: Inference) -> list[LineBox]:
    """Return a box for each line: level ones read rightwards, steep ones downwards."""
    shape, scale = _plan(pixels, ink.print_size)
    line_boxes = _detect(pixels, ink, shape, scale, inference)
    # A little small print among much large print does not show in the page's print size.
    small = np.concatenate((ink.missed_by(line_boxes), ink.lumped_in(line_boxes)))
    small = small[small * scale < _AMPLE_GLYPH]
    if len(small) >= _WORTH_A_SECOND_LOOK:
        wanted = min(_AMPLE_GLYPH / float(np.median(small)), 2.5 * scale)
        shape, finer = _plan(pixels, _LEAST_GLYPH / wanted)
        if finer > 1.2 * scale:
            line_boxes = _detect(pixels, ink, shape, finer, inference)
    return line_boxes


def _detect(
    pixels: Pixels, ink: Ink, shape: tuple[int, int], scale: float, inference: Inference
) -> list[LineBox]:
    height, width = pixels.shape
    image = _scaled(pixels, ink, scale)
    stretch = np.array([width / image.shape[1], height / image.shape[0]])
    probabilities = _text_map(image, shape, ink, stretch, inference)
    return _line_boxes(probabilities, stretch, inference.config)


def _plan(pixels: Pixels, print_size: float | None) -> tuple[tuple[int, int], float]:
    """Choose the shape that covers the page most cheaply at the scale its print needs."""
    height, width = pixels.shape
    long, short = max(DETECTOR_SHAPES[0]), min(DETECTOR_SHAPES[0])
    scale = min(long / max(height, width), short / min(height, width))
    # With too few letters to measure, assume that the scan's resolution was chosen to suit them.
    scale = min(max(scale, _LEAST_GLYPH / (print_size or 18)), _MOST_ENLARGEMENT)

    def tiles(shape: tuple[int, int]) -> int:
        return len(_starts(round(height * scale), shape[0])) * len(_starts(round(width * scale), shape[1]))

    shape = min(DETECTOR_SHAPES, key=lambda shape: tiles(shape) * (shape[0] * shape[1] + 100_000))
    if tiles(shape) == 1:
        scale = min(shape[0] / height, shape[1] / width, _MOST_ENLARGEMENT)
    return shape, scale


def _starts(extent: int, tile: int) -> list[int]:
    if extent <= tile:
        return [0]
    steps = math.ceil((extent - tile) / (tile - _OVERLAP))
    return [step * (extent - tile) // steps for step in range(steps + 1)]


def _scaled(pixels: Pixels, ink: Ink, scale: float) -> Pixels:
    size = [max(1, round(side * scale)) for side in pixels.shape[::-1]]
    source = ink.reduced if ink.reduced.shape[1] >= size[0] else pixels
    while source.shape[1] >= 2 * size[0] and source.shape[0] >= 2 * size[1]:
        source = halve(source)
    return np.asarray(cv2.resize(source, size, interpolation=cv2.INTER_LINEAR), np.uint8)


def _text_map(
    image: Pixels, shape: tuple[int, int], ink: Ink, stretch: Floats, inference: Inference
) -> Pixels:
    """Join the tiles' maps before any line is traced, so that a line across a seam is found once."""
    text_map = np.zeros_like(image)
    rows, columns = _spans(image.shape[0], shape[0]), _spans(image.shape[1], shape[1])
    x, y = (ink.centres / stretch).T
    for (top, y0, y1), (left, x0, x1) in product(rows, columns):
        inked = (x >= left) & (x < left + shape[1]) & (y >= top) & (y < top + shape[0])
        if len(rows) * len(columns) > 1 and not inked.any():
            continue
        tile = np.full(shape, ink.paper, np.uint8)
        part = image[top : top + shape[0], left : left + shape[1]]
        tile[: part.shape[0], : part.shape[1]] = part
        text_map[y0:y1, x0:x1] = inference.detect(tile)[y0 - top : y1 - top, x0 - left : x1 - left]
    return text_map


def _spans(extent: int, tile: int) -> list[tuple[int, int, int]]:
    """Each tile's start, and the stretch of the map that it answers for."""
    starts = _starts(extent, tile)
    seams = [0, *((earlier + tile + later) // 2 for earlier, later in pairwise(starts)), extent]
    return list(zip(starts, seams, seams[1:], strict=False))


def _line_boxes(text_map: Pixels, stretch: Floats, config: ModelConfig) -> list[LineBox]:
    _, mask = cv2.threshold(text_map, config.pixel_threshold * 255, 1, cv2.THRESH_BINARY)
    blobs = []
    for contour in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        is_hole = cv2.contourArea(contour, oriented=True) > 0
        if is_hole or min(width, height) < 2 or max(width, height) < 4:
            continue
        inside = np.zeros((height, width), np.uint8)
        cv2.drawContours(inside, [contour], 0, 1, cv2.FILLED, offset=(-x, -y))
        if cv2.mean(text_map[y : y + height, x : x + width], inside)[0] >= config.box_threshold * 255:
            outline = (np.asarray(contour[:, 0], np.float64) + 0.5) * stretch
            blobs.append((outline, _fit(outline, _direction(inside))))
    skew = _skew([core for _, core in blobs])
    line_boxes = []
    for outline, core in blobs:
        if core.aspect < _DIRECTED:
            level = _fit(outline, skew)
            # A short label that is really aslant, as on a map, fits its own direction far better.
            if core.aspect < 2 or level.length * level.height < 1.5 * core.length * core.height:
                core = level
        line_boxes.append(_grown(core, config.unclip_ratio))
    return sorted(line_boxes, key=lambda line_box: (line_box.y, line_box.x))


def _skew(cores: Sequence[LineBox]) -> float:
    telling = [core for core in cores if core.aspect >= 3]
    if not telling:
        return 0.0
    skew = weighted_median([slant(core.angle) for core in telling], [core.aspect**2 for core in telling])
    # Capitals and descenders tilt the blob of a single word by a degree or two.
    return skew if abs(skew) > 0.04 or max(core.aspect for core in telling) > 2 * _DIRECTED else 0.0


def _direction(blob: Pixels) -> float:
    # Moments average over the whole blob, so a stray pixel at its rim hardly moves them.
    moments = cv2.moments(blob, binaryImage=True)
    return math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2


def _fit(outline: Floats, angle: float) -> LineBox:
    angle = slant(angle)
    points = rotate(outline, -angle)
    low, high = points.min(axis=0), points.max(axis=0)
    x, y = rotate((low + high) / 2, angle).tolist()
    length, height = np.maximum(high - low, 1).tolist()
    line_box = LineBox(x, y, length, height, angle)
    return line_box.turned(1) if height > length else line_box


def _grown(core: LineBox, ratio: float) -> LineBox:
    """The detector marks only a line's core: this undoes the shrinking that it was trained on."""
    margin = ratio * core.length * core.height / (core.length + core.height)
    return replace(core, length=core.length + margin, height=core.height + margin)
