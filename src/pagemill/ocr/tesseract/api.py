"""Every call of Tesseract. A process keeps the languages that it used last loaded."""

import os
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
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
        text = api.GetUTF8Text().translate(_INVISIBLE)
    pieces = [
        RawWord(piece, float(row[10]) / 100, int(row[6]), int(row[6]) + int(row[8]))
        for row in rows
        if row[0] == _WORD_LEVEL and (piece := "".join(row[11].translate(_INVISIBLE).split()))
    ]
    return list(_spaced_as_in(text, pieces))


def _spaced_as_in(text: str, pieces: Sequence[RawWord]) -> Iterator[RawWord]:
    """The table parts Korean and Thai into syllables and letters. Only the plain text has their spaces."""
    ends = set(accumulate(map(len, text.split())))
    word: list[RawWord] = []
    for index, end in enumerate(accumulate(len(piece.text) for piece in pieces)):
        word.append(pieces[index])
        if end in ends or index == len(pieces) - 1:
            yield RawWord(
                unicodedata.normalize("NFC", "".join(piece.text for piece in word)),
                sum(piece.confidence for piece in word) / len(word),
                min(piece.left for piece in word),
                max(piece.right for piece in word),
            )
            word = []


def detect_script(image: Pixels, data: LanguageData) -> tuple[str, int] | None:
    """Tesseract's name for the script of some lines, and the turn that they have."""
    with _lock:
        api = _loaded(data, (SCRIPT_DETECTION,))
        api.SetPageSegMode(_SCRIPT_ONLY)
        _set_image(api, image)
        found = api.DetectOrientationScript()
    return (found["script_name"], found["orient_deg"]) if found else None


def _set_image(api: Any, image: Pixels) -> None:
    height, width = image.shape
    api.SetImageBytes(image.tobytes(), width, height, 1, width)
    api.SetSourceResolution(300)


def _loaded(data: LanguageData, names: tuple[str, ...]) -> Any:
    return _load(data, names, tuple(map(data.sha256, names)))


@lru_cache(maxsize=32)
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
    api.SetVariable("min_characters_to_try", "15")
    return api
