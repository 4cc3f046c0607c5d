"""What the API accepts and refuses. No page is read here."""

import json
import logging
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pagemill.api.app import describe
from pagemill.api.server import serve
from pagemill.api.upload import UploadForm, safe_path
from pagemill.client import Client
from pagemill.db import control, jobs, uploads
from pagemill.db.database import Store
from pagemill.errors import StartError, UsageError
from pagemill.jobs.control import purge, sweep_uploads
from pagemill.processes.role_context import RoleContext
from pagemill.settings import Settings
from tests.support.servers import wait_for
from tests.support.system import ROOT


def assert_problem(response, status, words=""):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    problem = response.json()
    assert problem["status"] == status and problem["title"] and words in problem["detail"]
    return problem


def uploaded(settings):
    return sorted(path.name for path in (settings.home / "uploads").rglob("*") if path.is_file())


def test_the_published_description_is_that_of_the_code():
    published = json.loads((ROOT / "api" / "openapi.json").read_text())
    assert published == json.loads(describe()), "run: python -m pagemill.api.app > api/openapi.json"


def test_keys(make_api, root, caplog):
    caplog.set_level(logging.DEBUG, "pagemill")
    api = make_api(api_key="wrïte-key", api_read_keys="read-one, read-two")
    writer, reader = ({"Authorization": f"Bearer {key}".encode()} for key in ("wrïte-key", "read-two"))
    job = api.post("/v1/jobs", json={"sources": [str(root)]}, headers=writer).json()["id"]
    for path, methods in api.get("/openapi.json").json()["paths"].items():
        url = path.replace("{job_id}", job).replace("{document_id}", "1")
        for method in methods if path.startswith("/v1") else ():
            for headers in ({}, {"Authorization": "Bearer read-"}, {"Authorization": "Basic read-one"}):
                refused = api.request(method, url, headers=headers)
                assert_problem(refused, 401)
                assert refused.headers["www-authenticate"] == "Bearer"
            if method != "get":
                assert_problem(api.request(method, url, headers=reader), 403, "read-only")
    assert api.get(f"/v1/jobs/{job}", headers=reader | {"Host": "ocr.test"}).json()["state"] == "queued"
    assert [api.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    assert "te-key" not in caplog.text + repr(api.settings) and "read-two" not in caplog.text


def test_without_a_key_only_this_machines_user_is_answered(make_api):
    api = make_api()
    own = str(api.base_url).rstrip("/")
    for foreign in (
        {"Host": "site.test"},
        {"Host": "127.0.0.1.site.test:8000"},
        {"Origin": "http://site.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
    ):
        assert_problem(api.get("/v1/jobs", headers=foreign), 403)
        assert_problem(api.post("/v1/jobs", files={"files": ("a.png", b"x")}, headers=foreign), 403)
    for local in (
        {"Host": "localhost:1"},
        {"Host": "[::1]:1"},
        {"Origin": own, "Sec-Fetch-Site": "same-origin"},
    ):
        answer = api.get("/v1/jobs", headers=local)
        assert answer.json()["items"] == [] and "access-control-allow-origin" not in answer.headers


def test_it_does_not_start_on_an_open_address_without_a_key_or_on_a_port_in_use(tmp_path):
    with pytest.raises(UsageError, match="only with a key"):
        serve(Settings(home=tmp_path, api_host="0.0.0.0"), RoleContext().stop, print)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(StartError, match="cannot listen"):
        serve(Settings(home=tmp_path, api_port=taken.getsockname()[1]), RoleContext().stop, print)


def test_locations_are_confined(make_api, root, tmp_path):
    api = make_api(home=root / "state")
    outside = tmp_path / "root-2"
    outside.mkdir()
    (root / "link").symlink_to(outside)
    for location in (
        outside,
        root / ".." / "root-2",
        root / "link",
        root / "state",
        "a.png",
        f"file://{root}",
    ):
        for request in ({"sources": [str(location)]}, {"sources": [str(root)], "output": str(location)}):
            assert assert_problem(api.post("/v1/jobs", json=request), 403)["code"] == "not_allowed"
    assert_problem(api.post("/v1/jobs", json={"sources": [str(root)], "roots": ["/"]}), 422, "roots")
    assert_problem(api.post("/v1/jobs", json={"sources": [str(root / "gone.png")]}), 422, "gone.png")
    job = api.post("/v1/jobs", json={"sources": [str(root)], "output": str(root / "new" / "out")}).json()
    with Store.open(api.settings) as store:
        assert jobs.get(store, job["id"]).request.roots == (str(root),)


def test_with_no_roots_only_uploads_are_accepted(make_api, root):
    api = make_api(allowed_roots=[])
    files = {"files": ("a.png", b"x")}
    assert_problem(api.post("/v1/jobs", json={"sources": [str(root)]}), 403, "ALLOWED_ROOTS")
    assert_problem(api.post("/v1/jobs", files=files, data={"output": str(root)}), 403)
    assert uploaded(api.settings) == []
    (theirs,) = api.post("/v1/jobs", files=files).json()["sources"]
    assert_problem(api.post("/v1/jobs", files=files, data={"sources": theirs}), 403)


def test_bad_requests_name_the_fault_and_never_the_password(make_api, root):
    api = make_api()
    good = {"sources": [str(root)], "password": "hunter2"}
    for body, words in [
        (b'{"password": "hunter2"', "not JSON"),
        (b"[" * 100_000, "nested"),
        (b'["hunter2"]', "object"),
        (b"", "sources"),
        (json.dumps(good | {"formats": ["doc"]}), "formats"),
        (json.dumps(good | {"password": ["hunter2"]}), "password"),
        (json.dumps(good | {"idempotency_key": "\ud800"}), "idempotency_key"),
        (json.dumps(good | {"webhook": "hooks.test"}), "webhook"),
    ]:
        answer = api.post("/v1/jobs", content=body)
        assert_problem(answer, 422, words)
        assert "hunter2" not in answer.text
    assert_problem(api.get("/v1/jobs/nothing"), 404)
    assert_problem(api.put("/v1/jobs"), 405)
    assert_problem(api.get("/v1/jobs?cursor=x"), 422, "cursor")
    # As Windows PowerShell saves it.
    saved = api.post("/v1/jobs", content=json.dumps(good).encode("utf-16"))
    assert saved.status_code == 201 and "hunter2" not in saved.text


def test_one_key_is_one_job(make_api, root, database_url):
    api = make_api(database_url=database_url)
    request = {"sources": [str(root / "a.png")], "idempotency_key": "k", "labels": {"a": "1", "b": "2"}}
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda _: api.post("/v1/jobs", json=request), range(24)))
    assert sorted(answer.status_code for answer in answers) == [200] * 23 + [201]
    (job,) = {answer.json()["id"] for answer in answers}
    assert_problem(api.post("/v1/jobs", json=request | {"priority": "high"}), 409, job)
    assert_problem(api.post("/v1/jobs", json=request, headers={"Idempotency-Key": "other"}), 422)

    (root / "a.png").rename(root / "moved")
    same = {"labels": {"b": "2", "a": "1"}, "priority": "normal", "sources": request["sources"]}
    assert api.post("/v1/jobs", json=same, headers={"Idempotency-Key": "k"}).json()["id"] == job
    assert api.delete(f"/v1/jobs/{job}").status_code == 204
    assert api.post("/v1/jobs", json={"sources": [str(root)], "idempotency_key": "k"}).status_code == 201


