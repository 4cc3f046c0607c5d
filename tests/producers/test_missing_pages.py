"""A result that lacks pages says so, by whichever route it is fetched."""

import json
import warnings
import zipfile
from io import BytesIO
from types import SimpleNamespace

import httpx2
import pikepdf
import pytest
from lxml import etree
from typer.testing import CliRunner

from pagemill import Client
from pagemill.cli import app
from pagemill.db import control, document_leases, documents, jobs, pages
from pagemill.db.database import Store
from pagemill.db.document_leases import Inspection
from pagemill.db.documents import Found
from pagemill.db.records import Fingerprint, PageMetrics
from pagemill.request import AcceptedRequest
from pagemill.settings import Settings
from pagemill.storage.sources import snapshot
from tests.export import made
from tests.support import backlog
from tests.support.api import api_in_thread
from tests.support.system import write_scan

# For each page: its text, False if it fails, or None if the job is cancelled before it.
FILES = {
    "whole": ["all"],
    "holes": ["one", False, None, "four", None, None],
    "torn\nx": [False],
    "late": [None],
}
NOTE = "No text for 4 of 6 pages. Failed: 2. Not read: 3,5-6."


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A job that was cancelled in mid-walk."""
    folder = tmp_path_factory.mktemp("missing")
    settings = Settings(home=folder / "home")
    with Store.open(settings) as store:
        job = jobs.create(store, AcceptedRequest(sources=(str(folder),)))
        found = [
            Found(str(write_scan(folder / f"{n}.tif", *[f"{n}"] * len(texts))), f"{name}.tif", name)
            for n, (name, texts) in enumerate(FILES.items())
        ]
        documents.add(store, jobs.lease(store, 600), found)
        outcomes, ids = {}, {}
        for held in document_leases.lease(store, "new", 9, 600):
            document = held.document
            ids[document.output_name], outcomes[document.id] = document.id, FILES[document.output_name]
            taken = snapshot(document.location, None, settings, lambda: None)
            known = Fingerprint(taken.sha256, taken.stamp.size, taken.stamp.modified_ns)
            numbers = range(1, len(outcomes[document.id]) + 1)
            document_leases.record_inspections(store, [(held, Inspection(known, numbers))])
        for page in backlog.dispatch_all(store):
            held = backlog.claim(store, page)
            if text := outcomes[held.document_id][held.number - 1]:
                backlog.commit(store, held, text)
            elif text is False:
                pages.give_back(store, held, pages.AttemptError("corrupt", "torn", final=True), PageMetrics())
        control.cancel(store, job)
    with api_in_thread(settings) as url, httpx2.Client(base_url=url, timeout=90, trust_env=False) as http:

        def result(name, format, **params):
            answer = http.get(f"/v1/documents/{ids[name]}/result", params={"format": format} | params)
            assert answer.status_code == 200, answer.text
            return answer

        yield SimpleNamespace(home=settings.home, url=url, http=http, job=job, ids=ids, result=result)


def told(answer):
    return answer.headers.get("pagemill-missing-pages"), answer.headers.get("pagemill-warning")


@pytest.mark.parametrize("format", ["txt", "page"])
def test_the_archive_names_every_file_that_lacks_pages(served, format):
    answer = served.http.get(f"/v1/jobs/{served.job}/archive", params={"format": format})
    with zipfile.ZipFile(BytesIO(answer.content)) as archive:
        *lines, last = archive.read("not-included.log").decode().splitlines()
    named = [line.partition(": ")[0] for line in lines]
    if format == "txt":
        assert named == ["holes.txt", "torn_nx.txt", "late.txt"]
        assert lines[0] == f"holes.txt: {NOTE}"
    else:
        holes = [f"holes.000{n}.page.xml" for n in (2, 3, 5, 6)]
        assert named == [*holes, "torn_nx.0001.page.xml", "late.0001.page.xml"]
    assert "not listed all of its files" in last
    assert told(answer)[0] == "6" and "not-included.log" in told(answer)[1]


def test_a_download_says_so_in_its_headers_and_txt_keeps_each_pages_place(served):
    answer = served.result("holes", "txt")
    assert answer.text == "one\n\f\f\ffour\n\f\f"
    assert told(answer) == ("4", NOTE)
    assert told(served.result("holes", "txt", page=2)) == ("1", "No text for 1 of 1 page. Failed: 2.")
    assert told(served.result("holes", "txt", page=4)) == told(served.result("whole", "txt")) == ("0", None)
    paths = served.http.get("/openapi.json").json()["paths"]
    for path in ("/v1/documents/{document_id}/result", "/v1/jobs/{job_id}/archive"):
        assert "Pagemill-Missing-Pages" in paths[path]["get"]["responses"]["200"]["headers"]


def test_json_and_jsonl_say_so_inside(served):
    missing = {"count": 4, "failed": "2", "unread": "3,5-6"}
    whole = served.result("holes", "json").json()
    assert (whole["schema"], whole["missing_pages"]) == (1, missing)
    assert [page["number"] for page in whole["pages"]] == [1, 2, 4]
    assert json.loads(served.result("holes", "jsonl").text.splitlines()[0])["missing_pages"] == missing
    assert served.result("whole", "json").json().keys() == {"schema", "source", "pages"}


def test_alto_and_hocr_say_so_inside(served, shared):
    alto, hocr = (etree.fromstring(served.result("holes", kind).content) for kind in ("alto", "hocr"))
    made.schema(shared, "alto-4-4.xsd").assertValid(alto)
    assert alto.findtext(".//{*}Processing[@ID='missing_pages']/{*}processingStepDescription") == NOTE
    assert hocr.find(".//{*}meta[@name='pagemill-missing-pages']").get("content") == NOTE


@pytest.mark.parametrize("format", ["pdf", "pdfa"])
def test_a_pdf_says_so_inside(served, format):
    for name, note in (("holes", NOTE), ("whole", None)):
        with pikepdf.open(BytesIO(served.result(name, format).content)) as pdf:
            assert pdf.docinfo.get("/PagemillMissingPages") == note


def test_the_client_says_so(served, tmp_path):
    with Client(served.url) as client:
        results = {result.document.path: result for result in client.results(served.job)}
        assert results["holes.tif"].text == served.result("holes", "txt").text
        assert (results["holes.tif"].missing_pages, results["whole.tif"].missing_pages) == ((2, 3, 5, 6), ())
        with pytest.warns(UserWarning, match=NOTE):
            assert client.download(served.ids["holes"], "txt", tmp_path / "holes.txt") == 4
        with warnings.catch_warnings(action="error"):
            assert client.download(served.ids["whole"], "txt", tmp_path / "whole.txt") == 0


def test_the_command_says_what_a_cancelled_job_left_unread(served):
    answer = CliRunner().invoke(app, ["status", served.job, "--watch", "--url", served.url])
    assert "Left unfinished: 4 pages, 4 files." in answer.stderr


def test_an_export_says_so_inside_and_on_the_terminal(served, tmp_path):
    arguments = ["export", served.job, "-o", str(tmp_path / "out"), "--home", str(served.home)]
    answer = CliRunner().invoke(app, arguments)
    assert answer.exit_code == 1 and "listed all of its files" in answer.stderr
    for format in ("txt", "json"):
        assert (tmp_path / "out" / f"holes.{format}").read_bytes() == served.result("holes", format).content
    assert "missing_pages" in json.loads((tmp_path / "out" / "holes.json").read_bytes())
