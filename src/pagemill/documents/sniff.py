"""Tell documents from files to ignore, by their first bytes."""

import re
from pathlib import PurePath

# Viewers accept a PDF header anywhere in the first 1,024 bytes.
HEAD_BYTES = 1040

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
_SIDECAR_SUFFIX = re.compile(r"\.(xml|xmp|txt|jsonl?|csv|md5?|sha1|sha256|log|html?|hocr)")
_SYSTEM_NAMES = frozenset({"thumbs.db", "ehthumbs.db", "desktop.ini", ".ds_store", ".directory"})
_APPLE_DOUBLE = b"\0\x05\x16\x07"


def sniff(head: bytes) -> str | None:
    """The kind of document that starts with these `HEAD_BYTES` bytes, if it is one."""
    return next((kind for kind, signature in _SIGNATURES.items() if signature.match(head)), None)


def skip_reason(name: str, head: bytes) -> str | None:
    """Why a file met in a folder is ignored, or None for a document.

    A file that is only named like a scan is not ignored: it is damaged, and its owner must hear of it.
    """
    path = PurePath(name.lower())
    kind = sniff(head)
    if head.startswith(_APPLE_DOUBLE) or (kind is None and path.name.startswith("._")):
        return "macOS resource file"
    only_quotes_pdf = kind == "pdf" and not head.startswith(b"%PDF-")
    if _SIDECAR_SUFFIX.fullmatch(path.suffix) and (kind is None or only_quotes_pdf):
        return "sidecar or text file"
    if kind is not None or _SCAN_SUFFIX.fullmatch(path.suffix):
        return None
    if path.name in _SYSTEM_NAMES:
        return "system file"
    return "not a PDF or a supported image" if head else "empty file"
