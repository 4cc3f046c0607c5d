"""Every call of Tesseract. A process keeps the languages that it used last loaded."""

import os
import threading
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pagemill.engine.inference import Pixels
from pagemill.errors import DocumentError
from pagemill.language_data import SCRIPT_DETECTION, LanguageData

_SCRIPT_ONLY, _ONE_LINE, _RAW_LINE = 0, 7, 13
_WORD_LEVEL = "5"
_INVISIBLE = dict.fromkeys(map(ord, "\u200e\u200f\u202a\u202b\u202c"))
_lock = threading.Lock()


@dataclass(frozen=True)
class RawWord:
    """A word in logical order, Tesseract's confidence from 0 to 1, and the columns that it spans."""

    text: str
    confidence: float
    left: int
    right: int


def version() -> str:
    import tesserocr

    return str(tesserocr.tesseract_version().split()[1])


def read_line(image: Pixels, data: LanguageData, names: tuple[str, ...], *, raw: bool) -> list[RawWord]:
    """Dark print on light paper. Unless `raw`, Tesseract looks for the baseline itself."""
    with _lock:
        api = _loaded(data, names)
        api.SetPageSegMode(_RAW_LINE if raw else _ONE_LINE)
        _set_image(api, image)
        rows = [row.split("\t") for row in api.GetTSVText(0).split("\n")]
    words = [
        RawWord(_plain(row[11]), float(row[10]) / 100, int(row[6]), int(row[6]) + int(row[8]))
        for row in rows
        if row[0] == _WORD_LEVEL
    ]
    return [word for word in words if word.text]


def detect_script(image: Pixels, data: LanguageData) -> tuple[str, int] | None:
    """Tesseract's name for the script of some lines, and the turn that they have."""
    with _lock:
        api = _loaded(data, (SCRIPT_DETECTION,))
        api.SetPageSegMode(_SCRIPT_ONLY)
        _set_image(api, image)
        found = api.DetectOrientationScript()
    return (found["script_name"], found["orient_deg"]) if found else None


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", "".join(text.translate(_INVISIBLE).split()))


def _set_image(api: Any, image: Pixels) -> None:
    height, width = image.shape
    api.SetImageBytes(image.tobytes(), width, height, 1, width)
    api.SetSourceResolution(300)


def _loaded(data: LanguageData, names: tuple[str, ...]) -> Any:
    return _load(data, names, tuple(map(data.sha256, names)))


@lru_cache(maxsize=16)
def _load(data: LanguageData, names: tuple[str, ...], checksums: tuple[str, ...]) -> Any:
    """`checksums` make a file that was replaced load again."""
    import tesserocr

    mode = tesserocr.OEM.TESSERACT_ONLY if names == (SCRIPT_DETECTION,) else tesserocr.OEM.LSTM_ONLY
    api: Any = tesserocr.PyTessBaseAPI(init=False)
    try:
        api.InitFull(str(data.folder), "+".join(names), mode, variables={"debug_file": os.devnull})
        damaged = [name for name in names if name not in api.GetLoadedLanguages()]
    except RuntimeError:
        damaged = list(names)
    if damaged:
        files = ", ".join(str(data.path(name)) for name in damaged)
        raise DocumentError("language_not_installed", f"Tesseract cannot load {files}. Install it again.")
    api.SetVariable("tessedit_do_invert", "0")
    return api
