"""Which of Tesseract's languages a page is read in, and which way up it stands for them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.language_data import INSTALL_EXTRA, SCRIPT_DETECTION, LanguageData, has_tesseract
from pagemill.languages import Language, script_name, written_in
from pagemill.ocr.flags import foreign_lines, is_foreign
from pagemill.ocr.geometry import LineBox, measures
from pagemill.ocr.recognition.words import LineWords
from pagemill.ocr.tesseract.api import RawWord
from pagemill.ocr.tesseract.lines import Tesseract, certainty, line_image

# By the names that Tesseract's script detection gives.
_DETECTED = {
    "Cyrillic": "Cyrl",
    "Greek": "Grek",
    "Hebrew": "Hebr",
    "Arabic": "Arab",
    "Devanagari": "Deva",
    "Korean": "Kore",
    "Hangul": "Kore",
    "Thai": "Thai",
    "Bengali": "Beng",
    "Tamil": "Taml",
    "Telugu": "Telu",
    "Kannada": "Knda",
    "Malayalam": "Mlym",
}
_GREEK_WORD = re.compile("[α-ω].*[α-ωµ]")
_VIETNAMESE_LETTERS = re.compile("[ơưƠƯ]")
_FEWEST_WORDS = 3
_SAMPLE_LINES, _TRIAL_LINES = 6, 3
# In line heights: of a line in the sample at most, and of a lone one that is worth a trial.
_LONGEST, _LONG = 30, 10
_WELL_READ = 0.9
# Handwriting and other scripts stay below this certainty, and worn print above.
_LEGIBLE = 0.5
# How much better a rarer language of a script must read than the one before it.
_BETTER = 0.03
# Letters that the other languages of a script have seldom or never, and their least share of a text.
# Data that lacks a letter drops it, or takes it for another, without a doubt.
_TELLING = {
    "ru": ("[ыьэ]", 0.01),
    "uk": ("[єґ]", 0.003),
    "be": ("ў", 0.01),
    "sr": ("[ћђљњџ]", 0.005),
    "grc": ("[\u1f00-\u1fff]", 0.05),
    "yi": ("א[\u05b7\u05b8]", 0.01),
    "fa": ("[پچژگ]", 0.01),
    "ur": ("[ےںٹڈڑ]", 0.02),
    "mr": ("ळ", 0.003),
}
_TELLING_WORTH = 0.1


@dataclass(frozen=True)
class Choice:
    """`advice` says what to install, if the script may be one for which there is no data."""

    languages: tuple[Language, ...] = ()
    is_inverted: bool = False
    advice: str | None = None


def needs_other_script(lines: Sequence[LineWords]) -> bool:
    """Whether the recogniser's reading of a page leaves reason to try Tesseract."""
    unread = [line for line in foreign_lines(lines) if line.unread > 0.5 and not line.line_box.is_steep]
    has_unread_text = sum(line.line_box.aspect for line in unread if not _overlaps_text(line, lines)) > _LONG
    return is_foreign(lines) or has_unread_text or _betrayed(lines) is not None


def _overlaps_text(line: LineWords, lines: Sequence[LineWords]) -> bool:
    """A box that reaches over a long and well-read line holds two, and is unread in any script."""
    read = [other.line_box for other in lines if other.unread < 0.1 and other.confidence > _WELL_READ]
    centres = measures([box for box in read if box.aspect > _LONG])[:2].T
    return bool(line.line_box.covers(centres).any())


def find_languages(pixels: Pixels, lines: Sequence[LineWords], tesseract: Tesseract) -> Choice:
    """Script detection only says what to try first. A language is taken if it reads a few lines well."""
    data = tesseract.data
    script, telling = _betrayed(lines) or (None, [])
    if script and (choice := _best_of(script, _sample(pixels, telling), False, tesseract)):
        return choice
    sample = _sample(pixels, foreign_lines(lines))
    is_inverted = False
    if sample and data.has(SCRIPT_DETECTION) and (detected := tesseract.script_of(sample)):
        script, is_inverted = _DETECTED.get(detected[0], script), detected[1] == 180
    for candidate, inverted in _candidates(script, is_inverted, sample, tesseract):
        if choice := _best_of(candidate, sample, inverted, tesseract):
            return choice
    return Choice(advice=_advice(script, data) if script or is_foreign(lines) else None)


def with_languages(
    pixels: Pixels, lines: Sequence[LineWords], languages: tuple[Language, ...], tesseract: Tesseract
) -> Choice:
    """For languages that were named, only their order and the way up are in question."""
    sample = _sample(pixels, foreign_lines(lines))[:_TRIAL_LINES] if is_foreign(lines) else []
    is_inverted = False
    if sample and (upright := _certainty(sample, languages, False, tesseract)) <= 0.8:
        is_inverted = _certainty(sample, languages, True, tesseract) > max(upright, _LEGIBLE - 0.1)
    if len({language.script for language in languages}) > 1:
        if not sample:
            _, telling = _betrayed(lines) or (None, foreign_lines(lines))
            sample = _sample(pixels, telling)[:_TRIAL_LINES]
        languages = _likeliest_script_first(languages, sample, is_inverted, tesseract)
    return Choice(languages, is_inverted)


