"""Image files: decode one picture and set it as a viewer shows it."""

import io
from dataclasses import replace
from typing import IO

from PIL import ExifTags, Image, UnidentifiedImageError

from pagemill.documents.embeddable import EmbeddableImage, take
from pagemill.documents.grey import to_one_channel, to_rgb
from pagemill.documents.limits import check_pixels
from pagemill.documents.page import LoadedPage
from pagemill.documents.pixel_array import decoded, to_array
from pagemill.documents.source import Source, damaged
from pagemill.errors import DocumentError
from pagemill.request import ExistingText

# Pillow's own guard refuses an A0 sheet. Ours is check_pixels.
Image.MAX_IMAGE_PIXELS = None

_PILLOW_NAMES = {"pnm": "PPM", "heic": "HEIF"}
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class ImageDocument:
    """A file with one page. Further frames are animation, previews or depth maps."""

    def __init__(self, source: Source, kind: str) -> None:
        self._source = source
        self._kind = kind
        self.page_count = 1
        if kind == "heic":
            _register_heic()
        check_pixels(*self._identify(source.stream()).size)

    def load(self, number: int, existing_text: ExistingText) -> LoadedPage:
        image, dpi = self._decode(number, colour=False)
        return LoadedPage(number, image.width, image.height, dpi, to_array(image))

    def load_colour(self, number: int) -> Image.Image:
        return self._decode(number, colour=True)[0]

    def close(self) -> None:
        """Nothing but the source stays open between pages."""

    def load_scan(self, number: int, *, archival: bool) -> EmbeddableImage:
        stored = self._stored(number)
        scan = take(stored, self._source, archival=archival)
        (width, height), dpi = square_size(stored.size, self._resolution(stored))
        orientation = _orientation(stored)
        shown = (height, width) if orientation > 4 else (width, height)
        return replace(scan, orientation=orientation, shown=shown, dpi=dpi)

    def _decode(self, number: int, *, colour: bool) -> tuple[Image.Image, float | None]:
        stored = self._stored(number)
        image = (to_rgb if colour else to_one_channel)(decoded(stored))
        image, dpi = square_pixels(image, self._resolution(stored))
        turn = _TURNS.get(_orientation(stored))
        return (image if turn is None else image.transpose(turn)), dpi

    def _stored(self, number: int) -> Image.Image:
        if self._kind == "jpeg":
            return open_jpeg(self._source.read(0, self._source.size))
        return self._identify(self._source.stream())

    def _resolution(self, stored: Image.Image) -> tuple[float, float] | None:
        # Pillow makes up 72 dpi for a JPEG whose EXIF block states none.
        invented = self._kind == "jpeg" and not stored.info.get("jfif_unit")
        return None if invented and ExifTags.Base.XResolution not in _exif(stored) else stored.info.get("dpi")

    def _identify(self, stream: IO[bytes]) -> Image.Image:
        name = self._kind.upper()
        try:
            return Image.open(stream, formats=[_PILLOW_NAMES.get(self._kind, name)])
        except UnidentifiedImageError:
            raise damaged(f"The {name} header is damaged or cut short") from None


def open_jpeg(data: bytes) -> Image.Image:
    # The decoder reads a few bytes ahead. With the padding a whole picture that only lacks its
    # end marker decodes, while one that is cut short still fails.
    return Image.open(io.BytesIO(data + bytes(16)), formats=["JPEG"])


def square_pixels(
    image: Image.Image, resolution: tuple[float, float] | None
) -> tuple[Image.Image, float | None]:
    """Stretch the coarser axis, as a fax needs. Returns the dpi too, if it can be believed."""
    size, dpi = square_size(image.size, resolution)
    if size != image.size:
        check_pixels(*size)
        image = (image.convert("L") if image.mode == "1" else image).resize(size, Image.Resampling.BILINEAR)
    return image, dpi


def square_size(
    size: tuple[int, int], resolution: tuple[float, float] | None
) -> tuple[tuple[int, int], float | None]:
    try:
        across, down = map(float, resolution or ())
    except (TypeError, ValueError):
        return size, None
    if not (across > 0 and down > 0 and 0.2 < across / down < 5):
        return size, None
    finer = max(across, down)
    if finer / min(across, down) > 1.01:
        size = (round(size[0] * finer / across), round(size[1] * finer / down))
    # PNG and BMP count pixels per metre, which makes 300 dpi 299.9994.
    return size, (round(finer, 1) if 20 <= finer <= 20_000 else None)


def _orientation(image: Image.Image) -> int:
    stated = _exif(image).get(ExifTags.Base.Orientation)
    return stated if stated in _TURNS else 1


def _exif(image: Image.Image) -> Image.Exif:
    try:
        return image.getexif()
    except (SyntaxError, ValueError, OSError):
        # Broken metadata is no reason to refuse good pixels.
        return Image.Exif()


def _register_heic() -> None:
    try:
        import pi_heif
    except ImportError:
        raise DocumentError(
            "unsupported_format",
            "HEIC needs an optional decoder. Run `pip install 'pagemill[heic]'` on every machine "
            "that reads files, then submit the file again.",
        ) from None
    pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False, decode_threads=1)
