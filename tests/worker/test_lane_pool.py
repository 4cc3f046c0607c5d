import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pagemill.worker import lane_pool
from pagemill.worker.lane_pool import LanePool, LanesBusyError


def test_the_lane_used_last_is_used_next():
    pool = LanePool(["a", "b"])
    with pool.lane() as first, pool.lane() as second:
        assert first != second
    with pool.lane() as lane:
        assert lane == first


def test_only_one_page_for_each_lane_waits_behind_a_slow_one(monkeypatch):
    monkeypatch.setattr(lane_pool, "_PATIENCE_SECONDS", 0.05)
    pool = LanePool(["a"])

    def read():
        with pool.lane() as lane:
            return lane

    with ThreadPoolExecutor(2) as threads:
        with pool.lane():
            first = threads.submit(read)
            while not pool._waiting:
                time.sleep(0.001)
            with pytest.raises(LanesBusyError):
                threads.submit(read).result()
            assert not first.done()
        assert first.result() == "a"
    assert read() == "a"
