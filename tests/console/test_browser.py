"""The console in headless Chromium, against an API, a coordinator and a worker with the real models."""

import base64
import zipfile
from io import BytesIO

import pikepdf
import pytest
import sqlalchemy as sa
from PIL import Image
from playwright.sync_api import expect

from pagemill.db import codec, schema
from tests.console.driving import KEY, MARKUP, READ_KEY, press
from tests.support import regions, stored_pages
from tests.support.system import ROOT, draw_page, write_scan

pytestmark = pytest.mark.parametrize("system", ["sqlite"], indirect=True)


@pytest.fixture
def page(new_page):
    """At the question for the key."""
    return new_page(key=None)


def enter(page, key=KEY):
    expect(page.get_by_label("Key")).to_be_focused()
    page.keyboard.type(key)
    page.keyboard.press("Enter")
    return page


def open_job(page, system, job):
    page.goto(f"{system.url}/#/job?id={job}")
    expect(page.get_by_role("heading", name="Files")).to_be_visible()


def test_from_dropped_files_to_a_hit_on_the_scan_and_downloads(page, system):
    enter(page).get_by_label("Profile").select_option("fast")
    files = {
        name: base64.b64encode((ROOT / "samples" / name).read_bytes()).decode()
        for name in ("letter.pdf", "card.tif")
    }
    transfer = page.evaluate_handle(
        """files => {
            const transfer = new DataTransfer();
            for (const [name, data] of Object.entries(files))
                transfer.items.add(new File([Uint8Array.from(atob(data), c => c.charCodeAt(0))], name));
            return transfer;
        }""",
        files,
    )
    page.get_by_text("Drop scans or folders here").dispatch_event("drop", {"dataTransfer": transfer})
    card = page.get_by_role("article").filter(has_text="letter.pdf and 1 more")
    expect(card).to_contain_text("3 of 3 pages")
    expect(card.locator(".badge")).to_have_text("done")

    page.keyboard.press("/")
    page.keyboard.type("NORTH pièr\n")
    expect(page.locator(".result mark")).to_have_text("north pier")
    expect(page.locator(".result image[href]")).to_have_count(1)
    press(page, "link", "letter.pdf, page 2")
    expect(page.locator(".transcript mark")).to_have_text(["north", "pier"])
    expect(page.locator(".table image[href]")).to_have_count(1)
    highlighted = Image.open(BytesIO(page.locator(".table .hit").first.screenshot())).convert("L")
    assert highlighted.getextrema()[0] < 110, "the highlight does not lie on ink"

    page.keyboard.press("ArrowLeft")
    expect(page.locator(".transcript")).to_contain_text("Harbour Office")
    page.locator(".transcript li").first.focus()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".transcript .lit")).to_have_text("14 March 1952")
    expect(page.locator(".scan .line.lit")).to_have_count(1)

    page.get_by_label("Format").select_option("txt")
    with page.expect_download() as one:
        press(page, "button", "Download")
    assert one.value.suggested_filename == "letter.txt"
    assert "winter storms" in one.value.path().read_text()

    press(page, "link", "Job")
    expect(page.get_by_role("heading", name="Files")).to_be_visible()
    page.get_by_label("Format").select_option("txt")
    with page.expect_download() as everything:
        press(page, "button", "Download all")
    with zipfile.ZipFile(everything.value.path()) as archive:
        assert sorted(archive.namelist()) == ["card.txt", "letter.txt"]
        assert b"Lighthouse" in archive.read("card.txt")


def test_names_and_text_stay_text_on_a_sideways_page(page, system):
    folder = system.inbox / MARKUP
    folder.mkdir()
    draw_page("The <b>quay</b> wall is sound\nand needs no further work").rotate(90, expand=True).save(
        folder / f"{MARKUP}.png"
    )
    system.finish(system.submit(folder))
    expect(enter(page).get_by_role("link", name=MARKUP)).to_be_visible()

    page.get_by_label("Search all pages").fill("<b>quay</b>")
    page.keyboard.press("Enter")
    press(page, "link", f"{MARKUP}.png, page 1")
    expect(page.locator(".transcript")).to_contain_text("<b>quay</b>")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{MARKUP}.png")
    expect(page.locator("main img, main b")).to_have_count(0)
    scan, hit = (page.locator(part).first.bounding_box() for part in (".table .scan", ".table .hit"))
    assert hit["width"] > hit["height"]
    assert scan["y"] < hit["y"] < scan["y"] + scan["height"] / 2


def test_a_download_that_lacks_pages_says_so(page, system):
    job = system.submit(write_scan(system.inbox / "unread.png", "Unread"), profile="medium")
    system.cli("cancel", job)
    enter(page).get_by_role("link", name="unread.png").click()
    with page.expect_download():
        press(page, "button", "Download all")
    expect(page.locator("#notice")).to_contain_text("not-included.log")


