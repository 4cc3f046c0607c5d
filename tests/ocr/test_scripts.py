"""Scripts that Tesseract reads: found or named, any way up, and beside Latin text."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance import Levenshtein

from pagemill.db.search.terms import terms
from pagemill.errors import DocumentError, UsageError
from pagemill.language_data import LanguageData, MissingLanguageError
from pagemill.ocr.pipeline import read_page
from pagemill.ocr.tesseract.lines import Tesseract
from pagemill.ocr.tesseract.spelling import mended
from pagemill.profiles import PROFILES
from pagemill.request import JobRequest, ReadOptions
from tests.export.made import pdfium_texts, poppler_texts, to_pdf
from tests.support.scripts import TEXTS, drawn, loaded, only, require

ENGLISH = ["The ship came into the harbour on Thursday,", "and its master wrote in the margin of the log"]


@pytest.fixture
def read_in(engine_for):
    def read(image, *languages, data=None):
        options, tesseract = ReadOptions(languages=languages), Tesseract(data or LanguageData.find())
        return read_page(loaded(image), engine_for("standard"), PROFILES["standard"], options, tesseract)

    return read


def error_rate(page, lines):
    truth = "\n".join(lines)
    return Levenshtein.distance(page.text, truth) / len(truth)


@pytest.mark.parametrize(
    "code", ["he", *(pytest.param(code, marks=pytest.mark.slow) for code in TEXTS if code != "he")]
)
def test_a_script_is_found_and_read_and_its_phrases_can_be_found(read_in, tmp_path, code):
    require(code)
    page = read_in(image := drawn(code))
    assert error_rate(page, TEXTS[code]) <= 0.05
    assert code == "vi" or (page.languages, page.recogniser) == ((code,), "tesseract")
    assert set(page.flags) <= {"low_confidence"} and page.confidence > 0.85
    assert {line.direction for line in page.lines} == {"rtl" if code in ("ar", "he") else "ltr"}

    phrase = TEXTS[code][2][5:23] if code == "th" else " ".join(TEXTS[code][1].split()[1:5])
    assert " ".join(terms(phrase)) in " ".join(terms(page.text))
    image.save(tmp_path / "scan.png", dpi=(200, 200))
    pdf = to_pdf(tmp_path / "scan.png", [page])
    assert phrase in pdfium_texts(pdf)[0]
    assert phrase in poppler_texts(pdf)[0]


@pytest.mark.parametrize(
    ("code", "degrees", "is_named"),
    [
        ("ru", 180, False),
        pytest.param("ru", 90, True, marks=pytest.mark.slow),
        pytest.param("he", 270, False, marks=pytest.mark.slow),
    ],
)
def test_a_turned_page_is_set_upright(read_in, code, degrees, is_named):
    require(code)
    page = read_in(drawn(code, TEXTS[code][:4]).rotate(degrees, expand=True), *[code] * is_named)
    assert (page.rotation, page.flags) == (degrees, ())
    assert error_rate(page, TEXTS[code][:4]) <= 0.02


def test_a_line_in_two_scripts_is_read_word_by_word(read_in):
    require("ru")
    lines = [*ENGLISH, "the words попутный ветер on page 47."]
    page = read_in(drawn("ru", lines), "ru", "en")
    assert page.text == "\n".join(lines) and not page.flags
    first, second = page.lines[2].words[1:3]
    assert first.box[2] < second.box[0] and 150 < second.box[2] - second.box[0] < 200
    assert page.provenance.models[0][0].endswith("/rus")


@pytest.mark.slow
def test_latin_words_in_a_hebrew_line_keep_their_order(read_in):
    require("he")
    lines = ["הספר נדפס בעיר New York בשנת 1911, ונמכר מאוד.", *TEXTS["he"][:2]]
    assert read_in(drawn("he", lines), "he").text == "\n".join(lines)


def test_latin_pages_need_no_data_and_are_not_changed_by_it(read_in, tmp_path):
    require("ru")
    image = drawn("ru", ENGLISH)
    plain = read_in(image, "en", "fr", data=only(tmp_path))
    assert plain.lines == read_in(image, "ru").lines and plain.text == "\n".join(ENGLISH)


def test_vietnamese_needs_no_data(read_in, tmp_path):
    page = read_in(drawn("vi", TEXTS["vi"][:2]), "vi", data=only(tmp_path))
    assert (page.recogniser, page.languages) == ("vietnamese", ("vi",))
    assert error_rate(page, TEXTS["vi"][:2]) <= 0.05


@pytest.mark.slow
def test_the_order_of_named_scripts_does_not_matter(read_in):
    require("ru", "he")
    image = drawn("he", TEXTS["he"][:3])
    page = read_in(image, "ru", "he")
    assert page.provenance.models[0][0].endswith("/heb") and page.languages == ("ru", "he")
    assert page.lines == read_in(image, "he", "ru").lines


def test_a_greek_word_has_no_micro_sign():
    assert [mended(word) for word in ("\u00b5ητρώο", "έ\u00b5παινε", "5\u00b5m")] == [
        "\u03bcητρώο",
        "έ\u03bcπαινε",
        "5\u00b5m",
    ]


def test_a_page_without_data_stays_flagged_with_what_to_install(read_in, tmp_path):
    require("ru", "he")
    image, data = drawn("ru", TEXTS["ru"][:3]), only(tmp_path, "osd", "heb")
    page = read_in(image, data=data)
    assert "unsupported_script" in page.flags and page.recogniser is None
    assert "Cyrillic" in page.advice and "tesseract-ocr-rus" in page.advice
    with pytest.raises(MissingLanguageError, match="apt install tesseract-ocr-rus"):
        read_in(image, "he", "ru", data=data)
    data.path("rus").write_bytes(b"cut short")
    with pytest.raises(DocumentError, match=r"cannot load .*rus\.traineddata"):
        read_in(image, "ru", data=data)


@pytest.mark.slow
def test_a_script_that_is_not_found_gets_advice_too(read_in, tmp_path):
    require()
    image = Image.new("L", (900, 220), 250)
    text = "ნავსადგურის სამმართველო აწარმოებდა ყველა\nგემის სიას, რომელიც შემოდიოდა ნავსადგურში.\n"
    text += "მწერლები ყოველ ჩანაწერს მეორე წიგნში იწერდნენ"
    ImageDraw.Draw(image).text((30, 30), text, 20, ImageFont.truetype("DejaVuSerif.ttf", 30), spacing=20)
    page = read_in(image, data=only(tmp_path, "osd"))
    assert "unsupported_script" in page.flags and "name its language" in page.advice


@pytest.mark.slow
def test_scrawl_does_not_become_confident_text(read_in):
    require("ar", "th", "ru")
    image, random = Image.new("L", (900, 330), 250), np.random.default_rng(1)
    for y in range(60, 300, 70):
        for x in range(40, 800, 140):
            turns = np.linspace(0, 30, 200)
            reach = np.interp(turns, np.linspace(0, 30, 8), random.uniform(4, 22, 8))
            points = np.column_stack((x + 3.8 * turns + 7 * np.cos(turns), y + reach * np.sin(turns)))
            ImageDraw.Draw(image).line(points.ravel().tolist(), 30, 2)
    assert read_in(image).recogniser is None
    named = read_in(image, "th")
    assert named.flags and (named.confidence or 0) < 0.6


@pytest.mark.parametrize("given", ["ru,en", " RUS + eng", ["ru", "en", "ru"]])
def test_languages_are_named_by_either_code(given):
    options = JobRequest.parse({"sources": ["a"], "language": given}).read_options
    assert options.languages == ("ru", "en")
    assert options.key_parts() == [*ReadOptions().key_parts(), "language=ru,en"]


@pytest.mark.parametrize("given", ["russian", "../eng", 7, "ru," * 100])
def test_what_is_no_language_is_refused(given):
    with pytest.raises(UsageError, match="language: "):
        JobRequest.parse({"sources": ["a"], "language": given})
