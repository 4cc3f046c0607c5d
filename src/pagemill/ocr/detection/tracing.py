"""From the detector's map of where text is to a box for each line, straight or curved."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import pyclipper
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

from pagemill.engine.inference import ModelConfig, Pixels
from pagemill.ocr.geometry import Floats, LineBox, rotate, slant, weighted_median
from pagemill.ocr.page_warp import PageWarp

Contour = NDArray[np.int32]

# Below this ratio of length to height a blob's own direction is mostly noise.
_DIRECTED = 10
# A line is curved if a straight box must be this many times as high as one that follows it.
_CURVED = 1.45
_SUBPIXELS = 16


@dataclass(frozen=True)
class Blob:
    """The middle of a line, which is all that the detector marks, and the box that fits it best.

    `fork` is the box of all the lines that the detector ran together with this one, if it did.
    """

    outline: Floats
    core: LineBox
    fork: LineBox | None = None


def trace_blobs(text_map: Pixels, stretch: Floats, config: ModelConfig) -> list[Blob]:
    """`stretch` is the size of the map's pixels on the page."""
    _, mask = cv2.threshold(text_map, config.pixel_threshold * 255, 1, cv2.THRESH_BINARY)
    blobs = []
    for contour in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        is_hole = cv2.contourArea(contour, oriented=True) > 0
        if is_hole or min(width, height) < 2 or max(width, height) < 4:
            continue
        inside = np.zeros((height, width), np.uint8)
        cv2.drawContours(inside, [contour], 0, 1, cv2.FILLED, offset=(-x, -y))
        inside[mask[y : y + height, x : x + width] == 0] = 0
        if cv2.mean(text_map[y : y + height, x : x + width], inside)[0] < config.box_threshold * 255:
            continue
        blobs += _blobs(inside, np.asarray(contour[:, 0] - (x, y), np.int32), (x, y), stretch)
    return blobs


def _blobs(
    inside: Pixels, contour: Contour, corner: tuple[int, int], stretch: Floats, may_part: bool = True
) -> list[Blob]:
    origin = np.add(corner, 0.5)
    outline = (contour + origin) * stretch
    core = fit_box(outline, _direction(inside))
    thickness = cv2.countNonZero(inside) * stretch.prod() / core.length
    if core.height > _CURVED * thickness and core.length > 3 * thickness:
        points = (np.argwhere(inside)[:, ::-1] + origin) * stretch
        if curved := _curved(points, core, float(stretch.mean())):
            return [Blob(outline, curved)]
        if may_part and not core.is_steep and len(branches := _branches(inside)) > 1:
            parts = (blob for branch in branches for blob in _blobs(*branch, corner, stretch, False))
            return [replace(part, fork=_grown(core, 1.5)) for part in parts]
    return [Blob(outline, core)]


