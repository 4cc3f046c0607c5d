"""Corrections in output folders: reaching them, coming from them, and surviving in them."""

import json
import unicodedata
from contextlib import closing
from dataclasses import replace

import pikepdf
import pytest
from typer.testing import CliRunner

from pagemill.cli import app
from pagemill.client import Client
from pagemill.db import documents, jobs, revisions, rewrites
from pagemill.db.search.finder import search
from pagemill.editing.page_editor import edited
from pagemill.edits import ReplaceLine
from pagemill.export.calls import RewriteOutputs
from pagemill.export.manifest import open_manifest
from pagemill.export.rewrite import rewrite_outputs
from pagemill.export.rewriter import Rewriter
from pagemill.export.writer import note_move
from pagemill.jobs.status import problems
from pagemill.page_structure import with_structure
from pagemill.results import Page
from tests.corrections.made import LETTER, discrepancies, fix, ledger, letter, retyped, run_job
from tests.documents import build
from tests.export.made import poppler_texts, to_pdf
from tests.support import mill
from tests.support.api import api_in_thread
from tests.support.servers import wait_for
from tests.support.system import write_scan

PIER = retyped("l2", "The north pier will close")
one_database = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(store, settings, tmp_path, out):
    def run(*formats, content="a", **fields):
        source = write_scan(tmp_path / "in" / "scan.tif", content, "b")
        return run_job(store, settings, source, out, [letter(), ledger()], formats, **fields)

    return run


@pytest.fixture
def rewrite(store, settings, out):
    """In this process, which is quicker than the rewriter's."""

    def rewrite(document):
        with open_manifest(str(out), settings) as manifest:
            call = RewriteOutputs(document.id, str(out), None)
            return rewrite_outputs(store, settings, manifest, call, lambda: None)

    return rewrite


@pytest.fixture
def correct(database_url, out):
    def correct(*arguments, code=0):
        env = {"PAGEMILL_DATABASE_URL": database_url}
        done = CliRunner().invoke(app, ["correct", str(out), *arguments, "--author", "Bo"], env=env)
        assert done.exit_code == code, (done.output, done.exception)
        return done.output + str(done.exception or "")

    return correct


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_correction_made_while_nothing_ran_reaches_every_output(run, store, settings, out):
    document = run("txt", "json", "jsonl", "alto", "page", "hocr", "md", "html", "csv", "pdf")
    fix(store, document.id, PIER)
    fix(store, document.id, {"op": "cell", "region": 1, "row": 1, "column": 2, "text": "4.50"}, number=2)
    with api_in_thread(settings) as url, Client(url) as client:
        wait_for(lambda: not client.quality(document.job_id).outputs_pending, "the rewrite")
    texts = {path.name: path.read_text() for path in out.glob("scan.*") if path.suffix != ".pdf"}
    texts["pdf"] = " ".join(poppler_texts(out / "scan.pdf"))
    assert [name for name, text in texts.items() if "pler" in text or "4.5O" in text] == []
    assert {name for name, text in texts.items() if "pier" not in text} == {
        "scan.0002.page.xml",
        "scan.table-001.csv",
    }
    assert [page["revision"] for page in json.loads(texts["scan.json"])["pages"]] == [1, 1]
    assert discrepancies(out, settings) == [] and len(mill.lines(out, settings)) == 1


@pytest.mark.slow
@one_database
def test_a_correction_waits_for_its_folder_and_for_its_original(run, store, settings, out, tmp_path):
    document = run("txt", "pdf")
    fix(store, document.id, PIER)
    out.rename(tmp_path / "out-away")
    (tmp_path / "in").rename(tmp_path / "in-away")
    with closing(Rewriter(settings, store)) as rewriter:
        assert rewriter.rewrite_one() and not out.exists()
        assert "Cannot write corrections" in problems(store, 15, jobs.get(store, document.job_id))[0]

        (tmp_path / "out-away").rename(out)
        wait_for(rewriter.rewrite_one, "the second attempt")
        assert "pier" in (out / "scan.txt").read_text()
        (warning,) = documents.listing(store, document.job_id, limit=1)[0].warnings
        assert warning.startswith("The pdf output lacks the last corrections: source_unreadable")

        (tmp_path / "in-away").rename(tmp_path / "in")
        fix(store, document.id, retyped("l1", "Notice"))
        assert rewriter.rewrite_one() and rewrites.pending(store, document.job_id) == (0, [])
    assert "pier" in poppler_texts(out / "scan.pdf")[0] and discrepancies(out, settings) == []


@one_database
def test_a_correction_follows_an_original_that_was_moved(run, rewrite, store, settings, out, tmp_path):
    document = run("txt", "pdf")
    moved = (tmp_path / "in" / "scan.tif").rename(tmp_path / "done.tif")
    with open_manifest(str(out), settings) as manifest:
        note_move(manifest, document.location, str(moved))
    fix(store, document.id, PIER)
    assert rewrite(document).is_complete and "pier" in poppler_texts(out / "scan.pdf")[0]
    assert discrepancies(out, settings) == []


