"""Reviewing and correcting in the browser."""

import re

import pypdfium2
from playwright.sync_api import expect

from pagemill.db import revisions
from tests.console.driving import (
    MARKUP,
    READ_KEY,
    button,
    doubting,
    on_both_databases,
    page_address,
    press,
    start_roles,
    stored_job,
)
from tests.support import regions
from tests.support.servers import wait_for
from tests.support.system import write_scan

pytestmark = on_both_databases


def begin(page, name, key="e"):
    """Open the editor for the first time in this browser, which asks who is correcting."""
    expect(button(page, "Correct")).to_be_visible()
    page.keyboard.press(key)
    expect(page.get_by_label("Your name")).to_be_focused()
    page.keyboard.type(f"{name}\n")
    expect(page.locator("#correction")).to_be_focused()
    return page


def retype(page, text, key="Enter"):
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(text)
    page.keyboard.press(key)


def lines(page):
    return page.locator(".transcript li")


def test_the_whole_editor_by_keyboard(new_page, system):
    job = stored_job(system, "keys.tif", doubting("The nortb pier\nis sound\nsaid tbe mason", "nortb", "tbe"))
    page = begin(new_page(page_address(system, job)), MARKUP, "n")
    keys, field = page.keyboard, page.locator("#correction")
    assert page.locator(".crop .scan").bounding_box()["y"] < field.bounding_box()["y"]
    keys.type("north")
    keys.press("Control+Enter")
    expect(page.get_by_label("Line 3 of 3")).to_be_focused()
    keys.type("the")
    keys.press("Shift+Enter")
    expect(page.get_by_label("New line", exact=True)).to_be_focused()
    keys.type(f"{MARKUP}\n")
    expect(lines(page)).to_have_text(["The north pier", "is sound", "said the mason", MARKUP])
    expect(lines(page).last).to_be_focused()

    for key, expected in (
        ("Alt+ArrowUp", ["The north pier", "is sound", MARKUP, "said the mason"]),
        ("Delete", ["The north pier", "is sound", "said the mason"]),
        ("u", ["The north pier", "is sound", MARKUP, "said the mason"]),
        ("u", ["The north pier", "is sound", "said the mason", MARKUP]),
    ):
        keys.press(key)
        expect(lines(page)).to_have_text(expected)
        expect(page.locator(".transcript li:focus")).to_have_count(1)
    keys.press("Enter")
    expect(field).to_be_focused()
    retype(page, "never meant", "Escape")
    keys.press("h")
    expect(page.locator(".history > li")).to_have_count(8)
    expect(page.locator(".history > li").nth(6)).to_contain_text(re.compile("onerror.*nortb.*north"))
    press(page, "button", "Restore revision 0")
    expect(lines(page)).to_have_text(["The nortb pier", "is sound", "said tbe mason"])
    expect(page.locator("main img")).to_have_count(0)

    onlooker = new_page(page_address(system, job), READ_KEY)
    lines(onlooker).first.press("Enter")
    for key in ("Delete", "n", "u", "c", "h"):
        onlooker.keyboard.press(key)
    expect(onlooker.locator(".history > li")).to_have_count(9)
    expect(onlooker.locator(".editor, .tools, .history button")).to_have_count(0)


def test_a_cell_and_a_line_whose_box_is_drawn(new_page, system):
    job = stored_job(system, "cells.tif", regions.page(regions.table(["Quay", "Tons"], ["South", "l57"])))
    page = begin(new_page(page_address(system, job)), "Ada")
    page.locator(".cells td").last.click()
    expect(page.get_by_label("Row 2, column 2")).to_have_value("l57")
    retype(page, "157")
    expect(page.locator(".cells td")).to_have_text(["South", "157"])

    page.keyboard.press("A")
    expect(page.get_by_label("New line", exact=True)).to_be_focused()
    page.get_by_role("region", name="Scan").evaluate("pane => pane.scrollTo(0, 0)")
    paper = page.locator(".table .paper").bounding_box()
    scale = paper["width"] / 600
    page.mouse.move(paper["x"] + 50 * scale, paper["y"] + 20 * scale)
    page.mouse.down()
    page.mouse.move(paper["x"] + 250 * scale, paper["y"] + 44 * scale)
    page.mouse.up()
    page.keyboard.type("Harbour dues")
    button(page, "Save").click()
    expect(lines(page).first).to_have_text("Harbour dues")
    (corrected,) = revisions.corrected_pages(system.store, job)
    assert corrected.current.lines[0].quad[::2] == ((50, 20), (250, 44))


