"""The few keys of a PDF that pdfium's API does not expose, read with pikepdf."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pikepdf

from pagemill.documents.pdf_unread import unread_parts
from pagemill.documents.source import Source

_MAX_DEPTH = 64
_FAX_COLUMNS = 1728
_PLAIN_SPACES = ("/DeviceGray", "/DeviceRGB", "/ICCBased", "/CalGray", "/CalRGB")


@dataclass(frozen=True, slots=True)
class Group4:
    """An image of `length` bytes in CCITT Group 4, with no padding between its rows."""

    length: int
    columns: int
    is_inverted: bool


@dataclass(frozen=True, slots=True)
class PageKeys:
    """The defaults are safe for a page that only pdfium can parse."""

    user_unit: float = 1.0
    # Every image shows its samples as they are stored: no mask, /Decode, layer or special colours.
    plain_images: bool = False
    # A mask may be finer than its image, and holds the print in a mixed-raster scan.
    masked_images: bool = False
    lacks_content: bool = False
    # The page's only image, if it is stored so.
    group4: Group4 | None = None


class KeyReader:
    """Opens the file on first use, and again after `close`."""

    def __init__(self, source: Source, password: str | None) -> None:
        self._source = source
        self._password = password or ""
        self._pdf: pikepdf.Pdf | None = None
        self._unreadable = False

    def page(self, number: int) -> PageKeys:
        if self._unreadable:
            return PageKeys()
        try:
            return _read(*_find(self._opened().Root.Pages, number - 1))
        except Exception:
            # pdfium forgives more than qpdf does, and it alone decides whether a page is damaged.
            self._unreadable = self._pdf is None
            return PageKeys()

    def unread_parts(self) -> tuple[str, ...]:
        found: list[str] = []
        # As for a page, pdfium alone decides whether the file is damaged.
        with suppress(Exception):
            found.extend(unread_parts(self._opened()))
        return tuple(found)

    def close(self) -> None:
        if self._pdf is not None:
            self._pdf.close()
            self._pdf = None

    def _opened(self) -> pikepdf.Pdf:
        if self._pdf is None:
            try:
                self._pdf = self._open(self._password.encode())
            except pikepdf.PasswordError:
                # Encryption older than AES-256 takes one byte a character.
                self._pdf = self._open(self._password.encode("latin-1"))
        return self._pdf

    def _open(self, password: bytes) -> pikepdf.Pdf:
        return pikepdf.open(
            self._source.stream(),
            password=password,
            inherit_page_attributes=False,
            access_mode=pikepdf.AccessMode.stream,
        )


def _find(node: Any, index: int) -> tuple[Any, Any]:
    """A page and its resources. `Pdf.pages` would parse every page of the file first."""
    resources = None
    for _ in range(_MAX_DEPTH):
        resources = node.get("/Resources", resources)
        if "/Kids" not in node:
            return node, resources
        kids = node.Kids
        if len(kids) == node.Count and "/Kids" not in kids[index]:
            node, index = kids[index], 0
            continue
        for node in kids:
            count = int(node.Count) if "/Kids" in node else 1
            if index < count:
                break
            index -= count
    raise LookupError("the page tree has a loop")


def _read(page: Any, resources: Any) -> PageKeys:
    unit = float(page.get("/UserUnit", 1))
    objects = list(resources.get("/XObject", {}).values()) if resources is not None else []
    # A file that shares one list of all its images among its pages would be parsed whole.
    images = [item for item in objects[:16] if item is not None and item.get("/Subtype") == "/Image"]
    contents = page.get("/Contents")
    return PageKeys(
        user_unit=unit if 0 < unit <= 75_000 else 1.0,
        plain_images=0 < len(objects) <= 16 and bool(images) and all(map(_is_plain, images)),
        masked_images=any("/Mask" in image or "/SMask" in image for image in _nested(objects)),
        lacks_content=isinstance(contents, pikepdf.Stream) and _is_unreadable(contents),
        group4=_group4(images[0]) if len(objects) == len(images) == 1 else None,
    )


def _group4(image: Any) -> Group4 | None:
    name, parameters = (_sole(image.get(key)) for key in ("/Filter", "/DecodeParms"))
    if name != "/CCITTFaxDecode" or not isinstance(parameters, pikepdf.Dictionary):
        return None
    if parameters.get("/K") != -1 or parameters.get("/EncodedByteAlign") or parameters.get("/EndOfLine"):
        return None
    columns: Any = parameters.get("/Columns", _FAX_COLUMNS)
    return Group4(image.get("/Length"), columns, bool(parameters.get("/BlackIs1")))


def _sole(value: Any) -> Any:
    """An array of one entry stands for that entry."""
    return value[0] if isinstance(value, pikepdf.Array) and len(value) == 1 else value


def _nested(objects: list[Any], depth: int = 2) -> Iterator[Any]:
    """The first images and forms of a list, and those that the forms draw."""
    for item in objects[:16]:
        if isinstance(item, pikepdf.Stream):
            yield item
            if depth and "/Resources" in item:
                yield from _nested(list(item.Resources.get("/XObject", {}).values()), depth - 1)


def _is_plain(image: Any) -> bool:
    space, parameters = image.get("/ColorSpace"), image.get("/DecodeParms")
    of_filters = parameters if isinstance(parameters, pikepdf.Array) else [parameters]
    family = space[0] if isinstance(space, pikepdf.Array) else space
    return (
        family in _PLAIN_SPACES
        and not any(image.get(key) is not None for key in ("/Mask", "/SMask", "/OC"))
        and not image.get("/ImageMask", False)
        and not image.get("/SMaskInData", 0)
        and list(image.get("/Decode", [])) in ([], [0, 1], [0, 1] * 3)
        and not any(isinstance(own, pikepdf.Dictionary) and "/ColorTransform" in own for own in of_filters)
    )


def _is_unreadable(stream: pikepdf.Stream) -> bool:
    try:
        stream.get_stream_buffer()
    except pikepdf.PikepdfError:
        return True
    return False
