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
# The recogniser's confidence in letters that it does not know.
_GUESSING = 0.75
# What the rest of its line, and the script of most of its page, count for a word.
_LINE_WEIGHT, _PAGE_WEIGHT = 0.5, 0.2
# For a box that the recogniser took for a speck or for show-through.
_WORTH_KEEPING = 0.6
_GREEK = re.compile("[Α-ωµ∆]")
# Latin letters that look like Cyrillic or Greek ones. Being sure of them says little.
_LOOKALIKES = re.compile(r"[ABCEHIKMNOPTXYZaceopxy\W]+")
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
    def lead(self) -> float:
        """How much likelier Tesseract's reading is, from -1 to 1."""
        own, other = ("".join(line.words) for line in (self.own, self.other))
        trust = max(0.0, (self.own.confidence - _GUESSING) / (1 - _GUESSING))
        trust *= min(1.0, (len(own) + 0.5) / max(len(other), 1)) ** 2
        if _GREEK.search(own):
            trust = 0
        elif not own:
            trust = _SPECK
        elif _LOOKALIKES.fullmatch(own) and not _ROMAN.fullmatch(own):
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
    doubtful = sum(line.line_box.aspect for line in lines if not _is_sure(line))
    is_mostly_other = 2 * doubtful > sum(line.line_box.aspect for line in lines)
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
    takes_other = [not s.has_figures and s.lead + _LINE_WEIGHT * lead + bias > 0 for s in stretches]
    parts = [
        _on_own_scale(s.other) if take else s.own for s, take in zip(stretches, takes_other, strict=True)
    ]
    if not any(takes_other) or not any(part.words for part in parts):
        return own
    return replace(
        other,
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