def test_two_editors_get_a_conflict_and_lose_nothing(new_page, system):
    address = page_address(system, stored_job(system, "shared.tif", doubting("one\ntwo\nthree")))
    ada, ben = (begin(new_page(address), name) for name in ("Ada", "Ben"))
    retype(ada, "one by Ada")
    expect(ada.get_by_label("Line 2 of 3")).to_be_focused()
    retype(ben, "one by Ben")
    for step in (lambda: ben.keyboard.press("Enter"), ben.reload):
        expect(ben.locator(".trouble")).to_contain_text("changed this text first, to one by Ada")
        ben.once("dialog", lambda dialog: dialog.accept())
        step()
        expect(ben.locator("#correction")).to_have_value("one by Ben")
        expect(lines(ben).first).to_have_text("one by Ada")
    press(ben, "button", "Save mine")
    expect(lines(ben).first).to_have_text("one by Ben")

    retype(ada, "two by Ada")
    expect(ada.locator(".trouble")).to_contain_text("but not this text")
    ada.keyboard.press("Enter")
    expect(ada.get_by_label("Line 3 of 3")).to_be_focused()

    # One of them deletes the line that the other is correcting.
    ben.reload()
    lines(ben).last.press("Delete")
    expect(lines(ben)).to_have_count(2)
    retype(ada, "three by Ada")
    expect(ada.locator(".trouble")).to_contain_text("deleted this text first")
    press(ada, "button", "Save mine")
    expect(lines(ada)).to_have_text(["one by Ben", "two by Ada", "three by Ada"])
    ada.get_by_text("History: 5 revisions").click()
    expect(ada.locator(".history .faint bdi")).to_have_text(["Ada", "Ben", "Ada", "Ben", "Ada"])


def test_from_the_worst_page_and_the_sample_to_a_measured_accuracy(new_page, system):
    words = ["alpha", "beta", "gamma", "delta"]
    stored_job(system, "worse.tif", doubting(" ".join(words * 9), *words))
    job = system.finish(
        system.submit(write_scan(system.inbox / "log.tif", "Wind from the north"), output=None)
    ).id
    page = new_page("#/review")
    expect(page.locator(".pages li").first).to_contain_text("worse.tif, page 1")
    press(page, "link", "worse.tif, page 1")
    begin(page, "Ada").keyboard.press("Escape")
    page.keyboard.press("c")
    expect(page.get_by_role("heading", name="worse.tif")).to_have_count(0)
    page.goto(f"{system.url}/#/review?show=checked")
    expect(page.locator(".pages li")).to_have_text([re.compile("worse.tif.*Checked by Ada")])

    page.goto(f"{system.url}/#/job?id={job}")
    expect(page.locator(".accuracy strong")).to_have_text([re.compile(r"\d"), "–"])
    press(page, "link", "Check a random sample")
    press(page, "link", "log.tif, page 1")
    press(page, "button", "Correct")
    expect(page.locator(".crop image[href]")).to_have_count(1)
    retype(page, "Wind from the south")
    expect(lines(page)).to_have_text(["Wind from the south"])
    press(page, "button", "Checked, go on")
    expect(page.get_by_role("heading", name="1 of 1 page checked")).to_be_visible()
    expect(page.locator(".accuracy strong").last).to_have_text("75.0 %")

    press(page, "link", "← Job")
    questions = []
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
    press(page, "button", "Delete")
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
    assert "Delete their work too?" in questions[1]


def test_a_correction_outlasts_a_restart(new_page, system):
    scan, out = write_scan(system.inbox / "minutes.png", "The harbour board met"), system.folder / "minutes"
    job = system.finish(system.submit(scan, output=str(out), formats=["alto"])).id
    page = begin(new_page(page_address(system, job)), "Ada")
    retype(page, "The wharfinger board met")
    expect(lines(page)).to_have_text(["The wharfinger board met"])

    for role in (system.api, system.coordinator, system.worker):
        role.terminate()
    for role in (system.api, system.coordinator, system.worker):
        role.wait(30)
    start_roles(system)

    page = new_page("#/search?q=wharfinger")
    press(page, "link", "minutes.png, page 1")
    expect(page.locator(".transcript mark")).to_have_text("wharfinger")
    files = {}
    for format in ("pdf", "alto"):
        page.get_by_label("Format").select_option(format)
        with page.expect_download() as download:
            button(page, "Download").click()
        files[format] = download.value.path().read_bytes()
    assert "The wharfinger board" in pypdfium2.PdfDocument(files["pdf"])[0].get_textpage().get_text_range()
    assert b'CONTENT="wharfinger"' in files["alto"] and b"harbour" not in files["alto"]
    wait_for(lambda: b"wharfinger" in (out / "minutes.alto.xml").read_bytes(), "the output folder")
