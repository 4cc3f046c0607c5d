"""A scan as a small access image: print in black and white, and pictures in tone on top of it."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pagemill.documents.embeddable import EmbeddableImage, Layer, Piece, encode_g4
from pagemill.engine.inference import Pixels
from pagemill.ocr.detection.ink import measure_ink
from pagemill.results import Box

# The size of the small letters in pixels: at which black and white stays legible, and at which tone does.
_BILEVEL_LETTER, _TONE_LETTER = 17, 9
_MOST_ENLARGEMENT = 2
# Of the page's sides: where scanners leave black borders, which are no pictures.
_RIM = 0.04
# A page without print is kept as if it had this many letters to its longer side.
_LETTERS_ACROSS = 250
_QUALITY = 55
# In grey levels, on paper that is made white.
_FAINTEST_INK, _LEAST_TONE, _COLOUR = 36, 26, 28
# A page with more of its area in tone is kept in tone.
_MOSTLY_TONE = 0.6


def access_layers(scan: Image.Image) -> list[Layer]:
    """From the bottom up, for a scan in mode L or RGB. No mark is ever replaced by one that looks like it."""
    grey = np.asarray(scan.convert("L"))
    if scan.mode == "RGB" and _is_grey(scan):
        scan = Image.fromarray(grey)
    letter = measure_ink(grey, None).print_size or max(grey.shape) / _LETTERS_ACROSS
    # Large print may have small notes or fine lines among it.
    letter = min(letter, 1.5 * max(grey.shape) / _LETTERS_ACROSS)
    tone_scale = min(_TONE_LETTER / letter, 1)
    whole = Layer(_jpeg(scan, (0, 0, *scan.size), tone_scale))
    if letter < _TONE_LETTER - 1:
        return [whole]
    scale = min(_BILEVEL_LETTER / letter, _MOST_ENLARGEMENT)
    even = _on_white(_resized(grey, scale), letter * scale)
    ink = _ink(even, letter * scale)
    boxes = list(_tone_boxes(scan, even, letter * scale))
    if sum((right - left) * (bottom - top) for left, top, right, bottom in boxes) > _MOSTLY_TONE * ink.size:
        return [whole]
    if _loses_faint_strokes(even, ink, boxes, letter * scale):
        return [whole]
    scan = _stretched(scan) if boxes else scan
    height, width = ink.shape
    layers = []
    for left, top, right, bottom in boxes:
        ink[top:bottom, left:right] = 0
        area = left / width, top / height, right / width, bottom / height
        a, b, c, d = (round(share * side) for share, side in zip(area, scan.size * 2, strict=True))
        layers.append(Layer(_jpeg(scan, (a, b, max(c, a + 1), max(d, b + 1)), tone_scale), area))
    layers.insert(0, Layer(encode_g4(Image.fromarray(ink == 0))))
    return layers if sum(layer.size for layer in layers) < whole.size else [whole]


def _resized(pixels: Pixels, scale: float) -> Pixels:
    size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
    return np.asarray(
        cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC), np.uint8
    )


def _on_white(grey: Pixels, letter: float) -> Pixels:
    """With stains and shadows divided out. What is much darker than the paper over a wide area is neither."""
    small = _resized(grey, 1 / letter)
    paper = cv2.medianBlur(cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones((13, 13), np.uint8)), 9)
    paper = np.maximum(paper, max(1, round(0.72 * float(np.quantile(paper, 0.7)))))
    paper = cv2.resize(paper, grey.shape[::-1], interpolation=cv2.INTER_LINEAR)
    return np.asarray(cv2.divide(grey, paper, scale=255), np.uint8)


def _ink(even: Pixels, letter: float) -> Pixels:
    """1 where a pixel is nearer to the darkest ink around it than to the paper, so that faint print stays."""
    # Sharpened, which keeps hairlines and opens the counters of bold type.
    fine, coarse = (cv2.GaussianBlur(even, (0, 0), letter / share) for share in (24, 7))
    smooth = cv2.addWeighted(fine, 1.9, coarse, -0.9, 0)
    darkest = cv2.erode(smooth, np.ones((round(1.5 * letter) | 1,) * 2, np.uint8))
    level = np.minimum(cv2.addWeighted(darkest, 0.5, darkest, 0, 0.5 * 255), 255 - _FAINTEST_INK)
    return (smooth < level).view(np.uint8)


def _loses_faint_strokes(even: Pixels, ink: Pixels, boxes: Sequence[Box], letter: float) -> bool:
    """Whether much that can be seen lies beside the ink, as in faded print. An 8 must stay an 8."""
    seen = cv2.GaussianBlur(even, (0, 0), letter / 20) < 255 - 0.8 * _FAINTEST_INK
    lost = seen & (cv2.dilate(ink, np.ones((round(letter / 3) | 1,) * 2, np.uint8)) == 0)
    for left, top, right, bottom in boxes:
        lost[top:bottom, left:right] = False
    return bool(np.count_nonzero(_inner(lost)) > 0.04 * np.count_nonzero(_inner(ink)))


def _inner(image: NDArray[Any]) -> NDArray[Any]:
    down, across = (round(_RIM * side) for side in image.shape)
    return image[down : len(image) - down, across : image.shape[1] - across]


def _tone_boxes(scan: Image.Image, even: Pixels, letter: float) -> Iterator[Box]:
    """Where black and white would lose something: greys over an area, a halftone's dots, or colour."""
    # Print has paper within a letter's reach of every point, and a picture has not.
    soft = cv2.GaussianBlur(_resized(even, 5 / letter), (0, 0), 0.6)
    shade = _resized(
        np.asarray(cv2.morphologyEx(soft, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8)), np.uint8), 1 / 5
    )
    marked = cv2.morphologyEx(
        (shade < 255 - _LEAST_TONE).view(np.uint8), cv2.MORPH_OPEN, np.ones((4, 4), np.uint8)
    )
    if scan.mode == "RGB":
        colours = np.asarray(scan.resize(shade.shape[::-1], Image.Resampling.BOX), np.float32)
        paper = np.median(colours.reshape(-1, 3), axis=0) + 1
        tints = np.ptp(colours / paper, axis=2) * 255 > _COLOUR
        marked = cv2.max(
            marked, cv2.morphologyEx(tints.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
        )
    within = np.zeros_like(marked)
    _inner(within)[:] = 1
    boxes = [_to_paper(soft, [5 * edge for edge in box]) for box in _boxes(cv2.min(marked, within))]
    merged = np.zeros_like(soft)
    for _ in range(3):
        for left, top, right, bottom in boxes:
            merged[top:bottom, left:right] = 1
        boxes = _boxes(merged)
    across, down = even.shape[1] / soft.shape[1], even.shape[0] / soft.shape[0]
    for left, top, right, bottom in boxes:
        yield round(left * across), round(top * down), round(right * across), round(bottom * down)


def _boxes(mask: cv2.typing.MatLike) -> list[Box]:
    rectangles = map(cv2.boundingRect, cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
    return [(x, y, x + width, y + height) for x, y, width, height in rectangles]


def _to_paper(even: cv2.typing.MatLike, box: list[int]) -> Box:
    """Move each side out until it runs along paper, so that a picture's light parts stay with it."""
    marked = np.pad(even < 255 - _LEAST_TONE, 1)
    left, top, right, bottom = box[0], box[1], min(box[2], even.shape[1]) + 1, min(box[3], even.shape[0]) + 1
    while True:
        sides = (
            marked[top:bottom, left],
            marked[top, left:right],
            marked[top:bottom, right],
            marked[bottom, left:right],
        )
        a, b, c, d = (bool(side.mean() > 0.15) for side in sides)
        if not (a or b or c or d):
            return left, top, right - 1, bottom - 1
        left, top, right, bottom = left - a, top - b, right + c, bottom + d


def _stretched(scan: Image.Image) -> Image.Image:
    """With its paper white and its ink black, or each picture would show as a patch."""
    sample = np.asarray(scan)[::4, ::4].reshape(-1, len(scan.mode))
    paper = np.maximum(np.quantile(sample, 0.7, axis=0), 128)[:, None]
    dark = min(float(np.quantile(sample, 0.002)), 80)
    return scan.point(((np.arange(256) - dark) * 255 / (paper - dark)).clip(0, 255).round().ravel().tolist())


def _is_grey(image: Image.Image) -> bool:
    return bool(np.ptp(np.asarray(image.reduce(4)), axis=2).max() < 8)


def _jpeg(scan: Image.Image, box: Box, scale: float) -> EmbeddableImage:
    part = Image.fromarray(_resized(np.asarray(scan.crop(box)), scale))
    if part.mode == "RGB" and _is_grey(part):
        part = part.convert("L")
    data = io.BytesIO()
    part.save(data, "JPEG", quality=_QUALITY, optimize=True)
    return EmbeddableImage(*part.size, "jpeg", (Piece(0, 0, *part.size, data.getvalue()),), len(part.mode))
