"""What the browser tests do again and again."""

from dataclasses import replace

import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from pagemill.db import codec, documents, schema
from pagemill.page_structure import with_structure
from tests.support import stored_pages
from tests.support.api import api_url

KEY, READ_KEY = "sésame ouvre-toi", "onlooker"
MARKUP = "<img src=x onerror=alert(1)>"

on_both_databases = pytest.mark.parametrize(
    "system", ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)], indirect=True
)


def start_roles(system):
    system.api = system.start("api")
    system.serve().url = api_url(system.api)
    # A restart is to serve at the same address.
    system.values["api_port"] = int(system.url.rpartition(":")[2])


def press(page, role, name, key="Enter"):
    """Reach a control with the Tab key alone, and use it."""
    target = page.get_by_role(role, name=name, exact=True).first
    expect(target).to_be_visible()
    for _ in range(200):
        if target.evaluate("element => element === document.activeElement"):
            return page.keyboard.press(key)
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab does not reach {name}")


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def page_address(system, job, number=1):
    return f"#/page?document={documents.listing(system.store, job, limit=1)[0].id}&page={number}"


def doubting(text, *doubtful):
    """A page on which these words were read with little confidence."""
    page = stored_pages.typeset(text)

    def doubted(line):
        words = [replace(word, confidence=0.4) if word.text in doubtful else word for word in line.words]
        return replace(line, words=tuple(words))

    return with_structure(replace(page, lines=tuple(map(doubted, page.lines))))


def stored_job(system, path, *pages):
    """A finished job whose original is away."""
    job = stored_pages.new_job(system.store)
    stored_pages.add_document(system.store, job, path, bodies=[codec.pack(page) for page in pages])
    with system.store.write() as connection:
        known = sa.update(schema.documents).values(sha256=job.ljust(64, "0"), size=1, modified_ns=1)
        connection.execute(known.where(schema.documents.c.job_id == job))
    return job
