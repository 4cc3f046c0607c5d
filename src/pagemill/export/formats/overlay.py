"""A picture of each page with its boxes and reading order, for checking by eye."""

from contextlib import closing

from PIL import Image, ImageDraw, ImageFont

from pagemill.documents.reader import PageLoader
from pagemill.export.formats import Create, elements, page_part
from pagemill.export.formats.context import ExportContext
from pagemill.page_structure import bounds
from pagemill.results import Page

_LONGEST_SIDE = 4000
_UNSURE = 0.8
_BLOCK, _LINE, _WORD, _UNSURE_WORD = (150, 40, 190), (0, 90, 220), (0, 160, 70, 48), (240, 60, 0, 96)


def write_overlays(context: ExportContext, create: Create) -> None:
    source = context.source()
    with closing(PageLoader()) as loader:
        for page in context.pages():
            if page.status != "failed":
                image = loader.load_colour(source, page.number, password=context.password)
                image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
                _draw(image, page)
                image.save(create(page_part(page.number)), "PNG", compress_level=1)
                context.progress()


def _draw(image: Image.Image, page: Page) -> None:
    scale = image.width / page.width
    stroke = max(1, round(max(image.size) / 1500))
    font = ImageFont.load_default(max(10, max(image.size) // 130))
    draw = ImageDraw.Draw(image, "RGBA")
    for block in elements.blocks(page):
        left, top, right, bottom = (n * scale for n in bounds(line for lines in block for line in lines))
        margin = 4 * stroke
        draw.rectangle((left - margin, top - margin, right + margin, bottom + margin), None, _BLOCK, stroke)
    for line in page.lines:
        for word in line.words:
            draw.rectangle(
                [n * scale for n in word.box], _UNSURE_WORD if word.confidence < _UNSURE else _WORD
            )
        draw.line([(x * scale, y * scale) for x, y in (*line.quad, line.quad[0])], _LINE, stroke)
    # The numbers come last, so that no box covers one.
    for number, line in enumerate(page.lines, 1):
        width, height = font.getbbox(str(number))[2:]
        x = max(line.quad[0][0] * scale - width - 2 * stroke, 0)
        y = min(line.quad[0][1] * scale, image.height - height)
        draw.rectangle((x - stroke, y, x + width + stroke, y + height + stroke), _LINE)
        draw.text((x, y), str(number), "white", font)
