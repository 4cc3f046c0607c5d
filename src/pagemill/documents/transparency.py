"""Find print on transparency that is too light to be seen on white."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

_SURVEY_PIXELS = 16_000_000
# Grey levels. What stays lighter than `_LIGHT` on white is hard to read there.
_LIGHT = 180
_OPAQUE = 16
_DARK_GROUND, _MIDDLE_GROUND = 48, 128
_LETTER_PIXELS = 6


@dataclass(frozen=True)
class LightPrint:
    """`mask` covers it. `ground` is a grey level on which it shows, and any dark print too."""

    mask: Image.Image
    ground: int


def find_light_print(layered: Image.Image) -> LightPrint | None:
    """In an image of mode LA or RGBA, the marks that are light throughout and have transparency around.

    A sheet with print on it, or a light outline around dark letters, is one mark with its dark parts.
    """
    if layered.getchannel("A").getextrema()[0] > _OPAQUE:  # type: ignore[operator]
        return None
    step = math.ceil(math.sqrt(layered.width * layered.height / _SURVEY_PIXELS))
    grey, alpha = map(np.asarray, layered.convert("LA").reduce(step).split())
    is_opaque = alpha > _OPAQUE
    is_light = is_opaque & (grey >= _LIGHT)
    if not is_light.any():
        return None
    # Imported here, as few pictures get this far and most processes that decode have no other use for it.
    import cv2

    count, components, stats, _ = cv2.connectedComponentsWithStats(is_opaque.view(np.uint8))
    labels = np.asarray(components, np.int32)
    is_dark = (255 - grey).astype(np.uint16) * alpha > (255 - _LIGHT) * 255
    is_lost = np.zeros(count, np.bool_)
    is_lost[labels[is_light]] = True
    is_lost[labels[is_dark]] = False
    _, _, widths, heights, areas = stats[is_lost].T
    # Specks are small, and an empty sheet fills most of its box however it is turned.
    is_letter = np.maximum(widths, heights) >= _LETTER_PIXELS / step
    if is_letter.sum() < 3 and not (is_letter & (areas < 0.5 * widths * heights)).any():
        return None
    mask = Image.fromarray(is_lost[labels]).resize(layered.size, Image.Resampling.NEAREST)
    return LightPrint(mask, _MIDDLE_GROUND if is_dark.any() else _DARK_GROUND)
