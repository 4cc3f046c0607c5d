"""Write each page's ALTO file and, where a link would not do, copy its image. The METS file comes last."""

import hashlib
import io
import os
import posixpath
import re
from dataclasses import replace

from pagemill.errors import DocumentError
from pagemill.export.formats import FORMATS, Create, page_part
from pagemill.export.formats.alto import write_page_alto
from pagemill.export.formats.contents import contents
from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.elements import attribution_of
from pagemill.export.formats.mets.delivered import DeliveredCopy
from pagemill.export.formats.mets.document import new_mets
from pagemill.export.formats.mets.parts import LinkedFile, MetsPage
from pagemill.storage.locations import is_url, parent, split_archive
from pagemill.volumes.files import PageFile

_EXTENSION = re.compile(r"\.[a-z0-9]{1,4}")


def write_mets(context: ExportContext, create: Create) -> None:
    attach, delivered = context.attach, _delivered(context)
    assert attach is not None
    found = contents(context.pages())
    images: dict[str, LinkedFile] = {}

    def with_image(number: int) -> MetsPage:
        file = context.page_file(number)
        if file.name not in images:
            path = file.name if delivered else _image_path(context, file, number)
            images[file.name] = LinkedFile(path, file.media_type, file.size, file.sha256)
        return MetsPage(number, file, images[file.name])

    pages = []
    for page in context.pages():
        entry, text = with_image(page.number), io.BytesIO()
        image = replace(entry.original, path=posixpath.basename(entry.image.path))
        write_page_alto(context, text, page, found.printed_numbers, image)
        content = text.getvalue()
        name = attach(page_part(page.number) + FORMATS["mets"].page_suffix, content)
        alto = LinkedFile(name, "application/alto+xml", len(content), hashlib.sha256(content).hexdigest())
        pages.append(replace(entry, alto=alto, reader=attribution_of(page)))
    pages += map(with_image, context.missing.unread)
    pages.sort(key=lambda page: page.number)
    missing = context.missing.describe() if context.missing else None
    create("").write(delivered.with_text(pages, missing) if delivered else new_mets(context, pages, found))


def _delivered(context: ExportContext) -> DeliveredCopy | None:
    if not (context.volume and (mets := context.volume.mets())):
        return None
    copy = DeliveredCopy(context.volume.read_mets(mets), mets.name)
    if copy.has_relative_links and parent(context.document.location_of(mets.name)) != context.folder:
        context.warn(
            f"The METS output is a copy of {mets.name} with its links as they were. "
            "To follow them, put it and its ALTO files beside that file."
        )
    return copy


def _image_path(context: ExportContext, file: PageFile, number: int) -> str:
    document = context.document
    location = document.location_of(file.name) if context.volume else document.location
    link = _relative_path(location, context.folder) if context.folder else None
    if link and context.mets_images == "link":
        return link
    if not (file.sha256 and context.attach):
        return link or file.name
    extension = posixpath.splitext(file.name)[1].lower()
    ending = f"{page_part(number)}.image{extension if _EXTENSION.fullmatch(extension) else ''}"
    try:
        with context.open_page(number) as (path, _):
            return context.attach(ending, path)
    except DocumentError as error:
        context.lacks_figures(error)
    # An earlier export may have left the copy.
    return posixpath.basename(context.output_name()) + ending


def _relative_path(location: str, folder: str) -> str | None:
    """None if none leads there: into a ZIP file, or to another bucket or drive."""
    if split_archive(location)[1] or is_url(location) != is_url(folder):
        return None
    if is_url(folder):
        is_same_bucket = location.split("/")[2] == folder.split("/")[2]
        return posixpath.relpath(location[4:], folder[4:]) if is_same_bucket else None
    try:
        return os.path.relpath(location, os.path.realpath(folder)).replace(os.sep, "/")
    except ValueError:
        return None
