"""The only tensor shapes that reach a model.

They are the same on every provider, so that every provider reads the same text. They are few because
CUDA pays seconds for the first use of a shape and a session remembers only eight.
"""

Shape = tuple[int, ...]

# Height and width. The first is what an ordinary page is shrunk to.
DETECTOR_SHAPES = ((960, 736), (736, 960), (1280, 960), (960, 1280), (320, 960))

LINE_HEIGHT = 48
LINE_WIDTHS = (96, 192, 320, 448, 576, 736, 928, 1216)
LINE_SHAPES = tuple((LINE_HEIGHT, width) for width in LINE_WIDTHS)
PIXELS_PER_STEP = 8

# Table Transformer sees an image whose long side is `TABLE_SIDE`, padded to the smallest of these.
TABLE_SIDE = 800
TABLE_SHAPES = (
    (160, 800),
    (288, 800),
    (448, 800),
    (640, 800),
    (800, 384),
    (800, 576),
    (800, 640),
    (800, 800),
)
LAYOUT_SHAPE = (800, 800)
