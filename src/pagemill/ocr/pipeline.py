"""The life of a page, from pixels to lines in reading order."""

from dataclasses import replace

import cv2
import numpy as np

from pagemill.documents.page import LoadedPage
from pagemill.engine.inference import Inference, Pixels
from pagemill.ocr.detection import find_strips
from pagemill.ocr.geometry import turn_back
from pagemill.ocr.ink import survey
from pagemill.ocr.layout import arrange
from pagemill.ocr.orientation import orient, read_sample
from pagemill.ocr.recognition import read
from pagemill.ocr.words import find_words
from pagemill.profiles import Profile
from pagemill.results import Page

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


def read_page(page: LoadedPage, inference: Inference, profile: Profile) -> Page:
    """Read a page. Coordinates in the result are those of the page as given, however it had to be turned."""
    result = Page(page.number, "blank", page.width, page.height, page.dpi)
    if page.pixels is None:
        lines = arrange(page.native_lines, page.width, page.height)
        return replace(result, status="native", lines=lines) if lines else result
    squeeze = 0.68 if profile.name in ("fast", "standard") else 1.0
    pixels: Pixels = page.pixels
    strips = find_strips(pixels, survey(pixels, page.dpi), inference)
    sample = read_sample(pixels, strips, squeeze, inference)
    rotation = orient(pixels, sample, squeeze, inference).rotation
    if rotation:
        pixels = np.asarray(cv2.rotate(pixels, _TURNS[rotation]), np.uint8)
        strips, sample = find_strips(pixels, survey(pixels, page.dpi), inference), []
    known = {reading.strip for reading in sample}
    rest = [s.turned(-1) if s.is_steep and s.aspect < 2 else s for s in strips if s not in known]
    height, width = pixels.shape
    phrases = [find_words(reading) for reading in sample + read(pixels, rest, squeeze, inference)]
    lines = arrange([phrase.to_line(width, height) for phrase in phrases if phrase], width, height)
    lines = tuple(turn_back(line, rotation, page.width, page.height) for line in lines)
    return replace(result, status="read", rotation=rotation, lines=lines) if lines else result
