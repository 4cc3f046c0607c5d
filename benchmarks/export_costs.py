"""What a one-page job costs to export, by the length of the manifest: `python -m benchmarks.export_costs`.

Each figure is the mean over many jobs in the coordinator's own exporter process, so it includes its share
of the manifest's occasional rewriting. It leaves out an exporter's first reading of each manifest.
"""

import argparse
import itertools
import json
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from pagemill.db.database import Store
from pagemill.db.documents import DocumentOutcome
from pagemill.export.calls import ExportDocument, FinishFolder
from pagemill.output_names import output_names
from pagemill.processes.sandbox import Sandbox
from pagemill.processes.targets import EXPORTER
from pagemill.settings import Settings
from tests.support import mill


class Exporter:
    """Exports one stored page under any name."""

    def __init__(self, folder):
        self.folder, settings = folder, Settings(home=folder / "home", database_url=None)
        with Store.open(settings) as store:
            (self.held,) = mill.read(store, settings, mill.scan(folder / "scan.png"), output=folder / "first")
        self.child = Sandbox(EXPORTER, settings)
        self.export(folder / "first", "/first", "scan.png")
        self.line = json.loads((folder / "first" / "manifest.jsonl").read_bytes())

    def export(self, out, source, path):
        job = f"{time.monotonic_ns() % 16**12:012x}"
        place = {"location": f"{source}/{path}", "path": path, "output_name": next(output_names(path))}
        document = replace(self.held.document, job_id=job, **place)
        request = self.held.request.model_copy(update={"output": str(out)})
        self.child.call(ExportDocument(document, request, DocumentOutcome("done"), has_written=False))
        self.child.call(FinishFolder(str(out), job, None, None, True, request.sources[0]))

    def fill(self, name, inputs):
        """A folder as earlier jobs left it. `inputs` are locations with their outputs' names."""
        (out := self.folder / name).mkdir()
        with (out / "manifest.jsonl").open("w") as manifest:
            for number, (location, stem) in enumerate(inputs):
                outputs = [output | {"path": f"{stem}.{output['format']}"} for output in self.line["outputs"]]
                line = {"location": location, "path": Path(location).name, "name": stem, "outputs": outputs}
                print(json.dumps(self.line | line | {"sha256": f"{number:064x}"}), file=manifest)
                for output in outputs:
                    (out / output["path"]).touch()
        self.export(out, "/warm", "up.png")
        return out

    def mean_ms(self, jobs):
        began, count = time.perf_counter(), 0
        for job in jobs:
            self.export(*job)
            count += 1
        return (time.perf_counter() - began) / count * 1000


def distinct(size):
    return ((f"/archive/{n}.png", str(n)) for n in range(size))


def same_name(exporter, size, jobs):
    names = itertools.islice(output_names("scan.png"), size)
    out = exporter.fill("uploads", ((f"/upload/{n}/scan.png", name) for n, name in enumerate(names)))
    uploads = [mill.scan(exporter.folder / "new" / str(n) / "scan.png").parent for n in range(min(jobs, 100))]
    return exporter.mean_ms((out, upload, "scan.png") for upload in uploads)


def resubmitted(exporter, size, jobs):
    out = exporter.fill("again", distinct(size))
    for n in range(min(size, jobs)):
        for kind in ("txt", "json"):
            (out / f"{n}.{kind}").write_bytes((exporter.folder / "first" / f"scan.{kind}").read_bytes())
    return exporter.mean_ms((out, "/archive", f"{n % size}.png") for n in range(jobs))


def nine_folders(exporter, size, jobs):
    folders = [exporter.fill(f"out {n}", distinct(size)) for n in range(9)]
    return exporter.mean_ms((folders[n % 9], "/new", f"new {n}.png") for n in range(min(jobs, 180)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[200, 20_000])
    parser.add_argument("--jobs", type=int, default=2500, help="The default spans a rewrite at 20,000 lines.")
    options = parser.parse_args()
    for case in (same_name, resubmitted, nine_folders):
        costs = []
        for size in options.sizes:
            with tempfile.TemporaryDirectory() as name:
                exporter = Exporter(Path(name))
                with closing(exporter.child):
                    costs.append(case(exporter, size, options.jobs))
        sizes = ", ".join(f"{ms:.1f} ms at {size:,}" for ms, size in zip(costs, options.sizes, strict=True))
        print(f"{case.__name__}: {sizes} ({costs[1] / costs[0]:.2f}x)", flush=True)


if __name__ == "__main__":
    main()
