"""The console as people really use it: locked files, double clicks, two tabs, Back, small screens."""

import re
import zipfile

import pikepdf
import pytest
from playwright.sync_api import expect

from pagemill.db import control
from pagemill.jobs.control import delete
from tests.console.driving import button, doubting, on_both_databases, page_address, press, stored_job
from tests.support import scripts
from tests.support.servers import wait_for
from tests.support.system import write_scan

pytestmark = on_both_databases

PASSWORD = "cire à cacheter"
JARGON = re.compile(r"`|--[a-z]|PAGEMILL_|\b[a-z]+_[a-z]+:|damaged:")


def waiting_job(system, source, **fields):
    """Its pages are counted, but no worker has its profile."""
    job = system.submit(source, profile="medium", output=None, **fields)
    wait_for(lambda: system.job(job).pages.total, "the pages to be counted")
    return job


def give_a_worker(system, job):
    with system.store.write() as connection:
        connection.exec_driver_sql(
            f"UPDATE pages SET profile = 'fast', state = 'waiting', due = NULL WHERE job_id = '{job}'"
        )


def drop(page, *paths):
    """As from a file manager, with real folders."""
    browser = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 300, "data": data})


def answer(page, password):
    expect(page.get_by_role("dialog").get_by_label("PDF password")).to_be_focused()
    page.keyboard.insert_text(password)
    page.keyboard.press("Enter")


def test_a_password_is_asked_for_wherever_it_is_needed(new_page, system, tmp_path):
    with pikepdf.open(write_scan(tmp_path / "plain.pdf", "Sealed orders", "Second sheet")) as pdf:
        pdf.save(system.inbox / "sealed.pdf", encryption=pikepdf.Encryption(user=PASSWORD, owner=PASSWORD))
    job = waiting_job(system, system.inbox / "sealed.pdf", password=PASSWORD)
    control.cancel(system.store, job)
    give_a_worker(system, job)
    page = new_page(f"#/job?id={job}")
    press(page, "button", "Continue")
    answer(page, "wrong")
    expect(page.get_by_role("dialog")).to_contain_text("does not open")
    assert system.job(job).state == "cancelled"
    answer(page, PASSWORD)
    expect(page.locator(".job .badge")).to_have_text("done")

    for name in ("Download sealed.pdf", "Download all"):
        # A password is kept only until the console is loaded again.
        page.reload()
        page.get_by_label("Format").select_option("pdf")
        with page.expect_download() as download:
            button(page, name).click()
            answer(page, PASSWORD)
    with zipfile.ZipFile(download.value.path()) as archive:
        assert archive.namelist() == ["sealed.pdf"]

    page = new_page(page_address(system, job))
    press(page, "button", "Enter the password")
    answer(page, PASSWORD)
    expect(page.locator(".table image[href]")).to_have_count(1)


def test_dropped_folders_keep_their_names_and_a_range_holds_for_one_drop(new_page, system, tmp_path):
    for box in ("Box 7", "Box 8"):
        write_scan(tmp_path / box / "0001.tif", f"Muster roll of {box}", "Left out")
    page = new_page()
    page.get_by_label("Pages", exact=True).fill("1")
    drop(page, tmp_path / "Box 7", tmp_path / "Box 8")
    page.get_by_role("link", name="Box 7 and 1 more").click()
    expect(page.locator("tbody a")).to_have_text(["Box 7/0001.tif", "Box 8/0001.tif"])
    expect(page.locator(".job")).to_contain_text("only page 1")
    expect(page.locator(".job .badge")).to_have_text("done")
    page.get_by_label("Format").select_option("txt")
    with page.expect_download() as download:
        button(page, "Download all").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert archive.namelist() == ["Box 7/0001.txt", "Box 8/0001.txt"]

    # On the Job view, and the same file for a second time.
    drop(page, tmp_path / "Box 7")
    card = page.get_by_role("article").filter(has=page.get_by_role("link", name="Box 7", exact=True))
    expect(card).to_contain_text("2 of 2 pages")
    expect(page.get_by_label("Pages", exact=True)).to_have_value("")
    page.get_by_label("Search all pages").fill("muster")
    button(page, "Search").click()
    expect(page.locator(".result h2")).to_have_text(["Box 7/0001.tif, page 1", "Box 8/0001.tif, page 1"])


