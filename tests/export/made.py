"""Pages that are drawn together with their results, and ways to export and extract them."""

import ctypes
import math
import shutil
import subprocess
from contextlib import ExitStack, closing
from dataclasses import replace

import pypdfium2 as pdfium
from lxml import etree
from PIL import Image, ImageDraw, ImageFont

from pagemill.db.documents import Document
from pagemill.db.records import Fingerprint
from pagemill.documents.pdf_pixels import render
from pagemill.export.formats import FORMATS
from pagemill.export.formats.context import ExportContext
from pagemill.profiles import PROFILES
from pagemill.results import EngineInfo, Line, Page, Word
from tests.support.needs import require

ENGINE = EngineInfo("cpu", "Test <CPU>", "standard")
PROSE = ("Harbour ledger of the year 1911", "lists William's little mill, item 7", "and WHAT it will cost")


def turned(x, y, degrees, size, new_size):
    """Where a point goes when its page is turned clockwise about its middle."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x, y = x - size[0] / 2, y - size[1] / 2
    return round(x * cos - y * sin + new_size[0] / 2), round(x * sin + y * cos + new_size[1] / 2)


def box_line(text, left=40, top=40, pitch=14, height=24, **fields):
    """A line without ink, whose characters are evenly wide."""
    words, x = [], left
    for word in text.split(" "):
        words.append(Word(word, 0.9, (x, top, x + pitch * len(word), top + height)))
        x += pitch * (len(word) + 1)
    right, bottom = x - pitch, top + height
    return Line(
        text, 0.9, ((left, top), (right, top), (right, bottom), (left, bottom)), tuple(words), **fields
    )


def result(lines, size=(600, 800), number=1, **fields):
    return Page(
        number,
        "read",
        *size,
        **(
            {
                "dpi": 144,
                "engine": ENGINE,
                "provenance": PROFILES["standard"].provenance,
                "lines": tuple(lines),
            }
            | fields
        ),
    )


def drawn(texts=PROSE, *, degrees=0, size=(600, 800), number=1, top=200):
    """A picture whose text is turned clockwise, and the result that reading it would give."""
    image = Image.new("L", size, 255)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(26)
    lines = []
    for row, text in enumerate(texts):
        x, words = 70, []
        for word in text.split(" "):
            draw.text((x, top + 34 * row), word, 0, font)
            words.append(Word(word, 0.95, tuple(map(round, draw.textbbox((x, top + 34 * row), word, font)))))
            x += font.getlength(word + " ")
        lefts, tops, rights, bottoms = zip(*(word.box for word in words), strict=True)
        a, b, c, d = min(lefts), min(tops), max(rights), max(bottoms)
        lines.append(Line(text, 0.95, ((a, b), (c, b), (c, d), (a, d)), tuple(words)))
    image = image.rotate(-degrees, Image.Resampling.BILINEAR, expand=True, fillcolor=255)
    return image, turn_result(result(lines, size, number), degrees, image.size)


def turn_result(page, degrees, new_size):
    def move(x, y):
        return turned(x, y, degrees, (page.width, page.height), new_size)

    def around(box):
        xs, ys = zip(*(move(box[i], box[j]) for i in (0, 2) for j in (1, 3)), strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    lines = tuple(
        replace(
            line,
            quad=tuple(move(*point) for point in line.quad),
            words=tuple(replace(word, box=around(word.box)) for word in line.words),
        )
        for line in page.lines
    )
    rotation = -90 * round(degrees / 90) % 360
    return replace(page, width=new_size[0], height=new_size[1], rotation=rotation, lines=lines)


def export(kind, source, pages, *, name=None, warnings=None, **options):
    """Write one format beside the source, and return its files."""
    fingerprint = Fingerprint("ab" * 32, 1, 1)
    document = Document(1, "job", "done", str(source), name or source.name, "out", fingerprint, 1, None, None)
    warn = ([] if warnings is None else warnings).append
    context = ExportContext(document, lambda: iter(pages), lambda: source, warn, **options)
    made = []
    with ExitStack() as stack:

        def create(part):
            made.append(source.with_name(f"{source.stem}-out{part}{FORMATS[kind].suffix}"))
            return stack.enter_context(made[-1].open("w+b"))

        FORMATS[kind].write(context, create)
    return made


def to_pdf(source, pages, kind="pdf", **options):
    """The exported PDF, once qpdf has found its structure sound."""
    (path,) = export(kind, source, pages, **options)
    qpdf_check(path, options.get("password") or "")
    return path


def qpdf_check(path, password=""):
    require(shutil.which("qpdf"), "qpdf")
    check = subprocess.run(
        ["qpdf", f"--password={password}", "--check", path], capture_output=True, text=True
    )
    assert check.returncode == 0, check.stdout + check.stderr


def poppler(path, *options):
    require(shutil.which("pdftotext"), "pdftotext")
    return subprocess.run(["pdftotext", *options, path, "-"], capture_output=True, check=True).stdout.decode()


def poppler_texts(path, *options):
    return [" ".join(page.split()) for page in poppler(path, *options).split("\f")[:-1]]


def pdfium_texts(path, password=None):
    with closing(pdfium.PdfDocument(path, password)) as pdf:
        return [" ".join(page.get_textpage().get_text_range().split()) for page in pdf]


def pdfium_box(path, word, size):
    """What selecting a word on the first page covers, in pixels of a view of that size."""
    with closing(pdfium.PdfDocument(path)) as pdf:
        page = pdf[0]
        text = page.get_textpage()
        start, count = text.search(word, match_case=True).get_next()
        x, y, points = ctypes.c_int(), ctypes.c_int(), []
        for left, bottom, right, top in map(text.get_charbox, range(start, start + count)):
            for corner in ((left, bottom), (right, top)):
                pdfium.raw.FPDF_PageToDevice(page, 0, 0, *size, 0, *corner, x, y)
                points.append((x.value, y.value))
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def poppler_boxes(path, size, points):
    """Words and their boxes in pixels, on a page that is so many points wide."""
    tree = etree.fromstring(poppler(path, "-bbox", "-cropbox").encode())
    keys = ("xMin", "yMin", "xMax", "yMax")
    return {w.text: [float(w.get(key)) * size[0] / points for key in keys] for w in tree.iter("{*}word")}


def rendered(path, size, index=0):
    with closing(pdfium.PdfDocument(path)) as pdf:
        return render(pdf[index], *size, grey=False)


def verapdf_failures(paths):
    require(shutil.which("verapdf"), "veraPDF")
    command = ["verapdf", "--flavour", "2b", "--format", "text", *paths]
    verdicts = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    assert len(verdicts) >= len(paths)
    return [verdict for verdict in verdicts if not verdict.startswith("PASS")]


def schema(shared, name):
    class Local(etree.Resolver):
        def resolve(self, url, public_id, context):
            if url.endswith("xlink.xsd"):
                return self.resolve_filename(str(shared / "schemas" / "xlink.xsd"), context)
            return None

    parser = etree.XMLParser(no_network=True)
    parser.resolvers.add(Local())
    return etree.XMLSchema(etree.parse(shared / "schemas" / name, parser))