def test_job_controls_by_keyboard(page, system):
    # No worker has this profile, so the job waits.
    job = system.submit(write_scan(system.inbox / "waiting.png", "Waiting"), profile="medium")
    expect(enter(page).get_by_text("There is no worker for the profile medium")).to_be_visible()
    open_job(page, system, job)
    for button, state in (
        ("Pause", "paused"),
        ("Resume", "queued"),
        ("Cancel", "cancelled"),
        ("Continue", "queued"),
    ):
        press(page, "button", button)
        expect(page.locator(".job .badge")).to_have_text(state)
        expect(page.locator("[aria-busy]")).to_have_count(0)
        assert system.job(job).state == state
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "button", "Delete")
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
    expect(page.get_by_text("waiting.png")).to_have_count(0)


def test_retrying_a_locked_file_with_its_password(page, system, tmp_path):
    folder = tmp_path / "box 9"
    with pikepdf.open(write_scan(tmp_path / "plain.pdf", "Sealed orders")) as pdf:
        folder.mkdir()
        pdf.save(folder / "locked.pdf", encryption=pikepdf.Encryption(user="wax", owner="wax"))
    enter(page).get_by_label("Profile").select_option("fast")
    page.locator("input[webkitdirectory]").set_input_files(folder)
    expect(page.get_by_role("article").filter(has_text="box 9").locator(".badge")).to_have_text("failed")

    press(page, "link", "Review")
    section = page.locator("section").filter(has_text="locked.pdf")
    section.get_by_label("PDF password").fill("wax")
    page.keyboard.press("Enter")
    expect(section).to_have_count(0)
    press(page, "link", "Jobs")
    expect(page.get_by_role("article").filter(has_text="box 9").locator(".badge")).to_have_text("done")


def test_retrying_a_flagged_page(page, system):
    job = system.submit(write_scan(system.inbox / "faint.png", "A faint entry"))
    system.finish(job)
    with system.store.write() as connection:
        of_job = f"(SELECT result_id FROM pages WHERE job_id = '{job}')"
        connection.exec_driver_sql(f"UPDATE results SET flags = 'low_confidence' WHERE id IN {of_job}")
        connection.exec_driver_sql(f"UPDATE pages SET flagged = 1 WHERE job_id = '{job}'")
        connection.exec_driver_sql(f"UPDATE jobs SET pages_flagged = 1 WHERE id = '{job}'")
    press(enter(page), "link", "Review")
    press(page, "link", "faint.png, page 1")
    expect(page.get_by_role("region", name="Text")).to_contain_text("The reading is unsure")

    open_job(page, system, job)
    press(page, "button", "Retry flagged")
    expect(page.get_by_text("There is no worker for the profile accurate")).to_be_visible()


def test_keys_and_themes(page):
    def lightness():
        return Image.open(BytesIO(page.screenshot())).convert("L").resize((1, 1)).getpixel((0, 0))

    expect(enter(page, "wrong").get_by_text("That key was not accepted.")).to_be_visible()
    expect(enter(page, READ_KEY).get_by_text("This key is read-only.")).to_be_visible()
    expect(page.get_by_role("button", name="Delete")).to_have_count(0)
    assert lightness() > 200
    page.emulate_media(color_scheme="dark")
    expect(page.get_by_role("button", name="Light theme")).to_be_visible()
    assert lightness() < 60
    press(page, "button", "Light theme")
    assert lightness() > 200
    press(page, "button", "Forget key")
    expect(page.get_by_label("Key")).to_be_visible()


def test_the_page_view_shows_regions_and_tables(page, system):
    rows = [("Pier", 2, 1), ("Tons", 1, 2), None], [None, "in", "out"], ["North", MARKUP[:6], "157 000"]
    content = regions.page(
        regions.text("Harbour dues", kind="heading", level=1, top=100),
        regions.table(*rows, headers=2),
        regions.figure(),
        regions.text("The north pier", kind="caption", top=510),
    )
    job = stored_pages.new_job(system.store)
    stored_pages.add_document(system.store, job, "dues.tif", bodies=[codec.pack(content)])
    with system.store.write() as connection:
        known = sa.update(schema.documents).values(sha256="0" * 64, size=1, modified_ns=1)
        connection.execute(known.where(schema.documents.c.job_id == job))
    open_job(enter(page), system, job)
    press(page, "link", "dues.tif")
    expect(page.get_by_text("The scan cannot be shown")).to_be_visible()
    expect(page.locator(".scan .region")).to_have_count(4)
    names = page.locator(".transcript [data-name]").evaluate_all("all => all.map(item => item.dataset.name)")
    assert names == ["Heading 1", "Table", "Figure", "Caption"]
    expect(page.locator(".cells th[colspan='2']")).to_have_text("Tons")
    expect(page.locator(".cells td")).to_have_text(["North", MARKUP[:6], "157 000"])

    page.locator(".scan .cell").last.click()
    page.keyboard.press("ArrowUp")
    expect(page.locator(".transcript .lit")).to_have_text(MARKUP[:6])
    expect(page.locator(".scan .cell.lit")).to_have_attribute("x", "170")

    page.get_by_label("Format").select_option("csv")
    with page.expect_download() as download:
        press(page, "button", "Download")
    assert download.value.suggested_filename == "dues.tif.csv"
    assert "157 000" in download.value.path().read_text()
