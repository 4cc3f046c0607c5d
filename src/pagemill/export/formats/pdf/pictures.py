"""An image file or a volume as a PDF without text.

pikepdf holds new streams in memory until it saves, so the pictures are first written here, one by one.
"""

import hashlib
import math
import re
import zlib
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from pikepdf import Matrix

from pagemill.documents.embeddable import EmbeddableImage, Layer, Piece
from pagemill.documents.reader import PageLoader
from pagemill.errors import DocumentError
from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.typography import ASSUMED_DPI

_A4 = (595.276, 841.89)
# The sides that a page may have, in its own units.
_SHORTEST, _LONGEST = 3, 14_400
_SPACES = {1: "/DeviceGray", 3: "/DeviceRGB", 4: "/DeviceCMYK"}
# Within the unit square, by EXIF orientation.
_TURNS = {
    2: Matrix(-1, 0, 0, 1, 1, 0),
    3: Matrix(-1, 0, 0, -1, 1, 1),
    4: Matrix(1, 0, 0, -1, 0, 1),
    5: Matrix(0, -1, -1, 0, 1, 1),
    6: Matrix(0, -1, 1, 0, 0, 1),
    7: Matrix(0, 1, 1, 0, 0, 0),
    8: Matrix(0, 1, -1, 0, 1, 0),
}
# A page that was beyond the decoder when it was read would be so again, and might end this process.
_UNDECODABLE = re.compile(r"\b(damaged|too_large|unsupported_format|crash|hang|out_of_memory): ")
_OUT_OF_REACH = ("source_changed", "source_unreadable", "not_allowed")


def write_pictures(context: ExportContext, count: int, file: BinaryIO, *, archival: bool) -> None:
    errors = {page.number: page.error for page in context.pages() if page.error}
    lost = {number for number, error in errors.items() if _UNDECODABLE.search(error)}
    writer = _Writer(file)
    size = _A4
    notes: dict[str, None] = {}
    with closing(PageLoader()) as loader:
        for number in range(1, count + 1):
            context.progress()
            try:
                scan, layers = (None, []) if number in lost else _picture(context, loader, number, archival)
            except DocumentError as error:
                # An empty page must not take the place of one that an earlier export had.
                if error.code in _OUT_OF_REACH and number not in errors:
                    raise
                scan, layers = None, []
            if scan is None:
                lost.add(number)
            else:
                size = (scan.shown[0] * 72 / (dpi := scan.dpi or ASSUMED_DPI), scan.shown[1] * 72 / dpi)
                notes |= dict.fromkeys(scan.losses)
            writer.add_page(size, layers)
    writer.finish()
    if lost:
        listed = ", ".join(map(str, sorted(lost)[:20])) + " and more" * (len(lost) > 20)
        notes[f"An empty page stands for each picture that could not be read: {listed}."] = None
    for note in notes:
        context.warn(note)


def _picture(
    context: ExportContext, loader: PageLoader, number: int, archival: bool
) -> tuple[EmbeddableImage, list[Layer]]:
    with context.open_page(number) as (source, in_file):
        scan = loader.load_scan(source, in_file, archival=archival)
        layers = [Layer(scan)]
        if context.is_compact and scan.codec != "g4":
            layers = min(layers, _access_layers(loader, source, in_file) or layers, key=_size)
    return scan, layers


def _access_layers(loader: PageLoader, source: Path, number: int) -> list[Layer] | None:
    # Imported here, so that other PDFs do without OpenCV.
    from pagemill.export.formats.pdf.access_image import access_layers

    try:
        return access_layers(loader.load_colour(source, number))
    except DocumentError:
        return None


def _size(layers: Sequence[Layer]) -> int:
    return sum(layer.size for layer in layers)


