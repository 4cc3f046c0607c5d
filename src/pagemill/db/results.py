"""Stored results: what they are keyed by, and reading them back."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

import sqlalchemy as sa

from pagemill.db import codec
from pagemill.db.columns import in_list, upsert
from pagemill.db.database import Store
from pagemill.db.documents import Document, DocumentOutcome
from pagemill.db.schema import pages, provenances, results, revisions
from pagemill.profiles import PIPELINE_VERSION, PROFILES
from pagemill.request import ReadOptions
from pagemill.results import EngineInfo, Page, Provenance

_PAGES_PER_QUERY = 64
# Of stored results. Unpacked, they take about forty times as much.
_MOST_KEPT_BYTES = 400_000


def result_key(sha256: str, number: int, profile: str, options: ReadOptions) -> bytes:
    """Equal keys mean equal text. The provider is left out: every one must read alike."""
    models = [
        file.sha256 for model in PROFILES[profile].models_with(options.structure) for file in model.files
    ]
    if options.recogniser is None:
        models += [head.sha256 for head in PROFILES[profile].heads]
    parts = [sha256, str(number), profile, *models, str(PIPELINE_VERSION), *options.key_parts()]
    return hashlib.sha256(" ".join(parts).encode()).digest()


def provisional_key(key: bytes, language_data: str) -> bytes:
    """For a page whose script was not read. It is reused only while the workers have the same data."""
    return hashlib.sha256(key + language_data.encode()).digest()


@lru_cache(maxsize=16)
def register_provenance(store: Store, profile: str, provenance: Provenance) -> str:
    """The id by which results refer to it. The row is written once in a process, ahead of the first."""
    row = {"id": provenance.id, "profile": profile, "facts": json.dumps(provenance.to_json())}
    with store.write(durable=True) as connection:
        connection.execute(upsert(connection, provenances).values(row).on_conflict_do_nothing())
    return provenance.id


@lru_cache(maxsize=64)
def _parse_provenance(facts: str) -> Provenance:
    return Provenance.from_json(json.loads(facts))


_ITS_PROVENANCE = sa.and_(
    provenances.c.id == results.c.provenance_id, provenances.c.profile == results.c.profile
)
# A page's current content is its last revision or, if it has none, its result.
ITS_REVISION = sa.and_(revisions.c.page_id == pages.c.id, revisions.c.number == pages.c.revision)
CURRENT_BODY = sa.func.coalesce(revisions.c.body, results.c.body).label("body")
_OUTCOME = sa.select(
    *pages.c["number", "state", "error", "error_code", "revision"],
    sa.func.coalesce(revisions.c.status, results.c.status).label("status"),
    *results.c["flags", "provider", "device", "profile", "cpu_seconds", "recogniser", "advice"],
    provenances.c.facts,
).select_from(
    pages.outerjoin(results).outerjoin(provenances, _ITS_PROVENANCE).outerjoin(revisions, ITS_REVISION)
)
# Its rows are for `page_of`.
CURRENT_PAGES = _OUTCOME.add_columns(CURRENT_BODY)
_FINISHED = (
    _OUTCOME.where(
        pages.c.document_id == sa.bindparam("document"),
        pages.c.number > sa.bindparam("after"),
        sa.or_(pages.c.state == "failed", pages.c.result_id.is_not(None)),
    )
    .order_by(pages.c.number)
    .limit(_PAGES_PER_QUERY)
)
_WITH_BODY = _FINISHED.add_columns(CURRENT_BODY)


def finished_pages(store: Store, document_id: int, after: int = 0) -> Iterator[Page]:
    """A document's finished pages in order, with their corrections, fetched a few at a time."""
    return map(page_of, _rows(store, _WITH_BODY, document_id, after))


def page_of(row: sa.Row[Any]) -> Page:
    return (
        Page(**_columns(row)) if row.state == "failed" else codec.StoredPage(row.body).page(**_columns(row))
    )


