"""What a document's other pages say of a page's regions: running heads, page numbers and heading levels.

A stored result never depends on another page, so this is worked out whenever pages are handed out together.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cache
from statistics import median

from pagemill.page_geometry import type_size, upright, upright_height
from pagemill.reflow.blocks import FURNITURE, regions_with_lines
from pagemill.results import Page, RegionKind

# A page's margins are compared with those of so many pages on each side.
NEIGHBOURS = 4
# Shares of the page's height: how far a margin reaches, and how far a running head may shift between scans.
_MARGIN, _SHIFT = 0.15, 0.03
_MAX_LINES, _MAX_PER_MARGIN = 2, 6
_SAME_WORDS = 0.85
# Ratios of type sizes. Those of single lines vary with their letters, so margins are compared loosely.
_SAME_LEVEL, _SAME_TYPE, _DISPLAY_TYPE = 1.12, 1.4, 1.3
_DEEPEST = 6

_PAGE_NUMBER = re.compile(r"\W*(?:(?:page|p|seite|s)\W+)?([0-9]{1,4}|[ivxlc]{1,8})(?: ?(?:of|/) ?[0-9]+)?\W*")
_SECTION_NUMBER = re.compile(r"(?:[0-9]{1,2}|[A-Z](?=\.[0-9]))((?:\.[0-9]{1,2})*)\.?\s")
_ROMAN = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100}

# A page's number, and a region's position on it.
_Place = tuple[int, int]


@dataclass(frozen=True, slots=True)
class _MarginText:
    """A short region near the top or bottom. `near` and `far` are its sides' distances from that edge."""

    place: _Place
    kind: RegionKind
    is_top: bool
    near: float
    far: float
    size: float
    words: str
    numbers: tuple[int, ...]
    is_number: bool


@dataclass(frozen=True, slots=True)
class _Heading:
    """`depth` is that of its number, 2 for "4.1", or 0 if it has none."""

    place: _Place
    size: float
    depth: int


class DocumentStructure:
    """Goes through the pages once, and keeps only a few facts about their margins and headings."""

    def __init__(self, pages: Iterable[Page]) -> None:
        margins: dict[int, list[_MarginText]] = {}
        headings: list[_Heading] = []
        regions: dict[int, int] = {}
        for page in pages:
            if page.lines:
                margins[page.number] = [*_margin_texts(page, is_top=True), *_margin_texts(page, is_top=False)]
                headings += _headings(page)
                regions[page.number] = sum(region.kind not in FURNITURE for region in page.regions)
        self._kinds: dict[_Place, RegionKind] = {}
        for number in margins:
            found = dict(_furniture(number, margins))
            # What a page holds alone is its content, however often that recurs.
            if len(found) < regions[number]:
                self._kinds |= found
        self._levels = _levels([heading for heading in headings if heading.place not in self._kinds])

    def apply(self, page: Page) -> Page:
        """Only kinds and levels change. Lines, boxes and order stay."""
        regions = list(page.regions)
        for index, region in enumerate(regions):
            if kind := self._kinds.get((page.number, index)):
                regions[index] = replace(region, kind=kind, level=None)
            elif region.kind == "heading" and (level := self._levels.get((page.number, index))):
                regions[index] = replace(region, level=level)
        return replace(page, regions=tuple(regions))


def in_document(
    pages: Callable[[], Iterator[Page]], document: Callable[[], Iterator[Page]] | None = None
) -> Callable[[], Iterator[Page]]:
    """Streams `pages` as judged with all of `document`, by default themselves, which is gone through once."""
    structure = cache(lambda: DocumentStructure((document or pages)()))
    return lambda: map(structure().apply, pages())


def _margin_texts(page: Page, is_top: bool) -> Iterator[_MarginText]:
    """From the edge inwards, up to the first region that must be content."""
    height = max(1, upright_height(page))
    placed = []
    for index, (region, lines) in enumerate(regions_with_lines(page)):
        _, top, _, bottom = upright(region.box, page)
        sides = (top, bottom) if is_top else (height - bottom, height - top)
        placed.append((sides[0] / height, sides[1] / height, index, region, lines))
    content = 1.0
    for near, far, index, region, lines in sorted(placed, key=lambda each: each[:3])[:_MAX_PER_MARGIN]:
        is_known = region.kind in FURNITURE and near < 0.5
        is_short = region.kind in ("paragraph", "heading", "list_item") and len(lines) <= _MAX_LINES
        if not lines or not (is_known or (is_short and far <= _MARGIN and near < content)):
            content = min(content, near)
            continue
        size = type_size(lines, page)
        # A title that heads every page, as on slides and forms, is still a title.
        if region.kind == "heading" and size > _DISPLAY_TYPE * type_size(page.lines, page):
            content = min(content, near)
            continue
        text = " ".join(line.text for line in lines).casefold()
        alone = _PAGE_NUMBER.fullmatch(text)
        numbers = (value_of(alone[1]),) if alone else tuple(map(int, re.findall("[0-9]{1,9}", text)))
        words = "" if alone else " ".join(re.findall(r"[^\W\d_]+", text))
        place = page.number, index
        yield _MarginText(place, region.kind, is_top, near, far, size, words, numbers, bool(alone))


