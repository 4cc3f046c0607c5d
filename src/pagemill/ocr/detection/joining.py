"""Joining the parts of a line that the detector broke at a wide space."""

import math
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from pagemill.ocr.detection.tracing import Blob, fit_box
from pagemill.ocr.geometry import Floats, LineBox, rotate
from pagemill.ocr.page_warp import PageWarp

# Between two blobs, in their heights.
_WIDEST_SPACE = 2.5


def join_blobs(blobs: Sequence[Blob], warp: PageWarp, are_parted: Callable[[Floats], bool]) -> list[Blob]:
    """Join level neighbours, unless the ink parts their ends."""
    if len(blobs) < 2:
        return list(blobs)
    level = [rotate(blob.outline, -warp.skew) for blob in blobs]
    (left, top), (right, bottom) = (np.array([pick(p, axis=0) for p in level]).T for pick in (np.min, np.max))
    heights, y = bottom - top, (top + bottom) / 2
    plain = np.array([not b.core.spine for b in blobs]) & (right - left > heights)
    groups = list(range(len(blobs)))
    for first in np.argsort(left)[plain[np.argsort(left)]].tolist():
        gaps, small = left - right[first], np.minimum(heights, heights[first])
        fits = plain & (gaps > 0) & (gaps < _WIDEST_SPACE * small) & (np.abs(y - y[first]) < 0.35 * small)
        for second in np.flatnonzero(fits & (np.maximum(heights, heights[first]) < 1.5 * small))[:1].tolist():
            if not are_parted(
                rotate(np.array([[right[first], y[first]], [left[second], y[first]]]), warp.skew)
            ):
                groups[second] = groups[first]
    members: dict[int, list[Blob]] = {}
    for group, blob in zip(groups, blobs, strict=True):
        members.setdefault(group, []).append(blob)
    return [parts[0] if len(parts) == 1 else _joined(parts) for parts in members.values()]


def _joined(parts: Sequence[Blob]) -> Blob:
    outline = np.concatenate([part.outline for part in parts])
    slope = np.polyfit(outline[:, 0], outline[:, 1], 1)[0]
    return Blob(outline, fit_box(outline, math.atan(slope)))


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
