"""A small picture of a PDF page that has its own text, for its rules, pictures and weights of type."""

import math
import statistics
from collections.abc import Sequence

import numpy as np
import pypdfium2 as pdfium
from numpy.typing import NDArray

from pagemill.documents.pdf_content import Content
from pagemill.documents.pdf_pixels import Frame, render
from pagemill.results import Line

_LINE_PIXELS = 18
_LEAST_SIDE, _MOST_PIXELS = 1000, 12_000_000
# A map or a plot of more takes seconds to draw.
_MOST_DRAWINGS, _MOST_SEGMENTS = 50_000, 500_000


def preview(
    page: pdfium.PdfPage, content: Content, frame: Frame, lines: Sequence[Line]
) -> NDArray[np.uint8] | None:
    if not lines or content.drawings > _MOST_DRAWINGS or content.outline_segments > _MOST_SEGMENTS:
        return None
    height = max(statistics.median(math.dist(line.quad[0], line.quad[3]) for line in lines), 1)
    wanted = max(_LINE_PIXELS / height, _LEAST_SIDE / max(frame.width, frame.height))
    scale = min(wanted, math.sqrt(_MOST_PIXELS / (frame.width * frame.height)), 1)
    width, height = (max(1, round(side * scale)) for side in (frame.width, frame.height))
    return np.asarray(render(page, width, height, grey=True))
