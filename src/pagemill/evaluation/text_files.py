"""Finding the outputs and the truth files of a tree, and reading their pages."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pagemill.errors import UsageError
from pagemill.output_names import fold
from pagemill.transcriptions import TranscriptionError, parse_transcription

# A document with several is taken from the first. Plain text comes last, as it does not number its pages.
OUTPUT_SUFFIXES = (".json", ".alto.xml", ".page.xml", ".xml", ".txt")
TRUTH_SUFFIXES = (".gt.txt", ".gt.xml", ".alto.xml", ".page.xml", ".xml", ".txt")
_MOST_BYTES = 2**30


@dataclass(frozen=True)
class TextFile:
    """`name` is the path within its tree, without `suffix`."""

    path: Path
    name: str
    suffix: str

    @property
    def key(self) -> str:
        return fold(self.name)

    @property
    def is_marked_as_truth(self) -> bool:
        return self.suffix.startswith(".gt.")

    def pages(self) -> dict[int, str]:
        """Texts by page number. Raises TranscriptionError, which names the file."""
        try:
            if self.path.stat().st_size > _MOST_BYTES:
                raise TranscriptionError("It is larger than 1 GiB.")
            data = self.path.read_bytes()
            return _json_pages(data) if self.suffix == ".json" else _transcribed_pages(data, self.suffix)
        except OSError as error:
            raise TranscriptionError(f"{self.path} cannot be read: {error.strerror}.") from None
        except TranscriptionError as error:
            raise TranscriptionError(f"{self.path} cannot be used. {error}") from None


def _json_pages(data: bytes) -> dict[int, str]:
    try:
        return {int(page["number"]): str(page["text"]) for page in json.loads(data)["pages"]}
    except (ValueError, TypeError, KeyError, RecursionError):
        raise TranscriptionError("It is not in pagemill's json format.") from None


def _transcribed_pages(data: bytes, suffix: str) -> dict[int, str]:
    pages = parse_transcription(data, suffix)
    stated = {page.number: page.text for page in pages if page.number}
    return stated if len(stated) == len(pages) else {n: page.text for n, page in enumerate(pages, 1)}


def single_file(path: Path, suffixes: Sequence[str]) -> TextFile:
    if (found := _text_file(path, path.name, suffixes)) is None:
        endings = ", ".join(suffix for suffix in suffixes if suffix.count(".") == 1)
        raise UsageError(f"{path} is not a file that can be scored. Its name must end in one of {endings}.")
    return found


def tree_files(root: Path, suffixes: Sequence[str], without: Path, problems: list[str]) -> list[TextFile]:
    """By name, then in the order of `suffixes`. The folder `without` and hidden files are left out."""
    listed = (_text_file(p, p.relative_to(root).as_posix(), suffixes) for p in _walk(root, without, problems))
    return sorted(filter(None, listed), key=lambda file: (file.key, suffixes.index(file.suffix)))


def _walk(root: Path, without: Path, problems: list[str]) -> Iterator[Path]:
    def report(error: OSError) -> None:
        problems.append(f"{error.filename} cannot be listed: {error.strerror}.")

    seen = {without.resolve(), root.resolve()}
    for folder, folders, names in os.walk(root, onerror=report, followlinks=True):
        targets = {Path(folder, name).resolve(): name for name in folders if not name.startswith(".")}
        folders[:] = [name for target, name in targets.items() if target not in seen]
        seen.update(targets)
        yield from (Path(folder, name) for name in names if not name.startswith("."))


def _text_file(path: Path, relative: str, suffixes: Sequence[str]) -> TextFile | None:
    # Notepad adds .txt to a name that has it already.
    relative = re.sub(r"(?i)(\.gt\.txt)\.txt$", r"\1", relative)
    suffix = next((suffix for suffix in suffixes if relative.lower().endswith(suffix)), None)
    return None if suffix is None else TextFile(path, relative[: -len(suffix)], suffix)
