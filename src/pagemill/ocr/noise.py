"""Telling text from what only looks like it: show-through from the reverse, rules and specks."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import cv2
import numpy as np

from pagemill.engine.inference import Inference, Pixels
from pagemill.ocr.crops import Crop, cut, padded
from pagemill.ocr.geometry import Strip
from pagemill.ocr.recognition import Reading, read_crops
from pagemill.ocr.words import Phrase, find_words

_SURE = 0.95
# Ink is faint below this share of the contrast of the page's well-read words.
_FAINT = 0.55
_USUAL_CONTRAST = 200.0
_RULE_SIGNS = frozenset("_-–—―─━=|丨.,·…'`‘’~:。、 ")


def clean_phrases(pixels: Pixels, readings: Sequence[Reading], inference: Inference) -> list[Phrase]:
    """Find the words, and drop what is not text. Being hard to read is never reason enough."""
    phrases = _without_show_through(pixels, _without_ghosts(readings, inference), inference)
    heights = [phrase.ink_height for phrase in phrases if len(phrase.text) > 3]
    usual = float(np.median(heights)) if heights else 0.01 * max(pixels.shape)
    return [phrase for phrase in phrases if not _is_mark(phrase, usual)]


def _is_mark(phrase: Phrase, usual_height: float) -> bool:
    text = phrase.text
    if not text:
        return phrase.strip.aspect < 3 or phrase.unread == 0
    if phrase.ink_height < 0.6 * usual_height and phrase.confidence < 0.5 and len(set(text)) <= 5:
        return True
    if phrase.unread > 0.5 and phrase.strip.aspect >= 3:
        return False
    if _RULE_SIGNS.issuperset(text):
        # A lone dash is how a table says "none".
        return not (text in "-–—" and phrase.confidence > 0.8)
    if len(text) > 2:
        # Enlarged to the height of a line, a row of dots looks like noughts.
        return phrase.ink_height < 0.5 * usual_height and 5 * sum(map(text.count, "0oO.。")) > 4 * len(text)
    tiny = phrase.ink_height < 0.4 * usual_height and phrase.confidence < _SURE
    return tiny or phrase.confidence < 0.5 or (phrase.is_blot and text.isalnum())


def _without_ghosts(readings: Sequence[Reading], inference: Inference) -> list[Phrase]:
    """Read doubtful lines again without the show-through that lies between their own letters."""
    phrases = [find_words(reading) for reading in readings]
    haunted = [i for i, phrase in enumerate(phrases) if _is_haunted(phrase, readings[i])]
    crops = [[_bleached(crop) for crop in readings[i].crops] for i in haunted]
    again = read_crops([readings[i].strip for i in haunted], crops, inference)
    for index, reading in zip(haunted, again, strict=True):
        phrase = find_words(reading)
        if 1 - phrase.confidence < 0.5 * (1 - phrases[index].confidence):
            phrases[index] = phrase
    return phrases


def _is_haunted(phrase: Phrase, reading: Reading) -> bool:
    if phrase.strip.is_steep or phrase.strip.aspect < 4 or not phrase.words:
        return False
    faint = phrase.contrasts < _FAINT * phrase.contrast
    if reading.confidences.min() > 0.8 or (phrase.confidences[faint] > _SURE).any():
        return False
    image = reading.crops[0].image
    dark, paper = _levels(image)
    strong = (image < (dark + paper) / 2).view(np.uint8)
    ghost = (image < paper - 0.15 * (paper - dark)) & (cv2.dilate(strong, np.ones((7, 7), np.uint8)) == 0)
    return paper - dark > 80 and bool(np.count_nonzero(ghost) > 0.2 * np.count_nonzero(strong))


def _levels(image: Pixels) -> tuple[float, float]:
    """The grey of a line's ink and of its paper."""
    shares = np.cumsum(cv2.calcHist([image], [0], None, [256], [0, 256])) / image.size
    dark, paper = np.searchsorted(shares, (0.02, 0.75)).tolist()
    return dark, paper


def _bleached(crop: Crop) -> Crop:
    dark, paper = _levels(crop.image)
    curve = np.interp(np.arange(256), (dark, dark + 0.65 * (paper - dark) + 1), (dark, paper))
    image = curve.astype(np.uint8)[crop.image]
    return replace(crop, tensor=padded(image), image=image)


def _without_show_through(pixels: Pixels, phrases: Sequence[Phrase], inference: Inference) -> list[Phrase]:
    """Show-through is faint and mirrored, so faint, doubtful text is read once more in a mirror."""
    sure = [p.contrasts[p.confidences > _SURE] for p in phrases if p.confidence > _SURE and len(p.text) > 3]
    contrasts = np.concatenate(sure) if sure else np.zeros(0)
    faint = _FAINT * (float(np.quantile(contrasts, 0.6)) if len(contrasts) else _USUAL_CONTRAST)
    suspects = [
        (index, start, end, _around(phrase, start, end))
        for index, phrase in enumerate(phrases)
        for start, end in _faint_ends(phrase, faint)
    ]
    strips = [strip for *_, strip in suspects]
    crops = [
        [replace(crop, tensor=padded(crop.image[:, ::-1])) for crop in cut(pixels, strip, 0.7)]
        for strip in strips
    ]
    mirrored = read_crops(strips, crops, inference)
    parts = [phrases[index].part(start, end) for index, start, end, _ in suspects]
    gains = [reading.evidence - 1.2 * part.evidence for reading, part in zip(mirrored, parts, strict=True)]
    # Doing better in the mirror is not enough, for faded Cyrillic does that too: it must read well there.
    proven = [gain > 1 and _reads_well(reading) for gain, reading in zip(gains, mirrored, strict=True)]
    # Scraps that read neither way count as show-through only on a page that is known to have some.
    shows_through = sum(compress(gains, proven)) > 4
    kept: list[Phrase | None] = list(phrases)
    for (index, start, end, _), part, gain, is_proven in zip(suspects, parts, gains, proven, strict=True):
        phrase = kept[index]
        if phrase and (is_proven or (shows_through and (gain > -1 or part.confidence < 0.75))):
            rest = phrase.part(0, start) if start else phrase.part(end, len(phrase.words))
            kept[index] = replace(rest, unread=0.0) if rest.words else None
    return [phrase for phrase in kept if phrase]


def _reads_well(reading: Reading) -> bool:
    return bool(reading.evidence > 0.7 * max(reading.printed.sum(), reading.strip.aspect))


def _faint_ends(phrase: Phrase, faint: float) -> list[tuple[int, int]]:
    """The runs of faint and doubtful words that end and begin a phrase, in that order."""
    count = len(phrase.words)
    if phrase.contrast < faint:
        return [(0, count)] if phrase.confidence < 0.99 or phrase.unread > 0.2 else []
    strong = np.flatnonzero(phrase.contrasts >= faint).tolist()
    runs = [(strong[-1] + 1, count), (0, strong[0])] if strong else [(0, count)]
    parts = [(start, end, phrase.part(start, end)) for start, end in runs if start < end]
    return [
        (a, b)
        for a, b, part in parts
        if part.confidence < (0.99 if part.contrasts.max() < 0.7 * faint else 0.9)
    ]


def _around(phrase: Phrase, start: int, end: int) -> Strip:
    left = phrase.boxes[start - 1, 2] if start else 0
    right = phrase.boxes[end, 0] if end < len(phrase.words) else phrase.strip.length
    return phrase.strip.part(float(left), max(float(right), float(left) + 1))