def test_an_upload_is_the_same_request_if_its_bytes_are(make_api):
    api = make_api()
    first, again, other = (
        api.post("/v1/jobs", files={"files": ("a.png", data)}, headers={"Idempotency-Key": "k"})
        for data in (b"one", b"one", b"two")
    )
    assert (first.status_code, again.status_code, again.json()["id"]) == (201, 200, first.json()["id"])
    assert_problem(other, 409)
    assert uploaded(api.settings) == ["a.png"]


def test_an_uploaded_volume_counts_as_one_source(make_api):
    pages = [("files", (f"book/{number}.png", b"x")) for number in range(3)]
    api = make_api(max_sources=2)
    for fields in ({"volumes": "true"}, {"job": '{"volumes": true}'}):
        assert api.post("/v1/jobs", files=pages, data=fields).status_code == 201


def test_limits(make_api, root):
    api = make_api(max_upload_mb=1, max_sources=2, max_open_jobs=1)
    assert_problem(api.post("/v1/jobs", files={"files": ("a.png", bytes(2 << 20))}), 413, "1 MB")
    head = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n'
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    assert_problem(api.post("/v1/jobs", content=iter([head, *[bytes(1 << 20)] * 3]), headers=form), 413)
    assert_problem(api.post("/v1/jobs", content=head + b"cut short", headers=form), 422, "closing boundary")
    assert_problem(api.post("/v1/jobs", files=[("files", ("a.png", b"x"))] * 3), 413, "MAX_SOURCES")
    assert_problem(api.post("/v1/jobs", json={"sources": ["/a", "/b", "/c"]}), 413, "MAX_SOURCES")
    three = [("files", ("a.png", b"x"))] * 3
    assert_problem(api.post("/v1/jobs", files=three, data={"volumes": "true"}), 413, "MAX_SOURCES")
    assert uploaded(api.settings) == []

    request = {"sources": [str(root)], "idempotency_key": "k"}
    job = api.post("/v1/jobs", json=request).json()["id"]
    full = api.post("/v1/jobs", json={"sources": [str(root)]})
    assert assert_problem(full, 429)["code"] == "backlog_full" and full.headers["retry-after"]
    assert api.post("/v1/jobs", json=request).status_code == 200
    # Neither refusal waits for the body.
    for length, status in ((1000, b"429"), (10**12, b"413")):
        with start_upload(api, length) as connection:
            assert connection.recv(12).endswith(status)
        api.post(f"/v1/jobs/{job}/cancel")


