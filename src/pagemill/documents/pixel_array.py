"""The pixels of a grey or bilevel Pillow image as an array, with no more copies than need be.

Pillow holds mode 1 as it does mode L, with a byte of 0 or 255 for each pixel.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image


class _ArrayImage(Image.Image):
    """A grey image whose memory is `pixels`. What is made from it is a plain image."""

    def __init__(self, pixels: NDArray[np.uint8]) -> None:
        super().__init__()
        self.pixels = pixels
        self._mode, self._size = "L", (pixels.shape[1], pixels.shape[0])
        self.im = Image.frombuffer("L", self.size, pixels, "raw", "L", 0, 1).im


def decoded(stored: Image.Image) -> Image.Image:
    """Load an image that was only opened. A grey or bilevel scan goes straight into an array."""
    image = stored
    if _fits_array(stored):
        image = _ArrayImage(np.zeros((stored.height, stored.width), np.uint8))
        stored.im = image.im
    stored.load()
    return image if stored.im is image.im else stored


def _fits_array(stored: Image.Image) -> bool:
    if stored.mode not in ("1", "L"):
        return False
    # Pillow turns a TIFF as it loads it.
    is_plain_tiff = stored.format == "TIFF" and stored.getexif().get(ExifTags.Base.Orientation, 1) == 1
    return is_plain_tiff or stored.format == "JPEG"


def to_array(image: Image.Image) -> NDArray[np.uint8]:
    """Copied once at most. `np.asarray` holds two more copies at its peak."""
    if isinstance(image, _ArrayImage):
        return image.pixels
    copy = _ArrayImage(np.empty((image.height, image.width), np.uint8))
    image.load()
    # Pillow's own `paste` would convert mode 1.
    copy.im.paste(image.im, (0, 0, *image.size))
    return copy.pixels
