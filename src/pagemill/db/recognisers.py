"""The recognisers of a store. A version is never changed or removed, since jobs are pinned to it."""

import hashlib
import json
from typing import Any

import sqlalchemy as sa

from pagemill.db.columns import NOW, upsert
from pagemill.db.database import Store
from pagemill.db.schema import recognisers
from pagemill.errors import UsageError
from pagemill.recogniser_reports import RecogniserInfo, RecogniserKind
from pagemill.recognisers import GENERAL, RecogniserPin, built_in, check_new_name, shipped_file, shipped_pins
from pagemill.reports import timestamp

_NEWEST_FIRST = sa.select(*recognisers.c["name", "version", "sha256"]).order_by(recognisers.c.version.desc())


def save(
    store: Store, name: str, content: bytes, kind: RecogniserKind, facts: dict[str, Any]
) -> RecogniserPin:
    """As the name's next version, unless its newest has this very content."""
    check_new_name(name)
    sha256 = hashlib.sha256(content).hexdigest()
    row = {"name": name, "sha256": sha256, "kind": kind, "facts": json.dumps(facts), "content": content}
    while True:
        with store.write(durable=True) as connection:
            newest = connection.execute(_NEWEST_FIRST.where(recognisers.c.name == name)).first()
            if newest and newest.sha256 == sha256:
                return RecogniserPin(*newest)
            version = newest.version + 1 if newest else 1
            insert = upsert(connection, recognisers).values(row | {"version": version, "created_at": NOW})
            # Another process may have taken the number meanwhile.
            if connection.execute(insert.on_conflict_do_nothing().returning(recognisers.c.version)).first():
                return RecogniserPin(name, version, sha256)


def resolve(store: Store, reference: str) -> RecogniserPin:
    """NAME stands for its newest version, and NAME@2 for the second."""
    with store.read() as connection:
        return _stored(connection, reference) or built_in(reference) or RecogniserPin(GENERAL)


def pinned_fields(connection: sa.Connection, reference: str | None) -> dict[str, Any]:
    """What a stored request says of its recogniser."""
    pin = _stored(connection, reference) if reference else None
    return {"recogniser": reference, "stored_recogniser": pin and vars(pin)}


def _stored(connection: sa.Connection, reference: str) -> RecogniserPin | None:
    """None for one that comes with pagemill."""
    if built_in(reference):
        return None
    name, _, version = reference.partition("@")
    found = [
        RecogniserPin(*row) for row in connection.execute(_NEWEST_FIRST.where(recognisers.c.name == name))
    ]
    for pin in found:
        if version in ("", str(pin.version)):
            return pin
    raise UsageError(
        f"There is no recogniser {reference!r}. `pagemill models list` shows those of this store."
    )


def content(store: Store, pin: RecogniserPin) -> bytes:
    """The recogniser's file."""
    if pin.version is None:
        return shipped_file(pin.name)
    query = sa.select(recognisers.c.content).filter_by(name=pin.name, version=pin.version)
    with store.read() as connection:
        return bytes(connection.execute(query).scalar_one())


def listing(store: Store | None) -> list[RecogniserInfo]:
    """Those that come with pagemill, then the store's by name and version."""
    own = [
        RecogniserInfo(
            **vars(pin), kind="built_in", size=len(shipped_file(pin.name)), created_at=None, facts={}
        )
        for pin in shipped_pins()
    ]
    if store is None:
        return own
    query = sa.select(
        *recognisers.c["name", "version", "kind", "sha256", "created_at", "facts"],
        sa.func.length(recognisers.c.content).label("size"),
    ).order_by(recognisers.c.name, recognisers.c.version)
    with store.read() as connection:
        rows = connection.execute(query).all()
    return own + [
        RecogniserInfo.model_validate(
            r._asdict() | {"created_at": timestamp(r.created_at), "facts": json.loads(r.facts)}
        )
        for r in rows
    ]
