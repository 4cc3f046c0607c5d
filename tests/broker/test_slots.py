import time

from pagemill.broker.slots import Slots


def test_a_page_that_awaits_its_commit_holds_no_slot():
    slots = Slots(4)
    with slots.early_release() as release:
        assert slots.room(4) == 0
        release()
        assert slots.freed.is_set()
        assert slots.room(4) == 1
    assert slots.room(0) == 4


def test_pages_are_taken_ahead_only_while_they_go_by_quickly(monkeypatch):
    now = 0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    slots = Slots(4)
    for seconds, expected in ((0.001, 8), (0.015, 6), (0.1, 4)):
        for _ in range(40):
            now += seconds
            with slots.early_release() as release:
                release()
        assert slots.room(0) == expected
