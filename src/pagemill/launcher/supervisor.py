"""Run roles as child processes, and start again any that ends."""

import logging
import pkgutil
import signal
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pagemill.errors import PagemillError, StartError
from pagemill.processes.child import Child, ChildDiedError, Failed, Parent
from pagemill.processes.collector import collect_in_own_thread
from pagemill.processes.role_context import RoleContext
from pagemill.processes.targets import ROLE_HOST, Target

log = logging.getLogger(__name__)

_MAX_DELAY_SECONDS = 30
_HEALTHY_SECONDS = 60
# What a role needs after draining, to give pages back and say goodbye.
_GOODBYE_SECONDS = 8


@dataclass(frozen=True)
class RoleSpec:
    """`target` names a function that takes a RoleContext and then `args`."""

    target: Target
    args: tuple[object, ...]


@dataclass(frozen=True)
class _Started:
    note: str
    # Arguments to use from now on, with which a role keeps what it chose at its first start.
    args: tuple[object, ...] | None


def host_role(parent: Parent, function: str, args: tuple[object, ...]) -> None:
    def started(note: str, args: tuple[object, ...] | None = None) -> None:
        parent.send(_Started(note, args))

    collect_in_own_thread()
    context = RoleContext(started=started)
    context.stop_on_signals()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    serve = pkgutil.resolve_name(function)

    def await_stop() -> None:
        parent.receive()
        context.stop.set()

    threading.Thread(target=await_stop, daemon=True).start()
    serve(context, *args)


class _Supervised:
    def __init__(self, spec: RoleSpec) -> None:
        self.spec = spec
        self.has_started = False
        self.child: Child | None = None
        self._error: PagemillError | None = None
        self._delay = 0.5
        self._start()

    def _start(self) -> None:
        self._error = None
        self._since = time.monotonic()
        role = self.spec.target
        self.child = Child(replace(ROLE_HOST, label=role.label), role.function, self.spec.args)

    def poll(self) -> None:
        if self.child is None:
            if time.monotonic() >= self._since:
                self._start()
            return
        try:
            while True:
                message = self.child.receive(0)
                if isinstance(message, Failed):
                    self._error = message.error
                    continue
                self.has_started = True
                self.spec = RoleSpec(self.spec.target, message.args or self.spec.args)
                log.info("%s", message.note)
        except TimeoutError:
            pass
        except ChildDiedError as ending:
            error = self._error or StartError(f"The {self.spec.target.label} {ending}.")
            if not self.has_started:
                raise error from None
            healthy = time.monotonic() - self._since > _HEALTHY_SECONDS
            self._delay = 1 if healthy else min(2 * self._delay, _MAX_DELAY_SECONDS)
            log.warning("%s Starting the %s again in %g s.", error, self.spec.target.label, self._delay)
            self.child, self._since = None, time.monotonic() + self._delay


class Supervisor:
    """Call `poll` often. It raises the error of a role that fails before its first start."""

    def __init__(self, specs: Sequence[RoleSpec], drain_seconds: float) -> None:
        self._roles = [_Supervised(spec) for spec in specs]
        self._drain_seconds = drain_seconds

    def __enter__(self) -> "Supervisor":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def poll(self) -> None:
        for role in self._roles:
            role.poll()

    def await_start(self, stop: threading.Event) -> bool:
        """False if `stop` was set first."""
        while not all(role.has_started for role in self._roles):
            if stop.wait(0.02):
                return False
            self.poll()
        return True

    def stop(self) -> None:
        children = [role.child for role in self._roles if role.child]
        self._roles = []
        for child in children:
            child.send(None)
        deadline = time.monotonic() + self._drain_seconds + _GOODBYE_SECONDS
        for child in children:
            with suppress(TimeoutError, ChildDiedError):
                while True:
                    child.receive(max(0, deadline - time.monotonic()))
            child.kill()
