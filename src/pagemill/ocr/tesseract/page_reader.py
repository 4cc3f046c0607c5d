"""What Tesseract does for one page, given the request's languages or none."""

from collections.abc import Sequence
from dataclasses import dataclass

from pagemill.engine.inference import Pixels
from pagemill.ocr.recognition.words import LineWords
from pagemill.ocr.tesseract import api
from pagemill.ocr.tesseract.choice import Choice, find_languages, needs_other_script, with_languages
from pagemill.ocr.tesseract.lines import Tesseract
from pagemill.request import ReadOptions


@dataclass(frozen=True)
class OtherScripts:
    """`codes` are the languages that were named. With none, a page's script is to be found."""

    tesseract: Tesseract
    codes: tuple[str, ...]

    @classmethod
    def for_request(cls, options: ReadOptions, tesseract: Tesseract | None) -> "OtherScripts | None":
        """None if the recogniser is to read alone. Raises MissingLanguageError."""
        if tesseract is None or not options.may_use_tesseract:
            return None
        tesseract.data.require(options.languages)
        if options.languages and not tesseract.data.usable(options.languages):
            return None
        return cls(tesseract, options.languages)

    def is_wanted(self, lines: Sequence[LineWords]) -> bool:
        return bool(self.codes) or needs_other_script(lines)

    def choose(self, pixels: Pixels, lines: Sequence[LineWords]) -> Choice:
        if self.codes:
            return with_languages(pixels, lines, self.tesseract.data.usable(self.codes), self.tesseract)
        return find_languages(pixels, lines, self.tesseract)

    def models(self, choice: Choice) -> tuple[tuple[str, str], ...]:
        """For the provenance: Tesseract's version with each file of data, and that file's SHA-256."""
        names = [language.data or "" for language in choice.languages]
        return tuple((f"tesseract-{api.version()}/{n}", self.tesseract.data.sha256(n)) for n in names)
