"""Corrections: append-only revisions of a job's page, each written against the one that its author saw."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from pagemill.db import codec, rewrites
from pagemill.db.columns import NOW
from pagemill.db.database import Store
from pagemill.db.jobs import find, parse_request
from pagemill.db.results import CURRENT_PAGES, page_of
from pagemill.db.schema import documents, jobs, pages, results, revisions
from pagemill.db.search import index_writer
from pagemill.db.search.terms import PageTerms
from pagemill.editing.changes import line_changes
from pagemill.editing.page_editor import edited
from pagemill.edits import Correction, PageChange, Undo
from pagemill.errors import ConflictError, NotFoundError
from pagemill.page_confidence import unread_words, word_count
from pagemill.reports import timestamp
from pagemill.results import Page
from pagemill.review_reports import CheckMark, PageContent, Revision

# With the constant written out, which a partial index needs.
IS_CORRECTED = pages.c.revision > sa.literal_column("0")
_CURRENT = (
    CURRENT_PAGES.add_columns(
        *pages.c["id", "job_id", "document_id", "result_id", "checked_at", "checked_by"],
        *revisions.c["author", "action", "undo_to"],
        jobs.c.request,
    )
    .join(jobs, jobs.c.id == pages.c.job_id)
    .where(jobs.c.state != "deleting")
)


class StaleRevisionError(ConflictError):
    """The page is no longer as the author saw it. Nothing was stored."""

    code = "stale_revision"

    def __init__(self, row: sa.Row[Any], asked: PageChange) -> None:
        now = f"is at revision {row.revision}" + (f" by {row.author}" if row.author else "")
        reason = f"{now}, not {asked.expected_revision}"
        if row.revision == asked.expected_revision:
            reason = "has been read again"
        super().__init__(
            f"Page {row.number} {reason}. Nothing was saved. Make the change again on the current text."
        )
        self.current = _content(row)


@dataclass(frozen=True)
class ReviewedPage:
    """A page that a person has corrected or checked: as the machine read it, and as it is now."""

    document_id: int
    path: str
    location: str
    reading: Page
    current: Page
    checked: CheckMark | None


def content(store: Store, document_id: int, number: int, revision: int | None = None) -> PageContent:
    """As it is now, or as an earlier revision had it."""
    row = _current(store, document_id, number)
    if revision in (None, row.revision):
        return _content(row)
    earlier = _at(store, row, revision or 0).to_json()
    return _content(row).model_copy(update={"revision": revision, "can_undo": False, "result": earlier})


def versions(store: Store, document_id: int, number: int) -> list[Page]:
    """The machine's reading and every revision."""
    row = _current(store, document_id, number)
    return [_at(store, row, revision) for revision in range(row.revision + 1)]


def reading(store: Store, document_id: int, number: int) -> Page:
    """The machine's reading."""
    return _at(store, _current(store, document_id, number), 0)


def correct(
    store: Store, document_id: int, number: int, correction: Correction, file: str | None = None
) -> PageContent:
    """Edits that change nothing make no revision. `file` names the edited output that they come from."""
    row = _current(store, document_id, number)
    action = json.dumps({"edits": [edit.model_dump() for edit in correction.edits], "file": file})
    if _is_repeat(row, correction, action):
        return _content(row)
    _require_current(row, correction)
    before = page_of(row)
    after = edited(before, correction.edits)
    if (after.lines, after.regions) == (before.lines, before.regions):
        return _content(row)
    return _append(store, row, correction, action, after, undo_to=row.revision)


def undo(store: Store, document_id: int, number: int, asked: Undo) -> PageContent:
    """Each undo without `to` goes one change further back."""
    row = _current(store, document_id, number)
    to = row.undo_to if asked.to is None else asked.to
    repeated = json.loads(row.action or "{}").get("restores")
    if _is_repeat(row, asked, json.dumps({"restores": repeated, "to": asked.to})):
        return _content(row)
    _require_current(row, asked)
    if to is None:
        raise ConflictError(f"Page {number} has no change left to undo.")
    restored = _at(store, row, to)
    undo_to = row.revision
    if asked.to is None:
        with store.read() as connection:
            undo_to = connection.scalar(sa.select(revisions.c.undo_to).where(_revision(row.id, to)))
    return _append(store, row, asked, json.dumps({"restores": to, "to": asked.to}), restored, undo_to)


