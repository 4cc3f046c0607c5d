"""Search over many stored pages: python -m benchmarks.search [--database postgresql] [--pages 100000]

The pages are made up: 450 words from a Zipf distribution over 200,000, with line-end hyphens, and one
document in twenty in Chinese characters. One word in a hundred is misread.
The real indexer indexes them.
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
MISREADINGS = [("m", "rn"), ("h", "b"), ("s", "f"), ("l", "1"), ("e", "c"), ("o", "0"), ("i", "l")]
LIMIT_MS = 200


def misread(word):
    return next((word.replace(*pair, 1) for pair in MISREADINGS if pair[0] in word), word)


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
        head, _, *rest = zlib.decompress(model[1:]).decode().split("\n")
        self._frame = "\n".join([head, 'texts "LINES"', *rest])

    def _zipf(self, vocabulary):
        shares = np.cumsum(1 / np.arange(1, len(vocabulary) + 1))
        return np.array(vocabulary, dtype=object), shares / shares[-1]

    def body(self, chinese):
        vocabulary, shares = self._samples[chinese]
        ranks = np.searchsorted(shares, self._random.random(2 * LINES * PER_LINE))
        # No word follows itself, which makes "the the" the hardest query: every page has its words.
        ranks = ranks[1:][np.diff(ranks) != 0][: LINES * PER_LINE]
        words = vocabulary[ranks]
        for place in np.flatnonzero(self._random.random(len(words)) < 0.01):
            words[place] = misread(words[place])
        lines = [" ".join(line) for line in words.reshape(LINES, PER_LINE).tolist()]
        lines[::9] = [f"{line}-" for line in lines[::9]]
        text = self._frame.replace('"LINES"', json.dumps(lines, ensure_ascii=False))
        return bytes([codec.VERSION]) + zlib.compress(text.encode(), 1)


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
    long_word = next(word for word in words[2000:] if len(word) == 10 and "m" in word)
    prefixes = [
        ("a prefix", f"{words[2000][:4]}*", None),
        ("a rare prefix", f"{words[150_000][:6]}*", None),
        ("an absent prefix", "qqqqqqq*", None),
        ("the commonest word as a prefix", "the*", None),
        ("a prefix of two letters", "th*", None),
        ("a common prefix and a rare word", f"the* {words[150_000]}", None),
        ("a prefix in a phrase", f'"of {words[2000][:4]}*"', None),
        ("the commonest prefix, in a small old job", "the*", oldest),
    ]
    misreadings = [
        ("a word typed as it is misread", misread(long_word), None),
        ("a phrase typed as it is misread", f'"the {misread(long_word)}"', None),
        ("an absent word with many misreadings", "commissioners", None),
        ("three absent words", "commissioners illuminated possession", None),
        ("a prefix", f"{words[2000][:4]}*", None),
        ("an absent prefix with many misreadings", "commission*", None),
    ]
    slowest = 0
    for tolerant, listed in ((False, queries + prefixes), (True, queries + misreadings)):
        print("Tolerant:" if tolerant else "Exact:")
        slowest = max(slowest, *(time_query(store, *query, tolerant) for query in listed))
    return slowest


def time_query(store, name, query, job, tolerant):
    times, before = [], cpu_seconds()
    for _ in range(5):
        start = time.perf_counter()
        hits = search(store, query, job_id=job, tolerant=tolerant).hits
        times.append(1000 * (time.perf_counter() - start))
    median, cpu = statistics.median(times), 200 * (cpu_seconds() - before)
    print(f"  {name:40} {len(hits):2} hits  median {median:4.0f} ms  max {max(times):4.0f}  CPU {cpu:4.0f}")
    return median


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
