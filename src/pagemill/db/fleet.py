"""Who is alive, and what has happened to each device."""

import os
import secrets
import socket
from dataclasses import dataclass, field, fields, replace
from typing import Literal

import sqlalchemy as sa

from pagemill.db.columns import NOW, upsert
from pagemill.db.database import Store
from pagemill.db.schema import device_events, roles

_FORGET_AFTER_SECONDS = 7 * 86400


@dataclass(frozen=True)
class Role:
    """A worker or a coordinator.

    A worker is `ready`, `rebuilding`, `quarantined` or `draining`; a coordinator is `ready` or
    `broker_down`. Either ends as `stopped`, unless it is killed.
    """

    kind: Literal["worker", "coordinator"]
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    host: str = field(default_factory=socket.gethostname)
    pid: int = field(default_factory=os.getpid)
    state: str = "ready"
    detail: str = ""
    device_id: str = ""
    provider: str = ""
    device: str = ""
    profile: str = ""
    profiles: tuple[str, ...] = ()
    lanes: int = 0
    trace: str = ""
    # The candidates that `auto` skipped, each with its reason.
    passed_over: str = ""
    # The names of Tesseract's data that a worker has, parted by spaces.
    language_data: str = ""

    @property
    def is_gpu(self) -> bool:
        on_cpu = self.provider in ("cpu", "openvino") or self.device_id.endswith("/cpu")
        return self.kind == "worker" and not on_cpu


def limit_of(busy_share: float, batch_fill: float | None) -> Literal["card", "host"]:
    """What sets a GPU worker's pace while pages wait. A card that the host underfeeds runs thin batches."""
    return "card" if busy_share >= 0.8 and (batch_fill is None or batch_fill >= 0.75) else "host"


def heartbeat(store: Store, role: Role) -> None:
    values = vars(role) | {"profiles": " ".join(role.profiles), "seen_at": NOW}
    with store.write() as connection:
        insert = upsert(connection, roles).values(values | {"started_at": NOW})
        connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=values))


def retire_predecessors(store: Store, worker: Role) -> None:
    """Whoever had this worker's device before is gone, since the device's lock was free."""
    earlier = sa.and_(roles.c.device_id == worker.device_id, roles.c.id != worker.id)
    with store.write() as connection:
        connection.execute(
            sa.delete(roles).where(sa.or_(earlier, roles.c.seen_at < NOW - _FORGET_AFTER_SECONDS))
        )


@dataclass(frozen=True)
class RoleHeartbeat:
    role: Role
    started_at: float
    seen_at: float


def seen(store: Store, within_seconds: float) -> list[RoleHeartbeat]:
    """Every role with a heartbeat within that time of now, which a clock set back leaves in the future.

    Stopped ones are included.
    """
    query = (
        sa.select(*(roles.c[f.name] for f in fields(Role)), roles.c.started_at, roles.c.seen_at)
        .where(sa.func.abs(NOW - roles.c.seen_at) < within_seconds)
        .order_by(roles.c.kind, roles.c.device_id, roles.c.seen_at)
    )
    with store.read() as connection:
        rows = connection.execute(query).all()
    return [RoleHeartbeat(replace(Role(*r[:-2]), profiles=tuple(r.profiles.split())), *r[-2:]) for r in rows]


def alive(store: Store, within_seconds: float) -> list[Role]:
    return [beat.role for beat in seen(store, within_seconds) if beat.role.state != "stopped"]


@dataclass(frozen=True)
class DeviceEvent:
    """`kind` is a DeviceFault's, or `quarantined`, `recovered` or `cleared` (a page took the blame)."""

    device_id: str
    kind: str
    message: str


def record_events(store: Store, events: list[DeviceEvent]) -> None:
    with store.write() as connection:
        connection.execute(sa.insert(device_events).values(at=NOW), [vars(event) for event in events])
