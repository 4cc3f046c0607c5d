"""Write the files of a multipart request straight to storage, as they arrive."""

import base64
import hashlib
import os
import re
import secrets
import time
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Any

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from pagemill import storage
from pagemill.db import uploads
from pagemill.db.database import Store
from pagemill.documents.limits import MAX_PAGES
from pagemill.errors import PagemillError, UsageError
from pagemill.jobs.control import sweep_uploads
from pagemill.jobs.submit import Received, TooLargeError, check_source_count
from pagemill.output_names import fold
from pagemill.request import MAX_REQUEST_BYTES, parse_object
from pagemill.settings import Settings

# An upload that nobody has renewed for this long has died with its server.
_LEASE_SECONDS = 900
_MAX_NAME_BYTES = 200
_MAX_DEPTH = 16
_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"|?*]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com[0-9]|lpt[0-9]) *(\.|$)", re.IGNORECASE)


def safe_path(filename: str) -> list[str]:
    """The parts of a path that every file system takes. One that tries to lead elsewhere keeps its last."""
    parts = re.split(r"[/\\]", filename)
    if len(parts) > _MAX_DEPTH or any(part in ("", ".", "..") or part.endswith(":") for part in parts):
        parts = parts[-1:]
    return [_safe_name(part) for part in parts]


def _safe_name(name: str) -> str:
    name = _UNSAFE.sub("_", name).rstrip(". ") or "upload"
    stem, extension = os.path.splitext(f"_{name}" if _DEVICE.match(name) else name)
    extension = extension[:12]
    return stem.encode()[: _MAX_NAME_BYTES - len(extension.encode())].decode(errors="ignore") + extension


