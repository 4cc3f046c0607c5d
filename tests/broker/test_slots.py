import time

from pagemill.broker.slots import Slots


def room(slots):
    return sum(slots.has_room(taken) for taken in range(100))


def test_a_page_that_awaits_its_commit_holds_no_slot():
    slots = Slots(4)
    with slots.early_release() as release:
        assert not slots.has_room(4)
        release()
        assert slots.freed.is_set()
        assert slots.has_room(4)
    assert room(slots) == 4


def test_pages_are_taken_ahead_only_while_they_go_by_quickly(monkeypatch):
    now = 0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    slots = Slots(4)
    for seconds, expected in ((0.001, 8), (0.015, 6), (0.1, 4)):
        for _ in range(40):
            now += seconds
            with slots.early_release() as release:
                release()
        assert room(slots) == expected
