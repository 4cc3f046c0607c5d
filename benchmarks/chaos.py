"""Read a job quietly, then again under random faults, and compare: python -m benchmarks.chaos

Two coordinators and two workers run as a service manager would keep them. Exits 1 on any page that is
lost, doubled, failed or different.
"""

import contextlib
import random
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable

import psutil

from benchmarks.rig import Rig, arguments, rig
from pagemill.broker.app import page_queue
from pagemill.errors import StoreUnavailableError
from tests.support.audit import audit, charged_attempts
from tests.support.system import write_scan

PAGES_PER_FILE = 10


class Chaos:
    def __init__(self, system: Rig, seed: int, outage_seconds: float, workers: int) -> None:
        self.system = system
        self.random = random.Random(seed)
        self.outage_seconds = outage_seconds
        self.commands = [("coordinator",)] * 2 + [("worker", "--device", n) for n in range(workers)]
        self.roles: list[subprocess.Popen[bytes]] = [system.start(*command) for command in self.commands]
        self.undo: dict[str, tuple[float, Callable[[], object]]] = {}
        self.done: Counter[str] = Counter()
        self.queue = page_queue(system.store.id, "fast")

    def tend(self) -> None:
        """Restart what has died, and end the faults whose time is up."""
        for index, process in enumerate(self.roles):
            if process.poll() is not None:
                self.roles[index] = self.system.start(*self.commands[index])
        for name, (when, action) in list(self.undo.items()):
            if time.monotonic() > when:
                action()
                del self.undo[name]

    def strike(self) -> None:
        faults = sorted(name for name in dir(self) if name.startswith("fault_"))
        name = self.random.choice(faults)
        if name not in self.undo and getattr(self, name)():
            self.done[name.removeprefix("fault_")] += 1

    def _later(self, name: str, seconds: float, action: Callable[[], object]) -> bool:
        self.undo[name] = time.monotonic() + seconds, action
        return True

    def _outage(self, name: str) -> float:
        """The first of each kind is the long one."""
        return self.random.uniform(0.5, 3) if self.done[name] else self.outage_seconds

    def _signal(self, processes: list[psutil.Process], number: int) -> bool:
        with contextlib.suppress(psutil.Error, IndexError):
            self.random.choice(processes).send_signal(number)
            return True
        return False

    def _role(self, kind: str) -> list[psutil.Process]:
        pairs = zip(self.roles, self.commands, strict=True)
        return [psutil.Process(role.pid) for role, command in pairs if command[0] == kind]

    def fault_kill_worker(self) -> bool:
        return self._signal(self._role("worker"), signal.SIGKILL)

    def fault_stop_worker(self) -> bool:
        return self._signal(self._role("worker"), signal.SIGTERM)

    def fault_kill_coordinator(self) -> bool:
        return self._signal(self._role("coordinator"), signal.SIGKILL)

    def fault_kill_lane(self) -> bool:
        return self._signal(self.system.processes("lane"), signal.SIGKILL)

    def fault_kill_device(self) -> bool:
        return self._signal(self.system.processes("device"), signal.SIGKILL)

    def fault_kill_clerk(self) -> bool:
        return self._signal(self.system.processes("clerk"), signal.SIGKILL)

    def fault_freeze_worker(self) -> bool:
        worker = self.roles[self.random.randrange(2, len(self.roles))]
        worker.send_signal(signal.SIGSTOP)
        seconds = 1.3 * self.system.settings.lease_seconds
        return self._later("fault_freeze_worker", seconds, lambda: worker.send_signal(signal.SIGCONT))

    def fault_device_error(self) -> bool:
        kind = self.random.choice(["lost", "out_of_memory", "hang", "non_finite", "wrong_output"])
        self.system.steer("page_fault", f"{kind} 1")
        return True

    def fault_wipe_redis(self) -> bool:
        return "fault_redis_away" not in self.undo and bool(self.system.redis.client.flushall())

    def fault_junk_message(self) -> bool:
        junk = self.random.choice([b"\xff", b"{}", b'{"properties": {"delivery_tag": 1}}'])
        return "fault_redis_away" not in self.undo and bool(self.system.redis.client.lpush(self.queue, junk))

    def fault_redis_away(self) -> bool:
        self.system.redis.stop()
        return self._later("fault_redis_away", self._outage("redis_away"), self.system.redis.start)

    def fault_database_away(self) -> bool:
        seconds = self._outage("database_away")
        if self.system.postgres:
            self.system.postgres.stop()
            return self._later("fault_database_away", seconds, self.system.postgres.start)
        # SQLite is away for as long as somebody else holds its write lock.
        hold = contextlib.ExitStack()
        with contextlib.suppress(StoreUnavailableError):
            if "fault_freeze_worker" not in self.undo:
                hold.enter_context(self.system.store.write())
                return self._later("fault_database_away", seconds, hold.close)
        return False

    def fault_sources_away(self) -> bool:
        away = self.system.inbox.rename(self.system.folder / "away")
        return self._later(
            "fault_sources_away", self.random.uniform(0.2, 2), lambda: away.rename(self.system.inbox)
        )

    def run(self, job: str, pages: int, faults: int, limit_seconds: float) -> None:
        """Spread the faults over the job by its progress, so that every one meets work in flight."""
        deadline = time.monotonic() + limit_seconds
        while True:
            assert time.monotonic() < deadline, "the job did not end"
            self.tend()
            with contextlib.suppress(StoreUnavailableError):
                state = self.system.job(job)
                if state.is_final and not self.undo:
                    return
                if self.done.total() < min(faults, 1.15 * faults * (state.pages.done + 1) / pages):
                    self.strike()
            time.sleep(0.1)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--pages", type=int, default=5000)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--outage", type=float, default=60, help="seconds of the first outage of each server")
    parser.add_argument("--lease", type=float, default=6)
    parser.add_argument("--real", action="store_true", help="use the real `fast` engine, and one worker")
    args = parser.parse_args()

    provider = "faulty" if args.real else "standin"
    quick = {"lease_seconds": args.lease, "quarantine_seconds": 1, "device_timeout_seconds": 8}
    with rig(args.database, provider=provider, **quick) as system:
        system.extra_env["STANDIN_DEVICES"] = "2"
        for n in range(args.pages // PAGES_PER_FILE):
            texts = (f"Folder {n}, sheet {page}" for page in range(PAGES_PER_FILE))
            write_scan(system.inbox / f"{n // 50}" / f"{n}.tif", *texts)
        chaos = Chaos(system, args.seed, args.outage, 1 if args.real else 2)
        system.wait_ready(*chaos.roles)
        limit = 300 + args.pages + 15 * args.faults

        quiet_out = system.folder / "quiet"
        quiet_job = system.finish(system.submit(output=str(quiet_out), force=True), limit)
        quiet = audit(system, quiet_job.id, quiet_out)

        began = time.monotonic()
        job = system.submit(force=True)
        chaos.run(job, args.pages, args.faults, limit)
        texts = audit(system, job)
        ended = system.job(job)
        setbacks = Counter(kind for (kind,) in system.rows("SELECT kind FROM attempts"))
        ((counted,),) = system.rows("SELECT SUM(pages_read) FROM throughput")
        print(f"{args.database}, {provider}: {ended.pages.done} of {args.pages} pages done", end="")
        print(f", {ended.pages.failed} failed, in {time.monotonic() - began:.0f} s")
        print(f"{chaos.done.total()} faults: {dict(sorted(chaos.done.items()))}")
        print(f"Attempts without a result: {dict(setbacks)}; charged: {len(charged_attempts(system, job))}")
        print(f"Text equal to the quiet run's: {texts == quiet}")
        assert (ended.state, ended.pages.done, counted) == ("done", args.pages, 2 * args.pages)
        assert texts == quiet and chaos.done.total() >= args.faults


if __name__ == "__main__":
    main()
