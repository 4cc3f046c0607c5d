"""Time and memory of `pagemill export` on a long scanned PDF: `python -m benchmarks.export`.

The results are put straight into a store, so no model is needed.
"""

import argparse
import io
import random
import string
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pikepdf
import psutil
import sqlalchemy as sa
from PIL import Image

from pagemill.db import codec, schema
from pagemill.db.database import Store
from pagemill.results import Line, Page, Word
from pagemill.settings import Settings
from pagemill.storage import sha256_of
from tests.support.stored_pages import add_document, new_job

DIFFERENT_PAGES = 50


def dense_page(seed):
    """50 lines of about 10 words on a Letter page at 300 dpi."""
    chance = random.Random(seed)
    lines = []
    for row in range(50):
        left, top, words = 200, 200 + 58 * row, []
        while left < 2000:
            text = "".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 10)))
            right = left + round(len(text) * chance.uniform(24, 31))
            words.append(Word(text, 0.99, (left, top, right, top + 44)))
            left = right + chance.randint(14, 24)
        quad = ((200, top), (right, top), (right, top + 44), (200, top + 44))
        text = " ".join(word.text for word in words)
        lines.append(Line(text, 0.99, quad, tuple(words), block=row // 10, paragraph=row // 5))
    return Page(1, "read", 2550, 3300, 300, lines=tuple(lines))


def write_pdf(path, count):
    jpeg = io.BytesIO()
    Image.effect_noise((1275, 1650), 9).save(jpeg, "JPEG", quality=50)
    name = pikepdf.Name
    keys = {"Subtype": name.Image, "Width": 1275, "Height": 1650, "BitsPerComponent": 8}
    with pikepdf.new() as pdf:
        for _ in range(count):
            page = pdf.add_blank_page()
            image = pdf.make_stream(
                jpeg.getvalue(), ColorSpace=name.DeviceGray, Filter=name.DCTDecode, **keys
            )
            page.Resources = pikepdf.Dictionary(XObject={"/Scan": image})
            page.Contents = pdf.make_stream(b"q 612 0 0 792 0 0 cm /Scan Do Q")
        pdf.save(path)


def stored_job(settings, source, count):
    bodies = [codec.pack(dense_page(seed)) for seed in range(DIFFERENT_PAGES)]
    status = source.stat()
    facts = {"sha256": sha256_of(str(source), settings), "size": status.st_size}
    with Store.open(settings) as store:
        job = new_job(store)
        add_document(store, job, source.name, bodies=[bodies[n % len(bodies)] for n in range(count)])
        with store.write() as connection:
            place = {"location": str(source), "output_name": source.stem, "modified_ns": status.st_mtime_ns}
            connection.execute(sa.update(schema.documents).values(facts | place))
    return job


def measure(command):
    """Seconds, CPU-seconds, and the highest sum of resident bytes of the command and its children."""
    began, peak, spent = time.monotonic(), 0, {}
    process = psutil.Popen(command, stderr=subprocess.PIPE)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
            spent |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
        time.sleep(0.05)
    if process.returncode:
        sys.exit(process.stderr.read().decode())
    return time.monotonic() - began, sum(spent.values()), peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=2000)
    parser.add_argument("--formats", default="pdf", help="Each is exported and measured alone.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source, settings = folder / "long.pdf", Settings(home=folder / "home", database_url=None)
        write_pdf(source, options.pages)
        job = stored_job(settings, source, options.pages)
        print(f"{options.pages:,} pages, {source.stat().st_size / 2**20:,.0f} MiB")
        for kind in options.formats.split(","):
            export = ["export", job, "-o", folder / kind, "-f", kind, "--home", settings.home]
            seconds, cpu, peak = measure([sys.executable, "-m", "pagemill", *export])
            size = sum(path.stat().st_size for path in (folder / kind).glob("long.*"))
            added = (size - source.stat().st_size * kind.startswith("pdf")) / options.pages / 1000
            print(f"{kind}: {seconds:.1f} s, {cpu:.1f} CPU-s, {peak / 2**20:.0f} MiB, +{added:.1f} KB a page")


if __name__ == "__main__":
    main()
