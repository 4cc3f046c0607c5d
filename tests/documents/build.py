"""Pictures and PDFs for the decoders' tests."""

import io
import zlib
from contextlib import closing

import numpy as np
import pikepdf
import pytest
from pikepdf import Dictionary, Name
from PIL import Image, ImageDraw, ImageFont

from pagemill.documents.reader import PageLoader
from pagemill.errors import DocumentError

WIDTH, HEIGHT = 300, 400
PROSE = [f"Entry {row} lists the cargo that came ashore today" for row in range(14)]


def load(path, number=1, **options):
    with closing(PageLoader()) as loader:
        return loader.load(path, number, **options)


def load_colour(path, number=1):
    with closing(PageLoader()) as loader:
        return loader.load_colour(path, number)


def refusal(call, *arguments, **options):
    with pytest.raises(DocumentError) as caught:
        call(*arguments, **options)
    return caught.value


def texts(page):
    return [line.text for line in page.native_lines]


def distance(pixels, image):
    expected = np.asarray(image, int)
    assert pixels.shape == expected.shape
    return np.abs(pixels - expected).mean()


def card():
    """A small grey picture that no turn or mirror maps onto itself."""
    image = Image.new("L", (120, 80), 255)
    image.paste(0, (8, 8, 56, 24))
    image.paste(128, (8, 24, 24, 64))
    return image


def scan(lines=PROSE, dpi=144):
    """The pixels of a page that `text` would write."""
    scale = dpi / 72
    image = Image.new("L", (round(WIDTH * scale), round(HEIGHT * scale)), 240)
    font = ImageFont.load_default(10 * scale)
    for row, line in enumerate(lines):
        ImageDraw.Draw(image).text((30 * scale, (50 + 20 * row) * scale), line, 20, font, anchor="ls")
    return image


def encoded(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def text(lines=PROSE, *, x=30, y=HEIGHT - 50, mode=0):
    shown = " ".join(f"({line}) Tj T*" for line in lines)
    return f"q BT /F 10 Tf {mode} Tr 20 TL {x} {y} Td {shown} ET Q "


def place(matrix=(WIDTH, 0, 0, HEIGHT, 0, 0), name="I0"):
    return f"q {' '.join(map(str, matrix))} cm /{name} Do Q "


def image_object(pdf, image, *, jpeg=False, **keys):
    data = encoded(image, "JPEG", quality=90) if jpeg else zlib.compress(image.tobytes(), 1)
    return pdf.make_stream(
        data,
        Subtype=Name.Image,
        Width=image.width,
        Height=image.height,
        BitsPerComponent=1 if image.mode == "1" else 8,
        ColorSpace=Name.DeviceRGB if image.mode == "RGB" else Name.DeviceGray,
        Filter=Name.DCTDecode if jpeg else Name.FlateDecode,
        **keys,
    )


def helvetica(**keys):
    base = {"Subtype": Name.Type1, "BaseFont": Name.Helvetica, "Encoding": Name.WinAnsiEncoding}
    return Dictionary(Type=Name.Font, **(base | keys))


def mapped_font(pdf, mapping):
    """Helvetica with a character map that gives these meanings to its letters."""
    pairs = " ".join(f"<{ord(k):02x}> <{v.encode('utf-16-be').hex()}>" for k, v in mapping.items())
    cmap = f"begincmap {len(mapping)} beginbfchar {pairs} endbfchar endcmap"
    return helvetica(ToUnicode=pdf.make_stream(cmap.encode()))


def add_page(pdf, content, *images, font=None, **keys):
    page = pdf.add_blank_page(page_size=(WIDTH, HEIGHT))
    objects = [image_object(pdf, item) if isinstance(item, Image.Image) else item for item in images]
    page.Resources = Dictionary(
        Font=Dictionary(F=helvetica() if font is None else font),
        XObject={f"/I{index}": item for index, item in enumerate(objects)},
    )
    page.Contents = pdf.make_stream(content.encode("cp1252"))
    for key, value in keys.items():
        page[f"/{key}"] = value
    return page


def save(pdf, folder, **options):
    pdf.save(folder / "made.pdf", **options)
    return folder / "made.pdf"


def one_page(folder, content, *images, **keys):
    pdf = pikepdf.new()
    add_page(pdf, content, *images, **keys)
    return save(pdf, folder)
