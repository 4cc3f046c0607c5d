import random
from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa

from pagemill.dashboard import charts
from pagemill.db import history, schema
from pagemill.db.database import Store
from tests.support.history import add_events, add_work

DAY = 1440


def fill(store):
    """Ten days of two devices, and a little from years ago, with sums that floats do not hold exactly."""
    now, draw = store.now(), random.Random(1)
    ages = [*range(300), *range(300, 10 * DAY, 131), 400 * DAY, 900 * DAY]
    rows = [
        {"minute": int(now // 60) - age, "device_id": device, "pages_read": 3, "cpu_seconds": draw.random()}
        for age in ages
        for device in ("a", "b")
    ]
    add_work(store, rows)
    add_events(store, [("a", "hang", now - 86400 * days) for days in (900, 30, 9, 2, 0.5, 0)])
    add_events(store, [("a", "recovered", now), ("b", "lost", now - 86400 * 20)])
    return now, rows


def merge(store):
    while history.merge_some(store):
        pass


def count(store, table, *conditions):
    with store.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table).where(*conditions))


def test_merging_changes_no_total_and_no_chart(store):
    now, rows = fill(store)

    def everything():
        periods = [charts.period(store, name, now) for name in charts.PERIODS]
        return history.work_by_device(store), history.event_counts(store), periods

    before = everything()
    assert before[0]["a"].pages == 3 * len(rows) / 2
    assert before[1] == {"a": {"hang": 6, "recovered": 1}, "b": {"lost": 1}}
    assert [period.failures for period in before[2]] == [1, 2, 3]
    assert before[2][0].work.pages == 60 * 2 * 3

    merge(store)
    assert everything() == before
    assert count(store, schema.throughput, schema.throughput.c.minute < now // 60 - 9 * DAY) == 2
    assert count(store, schema.throughput) < len(rows) - 200
    assert count(store, schema.device_events) == 4
    assert history.last_failures(store)["a"].kind == "hang"


def test_totals_hold_while_two_coordinators_merge(settings, store):
    fill(store)
    before = history.work_by_device(store), history.event_counts(store)
    with Store.open(settings) as other, ThreadPoolExecutor() as pool:
        merges = [pool.submit(merge, each) for each in (store, other)]
        while True:
            ended = all(future.done() for future in merges)
            assert (history.work_by_device(store), history.event_counts(store)) == before
            if ended:
                break
        assert [future.exception() for future in merges] == [None, None]
    assert not history.merge_some(store)
