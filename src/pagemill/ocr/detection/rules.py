"""Finding printed rules: whole or broken, single or double, straight or wavy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter
from statistics import median

import cv2
import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.ocr.arrays import Floats, pairs_near, quantile
from pagemill.ocr.detection.bitmap import ACROSS, DOWN, Bitmap
from pagemill.ocr.detection.level_ink import LevelInk
from pagemill.ocr.detection.marks import find_marks
from pagemill.ocr.geometry import LineBox, measures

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
    middles = level.paint([_middle(box) for box in line_boxes if not box.is_steep])
    beside_text = level.bitmap - Bitmap.of(middles)
    strokes = _strokes(beside_text, level.letters(_STROKE), ACROSS) | _ornaments(beside_text, level)
    rules = [
        Rule(level.to_page(points), thickness / level.scale, False)
        for points, thickness in _trace(strokes, level, ACROSS)
    ]
    steep = [_middle(box) for box in line_boxes if box.is_steep]
    beside_text = level.bitmap - Bitmap.of(level.paint(steep)) if steep else level.bitmap
    for points, thickness in _trace(_strokes(beside_text, level.letters(_STROKE), DOWN), level, DOWN):
        if not _runs_through_letters(points[:, ::-1], thickness, level.mask, middles):
            rules.append(Rule(level.to_page(points[:, ::-1]), thickness / level.scale, True))
    return rules


def _middle(box: LineBox) -> LineBox:
    return LineBox(box.x, box.y, box.length, 0.6 * box.height, box.angle, box.spine)


def _runs_through_letters(points: Floats, thickness: float, mask: Pixels, middles: Pixels) -> bool:
    """Whether an upright stroke is a stem of display type, or the stems of close-set lines that touch."""
    y = np.arange(int(points[0, 1]), int(points[-1, 1]))
    x = np.interp(y, points[:, 1], points[:, 0])
    heights = middles[y, x.astype(np.intp)]
    if not heights.any():
        return False
    left = mask[y, np.maximum(x - (thickness / 2 + 1.5), 0).astype(np.intp)]
    right = mask[y, np.minimum(x + (thickness / 2 + 1.5), mask.shape[1] - 1).astype(np.intp)]
    return bool(heights.max() > 0.3 * len(y) or ((left | right) & (heights > 0)).mean() > 0.25)


def _strokes(mask: Bitmap, length: int, axis: int) -> Bitmap:
    """The ink in runs of at least `length` along an axis, which may wander by a pixel."""
    return mask.dilated(2, 1 - axis).opened(length, axis).dilated(2, 1 - axis, anchor=0) & mask


def _ornaments(mask: Bitmap, level: LevelInk) -> Bitmap:
    """Long, flat chains of marks: wavy, dotted and worn rules."""
    chains = (mask - mask.opened(level.letters(2), DOWN)).closed(level.letters(0.8), ACROSS)
    _, _, width, height = boxes = np.array(find_marks(chains).boxes())
    is_rule = (width > 2 * _SHORTEST * level.letter) & (height < 1.2 * level.letter + 0.01 * width)
    return chains.within(boxes[:, is_rule].T.tolist())


def _trace(
    strokes: Bitmap, level: LevelInk, axis: int, may_part: bool = True
) -> Iterator[tuple[Floats, float]]:
    """Chain the strokes along an axis, and give the middle and thickness of each long and slender chain.

    Points are given as along the axis, then across it.
    """
    if not strokes:
        return
    chains = strokes.dilated(2, 1 - axis).closed(level.letters(_BREAK), axis)
    for contour in cv2.findContours(chains.pixels(), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        if (height, width)[axis] < _SHORTEST * level.letter:
            continue
        own = np.zeros((height, width), np.uint8)
        cv2.drawContours(own, [contour], 0, 1, cv2.FILLED, offset=(-x, -y))
        own &= strokes.crop(x, y, width, height)
        own, corner = (own, (x, y)) if axis == ACROSS else (np.ascontiguousarray(own.T), (y, x))
        for points, thickness in _rules_in(own, level, may_part):
            yield points + corner, thickness


def _rules_in(chain: Pixels, level: LevelInk, may_part: bool) -> Iterator[tuple[Floats, float]]:
    """The middle and thickness of a level chain, if it is a rule, or those of the rules that it joins."""
    height, width = chain.shape
    depths = chain.sum(axis=0, dtype=np.uint16)
    inked = depths.nonzero()[0]
    thickness = quantile(depths[inked], 0.5)
    rows = np.arange(1, height + 1, dtype=np.uint16)[:, None]
    numbered = chain * rows
    if height > thickness + level.letter:
        spread = numbered.max(axis=0) + (chain * rows[::-1]).max(axis=0) - height
        if quantile(spread[inked], 0.5) > thickness + level.letter:
            # Two rules that the letters between them have joined.
            if may_part:
                longest = _strokes(Bitmap.of(chain), level.letters(3 * _STROKE), ACROSS)
                yield from _trace(longest, level, ACROSS, False)
            return
    if len(inked) < 0.6 * width or thickness > 2 * level.letter:
        return
    breaks = (inked[1:] - inked[:-1] > 2).nonzero()[0].tolist()
    unbroken = max(end - start for start, end in pairwise((-1, *breaks, len(inked) - 1)))
    least = min(max(_SHORTEST * level.letter, _SLENDERNESS * thickness), 20 * level.letter)
    is_worn = len(inked) > 40 * level.letter
    if unbroken < least and not is_worn:
        return
    middles = ((numbered.sum(axis=0, dtype=np.int32) - depths)[inked] / depths[inked]).tolist()
    count = max(2, round(len(inked) / (10 * level.letter)))
    size, longer = divmod(len(inked), count)
    bounds = [part * size + min(part, longer) for part in range(count + 1)]
    medians = [median(middles[start:end]) for start, end in pairwise(bounds)]
    ys = [medians[0], *((before + after) / 2 for before, after in pairwise(medians)), medians[-1]]
    first, step = int(inked[0]), int(inked[-1] - inked[0]) / count
    yield np.array([(first + part * step + 0.5, y + 0.5) for part, y in enumerate(ys)]), thickness


def trimmed_at(line_boxes: Sequence[LineBox], cuts: Sequence[Rule]) -> list[LineBox]:
    """Part boxes at upright cuts, and keep them from growing over one into the next column."""
    if not cuts:
        return list(line_boxes)
    parts = [[line_box] for line_box in line_boxes]
    for index, crossings in groupby(_crossings(line_boxes, cuts), itemgetter(0)):
        line_box = line_boxes[index]
        if line_box.is_steep or line_box.spine:
            continue
        _, lefts, rights = zip(*crossings, strict=True)
        spans = list(zip((0, *sorted(rights)), (*sorted(lefts), line_box.length), strict=True))
        # What is left beyond a cut near the box's end is only its margin.
        least = max(min(line_box.height, 0.999 * max(b - a for a, b in spans)), 0.25 * line_box.height)
        parts[index] = [line_box.part(a, b) for a, b in spans if b - a > least]
    return [part for own in parts for part in own]


def _crossings(line_boxes: Sequence[LineBox], cuts: Sequence[Rule]) -> Iterator[tuple[int, float, float]]:
    """For each cut through a box's middle: the box's index, and how far along it the cut begins and ends."""
    tops = np.concatenate([cut.points[:-1] for cut in cuts]) @ (1, 1j)
    bottoms = np.concatenate([cut.points[1:] for cut in cuts]) @ (1, 1j)
    halves = np.repeat([cut.thickness / 2 for cut in cuts], [len(cut.points) - 1 for cut in cuts])
    x, y, length, _, angle = measures(line_boxes)
    reaches = np.abs(np.sin(angle)) * (length / 2 + halves.max()) + np.abs(bottoms - tops).max() / 2
    box, segment = pairs_near(y, reaches, (tops + bottoms).imag / 2)
    centre, turn = (x + 1j * y)[box], np.exp(-1j * angle)[box]
    top, bottom = (tops[segment] - centre) * turn, (bottoms[segment] - centre) * turn
    crossing = top.imag * bottom.imag < 0
    box, half, top, bottom = box[crossing], halves[segment[crossing]], top[crossing], bottom[crossing]
    places = length[box] / 2 + top.real + (bottom - top).real * top.imag / (top - bottom).imag
    within = (places + half > 0) & (places - half < length[box])
    return zip(*(row[within].tolist() for row in (box, places - half, places + half)), strict=True)