def test_the_profile_is_the_servers_and_a_failed_upload_stays_in_sight(new_page, system):
    page = new_page()
    expect(page.get_by_label("Profile")).to_have_value("fast")
    page.get_by_label("Pages", exact=True).fill("seven")
    drop(page, write_scan(system.inbox / "late.png", "Late"))
    failure = page.get_by_text("late.png was not sent")
    expect(failure).to_be_visible()
    page.context.set_offline(True)
    expect(page.locator("#notice")).to_contain_text("does not answer")
    expect(page.locator("body")).not_to_contain_text(JARGON)
    page.context.set_offline(False)
    expect(page.locator("#notice")).to_be_empty()
    page.get_by_label("Pages", exact=True).fill("")
    button(page, "Send again").click()
    expect(page.get_by_role("link", name="late.png")).to_be_visible()
    expect(failure).to_have_count(0)


def test_double_clicks_and_the_focus(new_page, system):
    jobs = [waiting_job(system, write_scan(system.inbox / f"{name}.png", name)) for name in ("elder", "twin")]
    page = new_page()
    elder, twin = (page.get_by_role("article").filter(has_text=job) for job in jobs)
    for card in (elder, twin):
        expect(card).to_contain_text("There is no worker")
    for name, state in (("Pause", "paused"), ("Cancel", "cancelled")):
        button(twin, name).click()
        expect(twin.locator(".badge")).to_have_text(state)
        expect(page.locator("[aria-busy]")).to_have_count(0)
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        expect(page.locator("[aria-busy]")).to_have_count(0)
        assert system.job(jobs[1]).state == state
    expect(button(twin, "Cancel")).to_be_focused()
    page.once("dialog", lambda dialog: dialog.accept())
    button(twin, "Delete").press("Enter")
    expect(elder.get_by_role("link")).to_be_focused()


def test_a_cancelled_job_is_not_run_by_retrying_its_flagged_pages(new_page, system):
    job = stored_job(system, "half.tif", doubting("One"), doubting("Two"))
    with system.store.write() as connection:
        for change in (
            "pages SET flagged = TRUE WHERE number = 1 AND job_id",
            "pages SET state = 'waiting', result_id = NULL WHERE number = 2 AND job_id",
            "jobs SET state = 'cancelled', pages_flagged = 1, pages_done = 1 WHERE id",
        ):
            connection.exec_driver_sql(f"UPDATE {change} = '{job}'")
    page = new_page(f"#/job?id={job}")
    expect(page.get_by_role("link", name="half.tif, page 1")).to_be_visible()
    expect(button(page, "Retry flagged")).to_have_count(0)
    expect(page.get_by_text("Continue the job first")).to_be_visible()
    delete(system.store, system.settings, job)


def test_views_follow_what_happens_elsewhere(new_page, system):
    job = waiting_job(system, write_scan(system.inbox / "slow.png", "Read at last"))
    control.pause(system.store, job)
    listing, viewer = new_page(f"#/job?id={job}"), new_page(page_address(system, job))
    expect(listing.locator("tbody .badge")).to_have_text("paused")
    expect(listing.locator("main")).not_to_contain_text(JARGON)
    expect(viewer.get_by_text("not yet read")).to_be_visible()
    give_a_worker(system, job)
    control.resume(system.store, job)
    expect(viewer.locator(".transcript")).to_contain_text("Read at last")
    delete(system.store, system.settings, job)
    for page in (listing, viewer):
        expect(page.get_by_text("may have been deleted")).to_be_visible()
        expect(page.locator("main button")).to_have_count(0)


def test_messages_are_in_the_consoles_terms(new_page, system):
    (system.inbox / "torn.png").write_bytes(write_scan(system.inbox / "torn.png", "Torn").read_bytes()[:20])
    job = system.finish(system.submit(system.inbox / "torn.png", output=None)).id
    page = new_page(f"#/job?id={job}")
    expect(page.locator(".concerns")).to_contain_text("torn.png")
    expect(page.locator("main")).not_to_contain_text(JARGON)
    for address in ("#/job", "#/page", "#/sample", "#/page?document=x", "#/job?id=..", "#/job?id=gone"):
        page.goto(f"{system.url}/{address}")
        expect(page.get_by_role("heading", name="Not found")).to_be_visible()
        expect(page.locator("main")).not_to_contain_text(JARGON)


