"""Time `pagemill run` from its launch to its first text file, on a new home each time.

    python -m benchmarks.first_result [--runs 3] [--cold] [OPTIONS OF `run`]

With --cold the first run also begins with an empty cache: it derives the graphs and calibrates.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(source, options, environment):
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        command = [sys.executable, "-m", "pagemill", "run", source, "-o", out, *options]
        environment = environment | {"PAGEMILL_HOME": str(Path(scratch, "home"))}
        began = time.monotonic()
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
            while not any(out.glob("*.txt")) and process.poll() is None:
                time.sleep(0.02)
            first = time.monotonic() - began
            summary = process.communicate()[0].splitlines()
        if process.returncode:
            sys.exit(f"pagemill exited with {process.returncode}")
    device = next(line for line in summary if line.startswith("Device"))
    return {"first_result": round(first, 2), "exit": round(time.monotonic() - began, 2), "summary": device}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--source", default="samples")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cold", action="store_true")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as cache:
        environment = dict(os.environ) | ({"PAGEMILL_CACHE_DIR": cache} if arguments.cold else {})
        for run in range(arguments.runs):
            cold = {"cold": arguments.cold and run == 0}
            print(json.dumps(cold | measure(arguments.source, options, environment)), flush=True)


if __name__ == "__main__":
    main()
