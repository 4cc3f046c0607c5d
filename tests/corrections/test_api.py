import httpx2
import pytest
from pydantic import SecretStr

from pagemill.client import Client, RefusedError, RevisionConflictError
from pagemill.edits import ReplaceLine
from tests.corrections.made import retyped, stored
from tests.support.api import api_in_thread


@pytest.fixture
def url(settings, store):
    keys = {"api_key": SecretStr("write"), "api_read_keys": [SecretStr("read")]}
    with api_in_thread(settings.model_copy(update=keys)) as address:
        yield address


def test_the_client_corrects_undoes_and_checks(url, store):
    job, document = stored(store)
    with Client(url, "write") as client:
        (item,) = client.review(job)
        assert client.sample(job) == [item]
        seen = client.page(item.document_id, item.page)
        page = client.correct(seen, [ReplaceLine(line="l2", text="The north pier <b>")], author="Zoë")
        assert (page.revision, page.page.revision, page.can_undo) == (1, 1, True)
        with pytest.raises(RevisionConflictError, match="revision 1 by Zoë") as conflict:
            client.correct(seen, [{"op": "delete", "line": "l2"}], author="Bo")
        assert conflict.value.current == page
        assert "pier <b>" in next(client.results(job)).text

        page = client.undo(page, author="Bo")
        assert page.page.lines == seen.page.lines == client.page(document, 1, revision=0).page.lines
        undone, first = client.history(document, 1)
        assert (undone.kind, undone.restores, undone.author, first.author) == ("undo", 0, "Bo", "Zoë")
        assert [(c.line, c.after) for c in first.changes] == [("l2", "The north pier <b>")]

        page = client.mark_checked(page, author="Bo")
        assert [found.checked for found in client.review(show="checked")] == [page.checked]
        quality = client.quality(job)
        assert (quality.confidence, quality.corrected, quality.checked) == (item.confidence, 1, 1)
        assert client.unmark_checked(page).checked is None

        with pytest.raises(RefusedError) as refusal:
            client.delete(job)
        assert refusal.value.code == "has_corrections"
        client.delete(job, discard_corrections=True)
        assert list(client.review()) == []


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_read_only_key_and_a_bad_request_change_nothing(url, store):
    _, document = stored(store)
    base, seen = f"{url}/v1/documents/{document}/pages/1/", {"author": "Ada", "expected_revision": 0}
    with httpx2.Client(base_url=base, headers={"Authorization": "Bearer read"}, trust_env=False) as http:
        for route in ("POST revisions", "POST undo", "PUT check", "DELETE check"):
            assert http.request(*route.split(), json=seen).status_code == 403
        assert http.get("content").json()["revision"] == 0

        http.headers["Authorization"] = "Bearer write"
        for fields, detail in (
            ({"edits": [retyped("l1", "fine"), retyped("l2", "a\0")]}, "U+0000"),
            ({"edits": [retyped("l1", "fine"), retyped("l9", "a")]}, "Edit 2 does not fit page 1"),
            ({"edits": [retyped("l1", "fine")], "author": " "}, "author: must not be empty"),
        ):
            answer = http.post("revisions", json=seen | fields)
            assert answer.status_code == 422 and detail in answer.json()["detail"]
        assert "no change left" in http.post("undo", json=seen).json()["detail"]
        assert http.get("content", params={"revision": 1}).status_code == 404
        assert http.post("undo", json=seen | {"expected_reading": 10**30}).json()["current"]["revision"] == 0
        assert http.get(f"{url}/v1/review", params={"job": "\0"}).status_code == 404
        assert http.get("revisions").json() == {"items": [], "next": None}
