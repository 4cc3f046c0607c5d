"""The spelling of locations."""

import os
import posixpath
import re
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path, PurePath

from pagemill.errors import UsageError

S3 = "s3://"
# Of the files and folders that pagemill keeps among the outputs while it works.
DRAFT_PREFIX = ".pagemill-"
# As in /scans/book.zip//images/1.tif. No resolved path has two slashes in a row.
_IN_ARCHIVE = re.compile(r"(.*?\.(?:zip|cbz))//(.+)", re.IGNORECASE | re.DOTALL)

_BUCKET = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{1,254}")


@dataclass(frozen=True)
class Stamp:
    """The cheap signs that a file has not changed."""

    size: int
    modified_ns: int


def is_url(location: str) -> bool:
    return location.startswith(S3)


def split_url(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix(S3).partition("/")
    return bucket, key


def join(folder: str, relative: str) -> str:
    """`relative` has forward slashes."""
    return f"{folder}/{relative}" if is_url(folder) else str(PurePath(folder, relative))


def is_archive_name(name: str) -> bool:
    return name.lower().endswith((".zip", ".cbz"))


def split_archive(location: str) -> tuple[str, str]:
    """The file that is stored and, for a location within a ZIP file, the name in it; otherwise ""."""
    parts = _IN_ARCHIVE.fullmatch(location)
    return (parts[1], parts[2]) if parts else (location, "")


def member_location(volume: str, name: str, *, is_archive: bool) -> str:
    """`name` has forward slashes, and may lead to a folder above."""
    outer, inner = split_archive(volume)
    if is_archive or inner:
        return f"{outer}//{posixpath.normpath(posixpath.join(inner, name))}"
    if is_url(volume):
        return tidy(f"{volume}/{name}") if name.startswith("../") else f"{volume}/{name}"
    return os.path.normpath(os.path.join(volume, name))


def parent(location: str) -> str:
    """The folder or ZIP file that directly holds a file."""
    if is_url(location) or split_archive(location)[1]:
        return location.rpartition("/")[0].removesuffix("/")
    return os.path.dirname(location)


def base_name(location: str) -> str:
    return location.rpartition("/")[2] if is_url(location) else PurePath(location).name


def has_dot_segments(key: str) -> bool:
    return not {".", ".."}.isdisjoint(key.split("/"))


def tidy(location: str) -> str:
    """A path as it is, and a URL without `..` or a final slash. Other kinds of URL are refused."""
    if "://" not in location:
        return location
    # Not quoted in the messages, as a URL may hold a password.
    if "::" in location:
        raise UsageError("URLs chained with :: are not supported. Name a path or an s3://bucket/key.")
    if location[: len(S3)].lower() != S3:
        raise UsageError("This kind of URL is not supported. Name a path or an s3://bucket/key.")
    bucket, key = split_url(location[len(S3) :])
    if not _BUCKET.fullmatch(bucket) or not is_text(key):
        raise UsageError("An S3 URL must look like s3://bucket/key. Endpoint and keys are settings.")
    if has_dot_segments(key):
        key = posixpath.normpath(f"/{key}").lstrip("/")
    return f"{S3}{bucket}/{key}".rstrip("/")


def is_text(name: str) -> bool:
    """False for a file name with undecodable bytes."""
    return name == name.encode("utf-8", "replace").decode()


def resolve(location: str) -> str:
    """The one spelling of a location, which need not exist: absolute, without `..` and links."""
    location = tidy(location)
    return location if is_url(location) else os.path.realpath(location)


def resolve_child(folder: str, name: str) -> str:
    """`resolve` for a name in a folder that is resolved already, at the cost of one look-up."""
    if is_url(folder):
        return f"{folder}/{name}"
    path = os.path.join(folder, name)
    # Windows has short names and junctions too, and resolves a whole path in one call.
    is_plain = os.name != "nt" and name != ".." and not os.path.islink(path)
    return path if is_plain else os.path.realpath(path)


class Resolver:
    """`resolve` for the locations of one request. It looks each folder up once, so it must not be kept."""

    def __init__(self) -> None:
        self._child = cache(resolve_child)

    def __call__(self, location: str) -> str:
        location = tidy(location)
        if is_url(location):
            return location
        anchor, *names = Path(location).absolute().parts
        return reduce(self._child, names, os.path.realpath(anchor))


def relative_to(location: str, folder: str) -> str | None:
    """The part of a resolved location below a resolved folder: "" for the folder, None for one outside."""
    if is_url(location) or is_url(folder):
        return location[len(folder) + 1 :] if f"{location}/".startswith(f"{folder}/") else None
    # As text, since pathlib's cost grows with the square of the depth.
    path, top = (os.path.join(os.path.normpath(name), "") for name in (location, folder))
    is_below = os.path.normcase(path[: len(top)]) == os.path.normcase(top)
    return path[len(top) : -1].replace(os.sep, "/") if is_below else None


def is_within(location: str, folder: str) -> bool:
    return relative_to(location, folder) is not None