def page_numeral(text: str) -> str | None:
    """The arabic or roman number of a text that is nothing but a page number."""
    found = _PAGE_NUMBER.fullmatch(text.lower())
    return found and (found[1].upper() if found[1].upper() in text else found[1])


def value_of(numeral: str) -> int:
    if numeral.isdecimal():
        return int(numeral)
    digits = [_ROMAN[letter] for letter in numeral]
    return sum(-n if n < after else n for n, after in zip(digits, [*digits[1:], 0], strict=True))


def _furniture(number: int, margins: dict[int, list[_MarginText]]) -> Iterator[tuple[_Place, RegionKind]]:
    pages = [n for n in range(number - NEIGHBOURS, number + NEIGHBOURS + 1) if n != number and n in margins]
    others = [other for n in pages for other in margins[n]]
    # Left and right pages may have different heads, so a short document repeats each only once.
    needed = 1 if len(pages) < 5 else 2
    content = {True: 1.0, False: 1.0}
    for text in margins[number]:
        if text.kind in FURNITURE or text.near >= content[text.is_top]:
            continue
        matches = [other for other in others if (_counts_on if text.is_number else _repeats)(text, other)]
        if len({m.place[0] for m in matches}) >= needed or any(m.kind in FURNITURE for m in matches):
            running: RegionKind = "page_header" if text.is_top else "page_footer"
            yield text.place, "page_number" if text.is_number else running
        else:
            content[text.is_top] = min(content[text.is_top], text.far)


def _counts_on(text: _MarginText, other: _MarginText) -> bool:
    """Whether the other page has the number that would follow from this one."""
    expected = text.numbers[0] + other.place[0] - text.place[0]
    is_numbered = other.is_number or other.kind in FURNITURE
    return is_numbered and expected in other.numbers[:1] + other.numbers[-1:]


def _repeats(text: _MarginText, other: _MarginText) -> bool:
    if text.is_top != other.is_top or abs(text.near - other.near) > _SHIFT:
        return False
    if len(text.words) < 3 or max(text.size, other.size) > _SAME_TYPE * min(text.size, other.size):
        return False
    if text.numbers != other.numbers and other.kind not in FURNITURE:
        # Only a page number may differ: not a sum, a date, or the number in "Exercise 2".
        step = other.place[0] - text.place[0]
        if len(text.numbers) != len(other.numbers) or (text.kind != "paragraph" and " " not in text.words):
            return False
        if any(b - a not in (0, step) for a, b in zip(text.numbers, other.numbers, strict=True)):
            return False
    matcher = SequenceMatcher(None, text.words, other.words)
    return text.words == other.words or (
        matcher.quick_ratio() >= _SAME_WORDS and matcher.ratio() >= _SAME_WORDS
    )


def _headings(page: Page) -> Iterator[_Heading]:
    for index, (region, lines) in enumerate(regions_with_lines(page)):
        if region.kind == "heading" and lines:
            number = _SECTION_NUMBER.match(lines[0].text)
            depth = number[1].count(".") + 1 if number else 0
            yield _Heading((page.number, index), type_size(lines, page), depth)


def _levels(headings: list[_Heading]) -> dict[_Place, int]:
    """Headings of one depth of numbering share a level, and so do those of one size. Larger ranks higher."""
    if len({heading.place[0] for heading in headings}) < 2:
        return {}
    by_depth = defaultdict(list)
    for heading in headings:
        by_depth[heading.depth].append(heading)
    unnumbered = sorted(by_depth.pop(0, []), key=lambda heading: -heading.size)
    # Each with the size that ranks it. A deeper number never ranks above a shallower one.
    groups: list[tuple[float, list[_Heading]]] = []
    for _, group in sorted(by_depth.items()):
        groups.append((min([median(h.size for h in group), *(size for size, _ in groups)]), group))
    for heading in unnumbered:
        alike = [g for g in groups if max(g[0], heading.size) <= _SAME_LEVEL * min(g[0], heading.size)]
        if alike:
            min(alike, key=lambda group: abs(group[0] - heading.size))[1].append(heading)
        else:
            groups.append((heading.size, [heading]))
    ranked = [group for _, group in sorted(groups, key=lambda group: -group[0])]
    levels: dict[_Place, int] = {}
    level, depths_seen = 1, 0
    for group in ranked:
        levels |= {heading.place: min(level, _DEEPEST) for heading in group}
        depths_seen += bool(group[0].depth)
        # The further sizes of a title page, and odd ones among numbered headings, do not push those down.
        is_part_title = not depths_seen and len({heading.place[0] for heading in group}) > 1
        if group is ranked[0] or group[0].depth or is_part_title or depths_seen == len(by_depth):
            level += 1
    return levels
