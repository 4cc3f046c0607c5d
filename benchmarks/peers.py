"""Measure other OCR programs on a corpus, each in an environment of its own.

    python -m benchmarks.peers CORPUS rapidocr faster-paddle tesseract [--processes N]
    python -m benchmarks.peers CORPUS rapidocr-cuda --processes 12 --seconds 30

Each process loads its models and reads one page before anything is counted. Tesseract comes from PATH, with
the languages eng, fra, deu and frk, and is told each page's language if CORPUS/manifest.json gives it.
"""

import argparse
import json
import os
import queue
import random
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from benchmarks import corpus

PACKAGES = {
    "rapidocr": ["rapidocr==3.10.0", "onnxruntime"],
    "rapidocr-cuda": ["rapidocr==3.10.0", "onnxruntime-gpu[cuda,cudnn]"],
    "faster-paddle": ["faster-paddle==1.0.4"],
    "tesseract": [],
}


def interpreter(peer, folder):
    if not PACKAGES[peer]:
        return sys.executable
    python = folder / peer / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        subprocess.run(["uv", "venv", "-q", folder / peer], check=True)
        subprocess.run(["uv", "pip", "install", "-q", "-p", python, *PACKAGES[peer]], check=True)
    return python


def measure(peer, arguments):
    command = [interpreter(peer, arguments.environments), Path(__file__).with_name("peer_reader.py"), peer]
    images, languages = corpus.images(arguments.corpus), corpus.languages(arguments.corpus)
    waiting = queue.SimpleQueue()
    # Shuffled, so that a run cut short by --seconds has read pages of every kind.
    for image in random.Random(0).sample(images, len(images)):
        waiting.put(image)
    warm = threading.Barrier(arguments.processes)
    texts, costs = {}, []

    def ask(process, image):
        print(json.dumps([str(image), languages.get(image)]), file=process.stdin, flush=True)
        if not (answer := process.stdout.readline()):
            warm.abort()
            sys.exit(f"{peer} ended on {image}")
        return json.loads(answer)

    def pages_per_second(_):
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            ask(process, min(images, key=lambda image: image.stat().st_size))
            warm.wait()
            began, count = time.monotonic(), 0
            with suppress(queue.Empty):
                while time.monotonic() - began < arguments.seconds:
                    image = waiting.get_nowait()
                    texts[image], cost = ask(process, image)
                    costs.append(cost)
                    count += 1
            # Each by its own clock, so that waiting for the last page to end does not count against the peer.
            return count / (time.monotonic() - began)

    with ThreadPoolExecutor(arguments.processes) as pool:
        rate = sum(pool.map(pages_per_second, range(arguments.processes)))
    return {
        "name": peer,
        "processes": arguments.processes,
        "pages": len(texts),
        "pages_per_second": round(rate, 3),
        "cpu_seconds_per_page": round(sum(costs) / len(costs), 3),
    } | corpus.accuracy(texts)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("peers", nargs="+", choices=PACKAGES)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--seconds", type=float, default=float("inf"), help="begin no page after this long")
    parser.add_argument("--environments", type=Path, default=Path(tempfile.gettempdir(), "pagemill-peers"))
    arguments = parser.parse_args()
    for peer in arguments.peers:
        print(json.dumps(measure(peer, arguments)), flush=True)


if __name__ == "__main__":
    main()
