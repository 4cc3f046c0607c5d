"""Reading PAGE of any version, with the table cells and the reading order that Transkribus adds."""

import math
import re
from collections.abc import Iterator

from lxml.etree import _Element

from pagemill.results import Box
from pagemill.transcriptions.model import TranscribedLine, TranscribedPage, box_around, number, tidy

_CUSTOM_ORDER = re.compile(r"readingOrder\s*\{[^}]*index:\s*(\d{1,9})")


def page_xml_pages(root: _Element) -> list[TranscribedPage]:
    item = root.find("{*}Metadata/{*}MetadataItem[@name='page']")
    stated = None if item is None else number(item.get("value"))
    return [
        TranscribedPage(
            tuple(line for region in _regions(page) for line in _lines(region)),
            int(stated) if stated else None,
            number(page.get("imageWidth")),
            number(page.get("imageHeight")),
        )
        for page in root.iterfind("{*}Page")
    ]


def _regions(page: _Element) -> list[_Element]:
    """One that the reading order leaves out stays behind the one before it."""
    order = (name for group in page.iterfind("{*}ReadingOrder") for name in _references(group))
    ranks = {name: rank for rank, name in enumerate(order)}
    ranked, rank = [], -1
    for region in page.iter("{*}TextRegion", "{*}TableCell"):
        names = (element.get("id", "") for element in (region, *region.iterancestors()))
        rank = next((ranks[name] for name in names if name in ranks), rank)
        ranked.append((rank, region))
    return [region for _, region in sorted(ranked, key=lambda pair: pair[0])]


def _references(group: _Element) -> Iterator[str]:
    for member in _in_order(list(group.iterchildren("{*}*"))):
        if name := member.get("regionRef"):
            yield name
        yield from _references(member)


def _in_order(elements: list[_Element]) -> list[_Element]:
    """By their stated indexes if each has one, or else as they stand."""

    def index(element: _Element) -> float:
        custom = _CUSTOM_ORDER.search(element.get("custom", ""))
        stated = number(custom[1] if custom else element.get("index"))
        return math.inf if stated is None else stated

    return elements if math.inf in map(index, elements) else sorted(elements, key=index)


def _lines(region: _Element) -> Iterator[TranscribedLine]:
    lines = _in_order(region.findall("{*}TextLine"))
    rows = [row for row in map(tidy, (_text(region) or "").splitlines()) if row]
    if not lines and region.find(".//{*}TextLine") is None:
        box = _box(region) if len(rows) == 1 else None
        yield from (TranscribedLine(row, box=box) for row in rows)
    for position, line in enumerate(lines):
        words = tidy(" ".join(_text(word) or "" for word in _in_order(line.findall("{*}Word"))))
        row = rows[position] if len(rows) == len(lines) else ""
        own = _text(line)
        if text := (words or row) if own is None else tidy(own):
            others = (t for t in (words, row) if t and t.replace(" ", "") != text.replace(" ", ""))
            yield TranscribedLine(text, line.get("id"), _box(line), tuple(dict.fromkeys(others)))


def _text(element: _Element) -> str | None:
    """Of several readings, the one with the lowest index counts."""
    readings = _in_order(element.findall("{*}TextEquiv"))
    return readings[0].findtext("{*}Unicode", "") if readings else None


def _box(element: _Element) -> Box | None:
    if (coords := element.find("{*}Coords")) is None:
        return None
    # Before 2013 each point was an element.
    points = [point.get(axis) for point in coords.iterfind("{*}Point") for axis in "xy"]
    return box_around(points or coords.get("points", "").replace(",", " ").split())
