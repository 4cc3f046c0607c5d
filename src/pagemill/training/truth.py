"""What training learns from: images with transcriptions beside them, or a job's reviewed pages."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pagemill.db import jobs, listings, members, revisions
from pagemill.db.database import Store
from pagemill.documents.reader import count_pages
from pagemill.errors import DocumentError, UsageError
from pagemill.nouns import plural
from pagemill.page_structure import bounds
from pagemill.results import Page
from pagemill.settings import Settings
from pagemill.storage.sources import reading_source
from pagemill.transcriptions import TranscribedLine, TranscribedPage, TranscriptionError, parse_transcription

MAX_CHARACTERS = 1_000_000
_MAX_TRANSCRIPTION_BYTES = 50_000_000
_IMAGES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".jp2", ".webp", ".bmp", ".gif", ".heic", ".pdf")
# In order of preference. Editors such as Transkribus put their XML into a folder beside the images.
_TRANSCRIPTIONS = (".gt.txt", ".gt.xml", ".page.xml", ".alto.xml", ".xml")
_XML_FOLDERS = ("page", "alto")


@dataclass(frozen=True)
class TruthPage:
    """`file` gives a path at which the image can be read for as long as it is entered."""

    name: str
    file: Callable[[], AbstractContextManager[Path]]
    number: int
    transcription: TranscribedPage
    password: str | None = field(default=None, repr=False)


class Truth:
    """`notes` say what was found and cannot be used."""

    def __init__(self) -> None:
        self.pages: list[TruthPage] = []
        self.notes: list[str] = []
        self._characters = 0
        self._seen: set[Path] = set()

    def add_files(self, paths: Sequence[Path], password: str | None = None) -> None:
        for path in paths:
            if path.is_dir():
                for folder, folders, names in os.walk(path, onerror=self._note_unreadable):
                    folders[:] = sorted(name for name in folders if not name.startswith("."))
                    self._add_folder(Path(folder), names, password)
            elif path.is_file():
                self._add_folder(path.parent, [path.name], password)
            else:
                raise UsageError(f"There is no file or folder {path}.")

    def add_job(self, store: Store, settings: Settings, job_id: str, password: str | None = None) -> None:
        """Its corrected pages and its checked ones, as they are now."""
        roots = jobs.get(store, job_id).request.roots
        seen = set()
        for pages in (revisions.checked_pages, revisions.corrected_pages):
            for reviewed in pages(store, job_id):
                number = reviewed.current.number
                if (reviewed.document_id, number) in seen:
                    continue
                seen.add((reviewed.document_id, number))
                document = listings.document(store, reviewed.document_id)[0]
                name = f"{reviewed.path}, page {number}"
                location, fingerprint = document.location, document.fingerprint
                if member := members.holding(store, document.id, number):
                    location, fingerprint = document.location_of(member.name), member.fingerprint
                    number = members.page_in_file(number, member.first_page)
                assert fingerprint is not None
                file = partial(reading_source, location, fingerprint, roots, settings, lambda: None)
                self._add(TruthPage(name, file, number, _transcription_of(reviewed.current), password))

    def _add(self, page: TruthPage) -> None:
        if not page.transcription.lines:
            self.notes.append(f"{page.name}: its transcription is empty.")
            return
        self._characters += len(page.transcription.text)
        if self._characters > MAX_CHARACTERS:
            raise UsageError(
                f"There are over {MAX_CHARACTERS:,} characters of truth. A head gains little after some "
                "dozens of pages: choose those that are typical."
            )
        self.pages.append(page)

    def _note_unreadable(self, error: OSError) -> None:
        self.notes.append(f"{error.filename}: cannot be read: {error.strerror}.")

    def _add_folder(self, folder: Path, names: Sequence[str], password: str | None) -> None:
        beside = {
            file.name.lower(): file
            for place in (*(folder / name for name in _XML_FOLDERS), folder)
            for file in sorted(place.glob("*"))
        }
        visible = sorted(name for name in names if not name.startswith("."))
        paired = set()
        for name in visible:
            if not name.lower().endswith(_IMAGES):
                continue
            transcription = next((beside[c] for c in _transcription_names(name) if c in beside), None)
            if transcription is None:
                self.notes.append(f"{folder / name}: no {Path(name).stem}.gt.txt, ALTO or PAGE is beside it.")
            elif (real := transcription.resolve()) not in self._seen:
                self._seen.add(real)
                self._add_file(folder / name, transcription, password)
            paired.add(transcription)
        for name in visible:
            if name.lower().endswith((".gt.txt", ".gt.xml")) and folder / name not in paired:
                self.notes.append(f"{folder / name}: no image of that name is among those given.")

    def _add_file(self, image: Path, transcription: Path, password: str | None) -> None:
        try:
            if transcription.stat().st_size > _MAX_TRANSCRIPTION_BYTES:
                raise TranscriptionError(f"It is larger than {_MAX_TRANSCRIPTION_BYTES // 10**6} MB.")
            pages = parse_transcription(transcription.read_bytes(), transcription.name)
            count = count_pages(image, password)
        except TranscriptionError as error:
            self.notes.append(f"{transcription}: {error}")
        except DocumentError as error:
            self.notes.append(f"{image}: {error}.")
        except OSError as error:
            self._note_unreadable(error)
        else:
            self._add_pages(image, count, pages, password)

    def _add_pages(self, image: Path, count: int, pages: list[TranscribedPage], password: str | None) -> None:
        while len(pages) > count and not pages[-1].lines:
            pages.pop()
        if not pages or len(pages) > count:
            self.notes.append(f"{image}: it has {plural(count, 'page')}, its transcription {len(pages)}.")
            return
        for position, page in enumerate(pages, 1):
            number = page.number if page.number and len(pages) < count else position
            name = str(image) if count == 1 else f"{image}, page {number}"
            self._add(TruthPage(name, lambda: nullcontext(image), number, page, password))


def _transcription_names(image: str) -> Iterator[str]:
    """A line image such as 0001.bin.png goes with 0001.gt.txt."""
    name = image.lower()
    stem = name.rpartition(".")[0]
    for start in (name, stem, stem.removesuffix(".bin").removesuffix(".nrm").removesuffix(".raw")):
        yield from (start + suffix for suffix in _TRANSCRIPTIONS)


def _transcription_of(page: Page) -> TranscribedPage:
    lines = tuple(TranscribedLine(line.text, line.id, bounds([line])) for line in page.lines if line.text)
    return TranscribedPage(lines, page.number, page.width, page.height)
