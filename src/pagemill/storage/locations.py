"""The spelling of locations."""

import os
import posixpath
import re
from dataclasses import dataclass
from pathlib import PurePath

from pagemill.errors import UsageError

S3 = "s3://"
# Of the files and folders that pagemill keeps among the outputs while it works.
DRAFT_PREFIX = ".pagemill-"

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


def relative_to(location: str, folder: str) -> str | None:
    """The part of a resolved location below a resolved folder: "" for the folder, None for one outside."""
    if is_url(location) or is_url(folder):
        return location[len(folder) + 1 :] if f"{location}/".startswith(f"{folder}/") else None
    path = PurePath(location)
    return "/".join(path.relative_to(folder).parts) if path.is_relative_to(folder) else None


def is_within(location: str, folder: str) -> bool:
    return relative_to(location, folder) is not None