def history(store: Store, document_id: int, number: int, before: int | None, limit: int) -> list[Revision]:
    """The newest first."""
    row = _current(store, document_id, number)
    query = sa.select(*revisions.c["number", "author", "created_at", "action", "changes"]).where(
        revisions.c.page_id == row.id, revisions.c.number < (row.revision + 1 if before is None else before)
    )
    with store.read() as connection:
        rows = connection.execute(query.order_by(revisions.c.number.desc()).limit(limit)).all()
    return [
        Revision(
            number=found.number,
            author=found.author,
            created_at=timestamp(found.created_at),
            kind="edit" if "edits" in action else "undo",
            restores=action.get("restores"),
            file=action.get("file"),
            changes=json.loads(found.changes),
        )
        for found, action in ((found, json.loads(found.action)) for found in rows)
    ]


def mark_checked(store: Store, document_id: int, number: int, asked: PageChange) -> PageContent:
    """The mark stays through later corrections. A page that has one keeps it as it is."""
    row = _current(store, document_id, number)
    _require_current(row, asked)
    mark = _if_unchanged(row).where(pages.c.checked_at.is_(None))
    with store.write(durable=True) as connection:
        is_marked = connection.execute(mark.values(checked_at=NOW, checked_by=asked.author)).rowcount
        if is_marked:
            _count(connection, row.job_id, "pages_checked", 1)
    now = _current(store, document_id, number)
    if not is_marked:
        _require_current(now, asked.model_copy(update={"expected_reading": row.result_id}))
    return _content(now)


def unmark_checked(store: Store, document_id: int, number: int) -> PageContent:
    row = _current(store, document_id, number)
    unmark = sa.update(pages).where(pages.c.id == row.id, pages.c.checked_at.is_not(None))
    with store.write(durable=True) as connection:
        if connection.execute(unmark.values(checked_at=None, checked_by=None)).rowcount:
            _count(connection, row.job_id, "pages_checked", -1)
    return content(store, document_id, number)


def checked_pages(store: Store, job_id: str) -> Iterator[ReviewedPage]:
    """The pages whose current content a person vouches for."""
    return _reviewed(store, job_id, pages.c.checked_at.is_not(None))


def corrected_pages(store: Store, job_id: str) -> Iterator[ReviewedPage]:
    return _reviewed(store, job_id, IS_CORRECTED)


_CURRENT_REVISIONS = (
    sa.select(pages.c.number, pages.c.revision)
    .where(pages.c.document_id == sa.bindparam("document"), pages.c.revision + 0 > 0)
    .order_by(pages.c.number)
)


def current_revisions(store: Store, document_id: int) -> dict[int, int]:
    """By page number, for a document's corrected pages."""
    with store.read() as connection:
        return dict(connection.execute(_CURRENT_REVISIONS, {"document": document_id}).all())


def has_corrections(store: Store, job_id: str) -> bool:
    with store.read() as connection:
        try:
            return bool(find(connection, job_id).pages_corrected)
        except NotFoundError:
            return False


def check_mark(row: sa.Row[Any]) -> CheckMark | None:
    return None if row.checked_at is None else CheckMark(author=row.checked_by, at=timestamp(row.checked_at))


def _reviewed(store: Store, job_id: str, wanted: sa.ColumnElement[bool]) -> Iterator[ReviewedPage]:
    query = _CURRENT.add_columns(*documents.c["path", "location"]).where(pages.c.job_id == job_id, wanted)
    query = query.join(documents, documents.c.id == pages.c.document_id).order_by(pages.c.id).limit(64)
    with store.read() as connection:
        find(connection, job_id)
    after = 0
    while True:
        with store.read() as connection:
            rows = connection.execute(query.where(pages.c.id > after)).all()
        if not rows:
            return
        for row in rows:
            yield ReviewedPage(
                row.document_id, row.path, row.location, _at(store, row, 0), page_of(row), check_mark(row)
            )
        after = rows[-1].id


