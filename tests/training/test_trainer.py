"""Training on drawn pages with the real models, and reading with what it gives."""

from contextlib import closing
from functools import partial

import pytest

from pagemill.documents.reader import PageLoader
from pagemill.engine import recogniser_file
from pagemill.engine.inference import WithRecogniser
from pagemill.language_data import LanguageData
from pagemill.ocr.pipeline import read_page
from pagemill.ocr.tesseract.lines import read_in_languages
from pagemill.training import fit, trainer
from pagemill.training.truth import Truth
from tests.ocr.sheets import ENGLISH, RUSSIAN, SANS, Sheet, error_rate
from tests.support.needs import require
from tests.training.made import sheet_of, shuffled_lines, write_pages

HEBREW = "הארכיון העירוני שומר עיתונים ישנים ומכתבים של תושבים כל דף מצולם ואחר כך מונח בקופסה 1948"


@pytest.fixture(autouse=True)
def _fewer_steps(monkeypatch):
    monkeypatch.setattr(fit, "_FEWEST_STEPS", 200)


def train(models, folder, first_reader=None):
    truth = Truth()
    truth.add_files([folder])
    trainer.check_amount(truth)
    return trainer.train(truth, *models, 0, lambda *progress: None, first_reader)


def read_with(engine, head, page):
    runner = WithRecogniser(engine, engine.add_recogniser(recogniser_file.dump(head)))
    return read_page(page, runner, engine.profile)


@pytest.mark.slow
def test_a_new_alphabet_is_learnt_and_read_either_way_up(models, engine, tmp_path):
    write_pages(tmp_path, 5)
    (tmp_path / "4.gt.txt").write_text("\n".join(shuffled_lines(ENGLISH, 0)))
    head, report = train(models, tmp_path)
    assert report.cer_before > 60 and report.cer_after < 5 and report.is_better
    assert (report.pages, report.held_out_pages) == (4, 1) and "ж" in report.new_characters
    assert report.notes[-1] == f"{tmp_path / '4.png'}: its transcription does not match it."

    lines = shuffled_lines(RUSSIAN, 99)
    page = read_with(engine, head, sheet_of(lines).page(180))
    assert (page.rotation, page.flags) == (180, ())
    assert error_rate(page.text, "\n".join(lines)) < 0.03


@pytest.mark.slow
def test_right_to_left_truth_comes_back_in_logical_order(models, engine, tmp_path):
    write_pages(tmp_path, 4, HEBREW, SANS)
    lines = shuffled_lines(HEBREW, 99)
    page = read_with(engine, train(models, tmp_path)[0], sheet_of(lines, SANS).page())
    assert error_rate(page.text, "\n".join(lines)) < 0.05
    first, second = page.lines[0].words[:2]
    assert page.lines[0].direction == "rtl" and first.box[0] > second.box[0]


@pytest.mark.slow
def test_tesseract_matches_a_new_alphabet_whose_truth_is_in_another_order(models, tmp_path):
    require(LanguageData.find().has("rus"), "Tesseract's Russian")
    for number, lines in enumerate(write_pages(tmp_path, 3)):
        (tmp_path / f"{number}.gt.txt").write_text("\n".join(sorted(lines)), "utf-8")
    _, report = train(models, tmp_path, partial(read_in_languages, codes=["ru"]))
    assert report.lines == 27 and report.cer_after < 5


@pytest.mark.slow
def test_line_images_give_the_same_head_for_a_seed_and_may_be_no_better(models, tmp_path):
    for number, line in enumerate(shuffled_lines(ENGLISH, 0, 22)):
        Sheet(600, 44).write(6, 4, line).image.save(tmp_path / f"{number}.png")
        (tmp_path / f"{number}.gt.txt").write_text(line)
    (first, report), (again, _) = train(models, tmp_path), train(models, tmp_path)
    assert recogniser_file.dump(first) == recogniser_file.dump(again)
    assert report.lines == 22 and not report.is_better and "no better" in report.summary()[-1]


@pytest.mark.slow
def test_no_shipped_head_takes_a_japanese_scan(engine, shared):
    with closing(PageLoader()) as loader:
        page = loader.load(shared / "corpus/unscored/digidepo_3048008_0025.jpg", 1)
    read = read_page(page, engine, engine.profile)
    assert read.lines and read.recogniser is None


def test_too_little_truth_and_that_of_other_pages_are_refused(models, tmp_path):
    write_pages(tmp_path, 1, ENGLISH)
    with pytest.raises(trainer.TruthError, match=r"too little truth: \d+ characters on 1 page"):
        train(models, tmp_path)
    (tmp_path / "0.gt.txt").write_text("Nothing like this is printed there\n" * 30)
    with pytest.raises(trainer.TruthError, match="does not match the images: 0 of its 30 lines"):
        train(models, tmp_path)


@pytest.mark.parametrize(
    ("text", "head"),
    [
        (
            "The paſſengers ſaid that ſuch ſmall veſſels\nſhould ſeldom ſail in ſo ſevere a ſeaſon",
            "historical",
        ),
        ("Thư viện thành phố mở cửa mỗi buổi chiều\nNgười đến đọc phải gửi túi ở tầng một", "vietnamese"),
        ("Les effets fiscaux suffisent enfin à fixer\nle tarif des frères réfugiés en forêt", None),
    ],
)
def test_a_shipped_head_reads_the_pages_that_it_is_for(engine, text, head):
    page = sheet_of(text.splitlines()).page()
    read = read_page(page, engine, engine.profile)
    assert read.recogniser == head and error_rate(read.text, text.replace("ſ", "s")) < 0.04
    general = read_page(page, WithRecogniser(engine, None), engine.profile)
    assert (general == read) == (head is None) and general.recogniser is None