class UploadForm:
    """Feed it the body, then call `finish`, and always `close`. These block, so call them in a thread."""

    def __init__(self, store: Store, settings: Settings, boundary: bytes) -> None:
        self._store = store
        self._settings = settings
        self._upload: uploads.Upload | None = None
        self._renewed_at = time.monotonic()
        self._fields: list[tuple[str, bytearray]] = []
        self._field_bytes = 0
        self._file_count = 0
        self._sources: list[str] = []
        # Each source has a numbered folder to itself, so that files of the same name can come together.
        self._tree = ""
        self._is_file_in_tree: dict[str, bool] = {}
        self._digest = hashlib.sha256()
        self._content = hashlib.sha256()
        self._header = [b"", b""]
        self._disposition = b""
        self._file: Any = None
        self._open = ExitStack()
        self._ended = False
        callbacks: Any = {
            "on_header_field": lambda data, start, end: self._add_to_header(0, data[start:end]),
            "on_header_value": lambda data, start, end: self._add_to_header(1, data[start:end]),
            "on_header_end": self._end_header,
            "on_headers_finished": self._begin_part,
            "on_part_data": lambda data, start, end: self._write(data[start:end]),
            "on_part_end": self._end_part,
            "on_end": lambda: setattr(self, "_ended", True),
        }
        try:
            self._parser = MultipartParser(boundary, callbacks)
        except FormParserError:
            raise UsageError("The multipart boundary is not valid.") from None

    def feed(self, data: bytes) -> None:
        try:
            self._parser.write(data)
        except FormParserError as error:
            raise UsageError(f"The body is not valid multipart/form-data: {error}.") from None
        if self._upload and time.monotonic() - self._renewed_at > _LEASE_SECONDS / 10:
            uploads.renew(self._store, self._upload, _LEASE_SECONDS)
            self._renewed_at = time.monotonic()

    def finish(self) -> tuple[dict[str, Any], Received | None]:
        """The job request's fields, and the files."""
        if not self._ended:
            raise UsageError("The multipart body ends before its closing boundary.")
        fields: dict[str, Any] = {}
        lists: dict[str, list[str]] = {}
        for name, raw in self._fields:
            text = _decode(bytes(raw))
            if name == "job":
                fields |= parse_object(text)
            elif not text:
                continue  # A browser sends the inputs that were left empty too.
            elif name == "labels":
                fields[name] = parse_object(text, "labels")
            elif name in ("sources", "formats"):
                lists.setdefault(name, []).extend(
                    text.replace(",", " ").split() if name == "formats" else [text]
                )
            else:
                fields[name] = text
        if self._upload is None:
            return fields | lists, None
        return fields | lists, Received(self._upload, tuple(self._sources), self._digest.hexdigest())

    def close(self, *, keep: bool) -> None:
        """What cannot be removed now is swept up by a coordinator."""
        with suppress(OSError, PagemillError):
            # As after an error, so that a file that was cut short is dropped rather than completed.
            self._open.__exit__(EOFError, EOFError(), None)
        if self._upload and not keep:
            with suppress(PagemillError):
                uploads.release(self._store, self._upload)
                sweep_uploads(self._store, self._settings)

    def _add_to_header(self, index: int, data: bytes) -> None:
        self._header[index] += data

    def _end_header(self) -> None:
        if self._header[0].lower() == b"content-disposition":
            self._disposition = self._header[1]
        self._header = [b"", b""]

    def _begin_part(self) -> None:
        options = parse_options_header(self._disposition)[1]
        self._disposition = b""
        name, filename = _decode(options.get(b"name", b"")), options.get(b"filename")
        if name == "files" and filename:
            self._begin_file(safe_path(_file_name(filename)))
        elif name != "job" and filename:
            raise UsageError(f"Send files in the form field `files`, not in {name!r}.")
        else:
            self._count_field_bytes(100 + len(name))
            self._fields.append((name, bytearray()))

    @cached_property
    def _is_for_volumes(self) -> bool:
        """By the fields before the first file. A folder of pages then counts as one source."""
        sent = {name: _decode(bytes(raw)) for name, raw in self._fields}
        return sent.get("volumes") == "true" or parse_object(sent.get("job", "{}")).get("volumes") is True

    def _begin_file(self, parts: list[str]) -> None:
        self._file_count += 1
        if not self._is_for_volumes:
            check_source_count(self._file_count, self._settings)
        elif self._file_count > MAX_PAGES:
            raise TooLargeError(f"An upload of volumes may have {MAX_PAGES:,} files. Split it.")
        if self._upload is None:
            upload_id = secrets.token_hex(12)
            upload = uploads.Upload(upload_id, storage.upload_folder(self._settings, upload_id))
            uploads.begin(self._store, upload, _LEASE_SECONDS)
            self._upload = upload
        *folders, path = (fold("/".join(parts[: depth + 1])) for depth in range(len(parts)))
        known = self._is_file_in_tree
        if parts[0] != self._tree or path in known or any(known.get(folder) for folder in folders):
            check_source_count(len(self._sources) + 1, self._settings)
            self._tree = parts[0]
            known.clear()
            self._sources.append(f"{self._upload.folder}/{len(self._sources) + 1}/{parts[0]}")
        known |= dict.fromkeys(folders, False) | {path: True}
        self._content = hashlib.sha256("/".join(parts).encode() + b"\0")
        location = "/".join([self._sources[-1], *parts[1:]])
        self._file = self._open.enter_context(storage.open_write(location, self._settings))

    def _write(self, data: bytes) -> None:
        if self._file is None:
            self._count_field_bytes(len(data))
            self._fields[-1][1].extend(data)
        else:
            self._content.update(data)
            self._file.write(data)

    def _count_field_bytes(self, count: int) -> None:
        self._field_bytes += count
        if self._field_bytes > MAX_REQUEST_BYTES:
            raise TooLargeError("The form's fields are too long. Give each part of `files` a file name.")

    def _end_part(self) -> None:
        if self._file is not None:
            self._file = None
            self._open.close()
            self._digest.update(self._content.digest())


def _decode(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


def _file_name(raw: bytes) -> str:
    """.NET writes a name that is not ASCII as a MIME encoded word."""
    name = _decode(raw)
    if word := re.fullmatch(r"=\?utf-8\?B\?([A-Za-z0-9+/=]+)\?=", name, re.IGNORECASE):
        with suppress(ValueError):
            return base64.b64decode(word[1]).decode()
    return name
