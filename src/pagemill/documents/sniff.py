"""Tell documents from files to ignore, by their first bytes."""

import re
from pathlib import PurePath

# Viewers accept a PDF header anywhere in the first 1,024 bytes.
HEAD_BYTES = 1040

# Why a file is ignored.
RESOURCE_FILE = "macOS resource file"
SIDECAR = "sidecar or text file"
SYSTEM_FILE = "system file"
UNSUPPORTED = "not a PDF or a supported image"
EMPTY = "empty file"

_SIGNATURES = {
    kind: re.compile(pattern, re.DOTALL)
    for kind, pattern in {
        "tiff": rb"II[*+]\0|MM\0[*+]",
        "jpeg": rb"\xff\xd8\xff",
        "png": rb"\x89PNG\r\n\x1a\n",
        "jpeg2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
        "webp": rb"RIFF.{4}WEBP",
        "gif": rb"GIF8[79]a",
        "bmp": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
        "pnm": rb"P[1-6]\s(?:\s|#[^\r\n]*[\r\n])*\d+\s+\d+\s",
        "avif": rb".{4}ftyp(?:avi[fs]|mif1(?:.{4}){1,6}avif)",
        "heic": rb".{4}ftyp(?:hei[cxms]|hev[cx]|mif1|msf1)",
        # A ZIP or tar archive may hold a PDF uncompressed near its start.
        "pdf": rb"%PDF-|(?!PK\x03\x04|.{257}ustar).{1,1024}?%PDF-\d\.\d\s",
    }.items()
}
_SCAN_SUFFIX = re.compile(
    r"\.(pdf|tiff?|btf|tf8|jpe?g|jpe|jfif|mpo|png|jp[2xf]|j2[kc]|webp|gif|bmp|p[bgpn]m|avif|hei[cf])"
)
MEDIA_TYPES = {
    **{kind: f"image/{kind}" for kind in ("tiff", "jpeg", "png", "webp", "gif", "bmp", "avif", "heic")},
    "jpeg2000": "image/jp2",
    "pnm": "image/x-portable-anymap",
    "pdf": "application/pdf",
}
_KINDS_BY_SUFFIX = {"tif": "tiff", "jpg": "jpeg", "jpe": "jpeg", "jp2": "jpeg2000", "heif": "heic"}
_SIDECAR_SUFFIX = re.compile(r"\.(xml|xmp|txt|jsonl?|csv|md5?|sha1|sha256|log|html?|hocr)")
_SYSTEM_NAMES = frozenset({"thumbs.db", "ehthumbs.db", "desktop.ini", ".ds_store", ".directory"})
_APPLE_DOUBLE = b"\0\x05\x16\x07"


def sniff(head: bytes) -> str | None:
    """The kind of document that starts with these `HEAD_BYTES` bytes, if it is one."""
    return next((kind for kind, signature in _SIGNATURES.items() if signature.match(head)), None)


def media_type_by_name(name: str) -> str:
    suffix = PurePath(name.lower()).suffix[1:]
    return MEDIA_TYPES.get(_KINDS_BY_SUFFIX.get(suffix, suffix), "application/octet-stream")


def is_image_name(name: str) -> bool:
    path = PurePath(name.lower())
    return bool(_SCAN_SUFFIX.fullmatch(path.suffix)) and path.suffix != ".pdf" and path.name[0] != "."


def skip_reason(name: str, head: bytes) -> str | None:
    """Why a file met in a folder is ignored, or None for a document.

    A file that is only named like a scan is not ignored: it is damaged, and its owner must hear of it.
    """
    path = PurePath(name.lower())
    kind = sniff(head)
    if head.startswith(_APPLE_DOUBLE) or (kind is None and path.name.startswith("._")):
        return RESOURCE_FILE
    only_quotes_pdf = kind == "pdf" and not head.startswith(b"%PDF-")
    if _SIDECAR_SUFFIX.fullmatch(path.suffix) and (kind is None or only_quotes_pdf):
        return SIDECAR
    if kind is not None or _SCAN_SUFFIX.fullmatch(path.suffix):
        return None
    if path.name in _SYSTEM_NAMES:
        return SYSTEM_FILE
    return UNSUPPORTED if head else EMPTY
