"""Make a volume of each folder that directly holds page images, in a tree or in a ZIP file."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from pagemill.db.documents import Found
from pagemill.db.members import Delivery
from pagemill.documents import sniff
from pagemill.errors import DocumentError
from pagemill.settings import Settings
from pagemill.storage.archives import open_archive
from pagemill.storage.files import read_head
from pagemill.storage.locations import is_archive_name, parent, split_archive
from pagemill.volumes.checksums import is_checksum_file

_PASSED_OVER = (sniff.SIDECAR, sniff.SYSTEM_FILE, sniff.RESOURCE_FILE)
_UNREAD = (sniff.UNSUPPORTED, sniff.EMPTY)
_LEFTOVER = re.compile(r".*(\.(bak|old|orig|part|partial|tmp|crdownload)|~)", re.IGNORECASE | re.DOTALL)
# Where a Synology server keeps its thumbnails.
_THUMBNAILS = "@eaDir"
# A folder with more files of checksums and XML than this has some for each of many volumes.
_SHARED_PAPERWORK = 16


def is_archive(file: Found) -> bool:
    is_document = not (file.skip_reason or file.error or file.volume)
    return is_document and is_archive_name(file.location) and not split_archive(file.location)[1]


def is_paperwork(name: str) -> bool:
    """Whether it may hold a volume's checksums or its order."""
    return not _name(name).startswith(".") and (
        is_checksum_file(name) or name.lower().endswith((".xml", ".mets"))
    )


class Grouping:
    """Takes folders from the top down. `top_name` names the volume of the images directly in the top one."""

    def __init__(self, top_name: str, settings: Settings) -> None:
        self._top_name = top_name or "volume"
        self._settings = settings
        # By folder, for those above the current one.
        self._paperwork: dict[str, list[str]] = {}

    def documents(self, files: Iterable[Found]) -> Iterator[Found]:
        """`files` must have those of each folder together."""
        for folder, listed in groupby(files, lambda file: posixpath.dirname(file.path)):
            yield from self.folder(folder, list(listed))

    def note(self, folder: str, paths: Iterable[str]) -> None:
        """Of a folder's files, for the volumes below it."""
        self._paperwork = {above: self._paperwork.get(above, []) for above in _ancestors(folder)}
        self._paperwork[folder] = [_name(path) for path in paths if is_paperwork(path)]

    def folder(self, folder: str, files: Sequence[Found]) -> list[Found]:
        """Its volume, if it has one, after the files that are no part of that."""
        if _THUMBNAILS in folder.split("/"):
            return [Found(file.location, file.path, "", skip_reason=sniff.SYSTEM_FILE) for file in files]
        self.note(folder, (file.path for file in files))
        images: list[Found] = []
        sidecars: list[Found] = []
        others: list[Found] = []
        for file in files:
            is_hidden = _name(file.path).startswith(".") and not (file.skip_reason or file.error)
            if file.skip_reason in (*_PASSED_OVER, *_UNREAD) or (is_hidden and self._is_image(file)):
                sidecars.append(file)
            elif _LEFTOVER.fullmatch(file.path) and self._is_image(file):
                sidecars.append(replace(file, skip_reason=sniff.UNSUPPORTED))
            else:
                (images if self._is_image(file) else others).append(file)
        if not images:
            return list(files)
        unread = [file for file in sidecars if file.skip_reason in _UNREAD and not is_paperwork(file.path)]
        names = ([_name(file.path) for file in part] for part in (images, sidecars, unread))
        delivery = Delivery(*names)
        delivery = replace(delivery, above=list(self._above(folder)))
        location = parent(images[0].location)
        return [*others, Found(location, folder or self._top_name, "", volume="folder", delivery=delivery)]

    def _is_image(self, file: Found) -> bool:
        """One that is refused or unreadable is a page too, so that it fails in its place."""
        name = _name(file.path)
        if file.skip_reason or is_archive_name(name) or name.lower().endswith(".pdf"):
            return False
        if sniff.is_image_name(name) or file.error:
            return sniff.is_image_name(name)
        try:
            head = read_head(file.location, sniff.HEAD_BYTES, self._settings)
        except (OSError, DocumentError):
            return False
        return sniff.sniff(head) not in (None, "pdf")

    def _above(self, folder: str) -> Iterator[str]:
        child = folder
        for steps, above in enumerate(_ancestors(folder), 1):
            names = self._paperwork.get(above, [])
            if len(names) > _SHARED_PAPERWORK:
                own = _name(child).lower()
                starts = f"{own}.", f"{own}_mets.", "manifest-", "mets.", "checksum", "md5sum", "sha256sum"
                names = [name for name in names if name.lower().startswith(starts)]
            yield from ("../" * steps + name for name in names)
            child = above


def archive_documents(archive: Found, settings: Settings) -> list[Found]:
    """What a ZIP file holds, with the paths that it would have if unpacked beside it. Raises OSError."""
    try:
        names = list(open_archive(archive.location, settings).entries)
    except DocumentError as error:
        return [Found.failed(archive.location, archive.path, error.code, error.message)]
    names = [name for name in names if "__MACOSX" not in name.split("/")]
    names.sort(key=lambda name: (name.split("/")[:-1], name))
    files = (_examine(f"{archive.location}//{name}", name, settings) for name in names)
    found = [f for f in Grouping("", settings).documents(files) if f.skip_reason not in _PASSED_OVER]
    volumes = [file for file in found if file.volume]
    if all(file.skip_reason for file in found):
        message = "The ZIP file holds no page image and no PDF."
        return [Found.failed(archive.location, archive.path, "unsupported_format", message)]
    stem = posixpath.splitext(archive.path)[0]

    def placed(file: Found) -> Found:
        is_at_top = file.location == archive.location
        if not file.delivery or (len(volumes) > 1 and not is_at_top):
            return replace(file, path=f"{stem}/{file.path}")
        folder = "" if is_at_top else file.path
        lists = (
            [posixpath.normpath(posixpath.join(folder, name)) for name in listed]
            for listed in vars(file.delivery).values()
        )
        return replace(archive, volume="zip", delivery=Delivery(*lists))

    return list(map(placed, found))


def _examine(location: str, name: str, settings: Settings) -> Found:
    """By its name alone where that is enough, which saves a request in S3."""
    why = sniff.skip_reason(_name(name), b"")
    if is_archive_name(name):
        why = "ZIP file within a ZIP file"
    elif why == sniff.EMPTY:
        try:
            why = sniff.skip_reason(_name(name), read_head(location, sniff.HEAD_BYTES, settings))
        except DocumentError:
            why = sniff.UNSUPPORTED
    return Found(location, name, "", skip_reason=why)


def _name(path: str) -> str:
    return posixpath.basename(path)


def _ancestors(folder: str) -> Iterator[str]:
    """The nearest first."""
    while folder:
        folder = folder.rpartition("/")[0]
        yield folder
