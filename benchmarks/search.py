"""Search over many stored pages: python -m benchmarks.search [--database postgresql] [--pages 100000]

The pages are made up: 450 words from a Zipf distribution over 200,000, with line-end hyphens, and one
document in twenty in Chinese characters. The real indexer indexes them.
"""

import argparse
import json
import statistics
import string
import tempfile
import time
import zlib
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import psutil
import sqlalchemy as sa

from pagemill.db import codec, jobs
from pagemill.db.database import Store
from pagemill.db.search import indexer
from pagemill.db.search.finder import search
from pagemill.settings import Settings
from tests.support.servers import PostgresServer
from tests.support.stored_pages import add_document, new_job, typeset

LINES, PER_LINE, PER_DOCUMENT = 45, 10, 100
COMMON = ["the", "of", "and", "to", "in", "a", "is", "that", "for", "it", "was", "with", "which"]
LIMIT_MS = 200


class Archive:
    def __init__(self):
        self._random = random = np.random.default_rng(1)
        letters = "".join(random.choice(list(string.ascii_lowercase + "éü"), 12 * 200_000))
        lengths = random.integers(4, 11, 200_000)
        self.words = COMMON + [letters[12 * n : 12 * n + length] for n, length in enumerate(lengths)]
        self.characters = [chr(0x4E00 + n) for n in range(5000)]
        self._samples = [self._zipf(self.words), self._zipf(self.characters)]
        # Packing a page takes longer than indexing it, so all pages share one's coordinates.
        model = codec.pack(typeset("\n".join([" ".join(["word"] * PER_LINE)] * LINES)))
        head, _, *rest = json.loads(zlib.decompress(model[1:]))
        self._frame = json.dumps([head, "LINES", *rest], separators=(",", ":"))

    def _zipf(self, vocabulary):
        shares = np.cumsum(1 / np.arange(1, len(vocabulary) + 1))
        return np.array(vocabulary, dtype=object), shares / shares[-1]

    def body(self, chinese):
        vocabulary, shares = self._samples[chinese]
        ranks = np.searchsorted(shares, self._random.random(2 * LINES * PER_LINE))
        # No word follows itself, which makes "the the" the hardest query: every page has its words.
        ranks = ranks[1:][np.diff(ranks) != 0][: LINES * PER_LINE]
        lines = [" ".join(line) for line in vocabulary[ranks].reshape(LINES, PER_LINE).tolist()]
        lines[::9] = [f"{line}-" for line in lines[::9]]
        text = self._frame.replace('"LINES"', json.dumps(lines, ensure_ascii=False))
        return b"\x01" + zlib.compress(text.encode(), 1)


def fill(store, archive, pages):
    """A first job of a hundredth of the pages, then two large ones."""
    count = pages // PER_DOCUMENT
    for number in range(count):
        if number in (0, count // 100, count // 2):
            job = new_job(store)
        bodies = [archive.body(number % 20 == 19) for _ in range(PER_DOCUMENT)]
        add_document(store, job, f"{number}.pdf", bodies=bodies)


def cpu_seconds():
    """Of this process and of the database server that it started."""
    return sum(sum(p.cpu_times()[:4]) for p in (psutil.Process(), *psutil.Process().children(recursive=True)))


def index_bytes(store):
    with store.read() as connection:
        if not store.is_sqlite:
            return connection.scalar(sa.text("SELECT pg_total_relation_size('search_entries')"))
        return connection.scalar(sa.text("SELECT sum(pgsize) FROM dbstat WHERE name LIKE 'search%'"))


def time_queries(store, archive):
    *_, middle, oldest = (job.id for job in jobs.recent(store, 3))
    words, characters = archive.words, archive.characters
    queries = [
        ("the commonest word", "the", None),
        ("a middling word", words[2000], None),
        ("a rare word", words[150_000], None),
        ("an absent word", "qqqqqqqq", None),
        ("a common phrase", '"of the"', None),
        ("a rare phrase of common words", '"which was that for"', None),
        ("an absent phrase of common words", '"the the"', None),
        ("three words apart", f"{words[50]} {words[500]} {words[900]}", None),
        ("two Chinese characters", characters[3] + characters[40], None),
        ("the commonest word, in a small old job", "the", oldest),
        ("the commonest word, in a large old job", "the", middle),
    ]
    slowest = 0
    for name, query, job in queries:
        times, before = [], cpu_seconds()
        for _ in range(5):
            start = time.perf_counter()
            hits = search(store, query, job_id=job).hits
            times.append(1000 * (time.perf_counter() - start))
        median, cpu = statistics.median(times), 200 * (cpu_seconds() - before)
        slowest = max(slowest, median)
        print(f"{name:40} {len(hits):2} hits  median {median:4.0f} ms  max {max(times):4.0f}  CPU {cpu:4.0f}")
    return slowest


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--pages", type=int, default=100_000)
    parser.add_argument("--url", help="a scratch database to fill once and search again on later runs")
    options = parser.parse_args()
    with ExitStack() as stack:
        home, url = Path(stack.enter_context(tempfile.TemporaryDirectory())), options.url
        if url is None and options.database == "postgresql":
            url = stack.enter_context(closing(PostgresServer())).new_database()
        store = stack.enter_context(Store.open(Settings(home=home, database_url=url)))
        archive = Archive()
        if not jobs.recent(store, 1):
            fill(store, archive, options.pages)
        pages = sum(job.pages.total for job in jobs.recent(store, 3))

        before, own, indexed = cpu_seconds(), time.process_time(), 0
        while count := indexer.index_some(store):
            indexed += count
        if indexed:
            total, own = (1000 * s / indexed for s in (cpu_seconds() - before, time.process_time() - own))
            print(f"Indexing: {total:.2f} CPU-ms a page, of which {own:.2f} in this process")
        print(f"{pages:,} pages, {index_bytes(store) / pages:,.0f} bytes of index a page")
        slowest = time_queries(store, archive)
        print(
            f"Slowest median: {slowest:.0f} ms; limit {LIMIT_MS}; load average {psutil.getloadavg()[0]:.1f}"
        )
    raise SystemExit(slowest >= LIMIT_MS)


if __name__ == "__main__":
    main()
