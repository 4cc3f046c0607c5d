"""A picture of each page with its regions, cells and reading order, for checking by eye."""

import math
from contextlib import closing
from itertools import pairwise

from PIL import Image, ImageDraw, ImageFont

from pagemill.documents.reader import PageLoader
from pagemill.export.formats import Create, page_part
from pagemill.export.formats.context import ExportContext
from pagemill.reflow.blocks import regions_with_lines
from pagemill.results import Page

_Spot = tuple[float, float]

_LONGEST_SIDE = 4000
_UNSURE = 0.8
_REGION, _ARROW, _LINE = (120, 30, 170), (220, 0, 60, 200), (0, 90, 220, 110)
_CELL, _HEADER_CELL = (0, 140, 150), (0, 140, 150, 40)
_WORD, _UNSURE_WORD = (0, 160, 70, 32), (240, 60, 0, 96)


def write_overlays(context: ExportContext, create: Create) -> None:
    with closing(PageLoader()) as loader:
        for page in context.pages():
            if page.status != "failed":
                with context.open_page(page.number) as (source, number):
                    image = loader.load_colour(source, number, password=context.password)
                image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
                _draw(image, page)
                image.save(create(page_part(page.number)), "PNG", compress_level=1)
                context.progress()


def _draw(image: Image.Image, page: Page) -> None:
    scale = image.width / page.width
    # Marks are sized for a view of the whole page, however small its print is.
    stroke = max(1, round(max(image.size) / 1000))
    radius = max(9, max(image.size) / 130)
    draw = ImageDraw.Draw(image, "RGBA")
    for line in page.lines:
        for word in line.words:
            draw.rectangle(
                [n * scale for n in word.box], _UNSURE_WORD if word.confidence < _UNSURE else _WORD
            )
        draw.line([(x * scale, y * scale) for x, y in (*line.quad, line.quad[0])], _LINE)
    spots: list[_Spot] = []
    label_font = ImageFont.load_default(radius * 1.2)
    for region, _ in regions_with_lines(page):
        for cell in region.cells:
            draw.rectangle(
                [n * scale for n in cell.box], _HEADER_CELL if cell.header else None, _CELL, stroke
            )
        left, top, right, bottom = (n * scale for n in region.box)
        draw.rectangle((left - stroke, top - stroke, right + stroke, bottom + stroke), None, _REGION, stroke)
        if region.kind != "paragraph":
            label = f"{region.kind.replace('_', ' ')} {region.level or ''}".strip()
            corner = min(right, image.width - stroke), max(top - stroke, 1.5 * radius)
            draw.text(corner, label, _REGION, label_font, "rd", stroke_width=stroke, stroke_fill="white")
        spots.append(_free_spot((left - radius / 2, top), radius, spots, image.size))
    for start, end in pairwise(spots):
        _arrow(draw, start, end, radius, stroke)
    # The numbers come last, so that nothing covers one.
    font = ImageFont.load_default(radius * (1.3 if len(spots) < 100 else 1))
    for number, spot in enumerate(spots, 1):
        draw.circle(spot, radius, _REGION, "white", max(1, stroke // 2))
        draw.text(spot, str(number), "white", font, anchor="mm", stroke_width=stroke / 6)


def _free_spot(corner: _Spot, radius: float, taken: list[_Spot], size: tuple[int, int]) -> _Spot:
    """Where a region's number goes: inside the picture, and to the right of any number in its way."""
    x, y = (max(radius, min(n, side - radius)) for n, side in zip(corner, size, strict=True))
    while x + 2 * radius < size[0] and any(math.dist((x, y), spot) < 2 * radius for spot in taken):
        x += radius
    return x, y


def _arrow(draw: ImageDraw.ImageDraw, start: _Spot, end: _Spot, radius: float, stroke: int) -> None:
    draw.line((start, end), _ARROW, 2 * stroke)
    if (length := math.dist(start, end)) > 3 * radius:
        along_x, along_y = ((b - a) / length * radius for a, b in zip(start, end, strict=True))
        x, y = end[0] - 2.2 * along_x, end[1] - 2.2 * along_y
        wings = ((x - side * along_y, y + side * along_x) for side in (-0.6, 0.6))
        draw.polygon([(end[0] - along_x, end[1] - along_y), *wings], _ARROW)
