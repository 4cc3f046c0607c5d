"""Reading ALTO of any version."""

from lxml.etree import _Element

from pagemill.results import Box
from pagemill.transcriptions.model import TranscribedLine, TranscribedPage, box_around, number, tidy


def alto_pages(root: _Element) -> list[TranscribedPage]:
    references = root.iterfind("{*}ReadingOrder//{*}ElementRef")
    order = [name for reference in references for name in reference.get("REF", "").split()]
    ranks = {name: rank for rank, name in enumerate(order)}
    return [_page(page, ranks) for page in root.iterfind("{*}Layout/{*}Page")]


def _page(page: _Element, ranks: dict[str, int]) -> TranscribedPage:
    ranked, rank = [], -1
    for line in page.iter("{*}TextLine"):
        names = (element.get("ID", "") for element in (line, *line.iterancestors()))
        # A line that the reading order leaves out stays behind the one before it.
        rank = next((ranks[name] for name in names if name in ranks), rank)
        if text := _text(line):
            ranked.append((rank, TranscribedLine(text, line.get("ID"), _box(line))))
    lines = tuple(line for _, line in sorted(ranked, key=lambda pair: pair[0]))
    stated = number(page.get("PHYSICAL_IMG_NR"))
    return TranscribedPage(
        lines, int(stated) if stated else None, number(page.get("WIDTH")), number(page.get("HEIGHT"))
    )


def _text(line: _Element) -> str:
    """SP is optional. In a line with none, a space parts the strings unless they are Chinese or Japanese."""
    marks_spaces = line.find("{*}SP") is not None
    text = ""
    for child in line.iterchildren("{*}String", "{*}SP", "{*}HYP"):
        kind, content = str(child.tag).rpartition("}")[2], child.get("CONTENT", "")
        if kind == "SP":
            content = " "
        elif kind == "String" and not marks_spaces and not (_is_wide(text[-1:]) or _is_wide(content[:1])):
            content = f" {content}"
        text += content
    return tidy(text)


def _is_wide(character: str) -> bool:
    return "\u2e80" <= character <= "\u9fff" or "\uff00" <= character <= "\uffef"


def _box(line: _Element) -> Box | None:
    left, top, width, height = (number(line.get(name)) for name in ("HPOS", "VPOS", "WIDTH", "HEIGHT"))
    if left is not None and top is not None and width and height:
        return round(left), round(top), round(left + width), round(top + height)
    polygon = line.find("{*}Shape/{*}Polygon")
    return None if polygon is None else box_around(polygon.get("POINTS", "").replace(",", " ").split())
