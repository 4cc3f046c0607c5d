"""Training from a job's checked pages in the browser, and reading with the result."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from pagemill.db import documents, revisions
from pagemill.edits import PageChange
from tests.ocr.sheets import ENGLISH
from tests.support.api import api_url
from tests.training.made import write_pages


@pytest.mark.slow
def test_the_button_trains_a_recogniser_that_the_form_then_offers(browser, make_system, tmp_path):
    system = make_system(provider="cpu", lanes=1, api_port=0)
    write_pages(tmp_path / "scans", 3, ENGLISH)
    api = system.start("api")
    job = system.serve().submit(*sorted((tmp_path / "scans").glob("*.png")))
    system.finish(job)
    with closing(browser.new_page()) as page:
        page.goto(f"{api_url(api)}/#/job?id={job}")
        page.get_by_role("button", name="Train a recogniser").click()
        dialog = page.get_by_role("dialog")
        dialog.get_by_label("Name").fill("Harbour")
        page.keyboard.press("Enter")
        expect(dialog).to_contain_text("no corrected or checked page")

        for document in documents.listing(system.store, job, limit=3):
            revisions.mark_checked(
                system.store, document.id, 1, PageChange(author="Ada", expected_revision=0)
            )
        page.keyboard.press("Enter")
        expect(dialog.get_by_role("progressbar")).to_be_visible()
        expect(dialog).to_contain_text("Saved as harbour@1", timeout=200_000)
        expect(dialog).to_contain_text("Learnt from 27 lines on 3 pages")

        page.goto(f"{api_url(api)}/#/")
        page.get_by_role("combobox", name="Recogniser").select_option("harbour")
        with page.expect_response(lambda response: response.request.method == "POST") as submitted:
            page.locator("input[type=file]").first.set_input_files(tmp_path / "scans" / "0.png")
        assert str(system.job(submitted.value.json()["id"]).request.read_options.recogniser) == "harbour@1"
