"""One page from two readings: Tesseract's, and the recogniser's for figures and the scripts that it knows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.languages import Language
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.recognition.words import LineWords
from pagemill.ocr.scripts import is_jumbled
from pagemill.ocr.tesseract.choice import as_it_lies
from pagemill.ocr.tesseract.lines import Tesseract, calibrated

_SURE = 0.95
# Of a page's lines by length. On one in Latin script, sure words cover more.
_LEAST_READ = 0.35
# The recogniser's confidence in letters that it does not know.
_GUESSING = 0.75
# What the rest of its line, and the script of most of its page, count for a word.
_LINE_WEIGHT, _PAGE_WEIGHT = 0.5, 0.2
# For a box that the recogniser took for a speck or for show-through.
_WORTH_KEEPING = 0.6
_GREEK = re.compile("[Α-ωµ∆]")
# Latin letters that look like Cyrillic or Greek ones. Being sure of them says little.
LOOKALIKES = re.compile(r"[ABCEHIKMNOPTXYZaceopxy\W]+")
_LATIN_WORD = re.compile(r"\W*[A-Za-z][a-zß-ÿ]+\W*")
_ROMAN = re.compile(r"[IVXC]+\W*")
_LOOKALIKE_TRUST = 0.6
# What Tesseract has to beat where the recogniser saw nothing.
_SPECK = 0.35
_FIGURES = re.compile(r"\W*\d[\d\W]*")


@dataclass(frozen=True)
class _Stretch:
    """What each of the two read in the same part of a line."""

    own: LineWords
    other: LineWords

    @property
    def length(self) -> int:
        return max(len(self.own.text), len(self.other.text))

    @property
    def has_figures(self) -> bool:
        """Tesseract's data for other scripts is poor at them."""
        is_whole = len(self.own.text) + 1 >= len(self.other.text)
        return is_whole and self.own.confidence > _SURE and _FIGURES.fullmatch(self.own.text) is not None

    @property
    def has_latin_word(self) -> bool:
        """Data for another script makes a fair word of any Latin one, in letters that look like it."""
        own = self.own.text
        is_word = _LATIN_WORD.fullmatch(own) is not None and LOOKALIKES.fullmatch(own) is None
        return is_word and self.own.confidence > 0.8 and len(own) + 1 >= len(self.other.text)

    @property
    def lead(self) -> float:
        """How much likelier Tesseract's reading is, from -1 to 1."""
        own, other = ("".join(line.words) for line in (self.own, self.other))
        trust = max(0.0, (self.own.confidence - _GUESSING) / (1 - _GUESSING))
        trust *= min(1.0, (len(own) + 0.5) / max(len(other), 1)) ** 2
        if _GREEK.search(own):
            trust = 0
        elif not own:
            trust = _SPECK
        elif LOOKALIKES.fullmatch(own) and not _ROMAN.fullmatch(own):
            trust = min(trust, _LOOKALIKE_TRUST)
        return self.other.confidence - trust


def with_other_scripts(
    pixels: Pixels,
    line_boxes: Sequence[LineBox],
    lines: Sequence[LineWords],
    languages: Sequence[Language],
    tesseract: Tesseract,
) -> tuple[list[LineWords], bool]:
    """The page's lines, and whether Tesseract read any word of them.

    `lines` are the recogniser's, and `line_boxes` include those that it dropped.
    """
    is_mostly_other = languages[0].script == "Latn" or _share_read(lines) < _LEAST_READ
    merged, is_used = [], False
    for line in lines:
        # Capitals of Cyrillic or Greek may pass for Latin ones.
        if _is_sure(line) and not (is_mostly_other and line.text.isupper()):
            merged.append(line)
            continue
        other = tesseract.read(pixels, as_it_lies(line.line_box), languages)
        merged.append(both := _merged(line, other, _PAGE_WEIGHT * is_mostly_other))
        is_used |= both is not line
    kept = {line.line_box for line in lines}
    for line_box in line_boxes if is_mostly_other else ():
        if line_box not in kept:
            other = tesseract.read(pixels, as_it_lies(line_box), languages)
            if other.confidence > _WORTH_KEEPING and sum(map(str.isalpha, other.text)) > 1:
                merged.append(_on_own_scale(other))
                is_used = True
    return merged, is_used


def _share_read(lines: Sequence[LineWords]) -> float:
    read = sum(
        right - left
        for line in lines
        for word, confidence, (left, _, right, _) in zip(
            line.words, line.confidences, line.boxes, strict=True
        )
        if confidence > _SURE and len(word) > 1 and not _GREEK.search(word)
    )
    return float(read / max(sum(line.line_box.length for line in lines), 1))


def _is_sure(line: LineWords) -> bool:
    is_whole = bool(line.words) and not line.omissions and line.unread < 0.05
    return (
        is_whole
        and line.confidences.min() > _SURE
        and not (_GREEK.search(line.text) or is_jumbled(line.words))
    )


def _on_own_scale(line: LineWords) -> LineWords:
    return replace(line, confidences=calibrated(line.confidences))


def _merged(own: LineWords, other: LineWords, bias: float) -> LineWords:
    if not other.words:
        return own
    if own.line_box != other.line_box or not own.words:
        return _on_own_scale(other) if _Stretch(own, other).lead + bias > 0 else own
    stretches = list(_stretches(own, other))
    worded = [stretch for stretch in stretches if not stretch.has_figures]
    lead = sum(s.lead * s.length for s in worded) / max(sum(s.length for s in worded), 1)
    are_own = [stretch.has_figures or (stretch.has_latin_word and not bias) for stretch in stretches]
    takes_other = [
        not is_own and stretch.lead + _LINE_WEIGHT * lead + bias > 0
        for stretch, is_own in zip(stretches, are_own, strict=True)
    ]
    parts = [
        _on_own_scale(s.other) if take else s.own for s, take in zip(stretches, takes_other, strict=True)
    ]
    if not any(takes_other) or not any(part.words for part in parts):
        return own
    return joined(other, parts)


def joined(line: LineWords, parts: Sequence[LineWords]) -> LineWords:
    """The line with the words of the parts in place of its own."""
    return replace(
        line,
        words=tuple(word for part in parts for word in part.words),
        confidences=np.concatenate([part.confidences for part in parts]),
        boxes=np.concatenate([part.boxes for part in parts]),
        contrasts=np.concatenate([part.contrasts for part in parts]),
    )


def _stretches(own: LineWords, other: LineWords) -> Iterator[_Stretch]:
    """Part a line wherever both readings are between words."""
    slack = 0.1 * own.line_box.height
    spans = sorted(
        (left, right, side)
        for side, line in enumerate((own, other))
        for left, _, right, _ in line.boxes.tolist()
    )
    starts, ends, reach = [0, 0], [0, 0], spans[0][1]
    for index, (_, right, side) in enumerate(spans, 1):
        ends[side] += 1
        reach = max(reach, right)
        if index == len(spans) or spans[index][0] > reach - slack:
            yield _Stretch(own.part(starts[0], ends[0]), other.part(starts[1], ends[1]))
            starts = ends.copy()
