from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from pagemill.db import codec, control, schema
from pagemill.db.database import Store
from pagemill.db.search import index_writer, indexer
from pagemill.db.search.finder import search
from tests.support.servers import wait_for
from tests.support.stored_pages import add_document, new_job, result_row, typeset


def scalar(store, query):
    with store.read() as connection:
        return connection.scalar(sa.text(query))


def drain(store):
    while indexer.index_some(store):
        pass


def delete(store, job):
    control.mark_deleted(store, job)
    while control.purge_some(store, job):
        pass


def test_entries_go_with_their_results(store):
    kept, gone = new_job(store), new_job(store)
    shared = add_document(store, gone, "a", ["common", "secret"])
    add_document(store, kept, "b", result_ids=shared[:1])
    drain(store)

    delete(store, gone)
    assert scalar(store, "SELECT count(*) FROM search_entries") == 1
    assert [hit.path for hit in search(store, "common").hits] == ["b"]
    if store.is_sqlite:
        assert scalar(store, "SELECT count(*) FROM search_fts('secret')") == 0
        with store.write() as connection:
            connection.exec_driver_sql(
                "INSERT INTO search_fts (search_fts, rank) VALUES ('integrity-check', 1)"
            )


def test_a_result_deleted_while_it_is_indexed(store):
    job = new_job(store)
    add_document(store, job, "a", ["fleeting"])
    batch = index_writer.next_batch(store, 10)
    delete(store, job)
    index_writer.add(store, dict.fromkeys(batch.bodies, "fleeting"), batch)
    assert scalar(store, "SELECT count(*) FROM search_entries") == 0


def test_two_indexers_at_once(store, settings):
    add_document(store, new_job(store), "a", [f"page {n}" for n in range(400)])
    with Store.open(settings) as second, ThreadPoolExecutor() as pool:
        list(pool.map(drain, (store, second)))
    assert len(search(store, "page", limit=1000, indexing=False).hits) == 400


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_result_that_commits_after_later_ones(store):
    job = new_job(store)
    with store.write() as slow:
        insert = sa.insert(schema.results).returning(schema.results.c.id)
        late = slow.scalar(insert, result_row(codec.pack(typeset("latecomer"))))
        (last,) = add_document(store, job, "early", ["punctual"])
        for _ in range(4):
            indexer.index_some(store)
        assert search(store, "punctual", indexing=False).hits
    add_document(store, job, "late", result_ids=[late])

    def settled():
        indexer.index_some(store)
        return scalar(store, "SELECT settled FROM search_progress") == last

    wait_for(settled, "the index to settle")
    assert search(store, "latecomer", indexing=False).hits


def test_catching_up_on_what_was_stored_while_indexing_was_off(store):
    add_document(store, new_job(store), "a", ["oldest", *["filler"] * 2100, "newest"])
    off = search(store, "newest", indexing=False)
    assert (off.hits, off.unindexed) == ((), 2102)

    partial = search(store, "newest")
    assert partial.hits and 0 < partial.unindexed < 2000
    whole = search(store, "oldest")
    assert whole.hits and whole.unindexed == 0


def test_a_damaged_result_does_not_stop_the_index(store, caplog):
    job = new_job(store)
    add_document(store, job, "a", bodies=[b"\x01damaged", codec.pack(typeset("sound"))])
    assert [hit.page for hit in search(store, "sound").hits] == [2]
    assert "cannot be indexed" in caplog.text
