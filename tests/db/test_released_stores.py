"""Every store that a released version wrote opens whole.

Each `released/REVISION.json` holds the rows that the schema REVISION had after one finished job and with
one unfinished. Never change those files: a new schema adds one.
"""

import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from pagemill.db import confidences, documents, jobs, migrate, results, review_list, revisions
from pagemill.db.database import Store
from pagemill.db.search.finder import search
from pagemill.settings import Settings
from tests.corrections.made import fix, retyped, stored
from tests.support.backlog import add_job, close_jobs, read_all
from tests.support.json_values import holds
from tests.support.servers import postgres_programs

RELEASED = sorted((Path(__file__).parent / "released").glob("*.json"))


def restore(settings, revision, tables):
    """Build the old schema with its own migrations, and put the old rows into it."""
    url = sa.make_url(settings.database_url.get_secret_value().replace("postgresql", "postgresql+psycopg", 1))
    if url.get_backend_name() == "sqlite":
        Path(url.database).parent.mkdir(parents=True)
    with Store(url) as old, old.write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(migrate.MIGRATIONS))
        command.upgrade(config, revision)
        connection.exec_driver_sql("DELETE FROM identity")
        for name, rows in tables.items():
            table = sa.Table(name, sa.MetaData(), autoload_with=connection, resolve_fks=False)
            for row in rows:
                values = {k: bytes.fromhex(v["hex"]) if isinstance(v, dict) else v for k, v in row.items()}
                connection.execute(table.insert().values(values))
            if not old.is_sqlite and isinstance(rows[0].get("id"), int):
                last = max(row["id"] for row in rows)
                connection.exec_driver_sql(f"SELECT setval(pg_get_serial_sequence('{name}', 'id'), {last})")


def test_the_current_schema_has_its_sample():
    assert RELEASED[-1].stem == migrate.REVISIONS[-1]


@pytest.mark.parametrize("sample", RELEASED, ids=lambda path: path.stem)
def test_a_released_store_opens_whole_and_its_jobs_go_on(sample, settings):
    saved = json.loads(sample.read_bytes())
    restore(settings, sample.stem, saved["tables"])
    with Store.open(settings) as store:
        assert jobs.get(store, saved["finished_job"]).state == "partial"
        listed = documents.listing(store, saved["finished_job"], limit=10)
        pages = {d.path: [page.to_json() for page in results.finished_pages(store, d.id)] for d in listed}
        for path, expected in saved["pages"].items():
            assert holds(pages[path], expected)
            assert all(page["error_code"] in page["error"] for page in pages[path] if page["error"])

        words = [w for found in pages.values() for page in found for ln in page["lines"] for w in ln["words"]]
        assert confidences.job_confidence(store, saved["finished_job"]).words == len(words)
        worst = review_list.worst_first(store, job_id=saved["finished_job"], checked=None).items[0]
        assert worst.confidence == revisions.reading(store, worst.document_id, worst.page).confidence
        assert jobs.with_fresh_accuracy(store, jobs.get(store, saved["finished_job"])).word_accuracy
        query = words[0]["text"]
        misread = query.replace("o", "0").replace("e", "c")
        for answer in (search(store, query), search(store, f"{misread[:-1]}*", tolerant=True)):
            assert {hit.job_id for hit in answer.hits} == {saved["finished_job"]}

        assert read_all(store) == 2
        close_jobs(store)
        assert jobs.get(store, saved["unfinished_job"]).state == "done"


def test_the_documented_backup_restores_a_working_store(store, settings, request, tmp_path):
    _, document = stored(store)
    corrected = fix(store, document, retyped("l1", "Notice of Works"))
    job = add_job(store, count=2)
    if store.is_sqlite:
        url = f"sqlite:///{tmp_path / 'backup.db'}"
        with closing(sqlite3.connect(store.name)) as live, closing(sqlite3.connect(url[10:])) as backup:
            live.backup(backup)
    else:
        url, dump = request.getfixturevalue("postgres_server").new_database(), tmp_path / "backup.dump"
        source = settings.database_url.get_secret_value()
        subprocess.run([postgres_programs() / "pg_dump", "-Fc", "-f", dump, source], check=True)
        subprocess.run([postgres_programs() / "pg_restore", "-d", url, dump], check=True)
    with Store.open(Settings(database_url=url)) as restored:
        assert revisions.content(restored, document, 1) == corrected
        assert len(search(restored, "works").hits) == 1
        assert read_all(restored) == 2
        close_jobs(restored)
        assert jobs.get(restored, job).state == "done"