def _current(store: Store, document_id: int, number: int) -> sa.Row[Any]:
    query = _CURRENT.where(pages.c.document_id == document_id, pages.c.number == number)
    with store.read() as connection:
        row = connection.execute(query).first()
    if row is None:
        raise NotFoundError(f"There is no page {number} of document {document_id}.")
    if row.state == "failed":
        raise ConflictError(f"Page {number} has failed, so it has no text to correct. Retry it first.")
    if row.result_id is None:
        raise ConflictError(f"Page {number} has not been read yet.")
    return row


def _content(row: sa.Row[Any]) -> PageContent:
    return PageContent(
        document_id=row.document_id,
        number=row.number,
        revision=row.revision,
        reading=row.result_id,
        can_undo=row.undo_to is not None,
        checked=check_mark(row),
        result=page_of(row).to_json(),
    )


def _revision(page_id: int, number: int) -> sa.ColumnElement[bool]:
    return sa.and_(revisions.c.page_id == page_id, revisions.c.number == number)


def _at(store: Store, row: sa.Row[Any], revision: int) -> Page:
    if revision == row.revision:
        return page_of(row)
    query = sa.select(revisions.c.status, revisions.c.body).where(_revision(row.id, revision))
    if not revision:
        query = sa.select(results.c.status, results.c.body).where(results.c.id == row.result_id)
    with store.read() as connection:
        found = connection.execute(query).first()
    if found is None:
        raise NotFoundError(f"Page {row.number} has no revision {revision}. Its last is {row.revision}.")
    stored = codec.StoredPage(found.body).page(number=row.number, status=found.status)
    return replace(
        page_of(row), status=stored.status, lines=stored.lines, regions=stored.regions, revision=revision
    )


def _is_repeat(row: sa.Row[Any], asked: PageChange, action: str) -> bool:
    """Whether this very request made the last revision, and its answer was lost."""
    return bool((row.revision - 1, row.author, row.action) == (asked.expected_revision, asked.author, action))


def _require_current(row: sa.Row[Any], asked: PageChange) -> None:
    if row.revision != asked.expected_revision or asked.expected_reading not in (None, row.result_id):
        raise StaleRevisionError(row, asked)
    if row.state != "done":
        raise ConflictError(f"Page {row.number} is to be read again. Correct it when that is done.")


def _if_unchanged(row: sa.Row[Any]) -> sa.Update:
    return sa.update(pages).where(
        pages.c.id == row.id,
        pages.c.state == "done",
        pages.c.revision == row.revision,
        pages.c.result_id == row.result_id,
    )


def _count(connection: sa.Connection, job_id: str, counter: str, more: int) -> None:
    """Also orders this transaction with one that deletes the job."""
    update = sa.update(jobs).where(jobs.c.id == job_id, jobs.c.state != "deleting")
    if not connection.execute(update.values({counter: jobs.c[counter] + more})).rowcount:
        raise NotFoundError(f"Job {job_id} has been deleted.")


def _append(
    store: Store, row: sa.Row[Any], asked: PageChange, action: str, page: Page, undo_to: int | None
) -> PageContent:
    page = replace(page, revision=row.revision + 1)
    changes = [change.model_dump() for change in line_changes(page_of(row), page)]
    values = {"page_id": row.id, "number": page.revision, "author": asked.author, "created_at": NOW}
    values |= {"action": action, "changes": json.dumps(changes), "undo_to": undo_to}
    values |= {"status": page.status, "body": codec.pack(page)}
    values |= {"confidence": page.confidence, "words": word_count(page) + unread_words(page)}
    terms = PageTerms([line.text for line in page.lines]).for_index()
    with store.write(durable=True) as connection:
        is_stored = connection.execute(_if_unchanged(row).values(revision=page.revision)).rowcount
        if is_stored:
            connection.execute(sa.insert(revisions).values(values))
            index_writer.set_revision(connection, row.id, terms)
            if parse_request(row.request).output is not None:
                rewrites.request(connection, row.document_id)
            _count(connection, row.job_id, "pages_corrected", int(page.revision == 1))
    if not is_stored:
        now = _current(store, row.document_id, row.number)
        if _is_repeat(now, asked, action):
            return _content(now)
        raise StaleRevisionError(now, asked)
    changed = {"revision": page.revision, "can_undo": undo_to is not None, "result": page.to_json()}
    return _content(row).model_copy(update=changed)
