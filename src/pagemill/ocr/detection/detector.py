"""Finding the lines of a page, at a resolution that suits its print."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from statistics import median

import cv2
import numpy as np

from pagemill.engine.inference import Inference, ModelConfig, Pixels
from pagemill.engine.shapes import DETECTOR_SHAPES
from pagemill.ocr.arrays import Floats
from pagemill.ocr.detection.display_type import find_display_type
from pagemill.ocr.detection.gutters import Channels
from pagemill.ocr.detection.ink import Ink, Owners, halve
from pagemill.ocr.detection.joining import join_arcs, join_blobs
from pagemill.ocr.detection.level_ink import level_ink
from pagemill.ocr.detection.missed_ink import missed_lines, with_line_ends
from pagemill.ocr.detection.rules import Rule, find_rules, trimmed_at
from pagemill.ocr.detection.tracing import page_skew, to_line_box, trace_blobs
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.page_warp import PageWarp, fit_warp

# The letter size, in the detector's pixels, below which it begins to miss lines or run them together.
_LEAST_GLYPH, _AMPLE_GLYPH = 4.5, 6.5
_WORTH_A_SECOND_LOOK = 12
_OVERLAP = 96
# The tiles that go to the detector in one call, which bounds the memory that a huge page takes.
_TILES_AT_ONCE = 6
_MOST_ENLARGEMENT = 1.5


@dataclass(frozen=True)
class DetectedLines:
    """A box for each line, level ones read rightwards and steep ones downwards, and what parts the lines.

    `candidates` may be lines too, or may be better boxes for what lies within them. `forks` are
    around lines that the detector ran together. `owners` are those of the page's marks among `line_boxes`.
    """

    line_boxes: Sequence[LineBox]
    rules: Sequence[Rule]
    warp: PageWarp
    candidates: Sequence[LineBox]
    forks: Sequence[LineBox]
    owners: Owners

    def missed(self, ink: Ink, read: Sequence[LineBox]) -> Floats:
        """The sizes of the letters that are neither in a detected box nor in one that was `read`."""
        detected = set(self.line_boxes)
        others = [box for box in read if box not in detected]
        return ink.unowned(np.maximum(self.owners, ink.owners(others)) if others else self.owners)


def detect_lines(pixels: Pixels, ink: Ink, inference: Inference) -> DetectedLines:
    shape, scale = _plan(pixels, ink.print_size)
    found = _detect(pixels, ink, shape, scale, inference)
    # A little small print among much large print does not show in the page's print size.
    boxes = [*found.line_boxes, *found.forks]
    lumped = ink.lumped_in(boxes, ink.owners(boxes) if found.forks else found.owners)
    small = np.concatenate((ink.unowned(found.owners), lumped))
    small = small[small * scale < _AMPLE_GLYPH]
    if len(small) >= _WORTH_A_SECOND_LOOK:
        wanted = min(_AMPLE_GLYPH / median(small.tolist()), 2.5 * scale)
        shape, finer = _plan(pixels, _LEAST_GLYPH / wanted)
        if finer > 1.2 * scale:
            found, scale = _detect(pixels, ink, shape, finer, inference), finer
    large = find_display_type(
        ink, found.line_boxes, found.owners, found.rules, found.warp.skew, scale, inference
    )
    return replace(found, candidates=[*found.candidates, *large])


def _detect(
    pixels: Pixels, ink: Ink, shape: tuple[int, int], scale: float, inference: Inference
) -> DetectedLines:
    height, width = pixels.shape
    image = _scaled(pixels, ink, scale)
    stretch = np.array([width / image.shape[1], height / image.shape[0]])
    return _trace(_text_map(image, shape, ink, stretch, inference), stretch, ink, inference.config)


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
    places = [
        ((top, y0, y1), (left, x0, x1))
        for (top, y0, y1), (left, x0, x1) in product(rows, columns)
        if len(rows) * len(columns) == 1
        or ((x >= left) & (x < left + shape[1]) & (y >= top) & (y < top + shape[0])).any()
    ]
    for start in range(0, len(places), _TILES_AT_ONCE):
        group = places[start : start + _TILES_AT_ONCE]
        maps = inference.detect_tiles(
            [_tile(image[row[0] :, column[0] :], shape, ink) for row, column in group]
        )
        for ((top, y0, y1), (left, x0, x1)), found in zip(group, maps, strict=True):
            text_map[y0:y1, x0:x1] = found[y0 - top : y1 - top, x0 - left : x1 - left]
    return text_map


def _tile(image: Pixels, shape: tuple[int, int], ink: Ink) -> Pixels:
    """The image's top left corner, filled up with paper."""
    tile = np.full(shape, ink.paper, np.uint8)
    part = image[: shape[0], : shape[1]]
    tile[: part.shape[0], : part.shape[1]] = part
    return tile


def _spans(extent: int, tile: int) -> list[tuple[int, int, int]]:
    """Each tile's start, and the stretch of the map that it answers for."""
    starts = _starts(extent, tile)
    seams = [0, *((earlier + tile + later) // 2 for earlier, later in pairwise(starts)), extent]
    return list(zip(starts, seams, seams[1:], strict=False))


def _trace(text_map: Pixels, stretch: Floats, ink: Ink, config: ModelConfig) -> DetectedLines:
    """Trace the lines, and again if any has to be cut at a rule or a gutter."""
    blobs = trace_blobs(text_map, stretch, config)
    forks = list(dict.fromkeys(blob.fork for blob in blobs if blob.fork))
    warp = fit_warp([blob.core for blob in blobs], page_skew(blobs))
    line_boxes = [to_line_box(blob, warp, config) for blob in blobs]
    rules: list[Rule] = []
    candidates: list[LineBox] = []
    if level := level_ink(ink, warp):
        rules, cores = find_rules(level, line_boxes), [blob.core for blob in blobs]
        box_of = dict(zip(cores, line_boxes, strict=True))
        cuts = [rule for rule in rules if rule.is_upright]
        channels = Channels(level, cores)
        cuts += channels.crossings()
        if cuts:
            pen = np.zeros_like(text_map)
            paths = [(cut.points / stretch).astype(np.int32) for cut in cuts]
            cv2.polylines(pen, paths, False, 255, 1, cv2.LINE_4)
            if cv2.norm(text_map, cv2.NORM_INF, pen) > 255 * config.pixel_threshold:
                blobs = trace_blobs(text_map & ~pen, stretch, config)
        blobs = join_blobs(join_arcs(blobs), warp, channels.pass_between)
        line_boxes = [box_of.get(blob.core) or to_line_box(blob, warp, config) for blob in blobs]
        line_boxes = trimmed_at(with_line_ends(line_boxes, ink, channels.pass_between), cuts)
        candidates = missed_lines(level, line_boxes)
    else:
        line_boxes = with_line_ends(line_boxes, ink, lambda _: False)
    line_boxes.sort(key=lambda box: (box.y, box.x))
    return DetectedLines(line_boxes, rules, warp, candidates, forks, ink.owners(line_boxes))