@one_database
@pytest.mark.parametrize("force", [False, True])
def test_a_rerun_leaves_corrected_outputs_and_says_so(run, rewrite, store, settings, out, force):
    first = run("txt", "json", "page")
    fix(store, first.id, PIER)
    rewrite(first)
    (out / "scan.0002.page.xml").unlink()
    second = run("txt", "json", "page", "alto", force=force)
    assert f"the corrections of job {first.job_id}" in second.warnings[0]
    assert "pier" in (out / "scan.txt").read_text() and "pler" in (out / "scan.alto.xml").read_text()
    assert revisions.content(store, second.id, 1).revision == 0 and discrepancies(out, settings) == []

    fix(store, first.id, retyped("l1", "Notice"))
    assert rewrite(first).warnings == () and "pier" in (out / "scan.alto.xml").read_text()

    third = run("txt", content="scanned again")
    assert "The earlier scan.txt is kept as scan.corrected.txt." in third.warnings
    assert "pier" in (out / "scan.corrected.txt").read_text() and "pler" in (out / "scan.txt").read_text()
    assert "were not written" in rewrite(first).warnings[0] and discrepancies(out, settings) == []


def test_edited_files_are_taken_back(run, correct, store, settings, out):
    document = run("txt", "json", "alto", "page")
    assert "has been edited" in correct()
    text = (out / "scan.txt").read_text().replace("pler", "jetée").replace("\n", "\r\n")
    (out / "scan.txt").write_bytes(unicodedata.normalize("NFD", text).encode("utf-16"))
    edit(out / "scan.0002.page.xml", "4.5O", "4.50")
    assert "Corrected 2 pages, and wrote 1 document again." in correct()

    assert (out / "scan.txt").read_text().startswith(LETTER.replace("pler", "jetée"))
    assert all(word in (out / "scan.alto.xml").read_text() for word in ("jetée", "4.50"))
    assert [hit.page for hit in search(store, "jetee").hits] == [1]
    (revision,) = revisions.history(store, document.id, 1, None, 9)
    assert (revision.author, revision.file) == ("Bo", "scan.txt")
    assert [path.name for path in out.glob("*edited*")] == ["scan.edited.0002.page.xml"]
    assert discrepancies(out, settings) == [] and rewrites.pending(store, document.job_id)[0] == 0
    assert "has been edited" in correct()


@one_database
def test_a_file_that_is_being_edited_stays_until_all_of_it_is_taken(
    run, rewrite, correct, store, settings, out
):
    document, text = run("txt", "json"), out / "scan.txt"
    edit(text, "pler", "quay")
    edit(text, "clerk", "master")
    saved = text.read_bytes()
    fix(store, document.id, PIER)
    assert "`pagemill correct`" in rewrite(document).warnings[0]

    told = correct(code=1)
    assert "Page 1 is not taken" in told and 'now has "The north pier will close"' in told
    assert text.read_bytes() == saved and "master" in (out / "scan.json").read_text()
    assert "not a txt, ALTO or PAGE output" in correct("scan.json", code=1)

    correct(str(text), "--force")
    assert "quay" in (out / "scan.json").read_text() and discrepancies(out, settings) == []


@pytest.mark.slow
@one_database
def test_one_page_of_alto_and_a_file_that_a_rerun_set_aside(run, correct, settings, out):
    run("txt", "alto")
    edit(out / "scan.txt", "pler", "pier")
    run("txt", "alto")
    alto = (out / "scan.alto.xml").read_text()
    second = alto[: alto.index('<Page ID="p1"')] + alto[alto.index('<Page ID="p2"') :]
    (out / "scan.alto.xml").write_text(second.replace('IMG_NR="2"', 'IMG_NR="1"').replace("clerk", "master"))
    correct("scan.edited.txt", "scan.alto.xml")
    assert all(word in (out / "scan.txt").read_text() for word in ("pier", "master"))
    assert discrepancies(out, settings) == []


@pytest.mark.parametrize("is_printed", [False, True])
def test_a_pdfs_older_layer_is_replaced_and_its_printed_text_stays(tmp_path, is_printed):
    pdf, lines = pikepdf.new(), [line.replace("e", "c", 1) for line in build.PROSE]
    content = build.text(lines) if is_printed else build.place() + build.text(lines, mode=3)
    build.add_page(pdf, content, build.scan(lines))
    source = build.save(pdf, tmp_path)
    loaded = build.load(source)
    reading = with_structure(Page(1, "native", loaded.width, loaded.height, lines=loaded.native_lines))
    page, warnings = edited(reading, [ReplaceLine(line="l1", text=build.PROSE[0])]), []

    (text,) = poppler_texts(to_pdf(source, [page], warnings=warnings, reading=lambda number: reading), "-raw")
    assert text.split().count("the") == 1 and (lines[0] in text) == is_printed == bool(warnings)
    assert text.count(lines[1]) == 1
    undone = replace(reading, revision=2)
    assert to_pdf(source, [undone], reading=lambda number: reading).read_bytes() == source.read_bytes()


@pytest.mark.slow
@one_database
def test_a_coordinator_writes_a_correction_of_a_real_reading(make_system, database_url):
    system = make_system(database_url=database_url, provider="cpu")
    write_scan(system.inbox / "scan.png", "The north pier")
    system.cli("run", system.inbox, "-o", system.out, "-f", "txt,pdf,alto")
    (hit,) = search(system.store, "north").hits
    fix(system.store, hit.document_id, retyped("l1", "The south pier"))
    system.start("coordinator")
    wait_for(lambda: not rewrites.pending(system.store, hit.job_id)[0], "the rewrite")
    assert poppler_texts(system.out / "scan.pdf") == ["The south pier"]
    system.cli("verify", system.out)
    assert "--discard-corrections" in system.cli("delete", hit.job_id, code=2).stderr
