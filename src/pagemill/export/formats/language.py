"""The language and direction of text. Unless a language was named or found, it is an estimate."""

from collections.abc import Iterable

from pagemill.languages import LANGUAGES
from pagemill.page_structure import script_of
from pagemill.reflow.joining import Vocabulary
from pagemill.results import Line, Page, Region
from pagemill.visual_order import has_right_to_left

_OF_SCRIPT = {"Jpan": "ja", "Kore": "ko", "Hani": "zh", "Grek": "el", "Thai": "th", "Zyyy": "und"}
# Frequent words that the languages do not share.
_MARKERS = {
    "en": "the and of with that which this from are",
    "de": "der und das mit nicht von ist für auf",
    "fr": "les et est dans pour une sur qui au",
    "es": "el los las y pero sus más fue según",
    "it": "della che di per gli sono nel delle è",
    "pt": "não uma os ao são em pelo foi também",
    "nl": "het een van zijn niet voor wordt ook aan",
}
_LEAST_SHARE = 0.04
_SAMPLE = 2000


def line_language(line: Line, page: Page) -> str | None:
    """The first of the page's languages that is written in the line's script, or what the script says."""
    scripts = (line.script, "Jpan", "Kore") if line.script == "Hani" else (line.script,)
    named = (code for code in page.languages if code in LANGUAGES and LANGUAGES[code].script in scripts)
    is_telling = line.script not in ("Latn", "Zyyy", "Hani")
    return next(named, _OF_SCRIPT.get(line.script, f"und-{line.script}") if is_telling else None)


def page_languages(page: Page) -> tuple[str, ...]:
    """Those that were named or found or, for Latin script, the one that its frequent words suggest."""
    if any(code in LANGUAGES and LANGUAGES[code].script == "Latn" for code in page.languages):
        return page.languages
    estimate = language_tag(Vocabulary([[line.text for line in page.lines if line.script == "Latn"]]))
    return (*page.languages, estimate) if estimate in _MARKERS else page.languages


def is_right_to_left(lines: Iterable[Line]) -> bool:
    """Whether most of their text is."""
    lettered = (line for line in lines if line.script != "Zyyy")
    return sum(len(line.text) * (1 if line.direction == "rtl" else -1) for line in lettered) > 0


def runs_leftwards(table: Region) -> bool:
    """Whether a table's first column is its rightmost."""
    first, last = (pick(table.cells, key=lambda cell: cell.column) for pick in (min, max))
    return has_right_to_left("".join(cell.text for cell in table.cells)) and first.box[0] > last.box[0]


def language_tag(vocabulary: Vocabulary, languages: Iterable[str] = ()) -> str:
    """A BCP 47 tag. Where the language is not plain, it names only the script: und-Cyrl."""
    counts = vocabulary.counts
    script = script_of("".join(word for word, _ in counts.most_common(_SAMPLE)))
    if named := [code for code in languages if code in LANGUAGES and LANGUAGES[code].script == script]:
        return named[0]
    scores = sorted((sum(counts[word] for word in words.split()), tag) for tag, words in _MARKERS.items())
    (second, _), (best, tag) = scores[-2:]
    if script == "Latn" and best >= max(2, 2 * second, _LEAST_SHARE * counts.total()):
        return tag
    return _OF_SCRIPT.get(script, f"und-{script}")
