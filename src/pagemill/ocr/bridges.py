"""Parting lines that the detector, or a PDF, ran across a narrow gutter.

A line parted in error is joined again when rows are formed, so this errs on the side of parting.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pagemill.ocr.geometry import Floats, rotate
from pagemill.results import Line, Word

_RULES = ("|", "丨", "│")
# In line heights.
_LEAST_GAP, _REACH = 0.7, 8


def part_bridges(lines: Sequence[Line], angle: float) -> list[Line]:
    """Part each line at any wide gap that goes on through the lines above it or those below."""
    words = [[word for word in line.words if word.text not in _RULES] for line in lines]
    owners = np.repeat(np.arange(len(lines)), [len(own) for own in words])
    if len(owners) < 2:
        return list(lines)
    boxes = np.array([word.box for own in words for word in own], np.float64)
    x, y = rotate((boxes[:, :2] + boxes[:, 2:]) / 2, -angle).T
    half = (boxes[:, 2:] - boxes[:, :2])[:, int(abs(np.sin(angle)) > 0.7)] / 2
    left, right = x - half, x + half
    quads = np.array([line.quad for line in lines], np.float64)
    heights = np.hypot(*(quads[:, 3] - quads[:, 0]).T)
    gaps = np.where(owners[1:] == owners[:-1], left[1:] - right[:-1], 0)
    cuts: dict[int, list[int]] = {}
    for index in np.flatnonzero(gaps > _LEAST_GAP * heights[owners[1:]]).tolist():
        owner = int(owners[index])
        first, after = np.searchsorted(owners, (owner, owner + 1)).tolist()
        if after - first > 2 and gaps[index] < 1.5 * np.median(gaps[first : after - 1]):
            continue
        unit, middle = heights[owner], right[index] + gaps[index] / 2
        if _is_channel(
            (left - middle) / unit, (right - middle) / unit, (y - y[index]) / unit, gaps[index] / unit
        ):
            cuts.setdefault(owner, []).append(index + 1 - first)
    parted = []
    for index, line in enumerate(lines):
        bounds = pairwise([0, *cuts.get(index, ()), len(words[index])])
        parted += [_part(quads[index], words[index][a:b]) for a, b in bounds] if index in cuts else [line]
    return parted


def _is_channel(left: Floats, right: Floats, y: Floats, gap: float) -> bool:
    """Whether a gap goes on, given the page's words in line heights from its middle."""
    for distance in (y, -y):
        near = (distance > 0.5) & (distance < _REACH)
        blocked = (near & (left < 0) & (right > 0)).any()
        before = near & (right <= 0) & (right > -gap - 3)
        after = near & (left >= 0) & (left < gap + 3)
        if not blocked and before.sum() >= 3 and after.sum() >= 3:
            return True
    return False


def _part(quad: Floats, words: Sequence[Word]) -> Line:
    along = quad[1] - quad[0]
    corners = np.array([word.box for word in words], np.float64).reshape(-1, 2)
    shares = ((corners - quad[0]) @ along / max(along @ along, 1)).clip(0, 1)
    start, end = shares.min() * along, (shares.max() - 1) * along
    a, b, c, d = ((x, y) for x, y in np.rint(quad + np.array([start, end, end, start])).astype(int).tolist())
    confidence = np.average(
        [word.confidence for word in words], weights=[len(word.text) or 1 for word in words]
    )
    return Line(
        " ".join(word.text for word in words), round(float(confidence), 3), (a, b, c, d), tuple(words)
    )
