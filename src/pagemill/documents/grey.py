"""Turn any Pillow image into 8-bit grey or RGB, without losing coloured or light print."""

import math

import numpy as np
from PIL import Image, ImageOps

from pagemill.documents.transparency import find_light_print

Weights = tuple[float, float, float]

_LUMA = np.array((0.299, 0.587, 0.114), np.float32)
_MIXES = np.array([(r, g, 5 - r - g) for r in range(6) for g in range(6 - r)], np.float32) / 5
_SAMPLE_PIXELS = 160_000
_EDGE = 40
_MIN_HIDDEN_EDGES = 24


def to_grey(image: Image.Image) -> Image.Image:
    image = to_one_channel(image)
    return image if image.mode == "L" else image.convert("L")


def to_one_channel(image: Image.Image) -> Image.Image:
    """The image in mode L or, if it is bilevel, in mode 1."""
    image = _plain(image, true_colours=False)
    if image.mode != "RGB":
        return image
    return image.convert("L", (*weights, 0)) if (weights := channel_mix(image)) else image.convert("L")


def to_rgb(image: Image.Image) -> Image.Image:
    image = _plain(image, true_colours=True)
    return image if image.mode == "RGB" else image.convert("RGB")


def channel_mix(image: Image.Image) -> Weights | None:
    """Weights for R, G and B that show edges which brightness alone would hide, if there are any.

    One mix serves the whole page, so that no seams appear. Its weights sum to one, which leaves
    black, grey and white as they are.
    """
    step = max(1.0, math.sqrt(image.width * image.height / _SAMPLE_PIXELS))
    size = (math.ceil(image.width / step), math.ceil(image.height / step))
    sample = image.resize(size, Image.Resampling.NEAREST)
    planes = np.frombuffer(b"".join(band.tobytes() for band in sample.split()), np.uint8).reshape(3, -1)
    after, before = planes[:, 2:], planes[:, :-2]
    strength = (np.maximum(after, before) - np.minimum(after, before)).max(axis=0)
    at_edges = np.flatnonzero(strength >= _EDGE)
    steps = planes.take(at_edges + 2, axis=1).astype(np.float32) - planes.take(at_edges, axis=1)
    edges = steps / strength[at_edges]
    # einsum, because a matrix product would wake the BLAS threads.
    by_luma = np.abs(np.einsum("c,cn->n", _LUMA, edges))
    if np.count_nonzero(by_luma < 0.25) < _MIN_HIDDEN_EDGES:
        return None
    thin = slice(None, None, len(by_luma) // 5000 + 1)
    by_mix = np.abs(np.einsum("mc,cn->mn", _MIXES, edges[:, thin]))
    change = np.minimum(by_mix, 0.5) - np.minimum(by_luma[thin], 0.5)
    # A lost edge weighs more than a won one: black print under a yellow marker must stay.
    scores = np.where(change < 0, 3 * change, change).sum(axis=1)
    if scores.max() <= 0:
        return None
    red, green, blue = _MIXES[scores.argmax()].tolist()
    return red, green, blue


def _plain(image: Image.Image, *, true_colours: bool) -> Image.Image:
    """The image in mode 1, L or RGB."""
    if image.mode.startswith(("I", "F")):
        return _eight_bit(image)
    if image.has_transparency_data:
        layered = "LA" if image.mode in ("1", "L", "LA") else "RGBA"
        return _opaque(image if image.mode == layered else image.convert(layered), true_colours)
    if image.mode == "P":
        palette = image.getpalette() or []
        if (greys := palette[0::3]) == palette[1::3] == palette[2::3]:
            # `convert` would weigh the three channels anew for each pixel.
            return image.point(greys + [0] * (256 - len(greys)), "L")
    return image if image.mode in ("1", "L", "RGB") else image.convert("RGB")


def _opaque(layered: Image.Image, true_colours: bool) -> Image.Image:
    """Laid on white. Light print is inverted for that, or keeps its `true_colours` on a darker ground."""
    mode, light = layered.mode[:-1], find_light_print(layered)
    level = light.ground if light and true_colours else 255
    paper = Image.new(mode, layered.size, (level,) * len(mode))
    colours = layered
    if light and not true_colours:
        colours = layered.convert(mode)
        colours.paste(ImageOps.invert(colours), mask=light.mask)
    paper.paste(colours, mask=layered)
    return paper


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale by the range in use: scanners put 10, 12 or 14 bits in 16, and Pillow would clip."""
    values = np.asarray(image)
    if image.mode.startswith("I;16"):
        shift = max(0, int(values.max()).bit_length() - 8)
        return Image.fromarray((values >> shift).astype(np.uint8))
    values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    values -= min(0, values.min())
    values *= 255 / (values.max() or 1)
    return Image.fromarray(values.round().astype(np.uint8))