def _likeliest_script_first(
    languages: Sequence[Language], sample: Sequence[Pixels], is_inverted: bool, tesseract: Tesseract
) -> tuple[Language, ...]:
    """Tesseract keeps its first language's reading of a word unless that is poor, even in another script."""
    first_of = {language.script: language for language in reversed(languages)}
    fits = {script: _certainty(sample, [first], is_inverted, tesseract) for script, first in first_of.items()}
    return tuple(sorted(languages, key=lambda language: -fits[language.script]))


def _betrayed(lines: Sequence[LineWords]) -> tuple[str, list[LineWords]] | None:
    """A script of which the recogniser knows some letters, and the lines that have most of it."""
    greek = [
        sum(c < 0.9 for w, c in zip(line.words, line.confidences, strict=True) if _GREEK_WORD.search(w))
        if not line.text.isascii()
        else 0
        for line in lines
    ]
    if sum(greek) >= _FEWEST_WORDS:
        shares = [count / len(line.words) if count else 0 for count, line in zip(greek, lines, strict=True)]
        least = min(0.5, max(shares))
        return "Grek", [line for line, share in zip(lines, shares, strict=True) if share >= least]
    gappy = [line for line in lines if line.omissions]
    if sum(len(_VIETNAMESE_LETTERS.findall(line.text)) for line in gappy) >= _FEWEST_WORDS:
        return "Latn", gappy
    return None


def _sample(pixels: Pixels, lines: Sequence[LineWords]) -> list[Pixels]:
    boxes = sorted((line.line_box for line in lines if not line.line_box.is_steep), key=lambda b: -b.aspect)
    chosen = [as_it_lies(box) for box in boxes[:_SAMPLE_LINES]]
    return [line_image(pixels, box.part(0, min(box.length, _LONGEST * box.height))) for box in chosen]


def as_it_lies(line_box: LineBox) -> LineBox:
    """The recogniser turns a line over if that looks more like what it knows."""
    return line_box.turned(2) if line_box.is_inverted else line_box


def _candidates(
    script: str | None, is_inverted: bool, sample: Sequence[Pixels], tesseract: Tesseract
) -> Iterator[tuple[str, bool]]:
    """The detected script either way up, and then whichever reads one line best."""
    if not sample:
        return
    if script:
        yield from ((script, is_inverted), (script, not is_inverted))
    commonest = {language.script: language for language in reversed(tesseract.data.installed())}
    others = [language for name, language in commonest.items() if name not in (script, "Latn")]
    line = [sample[len(sample) // 2]]
    for inverted in (is_inverted, not is_inverted) if others else ():
        best, name = max((_certainty(line, [other], inverted, tesseract), other.script) for other in others)
        if best > _LEGIBLE - 0.1:
            yield name, inverted


def _best_of(script: str, sample: Sequence[Pixels], is_inverted: bool, tesseract: Tesseract) -> Choice | None:
    best, bar = None, _LEGIBLE
    for language in written_in(script):
        if not tesseract.data.has(language.data):
            continue
        words = _words(sample, [language], is_inverted, tesseract)
        found = _legibility(words, sample)
        merit = found + _TELLING_WORTH * _has_telling_letters(words, language)
        if found > _LEGIBLE and merit > bar:
            best, bar = Choice((language,), is_inverted), merit + _BETTER
    return best


def _has_telling_letters(words: Sequence[RawWord], language: Language) -> bool:
    text = "".join(word.text for word in words if word.confidence > _LEGIBLE)
    if language.code not in _TELLING:
        return False
    pattern, share = _TELLING[language.code]
    return len(re.findall(pattern, text)) > max(1, share * len(text))


def _certainty(
    sample: Sequence[Pixels], languages: Sequence[Language], is_inverted: bool, tesseract: Tesseract
) -> float:
    return _legibility(_words(sample, languages, is_inverted, tesseract), sample)


def _words(
    sample: Sequence[Pixels], languages: Sequence[Language], is_inverted: bool, tesseract: Tesseract
) -> list[RawWord]:
    """Only those with letters, as figures read alike in every language."""
    images = [np.ascontiguousarray(image[::-1, ::-1]) if is_inverted else image for image in sample]
    read = (word for image in images for word in tesseract.words(image, languages, once=True))
    return [word for word in read if any(map(str.isalpha, word.text))]


def _legibility(words: Sequence[RawWord], sample: Sequence[Pixels]) -> float:
    """The words' certainty, or less if they are too few for the length of the lines."""
    expected = 0.7 * sum(image.shape[1] / image.shape[0] for image in sample)
    return certainty(words) * min(1, sum(len(word.text) for word in words) / max(expected, 1))


def _advice(script: str | None, data: LanguageData) -> str | None:
    languages = written_in(script) if script else ()
    if any(data.has(language.data) for language in languages):
        return None
    extra = "" if has_tesseract() else f"{INSTALL_EXTRA}, and "
    if script:
        package = languages[0].package
        return f"The script looks like {script_name(script)}. To read it: {extra}apt install {package}"
    if data.has(SCRIPT_DETECTION):
        return "No installed language fits. If this is print, name its language to learn what to install"
    return (
        f"To read scripts such as Cyrillic or Arabic: {extra}apt install tesseract-ocr-{SCRIPT_DETECTION} "
        "and the language's package, such as tesseract-ocr-rus"
    )
