"""A pagemill installation in a folder, driven as a user would: by its command, in real processes."""

import contextlib
import json
import os
import secrets
import signal
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import psutil
import sqlalchemy as sa
from PIL import Image, ImageDraw, ImageFont

from pagemill.db import fleet, jobs
from pagemill.db.database import Store
from pagemill.settings import Settings
from tests.support.servers import wait_for

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "pagemill"]


def draw_page(text, size=(640, 200)):
    image = Image.new("L", size, 255)
    ImageDraw.Draw(image).multiline_text((30, 40), text, font=ImageFont.load_default(36), fill=0, spacing=24)
    return image


def write_scan(path, *texts):
    """A small scan with one page for each text, in the format of the path's extension."""
    path.parent.mkdir(parents=True, exist_ok=True)
    first, *rest = map(draw_page, texts)
    first.save(path, **({"save_all": True, "append_images": rest} if rest else {}))
    return path


class System:
    """Settings are keywords, such as provider="cpu". The default is the stand-in engine."""

    def __init__(self, folder, model_dir, **settings):
        self.folder = folder
        self.inbox, self.out, self.control = folder / "in", folder / "out", folder / "control"
        for made in (self.inbox, self.control):
            made.mkdir(parents=True)
        defaults = {"home": folder / "home", "model_dir": model_dir, "cache_dir": ROOT / ".cache" / "derived"}
        self.values = defaults | {"provider": "standin", "profile": "fast", "lanes": 2} | settings
        self.extra_env = {}
        self._mark = secrets.token_hex(8)
        self._started = []

    @property
    def settings(self):
        return Settings(**{name: value for name, value in self.values.items() if value is not None})

    @property
    def env(self):
        # The roles run the same tree of pagemill as this process, also if PYTHONPATH chose it.
        paths = filter(None, [str(Path(__file__).parent / "plugins"), os.environ.get("PYTHONPATH")])
        # Bytecode, even where the environment forbids it: a system is many processes.
        env = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
        env["PYTHONPATH"] = os.pathsep.join(paths)
        env |= {"STANDIN_CONTROL": str(self.control), "SYSTEM_MARK": self._mark}
        ours = {f"PAGEMILL_{name.upper()}": str(v) for name, v in self.values.items() if v is not None}
        return env | ours | self.extra_env

    @cached_property
    def store(self):
        return Store.open(self.settings)

    def cli(self, *args, code=0, timeout=200):
        """Run a command to its end, and check its exit code."""
        command = [*COMMAND, *map(str, args)]
        done = subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True, timeout=timeout)
        done.stdout, done.stderr = (data.decode(errors="replace") for data in (done.stdout, done.stderr))
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def start(self, *args, command=COMMAND):
        """Start a command in the background. Its output goes to the file `process.log`."""
        log = self.folder / f"{len(self._started)}-{Path(str(args[0])).name}.log"
        with log.open("wb") as file:
            options = {"env": self.env, "cwd": self.folder, "stdout": file, "stderr": file}
            process = subprocess.Popen([*command, *map(str, args)], stdin=subprocess.DEVNULL, **options)
        process.log = log
        self._started.append(process)
        return process

    def serve(self, *worker_args):
        """Start a coordinator and a worker, and wait until both are ready."""
        self.coordinator, self.worker = self.start("coordinator"), self.start("worker", *worker_args)
        self.wait_ready(self.coordinator, self.worker)
        return self

    def wait_ready(self, *processes):
        def ready():
            for process in processes:
                assert process.poll() is None, process.log.read_text()
            return {p.pid for p in processes} <= {role.pid for role in self.roles()}

        wait_for(ready, "the roles to start")

    def roles(self, kind=None):
        return [role for role in fleet.alive(self.store, 15) if kind in (None, role.kind)]

    def submit(self, *sources, **fields):
        """Submit in this process, which is quicker than the command. By default, inbox to out."""
        from pagemill.jobs.submit import submit
        from pagemill.request import JobRequest

        request = {"sources": [str(s) for s in sources or [self.inbox]], "output": str(self.out)}
        return submit(
            self.store,
            JobRequest.parse(request | {"profile": self.values["profile"]} | fields),
            self.settings,
        )

    def job(self, job_id):
        return jobs.get(self.store, job_id)

    def finish(self, job_id, timeout=120):
        wait_for(lambda: self.job(job_id).is_final, f"job {job_id}", timeout)
        return self.job(job_id)

    def rows(self, query, **values):
        with self.store.read() as connection:
            return connection.execute(sa.text(query), values).all()

    def manifest(self, out=None):
        lines = ((out or self.out) / "manifest.jsonl").read_bytes().splitlines()
        entries = {entry["path"]: entry for entry in map(json.loads, lines)}
        assert len(entries) == len(lines), "the manifest lists an input twice"
        return entries

    def steer(self, name, text):
        """Write a control file of the stand-in providers."""
        (self.control / f"{name}.new").write_text(str(text))
        (self.control / f"{name}.new").replace(self.control / name)

    def processes(self, label=None):
        """The live processes that this system started, however indirectly; or those with one label."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                # Redis overwrites its environment, but it runs in the home.
                ours = process.environ().get("SYSTEM_MARK") == self._mark or (
                    process.name() == "redis-server" and Path(process.cwd()).is_relative_to(self.folder)
                )
                if (
                    ours
                    and process.status() != psutil.STATUS_ZOMBIE
                    and label in (None, *process.cmdline()[-1:])
                ):
                    found.append(process)
        return found

    def close(self):
        for process in self._started:
            process.send_signal(signal.SIGKILL)
            process.wait()
        for process in self._started:
            # Shown by pytest if the test failed.
            print(f"--- {process.log.name}\n{process.log.read_text(errors='replace')[-4000:]}")
        if "store" in vars(self):
            self.store.close()
