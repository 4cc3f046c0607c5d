"""Language data that is missing, and then is there."""

import json

import pytest

from pagemill.db import fleet
from pagemill.db.search.finder import search
from pagemill.jobs.submit import submit
from pagemill.language_data import MissingLanguageError
from pagemill.request import JobRequest
from tests.support.scripts import TEXTS, drawn, only, require


def test_a_language_that_a_worker_lacks_is_refused_when_it_is_submitted(store, settings, tmp_path):
    def ask(language):
        return submit(store, JobRequest(sources=(str(tmp_path),), language=language), settings)

    assert ask("yi")
    fleet.heartbeat(store, fleet.Role("worker", host="attic", language_data="osd rus"))
    assert ask("ru,en")
    with pytest.raises(
        MissingLanguageError, match=r"attic has no data for yi.*apt install tesseract-ocr-yid"
    ):
        ask("ru,yi")


@pytest.mark.slow
def test_a_flagged_page_is_read_again_once_its_data_is_there(make_system, tmp_path):
    require("ru")
    data = only(tmp_path / "tessdata", "osd")
    system = make_system(provider="cpu", tessdata_dir=data.folder)
    drawn("ru", TEXTS["ru"][:3]).save(system.inbox / "letter.png")
    run = "run", "in", "-o", "out"
    assert "apt install tesseract-ocr-rus" in system.cli(*run, "--language", "ru", code=2).stderr
    assert "looks like Cyrillic. To read it: apt install tesseract-ocr-rus" in system.cli(*run).stdout
    assert "(1 reused)" in system.cli(*run).stdout

    only(data.folder, "rus")
    assert "Flagged" not in system.cli(*run).stdout
    (page,) = json.loads((system.out / "letter.json").read_text())["pages"]
    assert page["text"].split("\n") == TEXTS["ru"][:3]
    assert (page["recogniser"], page["languages"], page["advice"]) == ("tesseract", ["ru"], None)
    assert data.sha256("rus") in page["provenance"]["models"].values()
    assert page["stage_seconds"]["recognise_tesseract"] > 0
    assert search(system.store, "КОРАБЛЬ пришел").hits


@pytest.mark.slow
def test_a_phrase_of_each_script_is_found_by_search_on_its_own_page(make_system):
    phrases = {code: " ".join(TEXTS[code][1].split()[1:5]) for code in ("ar", "hi", "ko", "vi")}
    phrases["th"] = TEXTS["th"][2][5:23]
    require(*phrases)
    system = make_system(provider="cpu", profile="standard")
    for code in phrases:
        drawn(code).save(system.inbox / f"{code}.png")
    system.cli("run", "in", "-o", "out")
    for code, phrase in phrases.items():
        (hit,) = json.loads(system.cli("search", f'"{phrase}"', "--json").stdout)["hits"]
        assert f"{code}.png" in json.dumps(hit)
