"""Cut figures out of the original's pages."""

import base64
import io
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagemill.errors import DocumentError
from pagemill.export.formats.context import ExportContext
from pagemill.results import Box, Page

if TYPE_CHECKING:
    from PIL.Image import Image

    from pagemill.documents.reader import PageLoader

_LONGEST_SIDE = 2400
_DRAWING_COLOURS = 16


@dataclass(frozen=True)
class EncodedFigure:
    suffix: str
    media_type: str
    content: bytes

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}"


class FigureCropper:
    """Opens the original at the first figure, so a document without figures does not need it."""

    def __init__(self, context: ExportContext) -> None:
        self._context = context
        self._loader: PageLoader | None = None
        self._loaded: tuple[int, Image] | None = None
        self._is_away = False

    def close(self) -> None:
        if self._loader:
            self._loader.close()

    def crop(self, page: Page, box: Box) -> EncodedFigure | None:
        """Upright. None if the original cannot be read, which the context is told."""
        if (image := self._page_image(page.number)) is None:
            return None
        from PIL import ImageOps

        left, top, right, bottom = (round(n * image.width / page.width) for n in box)
        left, top = max(0, min(left, image.width - 1)), max(0, min(top, image.height - 1))
        right, bottom = max(left + 1, min(right, image.width)), max(top + 1, min(bottom, image.height))
        figure = image.crop((left, top, right, bottom)).rotate(-page.rotation, expand=True)
        self._context.progress()
        return _encoded(ImageOps.mirror(figure) if "mirrored" in page.flags else figure)

    def _page_image(self, number: int) -> "Image | None":
        if self._is_away:
            return None
        if self._loaded is None or self._loaded[0] != number:
            # Imported here, so that text alone does without the decoders.
            from pagemill.documents.reader import PageLoader

            self._loader = self._loader or PageLoader()
            self._loaded = None
            source = None
            try:
                with self._context.open_page(number) as (source, in_file):
                    image = self._loader.load_colour(source, in_file, password=self._context.password)
            except DocumentError as error:
                self._is_away = source is None and not self._context.volume
                self._context.lacks_figures(error)
                return None
            self._loaded = number, image
        return self._loaded[1]


def _encoded(figure: "Image") -> EncodedFigure:
    """PNG for a drawing, which has few colours or is mostly white, and JPEG for the rest."""
    white = figure.convert("L").histogram()[255]
    is_drawing = figure.getcolors(_DRAWING_COLOURS) or 2 * white > figure.width * figure.height
    figure.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    content = io.BytesIO()
    if is_drawing:
        figure.save(content, "PNG")
        return EncodedFigure(".png", "image/png", content.getvalue())
    figure.save(content, "JPEG", quality=90)
    return EncodedFigure(".jpg", "image/jpeg", content.getvalue())
