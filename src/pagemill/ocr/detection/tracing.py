"""From the detector's map of where text is to a box for each line, straight or curved."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

import cv2
import numpy as np
import pyclipper

from pagemill.engine.inference import ModelConfig, Pixels
from pagemill.ocr.arrays import Floats, Indices, weighted_median
from pagemill.ocr.detection.bitmap import Bitmap
from pagemill.ocr.detection.marks import find_marks, find_runs, pixels_of
from pagemill.ocr.geometry import LineBox, slant
from pagemill.ocr.page_warp import PageWarp

# Below this ratio of length to height a blob's own direction is mostly noise.
_DIRECTED = 10
# A line is curved if a straight box must be this many times as high as one that follows it.
_CURVED = 1.45
_SUBPIXELS = 16
_STATIONS = np.linspace(-1, 1, 40)


@dataclass(frozen=True, eq=False, slots=True)
class Blob:
    """The middle of a line, which is all that the detector marks, and the box that fits it best.

    `outline` has points on its rim, in no order. `fork` is the box of all the lines that the detector
    ran together with this one, if it did.
    """

    outline: Floats
    core: LineBox
    fork: LineBox | None = None


def trace_blobs(text_map: Pixels, stretch: Floats, config: ModelConfig) -> list[Blob]:
    """`stretch` is the size of the map's pixels on the page."""
    mask = text_map > math.floor(config.pixel_threshold * 255)
    marks = find_marks(Bitmap.of(mask))
    if not len(marks.firsts):
        return []
    _, _, width, height = marks.boxes()
    run_sums = np.add.reduceat(text_map[mask], marks.lengths.cumsum() - marks.lengths, dtype=np.uint32)
    is_sure = np.bincount(marks.labels, run_sums) / marks.areas() >= config.box_threshold * 255
    kept = is_sure & (np.minimum(width, height) >= 2) & (np.maximum(width, height) >= 4)
    runs = kept[marks.labels].nonzero()[0]
    runs = runs[np.argsort(-marks.labels[runs], kind="stable")]
    return _blobs(marks.runs(runs), np.bincount(marks.labels)[kept][::-1], stretch)


def _blobs(runs: Indices, counts: Indices, stretch: Floats, may_part: bool = True) -> list[Blob]:
    """`runs` are those of one blob after another, and `counts` how many each has."""
    if not len(counts):
        return []
    (x, y, lengths), starts = runs, counts.cumsum() - counts
    (across, down), points = stretch, np.empty((2 * len(x), 2))
    points[::2, 0], points[1::2, 0] = (x + 0.5) * across, (x + lengths - 0.5) * across
    points[::2, 1] = points[1::2, 1] = (y + 0.5) * down
    cores = _fit_boxes(points, 2 * counts, _directions(x, y, lengths, starts))
    areas = np.add.reduceat(lengths, starts) * stretch.prod()
    blobs = []
    for core, area, start, count in zip(cores, areas.tolist(), starts.tolist(), counts.tolist(), strict=True):
        blob = Blob(points[2 * start : 2 * (start + count)], core)
        thickness = area / core.length
        if core.height > _CURVED * thickness and core.length > 3 * thickness:
            blobs += _refitted(blob, *pixels_of(runs[:, start : start + count]), stretch, may_part)
        else:
            blobs.append(blob)
    return blobs


def _refitted(blob: Blob, x: Indices, y: Indices, stretch: Floats, may_part: bool) -> list[Blob]:
    """A blob that fills little of its box may be curved, or be several lines. `x` and `y` are its pixels'."""
    across, down = stretch.tolist()
    if curved := _curved((x + 0.5) * across, (y + 0.5) * down, blob.core, (across + down) / 2):
        return [Blob(blob.outline, curved)]
    if not may_part or blob.core.is_steep:
        return [blob]
    left, top = x.min(), y.min()
    inside = np.zeros((y.max() + 1 - top, x.max() + 1 - left), np.uint8)
    inside[y - top, x - left] = 1
    if len(branches := _branches(inside)) < 2:
        return [blob]
    found = [find_runs(Bitmap.of(branch)) for branch in branches]
    runs = np.concatenate(found, axis=1) + np.array([[left], [top], [0]])
    parts = _blobs(runs, np.array([own.shape[1] for own in found]), stretch, False)
    return [replace(part, fork=_grown(blob.core, 1.5)) for part in parts]


