"""Checksum files: those of md5sum and its kin, in GNU or BSD style, and BagIt manifests."""

import posixpath
import re
from dataclasses import dataclass

import webencodings

_FILE_NAME = re.compile(
    r".*\.(md5|sha1|sha256|sha512)(sums?)?(\.txt)?|(manifest-)?(md5|sha1|sha256|sha512)(sums?)?(\.txt)?"
    r"|checksums?\.txt",
    re.IGNORECASE | re.DOTALL,
)
ALGORITHMS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}
_DIGEST = r"(?P<digest>[0-9a-fA-F]{32,128})"
_STYLES = (
    re.compile(rf"\\?{_DIGEST}(?:[ \t]+\*?(?P<name>.+))?"),
    re.compile(rf"\\?(?:MD5|SHA[0-9-]+) ?\((?P<name>.+)\) ?= ?{_DIGEST}", re.IGNORECASE),
)
_BAGIT_ESCAPE = re.compile(r"%(0A|0D|25)", re.IGNORECASE)


@dataclass(frozen=True)
class Checksum:
    """`name` is the file's, as `listed_in` has it but with forward slashes."""

    name: str
    algorithm: str
    digest: str
    listed_in: str


def is_checksum_file(name: str) -> bool:
    return bool(_FILE_NAME.fullmatch(posixpath.basename(name)))


def parse_checksums(file: str, content: bytes) -> tuple[list[Checksum], int]:
    """With the number of lines that make no sense. A digest alone is that of `file` less its extension."""
    own_name = posixpath.basename(file)
    found, unclear = [], 0
    text, _ = webencodings.decode(content, "utf-8")
    for line in map(str.strip, text.splitlines()):
        if not line or line.startswith(("#", ";")):
            continue
        match = next(filter(None, (style.fullmatch(line) for style in _STYLES)), None)
        if match is None or len(match["digest"]) not in ALGORITHMS:
            unclear += 1
            continue
        name = match["name"] if match["name"] not in (None, "-") else posixpath.splitext(own_name)[0]
        if own_name.lower().startswith("manifest-"):
            name = _BAGIT_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), name)
        digest = match["digest"].lower()
        found.append(Checksum(name.replace("\\", "/"), ALGORITHMS[len(digest)], digest, file))
    return found, unclear
