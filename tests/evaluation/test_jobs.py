"""Confidence, a job's estimated accuracy, and its checked pages as truth."""

import json
from dataclasses import replace

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from pagemill.cli import app
from pagemill.client import Client
from pagemill.db import jobs, review_list, revisions, schema
from pagemill.edits import PageChange
from pagemill.reports import WordAccuracy
from pagemill.results import Page
from tests.corrections.made import fix, letter, retyped, stored
from tests.support.api import api_in_thread


def read_with(confidence, text="north pler", **fields):
    page = letter(text)
    lines = (
        replace(ln, words=tuple(replace(w, confidence=confidence) for w in ln.words)) for ln in page.lines
    )
    return replace(page, lines=tuple(lines), **fields)


def check(store, document, number):
    revision = revisions.content(store, document, number).revision
    revisions.mark_checked(store, document, number, PageChange(author="Ada", expected_revision=revision))


def accuracy(store, job):
    return jobs.with_fresh_accuracy(store, jobs.get(store, job)).word_accuracy


def test_confidence_of_each_kind_of_page():
    assert read_with(1, status="native").confidence == 1
    assert 1 > read_with(0.999).confidence > 0.9 > read_with(0.97).confidence > read_with(0.8).confidence
    assert Page(1, "blank").confidence is Page(1, "failed").confidence is None
    foreign = {"flags": ("unsupported_script",)}
    assert Page(1, "read", **foreign).confidence == 0
    # Only the page number was read, and with no doubt.
    assert read_with(1, "17", **foreign).confidence < 0.05
    assert read_with(1, "typed by hand", revision=1, **foreign).confidence == 1


def test_a_jobs_estimate_follows_corrections_and_checks(store):
    doubtful, sure = read_with(0.9), read_with(1, "one two three four five six")
    job, document = stored(store, doubtful, sure, Page(1, "blank"))
    wrong = 2 * (1 - doubtful.confidence)
    first = accuracy(store, job)
    assert (first.estimate, first.pages) == (round(100 - 100 * wrong / 8, 1), 3) and first.margin > 0

    corrected = fix(store, document, retyped("l1", "north pier head")).page
    assert accuracy(store, job).estimate == round(100 - 100 * 3 * (1 - corrected.confidence) / 9, 1)
    check(store, document, 1)
    assert accuracy(store, job) == WordAccuracy(100, 0, 3)
    revisions.unmark_checked(store, document, 1)
    assert first.estimate < accuracy(store, job).estimate < 100
    assert accuracy(store, stored(store, Page(1, "blank", 1))[0]) is None


def test_an_unreadable_page_weighs_more_than_its_few_words(store):
    job, _ = stored(store, read_with(1, "17"), read_with(1, "word " * 99 + "end"))
    with store.write() as connection:
        first = sa.select(sa.func.min(schema.results.c.id)).scalar_subquery()
        connection.execute(
            sa.update(schema.results).where(schema.results.c.id == first).values(flags="unsupported_script")
        )
    assert accuracy(store, job).estimate == pytest.approx(50, abs=5)
    assert review_list.worst_first(store).items[0].confidence < 0.05


def test_checked_pages_are_the_truth(store, settings):
    job, document = stored(store, read_with(0.9), read_with(0.99, "all is well"), read_with(0.9, "unseen"))
    environment = {"PAGEMILL_DATABASE_URL": settings.database_url.get_secret_value()}

    def command(*arguments):
        return CliRunner().invoke(app, [*arguments, "--home", str(settings.home)], env=environment)

    assert "no checked page" in str(command("evaluate", "--job", job).exception)
    fix(store, document, retyped("l1", "north pier"))
    fix(store, document, retyped("l1", "corrected only"), number=3)
    check(store, document, 1)
    check(store, document, 2)
    with api_in_thread(settings) as url, Client(url) as client:
        report, estimated = client.evaluate(job), client.status(job).word_accuracy
    assert (report.character_errors, report.characters, report.wer) == (1, 21, 20)
    assert [(page.document_id, page.page) for page in report.pages] == [(document, 1), (document, 2)]
    assert json.loads(command("evaluate", "--job", job, "--json").stdout) == report.model_dump()
    assert "i read as l" in command("evaluate", "--job", job).stdout
    assert str(estimated) in command("status", job).stdout and estimated.pages == 3
