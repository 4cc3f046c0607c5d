"""What the decoders hand to the rest of the system."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pagemill.results import Line


@dataclass(frozen=True)
class LoadedPage:
    """A page as a viewer shows it, with square pixels.

    `pixels` is grey, `height` by `width`, with transparency laid on white. It is None when the
    page's own text is to be trusted: `native_lines` then holds that text, in no particular order,
    and `preview` is the page in grey at a smaller scale, unless that is too costly to draw.
    """

    number: int
    width: int
    height: int
    dpi: float | None
    pixels: NDArray[np.uint8] | None
    native_lines: tuple[Line, ...] = ()
    preview: NDArray[np.uint8] | None = None
