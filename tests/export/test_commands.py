"""`pagemill export`, `pagemill verify` and outputs on demand, on the results of one real run."""

import io
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pikepdf
import pytest
import sqlalchemy as sa
from PIL import Image
from typer.testing import CliRunner

from pagemill.cli import app
from pagemill.db import control, documents, jobs
from pagemill.errors import DocumentError, NotFoundError, UsageError
from pagemill.export.formats import FORMATS
from pagemill.export.on_demand import Renderer
from pagemill.request import AcceptedRequest
from tests.documents import build
from tests.export import made
from tests.support import stored_pages
from tests.support.system import System, write_scan


@pytest.fixture(scope="module")
def system(tmp_path_factory, model_dir):
    with closing(System(tmp_path_factory.mktemp("export") / "system", model_dir)) as system:
        write_scan(system.inbox / "a" / "scan.tif", "One page", "Another page")
        pdf = pikepdf.new()
        build.add_page(pdf, build.text())
        pdf.attachments["annex.pdf"] = pikepdf.AttachedFileSpec(pdf, b"%PDF", filename="annex.pdf")
        pdf.save(system.inbox / "digital.pdf")
        pdf = pikepdf.new()
        build.add_page(pdf, build.place(), build.scan())
        pdf.save(system.inbox / "locked.pdf", encryption=pikepdf.Encryption(user="key", owner="key"))
        options = ("-f", "txt,json,page,pdf", "--password", "key")
        system.said = system.cli("run", system.inbox, "-o", system.out, *options).stderr
        system.job_id = jobs.recent(system.store, 1)[0].id
        system.ids = {d.path: d.id for d in documents.listing(system.store, system.job_id, limit=9)}
        yield system


def invoke(*arguments, code):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


def export(system, out, *options, code=0, job=None):
    return invoke(
        "export", job or system.job_id, "-o", out, "--home", system.values["home"], *options, code=code
    )


@pytest.fixture
def out(system, tmp_path):
    return shutil.copytree(system.out, tmp_path / "out")


def test_export_adds_formats_without_reading_again(system, out):
    attempts = system.rows("SELECT sum(attempt) FROM pages")
    export(system, out, "-f", "alto,hocr,jsonl,overlay", "--password", "key")
    names = {
        output["path"].removeprefix("a/scan") for output in system.manifest(out)["a/scan.tif"]["outputs"]
    }
    assert {".txt", ".alto.xml", ".hocr", ".jsonl", ".0002.overlay.png", ".0002.page.xml"} < names
    assert system.rows("SELECT sum(attempt) FROM pages") == attempts
    assert "3 inputs, 4 pages" in invoke("verify", out, code=0).stderr


def test_an_attachment_that_is_not_read_is_named_wherever_results_go(system, tmp_path):
    (warning,) = system.manifest()["digital.pdf"]["warnings"]
    assert "annex.pdf" in warning
    assert f"digital.pdf: {warning}" in system.said
    assert warning in export(system, tmp_path, "-f", "json").stderr
    for folder in (system.out, tmp_path):
        assert system.manifest(folder)["digital.pdf"]["warnings"] == [warning]
        assert json.loads((folder / "digital.json").read_bytes())["warnings"] == [warning]
        assert "warnings" not in json.loads((folder / "locked.json").read_bytes())


@pytest.mark.slow
def test_a_format_that_cannot_be_made_leaves_the_others(system, tmp_path):
    done = export(system, tmp_path, "-f", "txt,pdfa", code=1)
    assert "locked.pdf: no pdfa output: password_required" in done.stderr
    assert "digital.pdf: no pdfa output: pdfa_" in done.stderr
    assert (tmp_path / "locked.txt").read_bytes() == (system.out / "locked.txt").read_bytes()
    assert [path.name for path in tmp_path.rglob("*.pdf")] == ["scan.pdfa.pdf"]
    assert "failed: locked.pdf" in invoke("verify", tmp_path, code=1).stdout
    invoke("verify", tmp_path, "--allow-failed", code=0)


def test_wrong_arguments_are_usage_errors(system, tmp_path):
    for options, job in ((("-f", "docx"), None), ((), "no-such-job")):
        with pytest.raises(UsageError):
            export(system, tmp_path / "new", *options, job=job)
    with pytest.raises(UsageError):
        invoke("verify", tmp_path / "new", code=2)


def test_a_job_that_is_still_open_says_so(system, tmp_path):
    job = system.submit()
    assert "not read yet" in export(system, tmp_path, job=job, code=1).stderr
    control.cancel(system.store, job)


