import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pagemill.engine.shapes import LINE_HEIGHT, LINE_WIDTHS
from pagemill.worker.batcher import Batcher
from tests.support.servers import wait_for


class Echo:
    def __init__(self):
        self.batches = []

    def recognise_batch(self, lines):
        self.batches.append([int(line[0, 0]) for line in lines])
        return self.batches[-1]


def lines(width, *marks):
    return [np.full((LINE_HEIGHT, width), mark, np.uint8) for mark in marks]


def test_pages_in_flight_share_batches_and_each_gets_its_own_lines_back():
    narrow, wide = LINE_WIDTHS[:2]
    batcher, engine = Batcher(lambda width: 4), Echo()
    pages = [lines(narrow, 1, 2) + lines(wide, 3), lines(wide, 4) + lines(narrow, 5, 6)]
    with ThreadPoolExecutor() as pool:
        answers = [pool.submit(batcher.recognise, page) for page in pages]
        wait_for(lambda: sum(map(len, batcher._queues.values())) == 6)
        threading.Thread(target=batcher.drive, args=(engine, lambda: 1.0), daemon=True).start()
        first, second = (answer.result() for answer in answers)
    assert sorted(map(sorted, engine.batches)) == [[1, 2, 5, 6], [3, 4]]
    assert (first.outputs, second.outputs) == ([1, 2, 3], [4, 5, 6])
    assert first.cpu_seconds == second.cpu_seconds == 1
    assert first.batch_rows + second.batch_rows == 8