def test_search_keeps_its_job_its_mode_and_its_place(new_page, system):
    stored_job(system, "other.tif", doubting("possession of another"))
    job = stored_job(system, "deeds.tif", *(doubting(f"poffeffion {number}") for number in range(30)))
    page = new_page(f"#/search?q=deed&job={job}")
    expect(page.get_by_text("No page matches")).to_be_visible()
    page.locator("#query").fill("poss*")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(f"poss.*job={job}"))
    page.get_by_label("Also find misread words").check()
    button(page, "Show more").click()
    expect(page.locator(".result")).to_have_count(30)
    link = page.locator(".result a").nth(25)
    for go_back in (page.go_back, page.get_by_role("link", name="← Results").click):
        link.click()
        expect(page.locator(".transcript mark")).to_have_text("poffeffion")
        go_back()
        expect(link).to_be_focused()
        expect(link).to_be_in_viewport()
        expect(page.locator(".result")).to_have_count(30)


@pytest.mark.parametrize("size", [(320, 568), (640, 360)], ids=["phone", "zoomed"])
def test_small_screens_keep_names_whole_and_the_hit_in_sight(new_page, system, size):
    name = f"Correspondence {size[0]}.tif"
    job = stored_job(system, name, doubting("\n".join(["filler"] * 60 + [" " * 80 + f"needle{size[0]}"])))
    page = new_page(viewport={"width": size[0], "height": size[1]})
    viewer = f"{page_address(system, job)}&q=needle{size[0]}"
    views = {"#/": ".job", "#/review": ".pages li", f"#/search?q=needle{size[0]}": ".result"}
    for address, part in ({f"#/job?id={job}": "tbody a"} | views | {viewer: ".hit"}).items():
        page.goto(f"{system.url}/{address}")
        expect(page.locator(part).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= size[0], address
        if part == "tbody a":
            assert page.locator(part).bounding_box()["height"] < 30
    assert page.get_by_role("region", name="Scan").bounding_box()["height"] >= 200
    for _ in range(4):
        page.keyboard.press("+")
        expect(page.locator(".table .hit")).to_be_in_viewport()


def test_a_dropped_folder_is_read_as_a_volume(new_page, system, tmp_path):
    for name, text in {"p9": "First leaf", "p10": "Second leaf"}.items():
        write_scan(tmp_path / "Ledger" / f"{name}.png", text)
    page = new_page()
    page.get_by_label("Folders").select_option("true")
    drop(page, tmp_path / "Ledger")
    page.get_by_role("link", name="Ledger", exact=True).click()
    expect(page.locator(".job")).to_have_count(1)
    expect(page.locator(".job .badge")).to_have_text("done")
    expect(page.locator(".job")).to_contain_text("2 of 2 pages")
    expect(page.locator("tbody a")).to_have_text(["Ledger"])
    page.locator("tbody a").click()
    expect(page.locator("main")).to_contain_text("First leaf")
    expect(page.locator("image[href]").first).to_be_attached()


@pytest.mark.slow
def test_a_page_in_a_named_language_is_shown_from_the_right(new_page, tmp_path):
    scripts.require("he")
    (tmp_path / "Letters").mkdir()
    scripts.drawn("he", lines := scripts.TEXTS["he"][:2]).save(tmp_path / "Letters" / "1.png")
    page = new_page()
    page.get_by_label("Language").fill("hebrew")
    drop(page, tmp_path / "Letters")
    expect(page.locator("body")).to_contain_text("is not the ISO 639 code")
    page.get_by_label("Language").fill("he")
    drop(page, tmp_path / "Letters")
    card = page.get_by_role("article").filter(has=page.get_by_role("link", name="Letters"))
    expect(card.locator(".badge")).to_have_text("done")
    page.get_by_label("Search all pages").fill(lines[0].split()[0])
    button(page, "Search").click()
    page.locator(".result h2 a").click()
    expect(page.locator(".transcript [dir=rtl]")).to_have_text(lines)