def test_structure_is_a_field_of_the_request_the_form_and_a_retry(make_api, root):
    api = make_api()
    request = {"sources": [str(root)], "structure": "tables"}
    named = api.post("/v1/jobs", json=request).json()["id"]
    sent = api.post("/v1/jobs", data={"structure": "tables"}, files={"files": ("a.png", b"x")}).json()["id"]
    assert_problem(api.post("/v1/jobs", json=request | {"structure": "cells"}), 422, "'geometry', 'tables'")
    with Client(str(api.base_url)) as client:
        retried = client.submit(root / "a.png", structure="tables").id
        client.cancel(retried)
        client.retry(retried, structure="layout")
    with Store.open(api.settings) as store:
        stored = [jobs.get(store, job).request.structure for job in (named, sent, retried)]
    assert stored == ["tables", "tables", "layout"]


def start_upload(api, length):
    connection = socket.create_connection((api.base_url.host, api.base_url.port), timeout=60)
    connection.sendall(
        b"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Type: multipart/form-data; boundary=b\r\n"
        b'Content-Length: %d\r\n\r\n--b\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n'
        % length
    )
    return connection


def test_an_upload_that_breaks_off_leaves_nothing(make_api):
    api = make_api()
    with start_upload(api, 10 << 20) as connection:
        connection.sendall(bytes(3 << 20))
        wait_for(lambda: uploaded(api.settings), "the upload to begin")
    wait_for(lambda: not list((api.settings.home / "uploads").iterdir()), "the upload to go")
    assert api.get("/v1/jobs").json()["items"] == []


