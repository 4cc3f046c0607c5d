"""The export process's side of `on_demand.Renderer`."""

import io
import itertools
import logging
import posixpath
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO

from pagemill.db import exports, results, revisions
from pagemill.db.database import Store
from pagemill.db.exports import Stored
from pagemill.db.missing_pages import missing_pages
from pagemill.document_structure import NEIGHBOURS, in_document
from pagemill.errors import DocumentError
from pagemill.export.calls import OpenOriginal, Rendered, RenderImage, RenderOutput
from pagemill.export.formats import FORMATS
from pagemill.export.formats.context import ExportContext
from pagemill.export.output_options import OutputOptions
from pagemill.results import Page
from pagemill.settings import Settings
from pagemill.storage.sources import reading_source
from pagemill.volumes.files import VolumeFiles

log = logging.getLogger(__name__)

_JPEG_SIDE = 65_500
_LAST_PAGE = 2**31 - 1


class Rendering:
    def __init__(self, store: Store, settings: Settings, progress: Callable[[], None]) -> None:
        self._store = store
        self._settings = settings
        self._progress = progress

    def handle(self, call: RenderOutput | RenderImage | OpenOriginal) -> bytes | int | Rendered:
        stored = exports.find(self._store, call.document_id)
        stored = replace(stored, password=call.password or stored.password)
        document = stored.document
        if document.state == "new":
            raise DocumentError("not_ready", "The file has not been opened yet.")
        if not document.pages_total:
            raise DocumentError(
                "no_result", f"The file was not read: {document.skip_reason or document.error}"
            )
        if isinstance(call, RenderImage):
            return self._picture(stored, call)
        if isinstance(call, OpenOriginal):
            return self._page_count(stored)
        return self._render(stored, call)

    def _render(self, stored: Stored, call: RenderOutput) -> Rendered:
        pages = partial(self._pages, call.document_id, call.page)
        is_open = stored.document.state == "reading" and not stored.job_is_final
        is_empty = next(pages(), None) is None
        if is_open and (is_empty or call.page is None):
            raise DocumentError("not_ready", "The file is still being read. Ask again when it is done.")
        if is_empty:
            which = "no page" if call.page is None else f"no page {call.page}"
            raise DocumentError("no_such_page", f"The job read {which} of this file.")
        format, stack, opened = FORMATS[call.format], ExitStack(), ExitStack()
        folder, own_name = posixpath.split(stored.document.output_name)
        name = call.name or own_name
        files: dict[str, Path] = {}
        figure_errors: list[DocumentError] = []

        def path_for(ending: str) -> Path:
            files[ending] = call.target.with_name(f"part{ending}") if files else call.target
            return files[ending]

        def create(part: str) -> BinaryIO:
            opened.close()
            return opened.enter_context(path_for(part + format.suffix).open("w+b"))

        def attach(ending: str, content: bytes | Path) -> str:
            if isinstance(content, bytes):
                path_for(ending).write_bytes(content)
            else:
                shutil.copyfile(content, path_for(ending))
            return f"{name}{ending}"

        def source() -> Path:
            try:
                return stack.enter_context(self._source(stored))
            except OSError as error:
                message = f"The original cannot be read: {error.strerror or error}."
                raise DocumentError("source_unreadable", message) from None

        context = ExportContext(
            stored.document,
            # The text of txt owes nothing to other pages.
            pages if call.format == "txt" else in_document(pages, partial(self._around, call)),
            cache(source),
            lambda warning: log.info("Document %d: %s", call.document_id, warning),
            password=stored.password,
            progress=self._progress,
            missing=missing_pages(self._store, stored.document, call.page),
            attach=attach if call.name or format.page_suffix else None,
            lacks_figures=figure_errors.append,
            output_name=lambda: posixpath.join(folder, name),
            reading=partial(revisions.reading, self._store, call.document_id),
            volume=self._volume(stored),
        )
        with stack, opened:
            format.write(OutputOptions.of(stored.request, self._settings).applied(context), create)
        if not files and not format.per_table:
            raise DocumentError("no_result", f"The page failed: {next(pages()).error}")
        return Rendered(files, context.missing, bool(figure_errors), format.pictures)

    def _pages(self, document_id: int, only: int | None) -> Iterator[Page]:
        if only is None:
            for page in results.finished_pages(self._store, document_id):
                self._progress()
                yield page
        elif 1 <= only <= _LAST_PAGE:
            following = results.finished_pages(self._store, document_id, after=only - 1)
            yield from (page for page in itertools.islice(following, 1) if page.number == only)

    def _around(self, call: RenderOutput) -> Iterator[Page]:
        """The pages that regions are judged by. One page's cost must not grow with its document."""
        if call.page is None:
            return self._pages(call.document_id, None)
        first, last = max(1, call.page - NEIGHBOURS), call.page + NEIGHBOURS
        following = results.finished_pages(self._store, call.document_id, after=first - 1)
        return itertools.takewhile(lambda page: page.number <= last, following)

    def _picture(self, stored: Stored, call: RenderImage) -> bytes:
        # Imported here, so that downloads of text do without the decoders.
        from pagemill.documents.reader import PageLoader

        with closing(PageLoader()) as loader:
            if volume := self._volume(stored):
                with volume.open_page(call.number) as (source, number):
                    image = loader.load_colour(source, number)
            else:
                with self._source(stored) as source:
                    image = loader.load_colour(source, call.number, password=stored.password)
        side = min(call.max_side, _JPEG_SIDE)
        image.thumbnail((side, side), reducing_gap=1.5)
        jpeg = io.BytesIO()
        image.save(jpeg, "JPEG", quality=85)
        return jpeg.getvalue()

    def _page_count(self, stored: Stored) -> int:
        from pagemill.documents.reader import count_pages

        if volume := self._volume(stored):
            return volume.page_count()
        with self._source(stored) as source:
            return count_pages(source, stored.password)

    def _volume(self, stored: Stored) -> VolumeFiles | None:
        if not stored.document.volume:
            return None
        return VolumeFiles(self._store, self._settings, stored.document, stored.request.roots, self._progress)

    def _source(self, stored: Stored) -> AbstractContextManager[Path]:
        """The original, which must be the file that was recognised from the block's start to its end."""
        document = stored.document
        assert document.fingerprint is not None
        return reading_source(
            document.location, document.fingerprint, stored.request.roots, self._settings, self._progress
        )
