"""Who is alive, and what has happened to each device."""

import json
import os
import secrets
import socket
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import sqlalchemy as sa

from pagemill.db.columns import NOW, upsert
from pagemill.db.database import Store
from pagemill.db.schema import device_events, roles
from pagemill.errors import ConflictError, NotFoundError

_FORGET_AFTER_SECONDS = 7 * 86400
# The longest wait for a heartbeat, whatever the lease.
HEARTBEAT_SECONDS = 5


@dataclass(frozen=True)
class Role:
    """A worker or a coordinator.

    A worker is `ready`, `rebuilding`, `quarantined` or `draining`; a coordinator is `ready` or
    `broker_down`. Either ends as `stopped`, unless it is killed. A worker that could not start is `stopped`
    from the first, and has no device.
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
    # Both over working time, and 0 while nothing moves.
    pages_per_second: float = 0
    busy_share: float = 0
    # How long it has been at work without a rest.
    working_seconds: float = 0
    # How long it has had pages to read without finishing one.
    stalled_seconds: float = 0
    # The profiles that it cannot load, each with the reason.
    refused_profiles: dict[str, str] = field(default_factory=dict)
    # Whether the store has just refused it a write for lack of space.
    disk_full: bool = False

    @property
    def is_gpu(self) -> bool:
        on_cpu = self.provider in ("cpu", "openvino") or self.device_id.endswith("/cpu")
        return self.kind == "worker" and not on_cpu


def limit_of(busy_share: float, batch_fill: float | None) -> Literal["card", "host"]:
    """What sets a GPU worker's pace while pages wait. A card that the host underfeeds runs thin batches."""
    return "card" if busy_share >= 0.8 and (batch_fill is None or batch_fill >= 0.75) else "host"


def heartbeat(store: Store, role: Role) -> None:
    values = vars(role) | {"profiles": " ".join(role.profiles), "seen_at": NOW}
    values |= {"refused_profiles": json.dumps(role.refused_profiles), "disk_full": store.was_just_full}
    with store.write() as connection:
        insert = upsert(connection, roles).values(values | {"started_at": NOW})
        connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=values))


def retire_predecessors(store: Store, worker: Role) -> None:
    """Whoever had this worker's device before is gone, since the device's lock was free."""
    earlier = sa.and_(roles.c.device_id == worker.device_id, roles.c.id != worker.id)
    forgotten = sa.or_(
        roles.c.id == _failed_start_id(worker.host), roles.c.seen_at < NOW - _FORGET_AFTER_SECONDS
    )
    with store.write() as connection:
        if set(connection.scalars(sa.delete(roles).where(earlier).returning(roles.c.state))) - {"stopped"}:
            message = "a new worker took over from one that ended without stopping"
            _insert_events(connection, [DeviceEvent(worker.device_id, "restarted", message)])
        connection.execute(sa.delete(roles).where(forgotten))


def record_failed_start(store: Store, refused_profiles: dict[str, str]) -> None:
    """It stands until a worker starts on this host."""
    role_id = _failed_start_id(socket.gethostname())
    heartbeat(store, Role("worker", role_id, state="stopped", refused_profiles=refused_profiles))


def _failed_start_id(host: str) -> str:
    return f"failed start on {host!a}"


def dismiss(store: Store, device_id: str, lease_seconds: float) -> None:
    """Count a lost worker as stopped. If it comes back, its heartbeat undoes that."""
    its_worker = sa.and_(roles.c.device_id == device_id, roles.c.device_id != "", roles.c.kind == "worker")
    with store.write() as connection:
        found = connection.execute(
            sa.select(roles.c.state, _SILENCE).where(its_worker).with_for_update()
        ).all()
        if not found:
            raise NotFoundError(
                f"There is no device {device_id!r}. `pagemill status` names those that are lost."
            )
        if silences := [silence for state, silence in found if state != "stopped"]:
            if min(silences) <= lease_seconds:
                raise ConflictError(
                    f"The worker on {device_id} is running. Only a lost one can be dismissed."
                )
            connection.execute(sa.update(roles).where(its_worker).values(state="stopped", detail=""))
            _insert_events(connection, [DeviceEvent(device_id, "dismissed", "its worker had been lost")])


@dataclass(frozen=True)
class RoleHeartbeat:
    role: Role
    started_at: float
    seen_at: float
    silent_seconds: float

    @property
    def pages_per_second(self) -> float:
        """A killed worker's rate ends long before its lease."""
        is_current = (
            self.role.state in ("ready", "rebuilding") and self.silent_seconds < 2 * HEARTBEAT_SECONDS
        )
        return self.role.pages_per_second if is_current else 0


_FIELDS = [f.name for f in fields(Role)]
_SILENCE = sa.func.abs(NOW - roles.c.seen_at)
_SEEN = (
    sa.select(*(roles.c[name] for name in _FIELDS), roles.c.started_at, roles.c.seen_at, _SILENCE)
    .where(sa.bindparam("seconds", type_=sa.Double) > _SILENCE)
    .order_by(roles.c.kind, roles.c.device_id, roles.c.seen_at)
)


def seen(store: Store, within_seconds: float) -> list[RoleHeartbeat]:
    """Every role with a heartbeat within that time of now, which a clock set back leaves in the future.

    Stopped ones are included.
    """
    with store.read() as connection:
        rows = connection.execute(_SEEN, {"seconds": within_seconds}).all()
    return [RoleHeartbeat(_role(row), *row[len(_FIELDS) :]) for row in rows]


def _role(row: sa.Row[*tuple[Any, ...]]) -> Role:
    parsed = {"profiles": tuple(row.profiles.split()), "refused_profiles": json.loads(row.refused_profiles)}
    return Role(**dict(zip(_FIELDS, row, strict=False)) | parsed)


def try_heartbeat(store: Store, silent: RoleHeartbeat) -> str | None:
    """The store's error, if it would refuse this role's heartbeat too. The last one is aged by a moment."""
    # SQLite writes nothing for an update that changes nothing.
    ageing = sa.update(roles).where(roles.c.id == silent.role.id).values(seen_at=roles.c.seen_at - 1e-6)
    return store.refusal_of(ageing)


def alive(store: Store, within_seconds: float) -> list[Role]:
    return [beat.role for beat in seen(store, within_seconds) if beat.role.state != "stopped"]


@dataclass(frozen=True)
class DeviceEvent:
    """`kind` is a DeviceFault's, or `quarantined`, `recovered`, `restarted`, `dismissed` or `cleared`.

    The last means that a page is to blame: it fails on a device that reads other pages.
    """

    device_id: str
    kind: str
    message: str


def record_events(store: Store, events: list[DeviceEvent]) -> None:
    with store.write() as connection:
        _insert_events(connection, events)


def _insert_events(connection: sa.Connection, events: list[DeviceEvent]) -> None:
    connection.execute(sa.insert(device_events).values(at=NOW), [vars(event) for event in events])
