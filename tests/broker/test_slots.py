import time

import pytest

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
    for seconds, expected in ((0.001, 36), (0.007, 15), (0.025, 8), (0.1, 6), (0.3, 4)):
        for _ in range(40):
            now += seconds
            with slots.early_release() as release:
                release()
        assert slots.room(0) == expected


@pytest.mark.parametrize("lanes", [1, 2, 4, 14])
@pytest.mark.parametrize("stagger", [0, 1, 7])
def test_lanes_that_need_100_ms_a_page_never_wait_for_a_claim_of_60_ms(monkeypatch, lanes, stagger):
    ms = 0
    monkeypatch.setattr(time, "monotonic", lambda: ms / 1000)
    slots = Slots(lanes)
    ends, claimed_at, taken = [100 + stagger * lane for lane in range(lanes)], [], lanes
    for ms in range(20_000):
        for lane, end in enumerate(ends):
            if end == ms:
                with slots.early_release() as release:
                    release()
                taken -= 1
            if end <= ms and claimed_at and claimed_at[0] <= ms:
                del claimed_at[0]
                ends[lane] = ms + 100
        room = max(slots.room(taken), 0)
        taken += room
        claimed_at += [ms + 60] * room
        assert ms < 6000 or min(ends) > ms