class _Writer:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._offsets: dict[int, int] = {}
        self._last = 2
        self._pages: list[int] = []
        self._profiles: dict[bytes, int] = {}
        file.write(b"%PDF-1.6\n%\xe2\xe3\xcf\xd3\n")

    def add_page(self, size: tuple[float, float], layers: Sequence[Layer]) -> None:
        unit = math.ceil(max(size) / _LONGEST)
        width, height = (max(side / unit, _SHORTEST) for side in size)
        content: list[str] = []
        names: list[str] = []
        for scan, (left, top, right, bottom) in ((layer.image, layer.area) for layer in layers):
            area = Matrix(right - left, 0, 0, bottom - top, left, 1 - bottom)
            whole = _TURNS.get(scan.orientation, Matrix()) @ area @ Matrix().scaled(width, height)
            if scan.ground != 255:
                content.append(f"q {scan.ground / 255:.3f} g 0 0 {width:.4f} {height:.4f} re f Q\n")
            for index, piece in enumerate(scan.pieces, len(names)):
                below = scan.height - piece.top - piece.height
                part = Matrix(piece.width, 0, 0, piece.height, piece.left, below)
                placed = part @ Matrix().scaled(1 / scan.width, 1 / scan.height) @ whole
                content.append(f"q {' '.join(f'{n:.4f}' for n in placed.shorthand)} cm /Im{index} Do Q\n")
                names.append(f"/Im{index} {self._image(scan, piece)} 0 R")
        drawing = self._add("/Filter /FlateDecode", zlib.compress("".join(content).encode()))
        page = (
            f"/Type /Page /Parent 2 0 R /MediaBox [0 0 {width:.4f} {height:.4f}] /Contents {drawing} 0 R "
            f"/Resources << /XObject << {' '.join(names)} >> >>" + f" /UserUnit {unit}" * (unit > 1)
        )
        self._pages.append(self._add(page))

    def finish(self) -> None:
        kids = " ".join(f"{page} 0 R" for page in self._pages)
        self._add("/Type /Catalog /Pages 2 0 R", number=1)
        self._add(f"/Type /Pages /Count {len(self._pages)} /Kids [{kids}]", number=2)
        start, count = self._file.tell(), self._last + 1
        rows = "".join(f"{self._offsets[number]:010d} 00000 n \n" for number in range(1, count))
        trailer = f"trailer\n<< /Size {count} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF\n"
        self._file.write(f"xref\n0 {count}\n0000000000 65535 f \n{rows}{trailer}".encode())
        self._file.flush()

    def _image(self, scan: EmbeddableImage, piece: Piece) -> int:
        keys = f"/Type /XObject /Subtype /Image /Width {piece.width} /Height {piece.height}"
        if scan.alpha is not None:
            mask = f"{keys} /ColorSpace /DeviceGray /BitsPerComponent 8 /Filter /FlateDecode"
            keys += f" /SMask {self._add(mask, scan.alpha)} 0 R"
        keys += f" /ColorSpace {self._space(scan)}"
        if scan.codec != "jpeg2000":
            keys += f" /BitsPerComponent {scan.bits}"
        if scan.is_inverted and scan.codec != "g4":
            keys += f" /Decode [{'1 0 ' * scan.channels}]"
        black = "true" if scan.is_inverted else "false"
        filters = {
            "jpeg": "/DCTDecode",
            "jpeg2000": "/JPXDecode",
            "deflate": "/FlateDecode",
            "g4": "/CCITTFaxDecode /DecodeParms "
            f"<< /K -1 /Columns {piece.width} /Rows {piece.height} /BlackIs1 {black} >>",
            "png": "/FlateDecode /DecodeParms << /Predictor 15 "
            f"/Colors {scan.channels} /BitsPerComponent {scan.bits} /Columns {piece.width} >>",
        }
        return self._add(f"{keys} /Filter {filters[scan.codec]}", piece.data)

    def _space(self, scan: EmbeddableImage) -> str:
        channels = 3 if scan.palette else scan.channels
        space = _SPACES[channels]
        if scan.profile:
            key = hashlib.sha256(scan.profile).digest()
            if key not in self._profiles:
                keys = f"/N {channels} /Filter /FlateDecode"
                self._profiles[key] = self._add(keys, zlib.compress(scan.profile))
            space = f"[/ICCBased {self._profiles[key]} 0 R]"
        if scan.palette:
            return f"[/Indexed {space} {len(scan.palette) // 3 - 1} <{scan.palette.hex()}>]"
        return space

    def _add(self, keys: str, data: bytes | None = None, number: int = 0) -> int:
        if not number:
            number = self._last = self._last + 1
        self._offsets[number] = self._file.tell()
        if data is None:
            self._file.write(f"{number} 0 obj\n<< {keys} >>\nendobj\n".encode())
        else:
            head = f"{number} 0 obj\n<< {keys} /Length {len(data)} >>\nstream\n".encode()
            self._file.writelines((head, data, b"\nendstream\nendobj\n"))
        return number