def _branches(inside: Pixels) -> list[tuple[Pixels, Contour]]:
    """The lines of a blob that forks, as it does where a dropped capital or a stain joins them."""
    runs = np.count_nonzero(np.diff(inside, axis=0, prepend=0) == 1, axis=0)
    if (runs > 1).mean() < 0.15:
        return []
    thickness = float(np.median(inside.sum(axis=0)[runs > 1] / runs[runs > 1]))
    tall = np.ones((round(1.8 * thickness) | 1, 1), np.uint8)
    joints = cv2.morphologyEx(inside, cv2.MORPH_OPEN, tall, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    count, labels = cv2.connectedComponents(cv2.subtract(inside, joints), connectivity=4)
    branches = []
    for label in range(1, count):
        own = (labels == label).view(np.uint8)
        if cv2.countNonZero(own) > 3 * thickness**2:
            own[(cv2.dilate(own, np.ones((1, round(8 * thickness) | 1), np.uint8)) > 0) & (joints > 0)] = 1
            contours = cv2.findContours(own, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
            branches.append((own, np.concatenate(contours)[:, 0]))
    return branches


def page_skew(blobs: Sequence[Blob]) -> float:
    telling = [blob.core for blob in blobs if blob.core.aspect >= 3]
    if not telling:
        return 0.0
    skew = weighted_median([slant(core.angle) for core in telling], [core.aspect**2 for core in telling])
    # Capitals and descenders tilt the blob of a single word by a degree or two.
    return skew if abs(skew) > 0.04 or max(core.aspect for core in telling) > 2 * _DIRECTED else 0.0


def to_line_box(blob: Blob, warp: PageWarp, config: ModelConfig) -> LineBox:
    """Undo the shrinking that the detector was trained on."""
    core = blob.core
    if core.aspect < _DIRECTED and not core.spine:
        level = fit_box(blob.outline, warp.angle_at(core.x, core.y))
        # A short label that is really aslant, as on a map, fits its own direction far better.
        if core.aspect < 2 or level.length * level.height < 1.5 * core.length * core.height:
            core = level
    return _grown(core, config.unclip_ratio)


def _grown(core: LineBox, ratio: float) -> LineBox:
    margin = ratio * core.length * core.height / (core.length + core.height)
    if core.spine:
        return _grown_polygon(core, margin / 2)
    return replace(core, length=core.length + margin, height=core.height + margin)


def _direction(blob: Pixels) -> float:
    # Moments average over the whole blob, so a stray pixel at its rim hardly moves them.
    moments = cv2.moments(blob, binaryImage=True)
    return math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2


def fit_box(outline: Floats, angle: float) -> LineBox:
    angle = slant(angle)
    points = rotate(outline, -angle)
    low, high = points.min(axis=0), points.max(axis=0)
    x, y = rotate((low + high) / 2, angle).tolist()
    length, height = np.maximum(high - low, 1).tolist()
    line_box = LineBox(x, y, length, height, angle)
    return line_box.turned(1) if height > length else line_box


def _curved(points: Floats, straight: LineBox, pixel: float) -> LineBox | None:
    """The box along a curve or a circle, if the blob is a band of even width that follows one."""
    along, down = straight.locate(points).T
    curve = Polynomial.fit(along, down, 4 if straight.aspect > 6 else 2)
    stations = np.linspace(0, straight.length, 40)
    spine = straight.place(stations, curve(stations))
    offsets = (down - curve(along)) / np.hypot(1, curve.deriv()(along))
    if straight.aspect < 4 and np.ptp((arc := _arc(points))[1]) < np.ptp(offsets):
        spine, offsets = arc
    elif straight.is_steep:
        return None
    core = LineBox.along(spine, max(float(np.ptp(np.quantile(offsets, (0.002, 0.998)))), pixel))
    is_band = len(points) * pixel**2 > 0.65 * core.length * core.height
    return core if is_band and core.aspect > 6 and straight.height > _CURVED * core.height else None


def _arc(points: Floats) -> tuple[Floats, Floats]:
    """Clockwise points on the circle that fits best, and each given point's distance from it."""
    middle = points.mean(axis=0)
    near = points - middle
    centre = np.linalg.lstsq(np.column_stack((2 * near, np.ones(len(near)))), (near**2).sum(axis=1))[0][:2]
    x, y = (near - centre).T
    radii, angles = np.hypot(x, y), np.sort(np.arctan2(y, x))
    gaps = np.diff(angles, append=angles[0] + math.tau)
    stations = angles[(gaps.argmax() + 1) % len(angles)] + np.linspace(0, math.tau - gaps.max(), 60)
    spine = middle + centre + radii.mean() * np.column_stack((np.cos(stations), np.sin(stations)))
    return spine, radii - radii.mean()


def _grown_polygon(core: LineBox, distance: float) -> LineBox:
    """Grow a curved core's outline, and give the box along its spine the mean width of the result."""
    offsetter = pyclipper.PyclipperOffset()
    outline = np.rint(np.array(core.outline()) * _SUBPIXELS).astype(int).tolist()
    offsetter.AddPath(outline, pyclipper.JT_MITER, pyclipper.ET_CLOSEDPOLYGON)
    area = abs(sum(map(pyclipper.Area, offsetter.Execute(distance * _SUBPIXELS)))) / _SUBPIXELS**2
    longer = core.part(-distance, core.length + distance)
    return replace(longer, height=area / longer.length)
