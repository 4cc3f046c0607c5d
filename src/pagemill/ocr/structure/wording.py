"""What the wording of a line says of its part in the page."""

import re

_NO_LETTERS = bytes(code for code in range(128) if not chr(code).isalpha())
_LABELS = (
    "fig|figs|figure|figura|figur|figuur|abb|abbildung|bild|afb|rys|plate|planche|tafel|taf|chart|graph|map|"
    "diagram|scheme|exhibit|illustration|photo|listing|table|tab|tabelle|tableau|tabla|tabella|tabel|tabela|"
    "cuadro|quadro|tabell|рис|рисунок|таблица|табл"
)
_NUMBER = r"(?:[A-Z][-.–]?\s?)?\d+(?:[-.–]\d+)*[a-zA-Z]?|[IVXLl]+|[A-Z]"
_CAPTION = re.compile(
    rf"(?i:{_LABELS})\.?\s*(?:No\.\s*)?(?:{_NUMBER})(?:\s*$|\s*[.:|–—-](?!\d)|\s+[^a-z\s,;)])"
)
_CJK_CAPTION = re.compile(r"第?\s*\d*\s*[图圖図表]\s*\d+(?:[-.]\d+)*(?:[\s.:：]|$)|第\s*\d+\s*[图圖図表]")
_NOTE = re.compile(
    r"(?:sources?|notes?|quellen?|fuente|fonte|anmerkung|abbreviations?)\s?[:.]", re.IGNORECASE
)
_BULLETS = "•●○◦▪■□‣⁃∙·►▶➢✓◆❖\uf0a7\uf0b7\uf0d8"
_ENUMERATOR = r"\(?(?:\d{1,3}|[a-z]|[ivx]{2,4})\)|(?:\d{1,3}|[a-z]|[ivx]{2,4})\.|\[\d{1,3}\]|[①-⑳]"
_MARKER = re.compile(rf"[{_BULLETS}]|(?:[-–—*o]|{_ENUMERATOR})(?=\s|$)")
_SECTION = re.compile(
    r"(?:§\s*)?(\d{1,2}(?:\.\d{1,2})*\.?|[IVX]{1,5}\.|[A-Z](?:\.\d{1,2})+\.?|[A-Z]\.)\s*(?=[^\W\d_a-z])"
)
_PAGE_NUMBER = re.compile(
    r"[-–—－(\[·\s]*(?:(?:page|seite|p\.)\s*)?(?:(?:\w\s?-\s?)?\d{1,4}|(?=[ivxl])(?:xl|l?x{0,3})(?:ix|iv|v?i{0,3}))"
    r"(?:\s*(?:of|von|sur|/)\s*\d{1,4})?[-–—－)\].·\s]*",
    re.IGNORECASE,
)
_STOPS = tuple(".!?:。！？")
_YEAR = re.compile(r"(?:1[4-9]|20)\d\d")
_EQUATION_NUMBER = re.compile(r"\(\s?[A-Z]?\.?\d{1,3}(?:\.\d{1,2})?[a-z]?\s?\)$")
_OPERATORS = re.compile(r"[=≈≡≤≥∝∑Σ∫∏√∂→]")
_WORD = re.compile(r"(?<![^\s(“\"'-])[A-ZÀ-Þ]?[a-zß-ÿ]{3,}(?![^\s.,;:)”\"'-])")
_FOOTNOTE_MARK = re.compile(r"[*†‡§¶⁰¹²³⁴-⁹]|\(\s?[\d*⁰¹²³⁴-⁹]{1,3}\s?\)|\d{1,3}\)?\s?(?=[A-Za-zÀ-ӿ\"“«])")


def count_letters(text: str) -> int:
    if text.isascii():
        return len(text.encode().translate(None, _NO_LETTERS))
    return sum(map(str.isalpha, text))


def is_caption(text: str) -> bool:
    """As "Fig. 3. The pier" is, and "Table 4 shows" is not."""
    return (_CAPTION.match(text) or _CJK_CAPTION.match(text)) is not None


def is_note(text: str) -> bool:
    return _NOTE.match(text) is not None


def marker_of(text: str) -> str:
    """The bullet or the number with which an item of a list may begin."""
    return found[0] if (found := _MARKER.match(text)) else ""


def is_marker(text: str) -> bool:
    return bool(text) and marker_of(text) == text


def is_bullet(marker: str) -> bool:
    return len(marker) == 1 and marker in _BULLETS


def section_depth(text: str) -> int:
    """1 for "3. Methods" and "IV. Results", 2 for "3.1 Data" and "B. Data", and 0 without a number."""
    if not (found := _SECTION.match(text)):
        return 0
    number = found[1].rstrip(".")
    return 2 if number.isalpha() and number.strip("IVX") else number.count(".") + 1


def is_page_number(text: str) -> bool:
    """A number that may be a year is left to the other pages to prove."""
    return _PAGE_NUMBER.fullmatch(text) is not None and _YEAR.search(text) is None


def has_equation_number(text: str) -> bool:
    return _EQUATION_NUMBER.search(text) is not None


def word_share(text: str) -> float:
    """The share of a text that is in ordinary words of Latin letters."""
    return sum(map(len, _WORD.findall(text))) / max(len(text.replace(" ", "")), 1)


def is_formula(text: str) -> bool:
    return _OPERATORS.search(text) is not None and word_share(text) < 0.4


def has_footnote_mark(text: str) -> bool:
    return _FOOTNOTE_MARK.match(text) is not None


def has_ended(text: str) -> bool:
    """Whether a line ends a sentence."""
    return text.rstrip("\"'”’»)」』⁰¹²³⁴⁵⁶⁷⁸⁹").endswith(_STOPS)
