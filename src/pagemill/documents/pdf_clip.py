"""Where a PDF page's text is clipped away. pdfium makes a form's BBox one more clipping path."""

import ctypes
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.documents.pdf_content import Handle, address, matrix_of

_Point = tuple[float, float]
_Bounds = tuple[float, float, float, float]

_CURVE_STEPS = 6


class _Path:
    """Closed polygons in the page's user space."""

    def __init__(self, polygons: list[list[_Point]]) -> None:
        edges = [
            (*a, *b) for polygon in polygons for a, b in pairwise([*polygon, polygon[0]]) if a[1] != b[1]
        ]
        self._edges = np.array(edges).reshape(-1, 4).T
        self._rectangle: _Bounds | None = None
        if len(polygons) == 1 and len(edges) == 2 and all(x0 == x1 for x0, _, x1, _ in edges):
            xs, ys = zip(*polygons[0], strict=True)
            self._rectangle = min(xs), min(ys), max(xs), max(ys)

    def winding(self, x: float, y: float) -> int:
        x0, y0, x1, y1 = self._edges
        crossed = ((y0 <= y) != (y1 <= y)) & (x0 + (y - y0) * (x1 - x0) / (y1 - y0) > x)
        return int(np.sign(y1 - y0)[crossed].sum())

    def is_rectangle_around(self, bounds: _Bounds) -> bool:
        if self._rectangle is None:
            return False
        left, bottom, right, top = self._rectangle
        return left <= bounds[0] and bottom <= bounds[1] and bounds[2] <= right and bounds[3] <= top


class Clips:
    """The clipping paths of a page's text objects, by their addresses.

    Of text that is drawn several times in one place, each time clipped to another part, pdfium extracts one
    copy. That copy shows wherever any of those that were not `extracted` does.
    """

    def __init__(self, page: pdfium.PdfPage, extracted: Collection[int]) -> None:
        self._clipped: dict[int, list[list[_Path]]] = {}
        self._paths: dict[tuple[int, tuple[float, ...]], _Path] = {}
        copies: dict[tuple[int, ...], list[list[_Path]]] = defaultdict(list)
        places = {}
        for index in range(raw.FPDFPage_CountObjects(page)):
            for owner, bounds, paths in self._texts(
                raw.FPDFPage_GetObject(page, index), pdfium.PdfMatrix(), []
            ):
                place = tuple(map(round, bounds))
                if owner not in extracted:
                    copies[place].append(paths)
                elif paths:
                    self._clipped[owner], places[owner] = [paths], place
        for owner, place in places.items():
            self._clipped[owner] += copies.get(place, [])

    def shows(self, owner: int, x: float, y: float) -> bool | None:
        """None where that depends on the fill rule, which pdfium does not reveal."""
        if owner not in self._clipped:
            return True
        shown: bool | None = False
        for paths in self._clipped[owner]:
            windings = [path.winding(x, y) for path in paths]
            if all(turns % 2 for turns in windings):
                return True
            if all(windings):
                shown = None
        return shown

    def _texts(
        self, handle: Handle, outer: pdfium.PdfMatrix, inherited: list[_Path]
    ) -> Iterator[tuple[int, _Bounds, list[_Path]]]:
        """Each text object's address and bounds, and the paths that may cut it."""
        kind = raw.FPDFPageObj_GetType(handle)
        if kind not in (raw.FPDF_PAGEOBJ_TEXT, raw.FPDF_PAGEOBJ_FORM):
            return
        clip = raw.FPDFPageObj_GetClipPath(handle)
        paths = inherited + [
            self._path(clip, index, outer) for index in range(raw.FPDFClipPath_CountPaths(clip))
        ]
        if kind == raw.FPDF_PAGEOBJ_FORM:
            inner = matrix_of(handle, outer)
            for index in range(raw.FPDFFormObj_CountObjects(handle)):
                yield from self._texts(raw.FPDFFormObj_GetObject(handle, index), inner, paths)
            return
        edges = [ctypes.c_float() for _ in range(4)]
        raw.FPDFPageObj_GetBounds(handle, *edges)
        bounds = outer.on_rect(*(edge.value for edge in edges))
        yield address(handle), bounds, [path for path in paths if not path.is_rectangle_around(bounds)]

    def _path(self, clip: Handle, index: int, matrix: pdfium.PdfMatrix) -> _Path:
        # The objects under one path share its segments, of which the outline of a map has thousands.
        key = address(raw.FPDFClipPath_GetPathSegment(clip, index, 0)), matrix.get()
        if key not in self._paths:
            self._paths[key] = _read_path(clip, index, matrix)
        return self._paths[key]


def _read_path(clip: Handle, index: int, matrix: pdfium.PdfMatrix) -> _Path:
    polygons: list[list[_Point]] = []
    controls: list[_Point] = []
    x, y = ctypes.c_float(), ctypes.c_float()
    for number in range(raw.FPDFClipPath_CountPathSegments(clip, index)):
        segment = raw.FPDFClipPath_GetPathSegment(clip, index, number)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        point, kind = matrix.on_point(x.value, y.value), raw.FPDFPathSegment_GetType(segment)
        if kind == raw.FPDF_SEGMENT_MOVETO or not polygons:
            polygons.append([point])
        elif kind != raw.FPDF_SEGMENT_BEZIERTO:
            polygons[-1].append(point)
        elif len(controls) < 2:
            controls.append(point)
        else:
            polygons[-1] += _curve([polygons[-1][-1], *controls, point])
            controls.clear()
    return _Path(polygons)


def _curve(points: list[_Point]) -> Iterator[_Point]:
    """Points along a cubic Bézier curve."""
    for step in range(1, _CURVE_STEPS + 1):
        t = step / _CURVE_STEPS
        weights = ((1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t**3)
        x, y = (sum(w * n for w, n in zip(weights, axis, strict=True)) for axis in zip(*points, strict=True))
        yield x, y
