"""How a page's rows and columns run: skewed, sheared by a scanner or a camera, or curled into a binding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pagemill.ocr.geometry import Floats, LineBox, rotate, slant

# In radians. A page whose lines differ in slope by less is flat.
_LEAST_CURL = 0.012
_LEAST_SHEAR = 0.004
_MOST_SHEAR = 0.1
_MOST_EDGES = 300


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
        return self.skew + float(np.arctan(_slope_terms(*self.level(np.array([x, y]))) @ self.curl))

    def flatten(self, points: Floats) -> Floats:
        """Move points to where they would lie if the page were only skewed."""
        if self.is_flat:
            return points
        x, y = np.moveaxis(self.level(points), -1, 0)
        if self.curl:
            y = y - (_slope_terms(x, y) * x[..., None] / (1, 2, 3, 1, 2, 3)) @ self.curl
        if self.shear:
            x = x - y * (self.shear[0] + self.shear[1] * x + self.shear[2] * y / 2)
        return rotate(np.stack((x, y), axis=-1) * self.span, self.skew) + self.centre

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
    ends = np.array([line.place(np.array([0, line.length]), np.array(line.height / 2)) for line in lines])
    low, high = ends.min(axis=(0, 1)), ends.max(axis=(0, 1))
    x, y = ((low + high) / 2).tolist()
    warp = PageWarp(skew, (x, y), float((high - low).max() / 2))
    warp = replace(warp, curl=_curl(warp, lines))
    unit = 2 * float(np.median([line.height for line in lines])) / warp.span
    return replace(warp, shear=_shear(warp.level(warp.flatten(ends)), unit))


def _slope_terms(x: Floats, y: Floats) -> Floats:
    return np.stack((np.ones_like(x), x, x * x, y, x * y, x * x * y), axis=-1)


def _curl(warp: PageWarp, lines: Sequence[LineBox]) -> tuple[float, ...]:
    parts = []
    for line in lines:
        step = line.length / (4 if line.spine else 1)
        parts += [line.part(i * step, (i + 1) * step) for i in range(round(line.length / step))]
    terms = _slope_terms(*warp.level(np.array([(part.x, part.y) for part in parts])).T)
    slopes = np.tan([slant(part.angle - warp.skew) for part in parts])
    # A short word's slope is rough, for its capitals and descenders tilt it.
    noise = 0.003 + np.array([1.0 / part.aspect**2 for part in parts])
    weights = 1 / noise
    for _ in range(4):
        rows = np.vstack((terms * weights[:, None], 10 * np.eye(terms.shape[1])))
        curl = np.linalg.lstsq(rows, np.concatenate((slopes * weights, np.zeros(terms.shape[1]))))[0]
        misfits = slopes - terms @ curl
        weights = 1 / np.hypot(noise, misfits)
    # Clippings that are pasted at angles differ too, but not smoothly.
    is_curled = np.std(terms @ curl) > _LEAST_CURL and np.abs(misfits).mean() < 0.6 * np.abs(slopes).mean()
    return tuple(curl.tolist()) if is_curled else ()


def _shear(ends: Floats, unit: float) -> tuple[float, ...]:
    """The lean of the margins, from pairs of lines that begin or end nearly above each other."""
    ends = ends[:: len(ends) // _MOST_EDGES + 1]
    first, second = np.triu_indices(len(ends), 1)
    across, down = (ends[second] - ends[first]).reshape(-1, 2).T
    near = (
        (np.abs(down) > 5 * unit) & (np.abs(down) < 30 * unit) & (np.abs(across) < _MOST_SHEAR * np.abs(down))
    )
    middles = (ends[second] + ends[first]).reshape(-1, 2)[near] / 2
    across, down = across[near] / unit, down[near] / unit
    leans = np.linspace(-_MOST_SHEAR, _MOST_SHEAR, 41)
    votes = (np.abs(across - leans[:, None] * down) < 0.2).sum(axis=1)
    # Centred or ragged lines, and the labels of a drawing, agree on no lean.
    if votes.max() < 30 or votes.max() < 3 * np.median(votes):
        return ()
    terms = np.column_stack((np.ones(len(down)), middles)) * down[:, None]
    shear = np.array([leans[votes.argmax()], 0, 0])
    for tolerance in (0.5, 0.4, 0.3, 0.2, 0.2):
        weights = 1 / (1 + ((across - terms @ shear) / tolerance) ** 2)
        rows = np.vstack((terms * weights[:, None], 10 * np.eye(3)[1:]))
        shear = np.linalg.lstsq(rows, np.concatenate((across * weights, (0, 0))))[0]
    return tuple(shear.tolist()) if np.abs(terms @ shear / down).mean() > _LEAST_SHEAR else ()
