"""Finding printed rules: whole or broken, single or double, straight or wavy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.ocr.detection.level_ink import LevelInk
from pagemill.ocr.geometry import Floats, LineBox

# In letters: a stroke longer than any of theirs, a gap that wear leaves in a rule, and the shortest rule.
_STROKE, _BREAK, _SHORTEST = 4, 3, 7
# The stems of display type are less slender.
_SLENDERNESS = 14


@dataclass(frozen=True)
class Rule:
    """Points along a rule's middle, rightwards or downwards, in pixels of the page."""

    points: Floats
    thickness: float
    is_upright: bool


def find_rules(level: LevelInk, line_boxes: Sequence[LineBox]) -> list[Rule]:
    middles = level.paint([replace(box, height=0.6 * box.height) for box in line_boxes if not box.is_steep])
    beside_text = level.mask & (middles == 0)
    strokes = _strokes(beside_text, level.letters(_STROKE)) | _ornaments(beside_text, level)
    rules = [
        Rule(level.to_page(points), thickness / level.scale, False)
        for points, thickness in _trace(strokes, level)
    ]
    steep = level.paint([replace(box, height=0.6 * box.height) for box in line_boxes if box.is_steep])
    strokes = _strokes(cv2.transpose(level.mask & (steep == 0)), level.letters(_STROKE))
    for points, thickness in _trace(strokes, level):
        if not _runs_through_letters(points[:, ::-1], thickness, level.mask, middles):
            rules.append(Rule(level.to_page(points[:, ::-1]), thickness / level.scale, True))
    return rules


def _runs_through_letters(points: Floats, thickness: float, mask: Pixels, middles: Pixels) -> bool:
    """Whether an upright stroke is a stem of display type, or the stems of close-set lines that touch."""
    y = np.arange(int(points[0, 1]), int(points[-1, 1]))
    x = np.interp(y, points[:, 1], points[:, 0])
    heights = middles[y, x.astype(np.intp)]
    left, right = (
        mask[y, (x + side * (thickness / 2 + 1.5)).astype(np.intp).clip(0, mask.shape[1] - 1)]
        for side in (-1, 1)
    )
    return bool(heights.max() > 0.3 * len(y) or ((left | right) & (heights > 0)).mean() > 0.25)


def _strokes(mask: cv2.typing.MatLike, length: int) -> Pixels:
    """The ink in level runs of at least `length`, which may wander by a pixel."""
    wide = cv2.dilate(mask, np.ones((2, 1), np.uint8))
    runs = cv2.morphologyEx(wide, cv2.MORPH_OPEN, np.ones((1, length), np.uint8))
    return np.asarray(
        cv2.bitwise_and(cv2.dilate(runs, np.ones((2, 1), np.uint8), anchor=(0, 0)), mask), np.uint8
    )


def _ornaments(mask: Pixels, level: LevelInk) -> Pixels:
    """Long, flat chains of marks: wavy, dotted and worn rules."""
    crossing = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((level.letters(2), 1), np.uint8))
    gap = np.ones((1, level.letters(0.8)), np.uint8)
    chains = cv2.morphologyEx(cv2.subtract(mask, crossing), cv2.MORPH_CLOSE, gap)
    found = np.zeros_like(mask)
    for contour in cv2.findContours(chains, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        if width > 2 * _SHORTEST * level.letter and height < 1.2 * level.letter + 0.01 * width:
            found[y : y + height, x : x + width] = chains[y : y + height, x : x + width]
    return found


def _trace(strokes: Pixels, level: LevelInk, may_part: bool = True) -> Iterator[tuple[Floats, float]]:
    """Chain level strokes, and give the middle and thickness of each chain that is long and slender."""
    wide = cv2.dilate(strokes, np.ones((2, 1), np.uint8))
    chains = cv2.morphologyEx(wide, cv2.MORPH_CLOSE, np.ones((1, level.letters(_BREAK)), np.uint8))
    for contour in cv2.findContours(chains, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        if width < _SHORTEST * level.letter:
            continue
        own = np.zeros((height, width), np.uint8)
        cv2.drawContours(own, [contour], 0, 1, cv2.FILLED, offset=(-x, -y))
        own &= strokes[y : y + height, x : x + width]
        depths = own.sum(axis=0)
        inked = np.flatnonzero(depths)
        thickness = float(np.median(depths[inked]))
        spread = height - own.argmax(axis=0) - own[::-1].argmax(axis=0)
        if np.median(spread[inked]) > thickness + level.letter:
            # Two rules that the letters between them have joined.
            if may_part:
                parted = _trace(_strokes(own, level.letters(3 * _STROKE)), level, False)
                yield from ((points + np.array((x, y)), own_thickness) for points, own_thickness in parted)
            continue
        unbroken = np.diff(np.flatnonzero(np.diff(inked, prepend=-9, append=width + 9) > 2)).max()
        least = min(max(_SHORTEST * level.letter, _SLENDERNESS * thickness), 20 * level.letter)
        is_worn = len(inked) > 40 * level.letter
        if len(inked) < 0.6 * width or thickness > 2 * level.letter or (unbroken < least and not is_worn):
            continue
        middles = (np.arange(height) @ own)[inked] / depths[inked]
        parts = np.array_split(middles, max(2, round(len(inked) / (10 * level.letter))))
        xs = np.linspace(inked[0], inked[-1], len(parts) + 1)
        medians = np.array([np.median(part) for part in parts])
        ys = np.interp(xs, (xs[:-1] + xs[1:]) / 2, medians)
        yield np.column_stack((xs + x, ys + y)) + 0.5, thickness


def trimmed_at(line_boxes: Sequence[LineBox], cuts: Sequence[Rule]) -> list[LineBox]:
    """Part boxes at upright cuts, and keep them from growing over one into the next column."""
    if not cuts:
        return list(line_boxes)
    segments = np.concatenate([np.stack((cut.points[:-1], cut.points[1:]), axis=1) for cut in cuts])
    halves = np.concatenate([np.full(len(cut.points) - 1, cut.thickness / 2) for cut in cuts])
    trimmed = []
    for line_box in line_boxes:
        if line_box.is_steep or line_box.spine:
            trimmed.append(line_box)
            continue
        ends = line_box.locate(segments)
        along, down = ends[..., 0], ends[..., 1] - line_box.height / 2
        crossing = down[:, 0] * down[:, 1] < 0
        (x0, x1), (y0, y1), half = along[crossing].T, down[crossing].T, halves[crossing]
        places = x0 + (x1 - x0) * y0 / (y0 - y1)
        within = (places + half > 0) & (places - half < line_box.length)
        if not within.any():
            trimmed.append(line_box)
            continue
        starts, stops = (
            [0, *np.sort((places + half)[within])],
            [*np.sort((places - half)[within]), line_box.length],
        )
        # What is left beyond a cut near the box's end is only its margin.
        least = min(line_box.height, 0.999 * float(np.max(np.subtract(stops, starts))))
        spans = [
            (a, b) for a, b in zip(starts, stops, strict=True) if b - a > max(least, 0.25 * line_box.height)
        ]
        trimmed += [line_box.part(float(a), float(b)) for a, b in spans]
    return trimmed
