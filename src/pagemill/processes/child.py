"""Child processes that exchange pickled messages with their parent and never outlive it.

Not `multiprocessing`, whose helper process lingers and whose children import the parent's main module.
"""

import ctypes
import gc
import logging
import os
import pickle
import pkgutil
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import IO, Any, Self

from pagemill import logs
from pagemill.errors import PagemillError
from pagemill.processes.targets import Target

_PR_SET_PDEATHSIG = 1
_ENDED = object()
# Work is spread over processes, so libraries need no thread pools of their own.
_ONE_THREAD = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OMP_THREAD_LIMIT": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
}
if sys.platform == "win32":
    _CREATION_FLAGS = subprocess.CREATE_NEW_PROCESS_GROUP
else:
    _CREATION_FLAGS = 0


class ChildDiedError(Exception):
    """Its text says how, such as "was killed by SIGSEGV"."""


@dataclass(frozen=True)
class Failed:
    """A child's last message when it ends with an error for the user."""

    error: PagemillError


class _Channel:
    def __init__(self, outgoing: IO[bytes]) -> None:
        self._outgoing = outgoing
        self._sending = threading.Lock()

    def send(self, message: object) -> None:
        """If the other end is gone, `receive` says so."""
        data = pickle.dumps(message)
        with self._sending, suppress(OSError, ValueError):
            self._outgoing.write(data)
            self._outgoing.flush()


def _pump(incoming: IO[bytes], inbox: queue.SimpleQueue[Any]) -> None:
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(incoming))


class Child(_Channel):
    """Runs `target(parent, *args)`, where `target` is one of `targets`.

    Linux gives a new session a share of the CPU whatever its processes' priority, so a child with
    `own_session` is to call `yield_session`.
    """

    def __init__(self, target: Target, *args: object, own_session: bool = False) -> None:
        self._own_session = own_session
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        started: Future[subprocess.Popen[bytes]] = Future()
        # Linux signals a child when the thread that started it ends, so this thread lives as long as it.
        threading.Thread(target=self._attend, args=(target, started), daemon=True).start()
        self._process = started.result()
        self.pid = self._process.pid
        assert self._process.stdin is not None
        super().__init__(self._process.stdin)
        self.send((logs.current(), args))

    def _attend(self, target: Target, started: Future[subprocess.Popen[bytes]]) -> None:
        try:
            _join_windows_job()
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "pagemill.processes", target.function, target.label],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=_ONE_THREAD | dict(os.environ),
                # Ctrl-C reaches the first process alone, which then stops the others in order.
                start_new_session=self._own_session,
                process_group=None if self._own_session else 0,
                creationflags=_CREATION_FLAGS,
            )
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(process)
        with suppress(OSError), process:
            assert process.stdout is not None
            _pump(process.stdout, self._inbox)
        process.wait()
        self._inbox.put(_ENDED)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def receive(self, timeout: float | None = None) -> Any:
        """The next message. Raises TimeoutError, or ChildDiedError once all messages are read."""
        try:
            message = self._inbox.get(timeout=timeout)
        except queue.Empty:
            raise TimeoutError from None
        if message is _ENDED:
            self._inbox.put(_ENDED)
            raise ChildDiedError(_describe_exit(self._process.returncode))
        return message

    def kill(self) -> None:
        self._process.kill()
        # A process stuck in a driver or on a dead network share may not die for a long time.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)


def _describe_exit(code: int) -> str:
    with suppress(ValueError):
        return f"was killed by {signal.Signals(-code).name}"
    return f"exited with code {code}"


class Parent(_Channel):
    """The child's end. When the parent is gone, the child calls `on_orphaned` and exits."""

    def __init__(self) -> None:
        incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        # Whatever a library prints or reads must not touch the channel.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        super().__init__(outgoing)
        self.on_orphaned: Callable[[], object] = lambda: None
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        # Read here, since unpickling imports modules, and two threads that import at once can deadlock.
        log_options, self.args = pickle.load(incoming)
        logs.configure(*log_options)
        self._incoming = incoming

    def listen(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        try:
            _pump(self._incoming, self._inbox)
            self.on_orphaned()
        finally:
            os._exit(1)

    def receive(self, timeout: float | None = None) -> Any:
        """The next message. Raises TimeoutError."""
        try:
            return self._inbox.get(timeout=timeout)
        except queue.Empty:
            raise TimeoutError from None


def main() -> None:
    die_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A service manager sends this to every process at once, but pages in flight are to finish.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if sys.platform != "win32":
        # The terminal takes this process for a background job, which it might stop for writing a log line.
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    code = 1
    try:
        # Imports make many objects and no garbage.
        gc.disable()
        parent = Parent()
        target = pkgutil.resolve_name(sys.argv[1])
        gc.freeze()
        gc.enable()
        parent.listen()
        try:
            target(parent, *parent.args)
            code = 0
        except PagemillError as error:
            parent.send(Failed(error))
            code = error.exit_code
    except EOFError:
        pass
    except BaseException:
        logging.getLogger(__name__).exception("%s failed", sys.argv[1])
    # Without the interpreter's clean-up, in which a failed driver can hang.
    os._exit(code)


def die_with_parent() -> None:
    """On Linux the kernel sees to it, even if this process is stopped or stuck in native code."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)


@cache
def _join_windows_job() -> object:
    """Windows ends every process of the job when its last handle, which is ours, closes."""
    if sys.platform == "win32":
        import win32api
        import win32job

        job = win32job.CreateJobObject(None, "")
        kind = win32job.JobObjectExtendedLimitInformation
        limits = win32job.QueryInformationJobObject(job, kind)
        limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        win32job.SetInformationJobObject(job, kind, limits)
        win32job.AssignProcessToJobObject(job, win32api.GetCurrentProcess())
        # Detached, or closing it as the interpreter exits would end this process with the wrong code.
        return job.Detach()
    return None
