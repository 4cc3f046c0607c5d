"""The languages that a request may name: their ISO 639 codes, their scripts, and what reads each."""

from collections.abc import Iterable
from dataclasses import dataclass

from pagemill.errors import shorten

MAX_LANGUAGES = 8

# By ISO 15924 script, the commonest language first. An entry is a two-letter code if there is one, then
# three-letter codes, of which the first is the name of Tesseract's data.
_READ_BY_TESSERACT = {
    "Cyrl": "ru/rus uk/ukr bg/bul sr/srp be/bel mk/mkd/mac kk/kaz ky/kir mn/mon tg/tgk tt/tat",
    "Grek": "el/ell/gre grc",
    "Hebr": "he/heb yi/yid",
    "Arab": "ar/ara fa/fas/per ur/urd ps/pus sd/snd ug/uig",
    "Deva": "hi/hin mr/mar ne/nep sa/san",
    "Kore": "ko/kor",
    "Thai": "th/tha",
    "Beng": "bn/ben as/asm",
    "Taml": "ta/tam",
    "Telu": "te/tel",
    "Knda": "kn/kan",
    "Mlym": "ml/mal",
    "Gujr": "gu/guj",
    "Guru": "pa/pan",
    "Orya": "or/ori",
    "Sinh": "si/sin",
    "Armn": "hy/hye/arm",
    "Geor": "ka/kat/geo",
    "Ethi": "am/amh ti/tir",
    "Khmr": "km/khm",
    "Laoo": "lo/lao",
    "Mymr": "my/mya/bur",
    "Tibt": "bo/bod/tib dz/dzo",
    "Syrc": "syr",
    "Thaa": "dv/div",
    "Cher": "chr",
    "Cans": "iu/iku",
    # The recogniser's alphabet lacks many of their letters.
    "Latn": "vi/vie yo/yor",
}
_READ_BY_RECOGNISER = {
    "Latn": "en/eng af/afr az/aze br/bre bs/bos ca/cat ceb co/cos cs/ces/cze cy/cym/wel da/dan de/deu/ger "
    "enm eo/epo es/spa et/est eu/eus/baq fi/fin fil fo/fao fr/fra/fre frm fy/fry ga/gle gd/gla gl/glg "
    "hr/hrv ht/hat hu/hun id/ind is/isl/ice it/ita jv/jav ku/kur la/lat lb/ltz lt/lit lv/lav mi/mri/mao "
    "ms/msa/may mt/mlt nb/nob nl/nld/dut nn/nno no/nor oc/oci pl/pol pt/por qu/que rm/roh ro/ron/rum "
    "sk/slk/slo sl/slv so/som sq/sqi/alb su/sun sv/swe sw/swa tl/tgl to/ton tr/tur uz/uzb xh/xho zu/zul",
    "Hani": "zh/zho/chi",
    "Jpan": "ja/jpn",
}
_SCRIPT_NAMES = {
    "Cyrl": "Cyrillic",
    "Grek": "Greek",
    "Hebr": "Hebrew",
    "Arab": "Arabic",
    "Deva": "Devanagari",
    "Kore": "Hangul",
    "Beng": "Bengali",
    "Taml": "Tamil",
    "Telu": "Telugu",
    "Knda": "Kannada",
    "Mlym": "Malayalam",
    "Gujr": "Gujarati",
    "Guru": "Gurmukhi",
    "Orya": "Odia",
    "Sinh": "Sinhala",
    "Armn": "Armenian",
    "Geor": "Georgian",
    "Ethi": "Ethiopic",
    "Khmr": "Khmer",
    "Laoo": "Lao",
    "Mymr": "Myanmar",
    "Tibt": "Tibetan",
    "Syrc": "Syriac",
    "Thaa": "Thaana",
    "Cher": "Cherokee",
    "Cans": "Canadian syllabics",
    "Latn": "Latin with stacked accents",
}


@dataclass(frozen=True)
class Language:
    """`code` is the shortest of its codes. `data` names Tesseract's, unless the recogniser reads it."""

    code: str
    script: str
    data: str | None

    @property
    def has_shipped_head(self) -> bool:
        """Then it is read without its data too."""
        return self.code == "vi"

    @property
    def package(self) -> str:
        """Of its data, on Debian and Ubuntu."""
        return f"tesseract-ocr-{self.data}"


def _by_code() -> dict[str, Language]:
    languages: dict[str, Language] = {}
    for table in (_READ_BY_TESSERACT, _READ_BY_RECOGNISER):
        for script, entries in table.items():
            for codes in (entry.split("/") for entry in entries.split()):
                data = next(code for code in codes if len(code) == 3) if table is _READ_BY_TESSERACT else None
                languages |= dict.fromkeys(codes, Language(codes[0], script, data))
    return languages


LANGUAGES = _by_code()
TESSERACT_LANGUAGES = tuple(dict.fromkeys(language for language in LANGUAGES.values() if language.data))


def parse_languages(codes: str | Iterable[str]) -> tuple[str, ...]:
    """Each language once, by its shortest code, from "ru,en" or a list. Raises ValueError."""
    text = codes if isinstance(codes, str) else ",".join(codes)
    given = text.lower().replace(",", " ").replace("+", " ").split()
    if len(given) > MAX_LANGUAGES:
        raise ValueError(f"at most {MAX_LANGUAGES} languages may be named")
    for code in given:
        if code not in LANGUAGES:
            raise ValueError(
                f"{shorten(code, 20)!r} is not the ISO 639 code of a language that pagemill reads, "
                "such as ru, el or ar (docs/languages.md lists them)"
            )
    return tuple(dict.fromkeys(LANGUAGES[code].code for code in given))


def needing_tesseract(codes: Iterable[str]) -> tuple[Language, ...]:
    return tuple(LANGUAGES[code] for code in codes if LANGUAGES[code].data)


def requiring_data(codes: Iterable[str]) -> tuple[Language, ...]:
    """Those that nothing but Tesseract reads."""
    return tuple(language for language in needing_tesseract(codes) if not language.has_shipped_head)


def written_in(script: str) -> tuple[Language, ...]:
    """The languages of a script that Tesseract reads, the commonest first."""
    return tuple(language for language in TESSERACT_LANGUAGES if language.script == script)


def script_name(script: str) -> str:
    return _SCRIPT_NAMES.get(script, script)
