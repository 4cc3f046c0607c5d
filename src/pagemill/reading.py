"""Read one file in the caller's own process: no job, no broker, and no shelter from a decoder's crash."""

import os
import threading
import warnings
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from pagemill import page_ranges
from pagemill.document_structure import DocumentStructure
from pagemill.documents.reader import PageLoader, inspect_file
from pagemill.engine.core import Engine
from pagemill.engine.inference import ModelRunner, WithRecogniser
from pagemill.engine.options import EngineOptions
from pagemill.engine.selection import open_engine
from pagemill.engine.types import DeviceFault
from pagemill.errors import DocumentError, UsageError
from pagemill.language_data import LanguageData
from pagemill.ocr.pipeline import read_page
from pagemill.ocr.tesseract.lines import Tesseract
from pagemill.profiles import PROFILES, STRUCTURE_MODELS, ProfileName, Structure
from pagemill.recognisers import RecogniserPin, built_in, shipped_file
from pagemill.request import ExistingText, JobRequest, ReadOptions
from pagemill.results import EngineInfo, Page
from pagemill.settings import Settings, load_settings

# pdfium must never be called from two threads of one process.
_one_reader = threading.Lock()
_engine = lru_cache(maxsize=1)(open_engine)


def read(
    path: str | os.PathLike[str],
    *,
    pages: str | None = None,
    profile: ProfileName | None = None,
    provider: str | None = None,
    password: str | None = None,
    existing_text: ExistingText = "keep",
    structure: Structure = "geometry",
    recogniser: str | None = None,
    language: str | Sequence[str] | None = None,
) -> list[Page]:
    """The pages of a PDF or image, or those that `pages` selects, such as "1-3,7".

    A file that cannot be read raises DocumentError or OSError. A single page that cannot comes back with
    the status "failed". The engine is kept for the next call, and calls from several threads take turns.
    A UserWarning names content that is in none of the pages, such as the files of a portfolio.
    Only a `recogniser` that was trained or added needs the store, from which it is taken.
    """
    file = Path(path)
    request = JobRequest.parse(
        {
            "sources": [str(file)],
            "pages": pages,
            "existing_text": existing_text,
            "structure": structure,
            "recogniser": recogniser,
            "language": language,
        }
    )
    if file.is_dir():
        raise UsageError(f"{file} is a folder. Read its files one by one, or use `pagemill run`.")
    settings = load_settings(profile=profile, provider=provider)
    pin, content = _recogniser(request.recogniser, settings)
    options = replace(request.read_options, recogniser=pin)
    tesseract = Tesseract(LanguageData.find(settings.tessdata_dir))
    if options.may_use_tesseract:
        tesseract.data.require(options.languages)
    with _one_reader, closing(PageLoader()) as loader:
        try:
            count, unread = inspect_file(file, password)
        except DocumentError as error:
            raise DocumentError(error.code, f"{file}: {error.message}") from None
        for warning in unread:
            warnings.warn(f"{file}: {warning}", stacklevel=2)
        if not (numbers := page_ranges.select(pages, count)):
            raise UsageError(f"{file} has none of the pages {pages}: its last is {count}.")
        engine = _engine(PROFILES[settings.profile], EngineOptions.of(settings))
        for model in STRUCTURE_MODELS[request.structure]:
            engine.prepare(model)
        runner = (
            WithRecogniser(engine, engine.add_recogniser(content) if content else None) if pin else engine
        )
        try:
            found = [
                _read_one(loader, engine, runner, file, number, password, options, tesseract)
                for number in numbers
            ]
        except DeviceFault:
            _engine.cache_clear()
            raise
    return list(map(DocumentStructure(found).apply, found))


def _recogniser(reference: str | None, settings: Settings) -> tuple[RecogniserPin | None, bytes | None]:
    """Its pin and its file."""
    if reference is None:
        return None, None
    if pin := built_in(reference):
        return pin, shipped_file(pin.name) if pin.sha256 else None
    from pagemill.db import recognisers
    from pagemill.db.database import Store

    if not Store.exists(settings):
        raise UsageError(f"There is no recogniser {reference!r}, and no store in {settings.home}.")
    with Store.open(settings) as store:
        pin = recognisers.resolve(store, reference)
        return pin, recognisers.content(store, pin)


def _read_one(
    loader: PageLoader,
    engine: Engine,
    runner: ModelRunner,
    file: Path,
    number: int,
    password: str | None,
    options: ReadOptions,
    tesseract: Tesseract,
) -> Page:
    try:
        loaded = loader.load(file, number, password=password, existing_text=options.existing_text)
    except DocumentError as error:
        return Page(number, "failed", error=f"{error.code}: {error.message}", error_code=error.code)
    used = EngineInfo(engine.device.provider, engine.device.name, engine.profile.name)
    page = read_page(loaded, runner, engine.profile, options, tesseract)
    provenance = engine.profile.provenance_with(options.structure, options.pin_of(page.recogniser))
    provenance = replace(provenance.including(page.provenance), precision=runner.config.precision)
    return replace(page, engine=used, provenance=provenance)
