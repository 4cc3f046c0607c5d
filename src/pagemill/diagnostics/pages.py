"""The pages on which a device is qualified, drawn with the font that Pillow carries."""

import textwrap
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from pagemill.documents.page import LoadedPage
from pagemill.results import Line

_DPI = 200
_PROSE = (
    "The survey party left the harbour on 9 May 1907 with two boats and provisions for six weeks. Fog held "
    "them at the outer skerries until the 14th, when the wind backed to the south-west and the sounding "
    "could begin. Between the beacon and Gull Point they found no less than five fathoms at low water, "
    "except over a ledge, not shown on any chart, which dries at spring tides. The keeper of the light, who "
    "has lived there for thirty-two years, says that three vessels have struck it in his time. The Board is "
    "asked to approve a buoy, at a cost of about 85 pounds, and to warn all masters by notice before the "
    "herring season opens. "
)
_GOODS = ("Lamp oil", "Manila rope", "Canvas", "Copper nails", "Tar", "Biscuit", "Signal flags", "Paint")

_Text = tuple[int, int, str]


def built_in() -> dict[str, LoadedPage]:
    """Long lines, narrow columns of small print, and short cells: between them, most shapes of tensor."""
    letter = [(130, 160 + 52 * row, line) for row, line in enumerate(textwrap.wrap(2 * _PROSE, 88))]
    columns = [
        (110 + 740 * (row // 20), 160 + 38 * (row % 20), line)
        for row, line in enumerate(textwrap.wrap(3 * _PROSE, 52))
    ]
    ledger = [
        (x, 160 + 64 * row, cell)
        for row, name in enumerate(2 * _GOODS)
        for x, cell in ((130, f"{row + 3} June 1907"), (600, name), (1250, f"{(row + 2) * 3.85:.2f}"))
    ]
    return {
        "letter": _scan(letter, 32, 0.6),
        "columns": _scan(columns, 25, -0.4),
        "ledger": _scan(ledger, 32, 0),
    }


def _scan(texts: list[_Text], size: int, skew: float) -> LoadedPage:
    sheet = Image.new("L", (1654, 2339), 240)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(size)
    for x, y, text in texts:
        pen.text((x, y), text, font=font, fill=30)
    sheet = sheet.rotate(skew, Image.Resampling.BICUBIC, fillcolor=240).filter(ImageFilter.GaussianBlur(0.6))
    grain = np.random.default_rng(0).integers(0, 8, sheet.size[::-1], np.uint8)
    return LoadedPage(1, sheet.width, sheet.height, _DPI, np.asarray(sheet) + grain)


def overlay(name: str, expected: Iterable[Line], found: Iterable[Line], target: Path) -> None:
    """The processor's lines in green with their text above, and the device's in red with theirs below."""
    pixels = built_in()[name].pixels
    assert pixels is not None
    picture = Image.fromarray(pixels).convert("RGB")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(16)
    for lines, colour, corner, anchor in ((expected, "green", 0, "lb"), (found, "red", 3, "lt")):
        for line in lines:
            pen.polygon(line.quad, outline=colour, width=2)
            pen.text(line.quad[corner], line.text, font=font, fill=colour, anchor=anchor)
    picture.save(target)
