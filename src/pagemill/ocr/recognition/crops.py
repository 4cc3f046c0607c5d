"""Cutting lines out of the full-resolution page, in the shapes that the recogniser takes."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.engine.shapes import LINE_HEIGHT, LINE_WIDTHS
from pagemill.ocr.geometry import LineBox

_PADDING = 128
# Stretched further, a Chinese character begins to be read as its two halves.
_MOST_STRETCH = 1.1
# Interpolation alone drops the hairlines of a bilevel scan when it shrinks by more than this.
_PLAIN_SHRINK = 1.5


@dataclass(frozen=True)
class Crop:
    """The stretch `start` to `end` of a box, as the recogniser gets it (`tensor`) and as it is (`image`).

    `gap` is the width of the blank that parts it from the crop before, in line heights.
    """

    tensor: Pixels
    image: Pixels
    start: float
    end: float
    gap: float = 0.0


def cut(pixels: Pixels, line_box: LineBox, squeeze: float) -> list[Crop]:
    """Cut out a box at no less than `squeeze` times its natural width, in pieces if need be."""
    if line_box.aspect * LINE_HEIGHT * squeeze <= LINE_WIDTHS[-1]:
        return [_crop(pixels, line_box, 0, line_box.length, squeeze, 0)]
    cuts = [(0.0, 0.0), *_cuts(pixels, line_box, squeeze), (line_box.length, 0.0)]
    return [_crop(pixels, line_box, start, end, squeeze, gap) for (start, gap), (end, _) in pairwise(cuts)]


def padded(image: Pixels) -> Pixels:
    tensor = _blank(image.shape[1])
    tensor[:, : image.shape[1]] = image
    return tensor


def _blank(width: int) -> Pixels:
    """A tensor whose first columns are still to be drawn."""
    tensor = np.empty((LINE_HEIGHT, _bucket(width)), np.uint8)
    tensor[:, width:] = _PADDING
    return tensor


def ink_mask(image: Pixels) -> Pixels:
    """Mark a line's ink with 1, whether it is darker or lighter than its ground."""
    _, mask = cv2.threshold(image, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    dark = cv2.countNonZero(mask) / mask.size
    # Heavy type can cover half of its line, but not the line's rim too.
    if dark > 0.45 and dark + mask[[0, -1]].mean() > 1:
        mask = 1 - mask
    return np.asarray(mask, np.uint8)


def warp(pixels: Pixels, line_box: LineBox, width: int, into: Pixels | None = None) -> Pixels:
    """Draw a box level, `width` by `LINE_HEIGHT`, into a new image or a given one."""
    along, across = line_box.length / width, line_box.height / LINE_HEIGHT
    fine = math.ceil(max(along, across) / _PLAIN_SHRINK)
    xs, ys = zip(*line_box.outline(), strict=True)
    # OpenCV cannot warp from an image with a side over 32,767, so it gets only the box's surroundings.
    (left, right), (top, bottom) = _surroundings(xs, pixels.shape[1]), _surroundings(ys, pixels.shape[0])
    source, along, across = pixels[top:bottom, left:right], along / fine, across / fine
    drawn = into if fine == 1 else None
    if line_box.spine:
        columns, rows = np.arange(width * fine) + 0.5, np.arange(LINE_HEIGHT * fine)[:, None] + 0.5
        places = line_box.place(columns * along, rows * across) - (left + 0.5, top + 0.5)
        x, y = np.moveaxis(places.astype(np.float32), -1, 0)
        image = cv2.remap(source, x, y, cv2.INTER_LINEAR, drawn, borderMode=cv2.BORDER_REPLICATE)
    else:
        cos, sin = math.cos(line_box.angle), math.sin(line_box.angle)
        a, b, c, d = along * cos, -across * sin, along * sin, across * cos
        image = cv2.warpAffine(
            source,
            np.array(((a, b, xs[0] - left + (a + b - 1) / 2), (c, d, ys[0] - top + (c + d - 1) / 2))),
            (width * fine, LINE_HEIGHT * fine),
            drawn,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
    if fine > 1:
        image = cv2.resize(image, (width, LINE_HEIGHT), into, interpolation=cv2.INTER_AREA)
    return np.asarray(image, np.uint8)


def _surroundings(places: tuple[float, ...], limit: int) -> tuple[int, int]:
    return int(min(max(min(places) - 2, 0), limit - 1)), int(min(max(max(places) + 3, 1), limit))


def _bucket(width: float) -> int:
    return LINE_WIDTHS[bisect_left(LINE_WIDTHS, width, hi=len(LINE_WIDTHS) - 1)]


def _crop(pixels: Pixels, line_box: LineBox, start: float, end: float, squeeze: float, gap: float) -> Crop:
    part = line_box.part(start, end) if line_box.spine or end - start < line_box.length else line_box
    natural = part.aspect * LINE_HEIGHT
    width = min(_bucket(natural * squeeze), math.ceil(natural * _MOST_STRETCH))
    tensor = _blank(width)
    return Crop(tensor, warp(pixels, part, width, tensor[:, :width]), start, end, gap)


def _cuts(pixels: Pixels, line_box: LineBox, squeeze: float) -> list[tuple[float, float]]:
    """Where to part an over-long line, and the gap there: the widest blank near each even division."""
    longest = LINE_WIDTHS[-1] / (LINE_HEIGHT * squeeze) * line_box.height
    reach = 3 * line_box.height
    cuts: list[tuple[float, float]] = []
    start = 0.0
    while (rest := line_box.length - start) > longest:
        end = start + min(rest / math.ceil(rest / longest) + reach, longest)
        window = warp(pixels, line_box.part(end - 2 * reach, end), 6 * LINE_HEIGHT)
        ink = ink_mask(window)[LINE_HEIGHT // 5 : -LINE_HEIGHT // 5].sum(axis=0)
        edges = np.flatnonzero(np.diff(ink == ink.min(), prepend=False, append=False)).reshape(-1, 2)
        first, last = edges[np.argmax(edges[:, 1] - edges[:, 0])].tolist()
        start = end - 2 * reach + (first + last) / 2 / LINE_HEIGHT * line_box.height
        cuts.append((start, (last - first) / LINE_HEIGHT))
    return cuts


def crop_of(image: cv2.typing.MatLike, length: float) -> Crop:
    """A picture that was put together, to stand for a box of that length."""
    width = round(image.shape[1] * LINE_HEIGHT / image.shape[0])
    size = (min(max(width, 1), LINE_WIDTHS[-1]), LINE_HEIGHT)
    scaled = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
    return Crop(padded(scaled), scaled, 0, length)


def natural(pixels: Pixels, line_box: LineBox) -> Pixels:
    """A box drawn level and not squeezed, unless it is too long for that."""
    return warp(pixels, line_box, min(max(1, round(line_box.aspect * LINE_HEIGHT)), 8 * LINE_WIDTHS[-1]))


def paper_of(image: Pixels, mask: Pixels) -> int:
    """The median grey outside a mask."""
    ranks = cv2.calcHist([image], [0], (mask == 0).view(np.uint8), [256], [0, 256]).cumsum(dtype=np.intp)
    if not (count := int(ranks[-1])):
        return 255
    return int(ranks.searchsorted(((count + 1) // 2, count // 2 + 1)).sum()) // 2
