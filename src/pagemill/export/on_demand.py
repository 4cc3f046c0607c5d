"""Make one output, or one page's picture, when somebody asks for it.

The work is done in child processes, so the caller loads no decoder and survives whatever a file does to one.
"""

import queue
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pagemill.errors import DocumentError, UsageError
from pagemill.export.calls import OpenOriginal, Rendered, RenderImage, RenderOutput
from pagemill.export.formats import FORMATS
from pagemill.processes import targets
from pagemill.processes.sandbox import ChildFailedError, Sandbox, SandboxClosedError
from pagemill.settings import Settings

_CHILDREN = 3


class Renderer:
    """Safe to share among threads; callers beyond the few children wait their turn.

    Calls raise NotFoundError for an unknown document, UsageError for a wrong argument, and DocumentError
    when the output cannot be made. Its code is `not_ready` while the pages are still being read.
    """

    def __init__(self, settings: Settings) -> None:
        self._children = [Sandbox(targets.EXPORTER, settings) for _ in range(_CHILDREN)]
        # Last in, first out: a second child starts only when two calls overlap.
        self._idle: queue.LifoQueue[Sandbox] = queue.LifoQueue()
        for child in self._children:
            self._idle.put(child)

    @contextmanager
    def render(
        self,
        document_id: int,
        format: str,
        page: int | None = None,
        name: str | None = None,
        *,
        password: str | None = None,
    ) -> Iterator[Rendered]:
        """Temporary files with the whole document or, given `page`, that page's result alone.

        `name` is what they will be called before their endings. Without it, no file refers to another.
        """
        if format not in FORMATS:
            raise UsageError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
        if page is None and FORMATS[format].per_page:
            raise UsageError(f"The format {format} has one file for each page. Say which with `page`.")
        with tempfile.TemporaryDirectory(prefix="pagemill-", ignore_cleanup_errors=True) as folder:
            target = Path(folder) / f"result{FORMATS[format].suffix}"
            yield self._call(RenderOutput(document_id, format, page, target, name, password))

    def page_image(self, document_id: int, number: int, max_side: int, password: str | None = None) -> bytes:
        """A JPEG of the page as a viewer shows it, never enlarged."""
        if max_side < 1:
            raise UsageError("A picture's longer side must be at least 1 pixel.")
        jpeg: bytes = self._call(RenderImage(document_id, number, max_side, password))
        return jpeg

    def open_original(self, document_id: int, password: str | None) -> None:
        """Raises DocumentError if it cannot be opened, as with `password_required` or `password_wrong`."""
        self._call(OpenOriginal(document_id, password))

    def close(self) -> None:
        for child in self._children:
            child.close()

    def _call(self, request: RenderOutput | RenderImage | OpenOriginal) -> Any:
        child = self._idle.get()
        try:
            return child.call(request)
        except ChildFailedError as error:
            raise DocumentError(error.code, f"The output could not be made: {error.message}.") from None
        except SandboxClosedError:
            raise DocumentError("stopping", "The server is stopping. Ask again later.") from None
        except OSError as error:
            reason = error.strerror or error
            raise DocumentError(
                "source_unreadable", f"The original cannot be read, or the output not written: {reason}."
            ) from None
        finally:
            self._idle.put(child)
