"""The API's memory during one large upload.

python -m benchmarks.api_upload [--mb 1024]
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks.api_system import KEY, running
from pagemill import Client


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mb", type=int, default=1024)
    size = parser.parse_args().mb << 20
    with running(readers=False) as system, Client(system.url, KEY) as client, ThreadPoolExecutor() as pool:
        scan = system.folder / "large.tif"
        with scan.open("wb") as file:
            file.truncate(size)
        # The first request loads code, which is not the upload's memory.
        client.submit(__file__)
        api = psutil.Process(system.api.pid)
        before = peak = api.memory_info().rss
        began, cpu_before = time.monotonic(), sum(api.cpu_times()[:2])
        upload = pool.submit(client.submit, scan)
        while not upload.done():
            peak = max(peak, api.memory_info().rss)
            time.sleep(0.01)
        assert Path(upload.result().sources[0]).stat().st_size == size
        print(f"{size >> 20:,} MB in {time.monotonic() - began:.1f} s, ", end="")
        print(f"{sum(api.cpu_times()[:2]) - cpu_before:.1f} CPU-s in the API")
        print(f"Resident memory of the API: {before / 2**20:.0f} MB before, {peak / 2**20:.0f} MB at most")


if __name__ == "__main__":
    main()
