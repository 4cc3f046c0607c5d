"""Born-digital pages that a browser prints from HTML, and their regions in short."""

import html

import numpy as np
from PIL import Image

from pagemill.documents.page import LoadedPage
from pagemill.documents.reader import PageLoader
from tests.ocr.sheets import ENGLISH

STYLE = """
body { margin: 40px 60px; font: 13px/1.35 'DejaVu Serif'; }
table { border-collapse: collapse; margin: 1.5em auto; font-size: inherit; }
td, th { padding: 2px 12px; vertical-align: top; }
td + td { text-align: right; }
.grid td, .grid th { border: 1px solid; }
.book { border-top: 2px solid; border-bottom: 2px solid; }
.book thead, .head thead, .rows tr { border-bottom: 1px solid; }
.upright td + td, .upright th + th { border-left: 1px solid; }
.upright thead { border-top: 1px solid; border-bottom: 1px solid; }
.shaded thead { background: #235; color: white; }
.shaded tbody tr:nth-child(even) { background: #ddd; }
"""
PROSE = f"<p>{ENGLISH}</p>"


def table(rows, style=""):
    """The first row is the header. A cell is a text, or a text and its attributes."""

    def row(cells, tag):
        pairs = (cell if isinstance(cell, tuple) else (cell, "") for cell in cells)
        return "<tr>" + "".join(f"<{tag} {more}>{html.escape(text)}</{tag}>" for text, more in pairs)

    body = "".join(row(cells, "td") for cells in rows[1:])
    return f"<table class='{style}'><thead>{row(rows[0], 'th')}</thead><tbody>{body}</tbody></table>"


class Printer:
    def __init__(self, tab, folder):
        self._tab, self._folder, self._count = tab, folder, 0

    def native(self, body, style=""):
        self._count += 1
        path = self._folder / f"{self._count}.pdf"
        self._tab.set_content(f"<style>{STYLE}{style}</style>{body}")
        self._tab.pdf(path=path, format="A4", print_background=True)
        return PageLoader().load(path, 1, password=None, existing_text="keep")

    def scan(self, body, style="", anticlockwise=0):
        """Only as large as its content, to be quick to read."""
        path = self._folder / "scan.png"
        self._tab.set_content(
            f"<style>{STYLE}body {{ zoom: 2; margin: 0; padding: 20px; }}{style}</style>{body}"
        )
        self._tab.locator("body").screenshot(path=path)
        image = Image.open(path).convert("L")
        image = image.rotate(anticlockwise, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
        return LoadedPage(1, image.width, image.height, None, np.asarray(image))


def tables_of(page):
    return [region.rows for region in page.regions if region.kind == "table"]


def outline(page, words=3):
    """Each region's kind and first words."""
    lines = {line.id: line.text for line in page.lines}
    texts = (" ".join(lines[name] for name in region.lines) for region in page.regions)
    return [(r.kind, " ".join(text.split()[:words])) for r, text in zip(page.regions, texts, strict=True)]
