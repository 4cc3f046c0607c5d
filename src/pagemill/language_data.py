"""Tesseract's language data on this machine: where it is, what is there, and what to install."""

import hashlib
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from pagemill.errors import UsageError
from pagemill.languages import TESSERACT_LANGUAGES, Language, needing_tesseract, requiring_data

# The data with which Tesseract tells scripts apart.
SCRIPT_DETECTION = "osd"
INSTALL_EXTRA = "pip install 'pagemill[tesseract]'"
_SYSTEM_FOLDERS = (
    "/usr/share/tesseract-ocr/5/tessdata",
    "/usr/share/tesseract-ocr/4.00/tessdata",
    "/usr/share/tesseract/tessdata",
    "/usr/share/tessdata",
    "/usr/local/share/tessdata",
    "/opt/homebrew/share/tessdata",
    "C:/Program Files/Tesseract-OCR/tessdata",
)


class MissingLanguageError(UsageError):
    """A language was named that this machine cannot read."""

    code = "language_not_installed"


@dataclass(frozen=True)
class LanguageData:
    """The data in one folder. It is looked at anew for each question, so nothing has to be restarted."""

    folder: Path

    @classmethod
    def find(cls, setting: Path | None = None) -> "LanguageData":
        """In the folder of the setting `tessdata_dir`, or else in the system's."""
        if chosen := setting or os.environ.get("TESSDATA_PREFIX"):
            return cls(Path(chosen))
        folders = [Path(sys.prefix, "share", "tessdata"), *map(Path, _SYSTEM_FOLDERS)]
        return cls(next(filter(os.path.isdir, folders), folders[1]))

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.traineddata"

    def has(self, name: str | None) -> bool:
        return name is not None and has_tesseract() and os.path.isfile(self.path(name))

    def installed(self) -> tuple[Language, ...]:
        names = self.names().split()
        return tuple(language for language in TESSERACT_LANGUAGES if language.data in names)

    def names(self) -> str:
        """Of all the data that pagemill can use here, parted by spaces."""
        names = (SCRIPT_DETECTION, *(language.data or "" for language in TESSERACT_LANGUAGES))
        return " ".join(name for name in names if os.path.isfile(self.path(name))) if has_tesseract() else ""

    def sha256(self, name: str) -> str:
        status = self.path(name).stat()
        return _sha256(self.path(name), status.st_size, status.st_mtime_ns)

    def usable(self, codes: Iterable[str]) -> tuple[Language, ...]:
        """Those of these languages that Tesseract can read here."""
        return tuple(language for language in needing_tesseract(codes) if self.has(language.data))

    def require(self, codes: Iterable[str]) -> None:
        """Raise MissingLanguageError, with what to install, unless all these languages can be read."""
        wanted = requiring_data(codes)
        lacking = [language for language in wanted if not os.path.isfile(self.path(language.data or ""))]
        steps = [INSTALL_EXTRA] if wanted and not has_tesseract() else []
        if lacking:
            packages = " ".join(language.package for language in lacking)
            files = ", ".join(f"{language.data}.traineddata" for language in lacking)
            steps.append(f"apt install {packages} (or put {files} into {self.folder})")
        if steps:
            names = ", ".join(language.code for language in lacking or wanted)
            raise MissingLanguageError(f"Reading {names} needs Tesseract's data: {', and '.join(steps)}.")


def has_tesseract() -> bool:
    return "tesserocr" in sys.modules or find_spec("tesserocr") is not None


@lru_cache(maxsize=256)
def _sha256(path: Path, size: int, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
