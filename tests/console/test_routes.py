import json
import zipfile
from io import BytesIO

import httpx2
import pytest
from pydantic import SecretStr
from typer.testing import CliRunner

from pagemill.cli import app
from pagemill.db import control, jobs, pages
from pagemill.db.records import PageMetrics
from pagemill.request import AcceptedRequest
from tests.support import backlog
from tests.support.api import api_in_thread
from tests.support.stored_pages import add_document, new_job


@pytest.fixture
def client(settings, store):
    with (
        api_in_thread(settings.model_copy(update={"api_key": SecretStr("key")})) as url,
        httpx2.Client(
            base_url=url, headers={"Authorization": "Bearer key"}, timeout=90, trust_env=False
        ) as client,
    ):
        yield client


def test_only_the_consoles_files_come_without_the_key(client):
    del client.headers["Authorization"]
    assert "default-src 'none'" in client.get("/").headers["content-security-policy"]
    assert client.get("/console/main.js").headers["content-type"].startswith("text/javascript")
    assert client.get("/console/..%2Fconsole.py").status_code == 404
    guarded = "access search?q=a jobs/a/review jobs/a/archive documents/1/pages/1 documents/1/pages/1/image"
    assert {client.get(f"/v1/{path}").status_code for path in guarded.split()} == {401}


def test_a_hit_leads_to_its_page(client, store):
    add_document(store, new_job(store), "\udcff.tif", ["one", "the Café", "three"])
    (hit,) = client.get("/v1/search", params={"q": "cafe"}).json()["hits"]
    assert (hit["path"], hit["page"]) == ("\udcff.tif", 2)

    pages_url = f"/v1/documents/{hit['document_id']}/pages"
    view = client.get(f"{pages_url}/2", params={"q": "cafe"}).json()
    assert view["marked"] == hit["boxes"] == [[40, 0, 80, 20]]
    assert view["neighbours"] == {"number": 2, "previous": 1, "next": 3, "last": 3}
    assert client.get(f"{pages_url}/4").status_code == 404
    assert client.get("/v1/search", params={"q": "cafe", "job": "\0"}).status_code == 404


def test_review_lists_flagged_and_failed_pages(client, store):
    job = backlog.add_job(store, count=3)
    good, flagged, failed = (backlog.claim(store, page) for page in backlog.dispatch_all(store))
    backlog.commit(store, good)
    backlog.commit(store, flagged, flags=("low_confidence",))
    pages.give_back(store, failed, pages.AttemptError("corrupt", "torn", final=True), PageMetrics())

    first = client.get(f"/v1/jobs/{job}/review", params={"limit": 1}).json()
    second = client.get(f"/v1/jobs/{job}/review", params={"cursor": first["next"]}).json()
    found = [(c["page"], c["failed"], c["flags"], c["error"]) for c in first["items"] + second["items"]]
    assert found == [(2, False, ["low_confidence"], None), (3, True, [], "corrupt: torn")]
    assert second["next"] is None


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_archive_names_what_it_lacks(client, store):
    job = backlog.add_job(store, "read", "unread")
    backlog.commit(store, backlog.claim(store, backlog.dispatch_all(store)[0]), text="finished")
    with zipfile.ZipFile(BytesIO(client.get(f"/v1/jobs/{job}/archive").content)) as archive:
        assert archive.namelist() == ["0.txt", "not-included.log"]
        assert b"finished" in archive.read("0.txt")
        assert archive.read("not-included.log").startswith(b"1.txt: ")


def test_the_search_command(store, database_url, tmp_path):
    def run(*arguments, **environment):
        environment |= {"PAGEMILL_DATABASE_URL": database_url, "PAGEMILL_HOME": str(tmp_path)}
        result = CliRunner().invoke(app, ["search", *arguments], env=environment)
        assert result.exit_code == 0, result.output
        return result

    add_document(store, new_job(store), "a\x1b[2J.tif", ["tide tables", "tide"])
    assert "2 pages that the index lacks. Indexing is off" in run("tide", PAGEMILL_SEARCH_INDEX="0").stderr
    assert run("TIDE", "tables", "--wait").stdout == "/archive/a\\x1b[2J.tif, page 1: tide tables\n"
    assert "More pages match" in run("tide", "--limit", "1").stderr
    assert [hit["page"] for hit in json.loads(run("tide", "--json").stdout)["hits"]] == [1, 2]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_job_cancelled_before_its_files_were_opened_still_asks_for_its_password(client, store):
    locked, plain = (jobs.create(store, AcceptedRequest(sources=("/a",), password=p)) for p in ("wax", None))
    for job in (locked, plain):
        control.cancel(store, job)

    def check(job, password=""):
        headers = {"Pagemill-Password": password}
        return client.get(f"/v1/jobs/{job}/password-check?files=unfinished", headers=headers)

    assert check(locked).json()["code"] == "password_required"
    assert check(locked, "wax").status_code == check(plain).status_code == 204
    assert check(locked, "%00").status_code == 422
