"""How a page's rows and columns run: skewed, sheared by a scanner or a camera, or curled into a binding."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from pagemill.ocr.arrays import Floats
from pagemill.ocr.geometry import LineBox, measures, rotate, slant

# In radians. A page whose lines differ in slope by less is flat.
_LEAST_CURL = 0.012
_LEAST_SHEAR = 0.004
_MOST_SHEAR = 0.1
_MOST_EDGES = 300
_LEANS = np.linspace(-_MOST_SHEAR, _MOST_SHEAR, 41)


@dataclass(frozen=True)
class PageWarp:
    """`curl` and `shear` weigh polynomials in the level page's coordinates, in units of `span`."""

    skew: float = 0.0
    centre: tuple[float, float] = (0.0, 0.0)
    span: float = 1.0
    curl: tuple[float, ...] = ()
    shear: tuple[float, ...] = ()

    @property
    def is_flat(self) -> bool:
        return not (self.curl or self.shear)

    def angle_at(self, x: float, y: float) -> float:
        """The direction of the rows at a point."""
        if not self.curl:
            return self.skew
        cos, sin = math.cos(self.skew), math.sin(self.skew)
        dx, dy = (x - self.centre[0]) / self.span, (y - self.centre[1]) / self.span
        x, y = dx * cos + dy * sin, dy * cos - dx * sin
        a, b, c, d, e, f = self.curl
        return self.skew + math.atan(a + x * (b + x * c) + y * (d + x * (e + x * f)))

    def flatten(self, points: Floats) -> Floats:
        """Move points to where they would lie if the page were only skewed."""
        if self.is_flat:
            return points
        level = self.level(points)
        x, y = level[..., 0], level[..., 1]
        if self.curl:
            a, b, c, d, e, f = self.curl
            y = y - x * (a + x * (b / 2 + x * (c / 3)) + y * (d + x * (e / 2 + x * (f / 3))))
        if self.shear:
            x = x - y * (self.shear[0] + self.shear[1] * x + self.shear[2] * y / 2)
        level[..., 0], level[..., 1] = x, y
        return rotate(level * self.span, self.skew) + self.centre

    def mirrored(self, width: float) -> "PageWarp":
        """That of the page flipped left to right."""
        curl = tuple(sign * weight for sign, weight in zip((-1, 1, -1, -1, 1, -1), self.curl, strict=False))
        shear = tuple(sign * weight for sign, weight in zip((-1, 1, -1), self.shear, strict=False))
        return PageWarp(-self.skew, (width - self.centre[0], self.centre[1]), self.span, curl, shear)

    def level(self, points: Floats) -> Floats:
        return rotate(points - self.centre, -self.skew) / self.span


def fit_warp(cores: Sequence[LineBox], skew: float) -> PageWarp:
    """Fit to lines that were each traced in their own direction."""
    lines = [core for core in cores if core.aspect >= 4 and abs(core.angle - skew) < 0.4]
    if len(lines) < 8:
        return PageWarp(skew)
    ends = _ends(lines)
    low, high = ends.min(axis=(0, 1)), ends.max(axis=(0, 1))
    x, y = ((low + high) / 2).tolist()
    warp = PageWarp(skew, (x, y), float((high - low).max() / 2))
    warp = replace(warp, curl=_curl(warp, lines))
    unit = 2 * median(line.height for line in lines) / warp.span
    return replace(warp, shear=_shear(warp.level(warp.flatten(ends)), unit))


def _ends(lines: Sequence[LineBox]) -> Floats:
    """The middles of both ends of each line."""
    x, y, length, _, angle = measures(lines)[..., None]
    ends = np.asarray(x + 1j * y + length * (-0.5, 0.5) * np.exp(1j * angle))[..., None].view(np.float64)
    for index, line in enumerate(lines):
        if line.spine:
            ends[index] = line.spine[0], line.spine[-1]
    return ends


def _fit(terms: Floats, values: Floats, weights: Floats, damping: Floats) -> Floats:
    """Weighted least squares. `terms` has a row for each factor, which `damping` draws towards 0."""
    weighted = terms * weights**2
    return np.asarray(np.linalg.solve(weighted @ terms.T + damping, weighted @ values), np.float64)


def _curl(warp: PageWarp, lines: Sequence[LineBox]) -> tuple[float, ...]:
    parts = [line for line in lines if not line.spine]
    for line in lines:
        if line.spine:
            parts += [line.part(i * line.length / 4, (i + 1) * line.length / 4) for i in range(4)]
    found = measures(parts)
    x, y = warp.level(found[:2].T).T
    terms = np.array((np.ones(len(x)), x, x * x, y, x * y, x * x * y))
    slopes = np.tan([slant(part.angle - warp.skew) for part in parts])
    # A short word's slope is rough, for its capitals and descenders tilt it.
    noise = 0.003 + (found[3] / found[2]) ** 2
    weights, damping = 1 / noise, 100 * np.eye(len(terms))
    for _ in range(4):
        curl = _fit(terms, slopes, weights, damping)
        misfits = slopes - curl @ terms
        weights = 1 / np.hypot(noise, misfits)
    # Clippings that are pasted at angles differ too, but not smoothly.
    is_curled = np.std(curl @ terms) > _LEAST_CURL and np.abs(misfits).mean() < 0.6 * np.abs(slopes).mean()
    return tuple(curl.tolist()) if is_curled else ()


def _shear(ends: Floats, unit: float) -> tuple[float, ...]:
    """The lean of the margins, from pairs of lines that begin or end nearly above each other."""
    ends = ends[:: len(ends) // _MOST_EDGES + 1]
    x, y = ends.T
    # For the beginnings and for the ends, each pair once: the second lies below the first.
    across, down = x[:, :, None] - x[:, None], y[:, :, None] - y[:, None]
    near = np.flatnonzero((down > 5 * unit) & (down < 30 * unit) & (np.abs(across) < _MOST_SHEAR * down))
    across, down = across.take(near), down.take(near)
    lower = near // len(ends)
    middles = x.take(lower) - across / 2, y.take(lower) - down / 2
    across, down = across / unit, down / unit
    # A pair votes for every lean that it misses by less than 0.2.
    since, until = _LEANS.searchsorted((across - 0.2) / down), _LEANS.searchsorted((across + 0.2) / down)
    bins = len(_LEANS) + 1
    votes = (np.bincount(since, minlength=bins) - np.bincount(until, minlength=bins)).cumsum()[:-1]
    # Centred or ragged lines, and the labels of a drawing, agree on no lean.
    if votes.max() < max(30, 3 * median(votes.tolist())):
        return ()
    terms = np.array((down, middles[0] * down, middles[1] * down))
    shear, damping = np.array([_LEANS[votes.argmax()], 0, 0]), np.diag([0.0, 100, 100])
    for tolerance in (0.5, 0.4, 0.3, 0.2, 0.2):
        shear = _fit(terms, across, 1 / (1 + ((across - shear @ terms) / tolerance) ** 2), damping)
    return tuple(shear.tolist()) if np.abs(shear @ terms / down).mean() > _LEAST_SHEAR else ()
