"""A document's content as a stream of blocks: its regions, with paragraphs whole and captions attached."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pagemill.page_geometry import line_length, type_size, upright
from pagemill.page_structure import bounds, with_structure
from pagemill.reflow.joining import Vocabulary, ends_broken
from pagemill.results import Box, Line, Page, Region

FURNITURE = ("page_header", "page_footer", "page_number")
# Running text goes on past these kinds of region.
ASIDES = ("table", "figure", "caption", "footnote", "marginal")

_SENTENCE_END = re.compile(r"[.!?:…。！？：؟।][\"'”’»«)\]」』）]*(?:(?<=\D\D)\d{1,3}|[¹²³⁰-⁹*†]+)?$")
_ENUMERATOR = re.compile(r"\(?(?:[a-z]|[ivx]+|\d+)[.)] ")
_BULLET = re.compile(r"[•◦▪▫■□●○‣⁃∙·・➢►\uf0a7\uf0b7]\s*|[-–—*]\s+")
_ITEM_NUMBER = re.compile(r"([1-9][0-9]{0,8})[.)]\s+")
# Whatever follows an unfinished paragraph's beginning is held back, for at most so many pages.
_MAX_PAGES = 8
_FULL_LINE = 0.9
_SAME_SIZE = 1.35


@dataclass(frozen=True)
class PageStart:
    """Follows the whole of a paragraph that began on the page before."""

    page: Page


@dataclass
class Block:
    """A region of `page`. The `text` of running text includes the regions in which it goes on."""

    page: Page
    region: Region
    lines: list[Line]
    text: str = ""
    caption: str = ""
    caption_is_first: bool = False

    @property
    def list_item(self) -> tuple[int | None, bool, str]:
        """A list item's number, whether it has a bullet, and its text without either."""
        if number := _ITEM_NUMBER.match(self.text):
            return int(number[1]), False, self.text[number.end() :]
        if (bullet := _BULLET.match(self.text)) and bullet.end() < len(self.text):
            return None, True, self.text[bullet.end() :]
        return None, False, self.text

    @property
    def description(self) -> str:
        """What stands for a figure's picture where that cannot be seen."""
        name = f"Figure on page {self.page.number}"
        return f"{name}: {self.text}" if self.text else self.caption or name


def regions_with_lines(page: Page) -> list[tuple[Region, list[Line]]]:
    """A page that has no regions, as from an older server, gets one for each paragraph."""
    if page.lines and not page.regions:
        page = with_structure(page)
    lines = {line.id: line for line in page.lines}
    return [(region, [lines[name] for name in region.lines]) for region in page.regions]


def blocks(pages: Iterable[Page], vocabulary: Vocabulary) -> Iterator[PageStart | Block]:
    """Running heads and feet and page numbers are left out."""
    # The parts of the running text that may go on, and what has come since it began.
    parts: list[Block] = []
    held: list[PageStart | Block] = []

    def release() -> Iterator[PageStart | Block]:
        if len(parts) > 1:
            parts[0].text = vocabulary.join(line.text for part in parts for line in part.lines)
        yield from (*parts[:1], *held)
        parts.clear()
        held.clear()

    previous = 0
    is_interrupted = False
    for page in pages:
        is_too_long = parts and page.number - parts[0].page.number >= _MAX_PAGES
        if not parts or is_too_long or page.number != previous + 1 or page.status == "failed":
            yield from release()
        held.append(PageStart(page))
        previous, is_interrupted = page.number, True
        for block in page_blocks(page, vocabulary):
            if block.region.kind in ASIDES:
                held.append(block)
                is_interrupted = True
                continue
            if not (parts and _continues(parts[-1], block, is_interrupted)):
                yield from release()
            (parts if block.region.kind in ("paragraph", "list_item") else held).append(block)
            is_interrupted = False
    yield from release()


def page_blocks(page: Page, vocabulary: Vocabulary) -> list[Block]:
    """Those of one page, of which none goes on in another."""
    found = [
        Block(page, region, lines, vocabulary.join(line.text for line in lines))
        for region, lines in regions_with_lines(page)
        if region.kind not in FURNITURE
    ]
    found = [block for block in found if block.text or block.region.cells or block.region.kind == "figure"]
    pairs = (
        (_distance(caption.region.box, found[other].region.box), index, other)
        for index, caption in enumerate(found)
        if caption.region.kind == "caption"
        for other in (index - 1, index + 1)
        if 0 <= other < len(found) and (found[other].region.cells or found[other].region.kind == "figure")
    )
    attached = set()
    for _, index, other in sorted(pairs):
        if index not in attached and not found[other].caption:
            found[other].caption, found[other].caption_is_first = found[index].text, index < other
            attached.add(index)
    return [block for index, block in enumerate(found) if index not in attached]


def _distance(one: Box, other: Box) -> float:
    return math.hypot(*(max(0, one[n] - other[n + 2], other[n] - one[n + 2]) for n in (0, 1)))


def _continues(first: Block, second: Block, is_interrupted: bool) -> bool:
    """Whether a paragraph is the rest of the running text before it."""
    if second.region.kind != "paragraph" or _ENUMERATOR.match(second.text):
        return False
    is_lower = second.text[0].islower()
    if is_lower and ends_broken(first.lines[-1].text):
        return True
    small, large = sorted(type_size(block.lines, block.page) for block in (first, second))
    if large > _SAME_SIZE * small or not (is_interrupted or _is_in_next_column(first, second)):
        return False
    lengths = [line_length(line) for line in first.lines]
    is_full = len(lengths) > 1 and lengths[-1] >= _FULL_LINE * max(lengths)
    if _SENTENCE_END.search(first.text):
        # The full stop may be an abbreviation's.
        return is_lower and is_full
    if is_lower:
        return is_full or len(lengths) > 1 or len(first.text) > 25
    return is_full and not _is_indented(second)


def _reading_box(line: Line, page: Page) -> Box:
    """A line's box on a page that is turned so that lines run to the right and follow each other down."""
    left, top, right, bottom = upright(bounds([line]), page)
    if line.direction == "ttb":
        return top, -right, bottom, -left
    return (-right, top, -left, bottom) if line.direction == "rtl" else (left, top, right, bottom)


def _is_in_next_column(first: Block, second: Block) -> bool:
    last, following = _reading_box(first.lines[-1], first.page), _reading_box(second.lines[0], second.page)
    return following[0] >= last[2] and (following[1] < last[1] or second.lines[0].direction == "ttb")


def _is_indented(block: Block) -> bool:
    boxes = [_reading_box(line, block.page) for line in block.lines[:2]]
    return boxes[0][0] - boxes[-1][0] > 0.6 * (boxes[0][3] - boxes[0][1])
