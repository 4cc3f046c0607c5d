"""Pages a second through queue and store alone: python -m benchmarks.queue_rate

The coordinator, Redis, the Celery worker, the store, the search index and the exports are real. The
lanes answer at once with a dense page of 50 lines and 450 words.
"""

import random
import sys
import time
from typing import Any, NoReturn

import psutil

from pagemill.db.records import PackedPage, PageMetrics
from pagemill.processes.child import Parent
from pagemill.processes.sandbox import answer_calls
from pagemill.results import Line, Page, Word
from pagemill.worker.protocol import PageRead

LAUNCHER = (
    "import pagemill.cli, pagemill.processes.targets as targets;"
    "targets.LANE = targets.Target('lane', 'benchmarks.queue_rate:serve_lane'); pagemill.cli.main()"
)


def dense_page(seed: int) -> Page:
    """Words of a Zipf-distributed vocabulary, with boxes and confidences that vary as real ones do."""
    letters = random.Random(0)
    vocabulary = ["".join(letters.choices("etaoinshrdlucmfwyp", k=2 + rank % 8)) for rank in range(5000)]
    rng = random.Random(seed)
    lines = []
    for row in range(50):
        x, y, words = 200, 200 + 55 * row, []
        for text in rng.choices(vocabulary, [1 / rank for rank in range(1, 5001)], k=9):
            right = x + 24 * len(text) + rng.randrange(12)
            box = x, y + rng.randrange(12), right, y + 36 + rng.randrange(10)
            words.append(Word(text, round(1 - rng.expovariate(60), 3), box))
            x = right + 15 + rng.randrange(12)
        quad = (200, y), (x, y), (x, y + 48), (200, y + 48)
        lines.append(Line(" ".join(word.text for word in words), 0.987, quad, tuple(words)))
    return Page(1, "read", 2550, 3300, 300, lines=tuple(lines))


def serve_lane(parent: Parent, settings: Any) -> NoReturn:
    answers = [PageRead(PackedPage.of(dense_page(seed)), PageMetrics(lines=50)) for seed in range(8)]
    answer_calls(parent, lambda call: random.choice(answers))


def main() -> None:
    import pikepdf

    from benchmarks.rig import arguments, cpu_seconds, rig
    from pagemill.db.search import index_writer
    from tests.support.servers import wait_for
    from tests.support.system import ROOT

    parser = arguments(__doc__)
    parser.add_argument("--pages", type=int, default=6000)
    parser.add_argument("--per-file", type=int, default=20)
    parser.add_argument("--formats", default="txt", help="or `none` for no outputs")
    parser.add_argument("--lanes", type=int, default=4)
    args = parser.parse_args()

    with rig(args.database, lanes=args.lanes) as system:
        system.extra_env["PYTHONPATH"] = f"{system.env['PYTHONPATH']}:{ROOT}"
        with pikepdf.new() as pdf:
            for _ in range(args.per_file):
                pdf.add_blank_page()
            for n in range(args.pages // args.per_file):
                pdf.docinfo["/Title"] = str(n)
                pdf.save(system.inbox / f"{n}.pdf")
        coordinator = system.start("coordinator")
        worker = system.start("worker", command=[sys.executable, "-c", LAUNCHER])
        system.wait_ready(coordinator, worker)
        time.sleep(3)

        servers = [p for p in psutil.Process().children() if p.pid not in (coordinator.pid, worker.pid)]
        roots = {"coordinator": [psutil.Process(coordinator.pid)], "worker": [psutil.Process(worker.pid)]}

        def spent() -> dict[str, float]:
            own = {name: cpu_seconds(root) for name, root in roots.items()}
            below = {"clerks": cpu_seconds(roots["coordinator"][0].children())}
            return own | below | {p.name(): cpu_seconds([p, *p.children()]) for p in servers}

        before, empty = spent(), system.store_bytes()
        outputs = {"output": None} if args.formats == "none" else {"formats": args.formats.split(",")}
        job = system.finish(system.submit(**outputs), 60 + args.pages / 20)
        wait_for(lambda: not index_writer.count_missing(system.store), "the index")
        seconds = system.store.now() - job.created_at
        costs = {name: 1000 * (cpu - before[name]) / args.pages for name, cpu in spent().items()}
        assert (job.pages.done, job.pages.reused) == (args.pages, 0)
        print(f"{args.database}: {args.pages / seconds:.0f} pages/s, until all are written and indexed")
        print("CPU ms a page: " + ", ".join(f"{name} {ms:.2f}" for name, ms in costs.items()))
        print(f"Store: {(system.store_bytes() - empty) / args.pages:.0f} bytes a page")


if __name__ == "__main__":
    main()
