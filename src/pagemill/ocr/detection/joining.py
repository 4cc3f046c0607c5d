"""Joining the parts of a line that the detector broke at a wide space."""

import math
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from pagemill.ocr.arrays import Floats, pairs_near
from pagemill.ocr.detection.tracing import Blob, fit_box
from pagemill.ocr.geometry import LineBox, rotate
from pagemill.ocr.page_warp import PageWarp

# Between two blobs, in their heights.
_WIDEST_SPACE = 2.5


def join_blobs(blobs: Sequence[Blob], warp: PageWarp, are_parted: Callable[[Floats], bool]) -> list[Blob]:
    """Join level neighbours, unless the ink parts their ends."""
    if len(blobs) < 2:
        return list(blobs)
    points = rotate(np.concatenate([blob.outline for blob in blobs]), -warp.skew)
    starts = np.cumsum([0, *(len(blob.outline) for blob in blobs[:-1])])
    (left, top), (right, bottom) = (pick.reduceat(points, starts).T for pick in (np.minimum, np.maximum))
    heights, y = bottom - top, (top + bottom) / 2
    plain = np.array([not b.core.spine for b in blobs]) & (right - left > heights)
    one, other = pairs_near(y, 0.35 * heights, y)
    gaps, small = left[other] - right[one], np.minimum(heights[one], heights[other])
    fits = plain[one] & plain[other] & (np.maximum(heights[one], heights[other]) < 1.5 * small)
    fits &= (gaps > 0) & (gaps < _WIDEST_SPACE * small) & (np.abs(y[one] - y[other]) < 0.35 * small)
    following: dict[int, int] = {}
    for _, first, second in sorted(
        zip(*(row[fits].tolist() for row in (left[one], one, other)), strict=True)
    ):
        following.setdefault(first, second)
    groups = list(range(len(blobs)))
    for first, second in following.items():
        if not are_parted(rotate(np.array([[right[first], y[first]], [left[second], y[first]]]), warp.skew)):
            groups[second] = groups[first]
    members: dict[int, list[Blob]] = {}
    for group, blob in zip(groups, blobs, strict=True):
        members.setdefault(group, []).append(blob)
    return [parts[0] if len(parts) == 1 else _joined(parts) for parts in members.values()]


def _joined(parts: Sequence[Blob]) -> Blob:
    outline = np.concatenate([part.outline for part in parts])
    x, y = (outline - outline.mean(axis=0)).T
    return Blob(outline, fit_box(outline, math.atan2(x @ y, x @ x)))


def join_arcs(blobs: Sequence[Blob]) -> list[Blob]:
    """Join to each arc, as round a stamp, the words that go on from its ends."""
    result = list(blobs)
    arcs = [blob for blob in blobs if blob.core.is_arc]
    while arcs:
        arc = arcs.pop()
        for other in result:
            if other is not arc and (core := _continued(arc.core, other.core)):
                joined = Blob(np.concatenate((arc.outline, other.outline)), core)
                result = [joined, *(blob for blob in result if blob is not arc and blob is not other)]
                arcs = [*(blob for blob in arcs if blob is not other), joined]
                break
    return result


def _continued(arc: LineBox, other: LineBox) -> LineBox | None:
    if other.aspect < 2 or not 0.6 < other.height / arc.height < 1.6:
        return None
    ends = other.spine[:: len(other.spine) - 1] if other.spine else [(other.x, other.y)]
    reach = 1.5 * _WIDEST_SPACE * arc.height + (0 if other.spine else other.length / 2)
    if all(math.dist(own, end) > reach for own in (arc.spine[0], arc.spine[-1]) for end in ends):
        return None
    for first, second in product((arc, arc.turned(2)), (other, other.turned(2))):
        paths = [
            box.place(np.linspace(0, box.length, 30), np.array(box.height / 2)) for box in (first, second)
        ]
        leaving, gap, entering = np.diff(np.concatenate((paths[0][-2:], paths[1][:2])) @ (1, 1j))
        if (
            abs(gap) < 1.5 * _WIDEST_SPACE * arc.height
            and np.abs(np.angle((gap / leaving, entering / leaving))).max() < 1
        ):
            return LineBox.along(np.concatenate(paths), arc.height)
    return None