def test_a_cancelled_job_gives_its_finished_pages(system, tmp_path):
    job = stored_pages.new_job(system.store)
    stored_pages.add_document(system.store, job, "half", ["first page"])
    with system.store.write() as connection:
        connection.execute(sa.text("UPDATE jobs SET state = 'cancelled' WHERE id = :job"), {"job": job})
        cut = "UPDATE documents SET state = 'reading', pages_total = 2 WHERE job_id = :job"
        connection.execute(sa.text(cut), {"job": job})
    assert "half: the job was cancelled" in export(system, tmp_path, job=job, code=1).stderr
    assert (tmp_path / "half.txt").read_text() == "first page\n"
    assert "the outcome of 1 of 2 pages" in invoke("verify", tmp_path, "--allow-failed", code=1).stdout


def test_a_cancelled_job_does_not_go_on_without_its_password(system):
    job = jobs.create(system.store, AcceptedRequest(sources=("/a",), password="wax"))
    control.cancel(system.store, job)
    retry = "retry", job, "--no-wait"
    assert "--password" in system.cli(*retry, code=2).stderr
    assert jobs.get(system.store, job).state == "cancelled"
    system.cli(*retry, "--password", "wax")
    assert jobs.get(system.store, job).state == "queued"
    control.cancel(system.store, job)


def edit_line(out, change):
    entries = [json.loads(line) for line in (out / "manifest.jsonl").read_bytes().splitlines()]
    change(next(entry for entry in entries if entry["path"] == "a/scan.tif"))
    (out / "manifest.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in entries if entry))


def cut_manifest(out):
    (out / "manifest.jsonl").write_bytes((out / "manifest.jsonl").read_bytes()[:-20])


@pytest.mark.parametrize(
    ("harm", "report"),
    [
        (lambda out: (out / "a/scan.txt").write_text("other"), "changed: a/scan.txt"),
        (lambda out: (out / "a/scan.0002.page.xml").unlink(), "missing: a/scan.0002.page.xml"),
        (lambda out: (out / "manifest.jsonl").unlink(), "missing: manifest.jsonl"),
        (cut_manifest, "line 3 is damaged"),
        (lambda out: edit_line(out, dict.clear), "unlisted: a/scan.json"),
        (lambda out: edit_line(out, lambda e: e["pages"].pop()), "the outcome of 1 of 2 pages"),
        (
            lambda out: edit_line(out, lambda e: e["pages"][0]["flags"].append("x")),
            "outcomes and flags differ",
        ),
        (lambda out: edit_line(out, lambda e: e["engines"][0]["models"].popitem()), "its models are not"),
        (lambda out: edit_line(out, lambda e: e.pop("sha256")), "no valid sha256"),
        (lambda out: edit_line(out, lambda e: e["outputs"][0].update(path="../x")), "outside its folder"),
    ],
)
def test_verify_finds_every_gap_and_change(out, harm, report):
    (out / "notes.json").write_text("{}")
    assert invoke("verify", out, code=0).stdout == ""
    harm(out)
    assert report in invoke("verify", out, "--allow-failed", code=1).stdout


def test_a_changed_original_is_noticed(system, out, tmp_path):
    original = system.inbox / "a" / "scan.tif"
    content = original.read_bytes()
    original.write_bytes(content[:-1] + b"?")
    try:
        assert f"changed: {original}" in invoke("verify", out, code=1).stdout
        invoke("verify", out, "--no-inputs", code=0)
        assert "source_changed" in export(system, tmp_path / "new", "-f", "pdf", code=1).stderr
    finally:
        original.write_bytes(content)


def test_the_renderer_makes_every_format_for_many_threads(system):
    scan = system.ids["a/scan.tif"]

    def render(kind):
        with renderer.render(scan, kind, 2 if kind in ("page", "overlay") else None) as result:
            content = b"".join(path.read_bytes() for path in result.files.values())
        assert not any(path.exists() for path in result.files.values())
        return content

    with closing(Renderer(system.settings)) as renderer, ThreadPoolExecutor(2) as pool:
        contents = dict(zip(FORMATS, pool.map(render, FORMATS), strict=True))
        assert contents["json"] == (system.out / "a" / "scan.json").read_bytes()
        assert made.pdfium_texts(contents["pdf"]) == made.pdfium_texts(system.out / "a" / "scan.pdf")
        assert b'name="page" value="2"' in contents["page"]
        assert Image.open(io.BytesIO(renderer.page_image(scan, 2, 320))).size == (320, 100)

        for arguments, error, reason in (
            ((10**30, "txt"), NotFoundError, "no document"),
            ((scan, "overlay"), UsageError, "Say which"),
            ((scan, "page", 3), DocumentError, "no page 3"),
            ((system.ids["locked.pdf"], "pdf"), DocumentError, "password"),
        ):
            with pytest.raises(error, match=reason), renderer.render(*arguments):
                pass


def test_plain_exports_and_the_renderer_load_no_decoder():
    modules = "pagemill.export.on_demand, pagemill.export.writer"
    code = (
        f"import sys, {modules}; print({{'PIL', 'pikepdf', 'pypdfium2', 'lxml', 'cv2'}} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