class FinishedPages:
    """`finished_pages` for a caller that goes through them several times, each time for what it needs.

    A short document is fetched and unpacked once.
    """

    def __init__(self, store: Store, document_id: int) -> None:
        self._store = store
        self._document_id = document_id
        self._pages: dict[int, Page] = {}

    def pages(self) -> Iterator[Page]:
        if self._kept is None:
            yield from finished_pages(self._store, self._document_id)
        for row, stored in self._kept or ():
            if row.number not in self._pages:
                self._pages[row.number] = stored.page(**_columns(row)) if stored else Page(**_columns(row))
            yield self._pages[row.number]

    def layouts(self) -> Iterator[Page]:
        """Their lines may lack the words."""
        if self._kept is not None:
            return self.pages()
        return (stored.layout(**_columns(row)) for row, stored in self._stored() if stored)

    def texts(self) -> Iterator[list[str]]:
        """Of each page's lines."""
        return (stored.texts if stored else [] for _, stored in self._kept or self._stored())

    def outcomes(self) -> Iterator[Page]:
        """Without their size and lines. No result is unpacked."""
        rows = self._short if self._short is not None else _rows(self._store, _FINISHED, self._document_id)
        return (Page(**_columns(row)) for row in rows)

    @cached_property
    def _short(self) -> list[sa.Row[Any]] | None:
        rows = list(islice(_rows(self._store, _WITH_BODY, self._document_id), _PAGES_PER_QUERY))
        size = sum(len(row.body or b"") for row in rows)
        return rows if len(rows) < _PAGES_PER_QUERY and size <= _MOST_KEPT_BYTES else None

    @cached_property
    def _kept(self) -> list[tuple[sa.Row[Any], codec.StoredPage | None]] | None:
        return None if self._short is None else list(map(_opened, self._short))

    def _stored(self) -> Iterator[tuple[sa.Row[Any], codec.StoredPage | None]]:
        return map(_opened, _rows(self._store, _WITH_BODY, self._document_id))


def _opened(row: sa.Row[Any]) -> tuple[sa.Row[Any], codec.StoredPage | None]:
    return row, None if row.state == "failed" else codec.StoredPage(row.body)


def _rows(store: Store, query: sa.Select[Any], document_id: int, after: int = 0) -> Iterator[sa.Row[Any]]:
    while True:
        with store.read() as connection:
            rows = connection.execute(query, {"document": document_id, "after": after}).all()
        yield from rows
        if len(rows) < _PAGES_PER_QUERY:
            return
        after = rows[-1].number


def _columns(row: sa.Row[Any]) -> dict[str, Any]:
    if row.state == "failed":
        return {"number": row.number, "status": "failed", "error": row.error, "error_code": row.error_code}
    return {
        "number": row.number,
        "status": row.status,
        "flags": tuple(row.flags.split()),
        "engine": EngineInfo(row.provider, row.device, row.profile),
        "provenance": row.facts and _parse_provenance(row.facts),
        "cpu_seconds": row.cpu_seconds,
        "revision": row.revision,
        "recogniser": row.recogniser,
        "advice": row.advice,
    }


_FAILURES = (
    sa.select(
        pages.c.document_id,
        sa.func.row_number().over(partition_by=pages.c.document_id, order_by=pages.c.number).label("place"),
        sa.func.count().over(partition_by=pages.c.document_id).label("failed"),
        *pages.c["number", "error", "error_code"],
    )
    .where(in_list(pages.c.document_id, "ids"), pages.c.state == "failed")
    .subquery()
)
_FIRST_FAILURES = sa.select(_FAILURES).where(_FAILURES.c.place == 1)


def outcome_of(store: Store, document: Document) -> DocumentOutcome:
    """How reading a document ended, once none of its pages is open."""
    return outcomes_of(store, [document])[document.id]


def outcomes_of(store: Store, documents: Sequence[Document]) -> dict[int, DocumentOutcome]:
    with store.read() as connection:
        rows = connection.execute(_FIRST_FAILURES, {"ids": [document.id for document in documents]})
        failures = {row.document_id: row for row in rows}
    return {document.id: _outcome(document, failures.get(document.id)) for document in documents}


def _outcome(document: Document, first: sa.Row[Any] | None) -> DocumentOutcome:
    if document.skip_reason:
        return DocumentOutcome("skipped")
    if not document.pages_total:
        return DocumentOutcome("failed", document.error, document.error_code)
    if first is None:
        return DocumentOutcome("done")
    count, number, error, code = first.failed, first.number, first.error, first.error_code
    error = f"page {number}: {error}" if count == 1 else f"{count} pages failed; page {number}: {error}"
    return DocumentOutcome("failed" if count == document.pages_total else "partial", error, code)


def drop_unused(connection: sa.Connection, ids: set[int]) -> None:
    """Remove those of the results that no page of any job refers to."""
    # Locked first, so that the second statement sees every page that was reusing one at the time.
    chosen = results.c.id.in_(ids)
    connection.execute(sa.select(results.c.id).where(chosen).order_by(results.c.id).with_for_update()).all()
    connection.execute(
        sa.delete(results).where(chosen, ~sa.exists().where(pages.c.result_id == results.c.id))
    )
