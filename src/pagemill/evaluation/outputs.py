"""The documents in a folder of outputs, and which of them a truth file's name means."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from pagemill.evaluation.text_files import OUTPUT_SUFFIXES, TextFile
from pagemill.transcriptions import TranscriptionError

_PAGE_OUTPUT = re.compile(r"(.+)\.([0-9]{4,9})")
_PAGE_TRUTH = re.compile(r"(.+?)[._ -]+(?:p|page)?[._ -]?([0-9]{1,9})")
_IMAGE_SUFFIX = re.compile(r"\.(tiff?|png|jpe?g|jp2|pdf|webp|bmp|gif|heic)$")
# Transkribus and eScriptorium export into a subfolder beside the images.
_EXPORT_FOLDER = re.compile(r"(^|/)(page|alto|txt|gt)/(?=[^/]+$)")


class Outputs:
    """Documents by the key of their names. PAGE and METS have a file for each page: `NAME.0001.*.xml`."""

    def __init__(self, files: Iterable[TextFile], volume_pages: Mapping[str, tuple[str, int]]) -> None:
        self._volume_pages = volume_pages
        self.names: dict[str, str] = {}
        self._files: dict[str, dict[str, list[TextFile]]] = defaultdict(lambda: defaultdict(list))
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for file in files:
            key, name = file.key, file.name
            if _page_number(file):
                key, name = key.rpartition(".")[0], name.rpartition(".")[0]
            self.names.setdefault(key, name)
            self._files[key][file.suffix].append(file)
        for key in self.names:
            self._by_stem[_IMAGE_SUFFIX.sub("", key)].append(key)

    def find(self, truth_key: str) -> tuple[str, int | None] | None:
        """The document, and the page if the name is that of its image or ends in its number."""
        for key in (truth_key, _EXPORT_FOLDER.sub(r"\1", truth_key)):
            if document := self._document(key):
                return document, None
            if (page := self._volume_pages.get(_IMAGE_SUFFIX.sub("", key))) and page[0] in self.names:
                return page
            if (numbered := _PAGE_TRUTH.fullmatch(key)) and (document := self._document(numbered[1])):
                return document, int(numbered[2])
        return None

    def _document(self, key: str) -> str | None:
        """Either name may have the image's suffix, or lack it."""
        stem = _IMAGE_SUFFIX.sub("", key)
        alike = self._by_stem[key] if len(self._by_stem.get(key, ())) == 1 else []
        return next((name for name in (key, stem, *alike) if name in self.names), None)

    def pages(self, key: str, problems: list[str]) -> dict[int, str]:
        """From the first format that can be read. Empty if none can."""
        errors = []
        for suffix in sorted(self._files[key], key=OUTPUT_SUFFIXES.index):
            try:
                return dict(page for file in self._files[key][suffix] for page in _numbered_pages(file))
            except TranscriptionError as error:
                errors.append(str(error))
        problems += errors
        return {}


def _page_number(file: TextFile) -> int | None:
    if not (numbered := _PAGE_OUTPUT.fullmatch(file.key)):
        return None
    mets = file.path.with_name(f"{file.path.name.rsplit('.', 3)[0]}.mets.xml")
    is_page = file.suffix == ".page.xml" or (file.suffix == ".alto.xml" and mets.exists())
    return int(numbered[2]) if is_page else None


def _numbered_pages(file: TextFile) -> Iterator[tuple[int, str]]:
    return ((_page_number(file) or number, text) for number, text in file.pages().items())