def test_uploads_go_with_their_job_or_their_dead_server(make_api, settings, store):
    api = make_api(database_url=settings.database_url)
    deleted, expired, _ = (api.post("/v1/jobs", files={"files": (name, b"x")}).json()["id"] for name in "abc")
    api.delete(f"/v1/jobs/{deleted}")
    api.post(f"/v1/jobs/{expired}/cancel")
    control.mark_expired(store, -1)
    purge(store, settings, expired, RoleContext().stop)
    assert uploaded(settings) == ["c"]

    form = UploadForm(store, settings, b"b")
    form.feed(b'--b\r\nContent-Disposition: form-data; name="files"; filename="d"\r\n\r\nx\r\n--b--\r\n')
    sweep_uploads(store, settings)
    assert uploaded(settings) == ["c", "d"]
    uploads.renew(store, form.finish()[1].upload, -1)
    sweep_uploads(store, settings)
    assert uploaded(settings) == ["c"]


def test_uploads_keep_their_names_and_trees_and_never_replace_each_other(make_api):
    api = make_api()
    names = [
        "Müller 1954.tif",
        "Müller 1954.tif",
        "box/1/a.png",
        "box/b.png",
        "box/B.png",
        "box/B.png/c",
        "../../x",
    ]
    files = [("files", (name, str(number).encode())) for number, name in enumerate(names)]
    data = {"job": '{"priority": "high"}', "formats": "txt, pdf", "force": "true", "pages": ""}
    job = api.post("/v1/jobs", files=files, data=data).json()
    assert (job["priority"], job["formats"]) == ("high", ["txt", "pdf"])
    assert [Path(source).name for source in job["sources"]] == [*names[:2], "box", "box", "box", "x"]
    stored = {
        int(path.read_text()): path for path in (api.settings.home / "uploads").rglob("*") if path.is_file()
    }
    assert sorted(stored) == list(range(7)) and stored[2] == Path(job["sources"][2]) / "1" / "a.png"


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("C:\\scans\\a.tif", ["a.tif"]),
        ("/scans/a.tif", ["a.tif"]),
        ("..", ["upload"]),
        ("nul.pdf", ["_nul.pdf"]),
        ('a:b\n"c".pdf', ["a_b__c_.pdf"]),
        ("文" * 200 + ".pdf", ["文" * 65 + ".pdf"]),
    ],
)
def test_names_that_no_file_system_should_get(given, kept):
    assert safe_path(given) == kept


def test_control_and_paging(make_api, root, database_url):
    api = make_api(database_url=database_url)
    made = [api.post("/v1/jobs", json={"sources": [str(root)]}).json()["id"] for _ in range(5)]
    seen, params = [], {"limit": 2}
    while params.get("cursor", "") is not None:
        listed = api.get("/v1/jobs", params=params).json()
        seen += [job["id"] for job in listed["items"]]
        params["cursor"] = listed["next"]
        api.post("/v1/jobs", json={"sources": [str(root)]})
    assert seen == made[::-1]

    url = f"/v1/jobs/{made[0]}"
    assert "no coordinator" in api.get(url, params={"wait": 0.3}).json()["problems"][0]
    states = [api.post(f"{url}/{verb}").json()["state"] for verb in ("pause", "resume", "cancel", "cancel")]
    assert states == ["paused", "queued", "cancelled", "cancelled"]
    assert_problem(api.post(f"{url}/pause"), 409, "cancelled")
    assert made[0] not in [job["id"] for job in api.get("/v1/jobs?open=true").json()["items"]]
    assert api.post(f"{url}/retry").json()["state"] == "queued"
    with api.stream("GET", f"{url}/events") as stream:
        lines = stream.iter_lines()
        assert next(lines) == "event: progress"
        api.delete(url)
        assert "event: deleted" in list(lines)
    assert_problem(api.get(url), 404)


def test_a_store_that_is_away_gives_503(make_api, root, postgres_server):
    api = make_api(database_url=postgres_server.new_database())
    postgres_server.stop()
    try:
        assert_problem(api.get("/readyz"), 503)
        assert_problem(api.post("/v1/jobs", json={"sources": [str(root)]}), 503)
        assert api.get("/healthz").status_code == 200
    finally:
        postgres_server.start()
    assert api.post("/v1/jobs", json={"sources": [str(root)]}).status_code == 201
