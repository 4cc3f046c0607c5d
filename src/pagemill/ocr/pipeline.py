"""The life of a page, from pixels to lines in reading order."""

from dataclasses import replace

import cv2
import numpy as np

from pagemill.documents.page import LoadedPage
from pagemill.engine.inference import Inference, Pixels
from pagemill.ocr.detection import find_strips
from pagemill.ocr.doubt import doubts
from pagemill.ocr.geometry import turn_back
from pagemill.ocr.ink import survey
from pagemill.ocr.layout import arrange, rotation_of
from pagemill.ocr.lines import read_lines
from pagemill.ocr.noise import clean_phrases
from pagemill.ocr.orientation import orient, read_sample
from pagemill.ocr.squeeze import SQUEEZES, Squeeze
from pagemill.profiles import Profile
from pagemill.results import Page

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


def read_page(page: LoadedPage, inference: Inference, profile: Profile) -> Page:
    """Read a page. Coordinates in the result are those of the page as given, however it had to be turned."""
    blank = Page(page.number, "blank", page.width, page.height, page.dpi)
    if page.pixels is not None:
        return _read_pixels(blank, page.pixels, inference, SQUEEZES[profile.name])
    lines = arrange(page.native_lines, page.width, page.height)
    return replace(blank, status="native", rotation=rotation_of(lines), lines=lines) if lines else blank


def _read_pixels(blank: Page, pixels: Pixels, inference: Inference, squeeze: Squeeze) -> Page:
    ink = survey(pixels, blank.dpi)
    strips = find_strips(pixels, ink, inference)
    orientation = orient(pixels, strips, squeeze.usual, inference)
    rotation, known = orientation.rotation, orientation.sample
    if rotation:
        # Starting afresh gives a turned page the very text that it would have had upright.
        pixels = np.asarray(cv2.rotate(pixels, _TURNS[rotation]), np.uint8)
        ink = survey(pixels, blank.dpi)
        strips = find_strips(pixels, ink, inference)
        known = read_sample(pixels, strips, squeeze.usual, inference)
    readings = read_lines(pixels, strips, known, squeeze.suiting(known), inference)
    phrases = clean_phrases(pixels, readings, inference)
    flags = doubts(phrases, len(ink.missed_by(strips)), ink, orientation.certain)
    if not any(map(str.isalnum, "".join(phrase.text for phrase in phrases))):
        return replace(blank, status="read", flags=flags) if "ink_without_text" in flags else blank
    height, width = pixels.shape
    lines = arrange([phrase.to_line(width, height) for phrase in phrases if phrase.words], width, height)
    lines = tuple(turn_back(line, rotation, blank.width, blank.height) for line in lines)
    return replace(blank, status="read", rotation=rotation, flags=flags, lines=lines)
