"""Bring a grey image of any size into a shape that a structure model takes."""

import numpy as np
from PIL import Image

from pagemill.engine.inference import Pixels
from pagemill.engine.shapes import LAYOUT_SHAPE, TABLE_SHAPES, TABLE_SIDE


def table_input(pixels: Pixels) -> Pixels:
    """The image with its aspect kept, at the top left. 0 marks padding, so black becomes 1."""
    height, width = (max(1, round(side * TABLE_SIDE / max(pixels.shape))) for side in pixels.shape)
    fitting = (shape for shape in TABLE_SHAPES if shape[0] >= height and shape[1] >= width)
    tensor = np.zeros(min(fitting, key=lambda shape: shape[0] * shape[1]), np.uint8)
    resized = Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR)
    tensor[:height, :width] = np.maximum(np.asarray(resized), 1)
    return tensor


def layout_input(pixels: Pixels) -> Pixels:
    """The image stretched to a square."""
    height, width = LAYOUT_SHAPE
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))