def _branches(inside: Pixels) -> list[Pixels]:
    """The lines of a blob that forks, as it does where a dropped capital or a stain joins them."""
    runs = (inside[1:] > inside[:-1]).sum(axis=0) + inside[0]
    if np.count_nonzero(forked := runs > 1) < 0.15 * len(runs):
        return []
    thickness = median((inside.sum(axis=0)[forked] / runs[forked]).tolist())
    tall = np.ones((round(1.8 * thickness) | 1, 1), np.uint8)
    joints = cv2.morphologyEx(inside, cv2.MORPH_OPEN, tall, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    count, labels = cv2.connectedComponents(cv2.subtract(inside, joints), connectivity=4)
    branches = []
    for label in range(1, count):
        own = (labels == label).view(np.uint8)
        if cv2.countNonZero(own) > 3 * thickness**2:
            own[(cv2.dilate(own, np.ones((1, round(8 * thickness) | 1), np.uint8)) > 0) & (joints > 0)] = 1
            branches.append(own)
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
    return LineBox(core.x, core.y, core.length + margin, core.height + margin, core.angle)


def _directions(x: Indices, y: Indices, lengths: Indices, starts: Indices) -> list[float]:
    """The main axis of each blob, whose runs begin at one of the `starts`."""
    # Moments average over the whole blob, so a stray pixel at its rim hardly moves them.
    middle = x + (lengths - 1) / 2
    terms = np.array((middle, y, middle**2 + (lengths**2 - 1) / 12 - y**2, middle * y)) * lengths
    mean_x, mean_y, squares, products = np.add.reduceat(terms, starts, axis=1) / np.add.reduceat(
        lengths, starts
    )
    angles = np.arctan2(2 * (products - mean_x * mean_y), squares - mean_x**2 + mean_y**2) / 2
    return list(map(slant, angles.tolist()))


def _fit_boxes(points: Floats, counts: Indices, angles: Sequence[float]) -> list[LineBox]:
    """As `fit_box`, for outlines of `counts` points that follow each other, and angles near level."""
    level = (points.view(np.complex128)[:, 0] * np.exp(-1j * np.array(angles)).repeat(counts))[:, None]
    starts = counts.cumsum() - counts
    low, high = (
        pick.reduceat(level.view(np.float64), starts).T.tolist() for pick in (np.minimum, np.maximum)
    )
    return list(map(_box_between, *low, *high, angles))


def fit_box(outline: Floats, angle: float) -> LineBox:
    angle = slant(angle)
    cos, sin = math.cos(angle), math.sin(angle)
    along, down = (np.array(((cos, sin), (-sin, cos))) @ outline.T).tolist()
    return _box_between(min(along), min(down), max(along), max(down), angle)


def _box_between(left: float, top: float, right: float, bottom: float, angle: float) -> LineBox:
    """The edges are those on a page that is turned back by `angle`."""
    cos, sin, x, y = math.cos(angle), math.sin(angle), (left + right) / 2, (top + bottom) / 2
    length, height = max(right - left, 1.0), max(bottom - top, 1.0)
    line_box = LineBox(x * cos - y * sin, x * sin + y * cos, length, height, angle)
    return line_box.turned(1) if height > length else line_box


def _curved(x: Floats, y: Floats, straight: LineBox, pixel: float) -> LineBox | None:
    """The box along a curve or a circle, if the blob is a band of even width that follows one."""
    along, down = straight.locate(x, y)
    degree = 4 if straight.aspect > 6 else 2
    powers = _powers(2 * along / straight.length - 1, degree)
    curve = np.linalg.solve(powers @ powers.T + 1e-9 * np.eye(degree + 1), powers @ down)
    slopes = (curve[1:] * np.arange(1, degree + 1) * 2 / straight.length) @ powers[:-1]
    spine, offsets = None, (down - curve @ powers) / np.sqrt(1 + slopes**2)
    if straight.aspect < 4 and np.ptp((arc := _arc(x, y))[1]) < np.ptp(offsets):
        spine, offsets = arc
    elif straight.is_steep:
        return None
    height = max(_breadth(offsets), pixel)
    if straight.height <= _CURVED * height:
        return None
    if spine is None:
        spine = straight.place((_STATIONS + 1) / 2 * straight.length, curve @ _powers(_STATIONS, degree))
    core = LineBox.along(spine, height)
    is_band = len(x) * pixel**2 > 0.65 * core.length * core.height
    return core if is_band and core.aspect > 6 else None


def _powers(values: Floats, degree: int) -> Floats:
    """A row for each power from 0 to `degree`."""
    powers = np.ones((degree + 1, len(values)))
    for power in range(degree):
        np.multiply(powers[power], values, out=powers[power + 1])
    return powers


def _breadth(offsets: Floats) -> float:
    """The range of the offsets without the few that stray furthest to either side."""
    ordered = np.sort(offsets)
    skipped, share = divmod(0.002 * (len(ordered) - 1), 1)
    outer, inner = (ordered[-1 - rank] - ordered[rank] for rank in (int(skipped), int(skipped) + 1))
    return float(outer + share * (inner - outer))


def _arc(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Clockwise points on the circle that fits best, and each given point's distance from it."""
    middle = np.array((x.mean(), y.mean()))
    near = np.array((x - middle[0], y - middle[1]))
    centre = np.linalg.lstsq(2 * near @ near.T, near @ (near**2).sum(axis=0))[0]
    x, y = near - centre[:, None]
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
