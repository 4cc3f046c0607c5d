"""Lines of random words, drawn in given fonts and worn as print is, to train heads on."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from pagemill.engine.inference import Pixels
from pagemill.ocr.geometry import LineBox

_MARGIN = 40
_ENCLOSED = ("({})", "„{}“", "«{}»", "“{}”", "[{}]", "{} —", "l’{}", "§ {}", "{} &", "*{}")


def word_list(path: str) -> list[str]:
    words = Path(path).read_text("utf-8").split()
    return [word for word in words if word.isalpha() and len(word) <= 11]


def random_text(random: Generator, words: Sequence[str], capitals: float = 0.25) -> str:
    """With more capitals, figures and marks than prose has, since prose teaches too few of them."""
    parts: list[str] = []
    length = random.integers(8, 48)
    while len(" ".join(parts)) < length:
        word, kind = words[random.integers(len(words))], random.random()
        if kind < 0.07:
            word = str(random.integers(10 ** random.integers(1, 5)))
        elif kind < 0.07 + capitals:
            word = word.capitalize()
        if random.random() < 0.05:
            word = str(random.choice(_ENCLOSED)).format(word)
        parts.append(word + str(random.choice(list(",,,,...;:!?-"))) * bool(random.random() < 0.2))
    return " ".join(parts)


def with_long_s(text: str) -> str:
    return re.sub(r"s(?=[^\W\d])", "ſ", text)


@cache
def _font(path: Path, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size)


def drawn(random: Generator, text: str, font_file: Path, wear: float) -> tuple[Pixels, LineBox]:
    """The line, and a box such as the detector gives it. `wear` runs from 0 for clean print to 1."""
    font = _font(font_file, int(random.integers(26, 56)))
    spaced = text.replace(" ", " " * int(random.choice([1, 1, 2])))
    left, top, right, bottom = font.getbbox(spaced)
    image = Image.new("L", (int(right - left) + 2 * _MARGIN, int(bottom - top) + 2 * _MARGIN), 255)
    ImageDraw.Draw(image).text((_MARGIN - left, _MARGIN - top), spaced, font=font)
    height = max(bottom - top, 0.8 * font.size) * random.uniform(1.05, 1.45)
    middle = image.height / 2 + random.normal(0, 0.04 * height)
    box = LineBox(image.width / 2, middle, right - left + 0.4 * height, height, 0)
    return _worn(random, np.asarray(image, np.float32) / 255, wear * font.size / 40), box


def _worn(random: Generator, image: np.ndarray, wear: float) -> Pixels:
    """Ink that spreads or fails, on grey paper or in black and white."""
    grain = cv2.GaussianBlur(random.standard_normal(image.shape, np.float32), (0, 0), 1.2)
    blurred = cv2.GaussianBlur(image, (0, 0), 0.3 + wear * random.uniform(0.2, 1))
    rough = blurred + grain * wear * random.uniform(0, 0.7) * (blurred < 0.97)
    level = 0.55 + min(wear, 1) * random.uniform(-0.05, 0.25)
    if random.random() < 0.35 * wear:
        return np.where(rough > level, 255, 0).astype(np.uint8)
    ink, paper = random.uniform(0, 90 * wear), 255 - random.uniform(0, 80 * wear)
    return np.asarray(ink + (paper - ink) * np.clip((rough - level) * 2 + 0.5, 0, 1), np.uint8)
