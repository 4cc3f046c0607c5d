"""Page images that any browser shows, as files beside an output."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pagemill.documents.sniff import HEAD_BYTES, sniff
from pagemill.errors import DocumentError
from pagemill.export.formats import page_part
from pagemill.export.formats.context import ExportContext
from pagemill.results import Page

if TYPE_CHECKING:
    from pagemill.documents.reader import PageLoader

_LONGEST_SIDE = 8000


@dataclass(frozen=True)
class WebImage:
    """`ending` follows the outputs' name."""

    ending: str
    media_type: str
    size: tuple[int, int]


class WebImages:
    """A JPEG or PNG file is copied. Any other page is decoded, and saved as a JPEG."""

    def __init__(self, context: ExportContext) -> None:
        self._context = context
        self._loader: PageLoader | None = None
        self._is_away = False

    def close(self) -> None:
        if self._loader:
            self._loader.close()

    def add(self, page: Page) -> WebImage:
        """Without `attach` or the original it is only named. An earlier export may have left the file."""
        context, size = self._context, (page.width, page.height)
        is_png = context.page_file(page.number).media_type == "image/png"
        kind, extension = ("png", "png") if is_png else ("jpeg", "jpg")
        ending = f"{page_part(page.number)}.iiif.{extension}"
        if context.attach and not self._is_away:
            try:
                with context.open_page(page.number) as (path, number):
                    with path.open("rb") as file:
                        is_ready = number == 1 and sniff(file.read(HEAD_BYTES)) == kind
                    content, size = (path, size) if is_ready else self._encoded(path, number, kind)
                    context.attach(ending, content)
            except DocumentError as error:
                self._is_away = not context.volume and error.code.startswith("source_")
                context.lacks_figures(error)
            context.progress()
        return WebImage(ending, f"image/{kind}", size)

    def _encoded(self, path: Path, number: int, kind: str) -> tuple[bytes, tuple[int, int]]:
        # Imported here, so that copying does without the decoders.
        from pagemill.documents.reader import PageLoader

        self._loader = self._loader or PageLoader()
        image = self._loader.load_colour(path, number, password=self._context.password)
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        content = io.BytesIO()
        image.save(content, kind, quality=85)
        return content.getvalue(), image.size
