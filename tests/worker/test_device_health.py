from types import SimpleNamespace

import pytest

from pagemill.worker.device_health import FAILURE_WINDOW_SECONDS, DeviceHealth, Quarantine


@pytest.fixture
def clock():
    return SimpleNamespace(now=0.0)


@pytest.fixture
def health(clock):
    return DeviceHealth(30, lambda: clock.now)


def fail(health, *engines):
    for engine in engines:
        health.engine_failed(engine, f"lost: {engine}")
    return health.next_quarantine()


def page_breaks_two_engines(health, page_id, control_fails=None):
    """Whether a control page was asked for, and the ids of the refunded pages if the device is to blame."""
    first = object()
    health.engine_failed(first, "lost")
    health.engine_failed(object(), "lost", under_isolated_page=True)
    asked = health.page_failed_alone(SimpleNamespace(id=page_id))
    refunds = health.judge(first, "lost", control_fails if asked else None)
    return asked, refunds and [page.id for page in refunds]


def test_three_failures_in_ten_minutes_quarantine_the_device(health, clock):
    assert fail(health, "a", "b") is None
    clock.now += FAILURE_WINDOW_SECONDS
    assert fail(health, "c", "d") is None
    assert fail(health, "e") == Quarantine("repeated failures, the last being lost: e", 30, is_new=True)


def test_failed_probes_back_off_up_to_a_limit(health):
    fail(health, "a", "b", "c")
    waits = []
    for _ in range(6):
        health.start_failed("hang: probe")
        waits.append(health.next_quarantine())
    assert waits == [Quarantine("hang: probe", seconds, False) for seconds in (60, 120, 240, 480, 600, 600)]
    assert (health.engine_started(), health.engine_started(), health.next_quarantine()) == (True, False, None)


def test_an_early_relapse_keeps_the_back_off_and_a_late_one_does_not(health, clock):
    fail(health, "a", "b", "c")
    health.engine_started()
    assert fail(health, "d", "e", "f").seconds == 60
    health.engine_started()
    clock.now += FAILURE_WINDOW_SECONDS + 1
    assert fail(health, "g", "h", "i").seconds == 30


def test_engines_that_do_not_start_count_as_failures(health):
    for _ in range(3):
        assert health.next_quarantine() is None
        health.start_failed("lost: no card")
    assert health.next_quarantine().is_new


def test_bad_pages_among_good_ones_never_quarantine_the_device(health):
    for page_id in [1, 1, 1, *range(2, 20)]:
        assert page_breaks_two_engines(health, page_id) == (False, None)
        assert health.next_quarantine() is None
        health.page_read()


@pytest.mark.parametrize("run", [[1, 1], [1, 2, 3, 4, 5]])
def test_a_control_page_decides_after_a_run_of_failures(health, run):
    for control_fails in (False, True):
        verdicts = [page_breaks_two_engines(health, page_id, control_fails) for page_id in run]
        assert verdicts == [(False, None)] * (len(run) - 1) + [(True, run if control_fails else None)]
        assert health.is_quarantine_due == control_fails
        health.page_read()
    assert "fails on every page" in health.next_quarantine().reason


def test_a_pages_blame_is_proven_only_once_the_device_has_read_another(health):
    def proven(page_id):
        page_breaks_two_engines(health, page_id)
        return health.proven_failures(SimpleNamespace(id=page_id))

    assert [proven(page_id) for page_id in (1, 2, 1)] == [0, 0, 0]
    health.page_read()
    assert [proven(page_id) for page_id in (1, 1, 3)] == [3, 1, 0]


def test_without_a_control_page_it_takes_five_different_pages(health):
    assert [page_breaks_two_engines(health, page_id)[1] for page_id in (1, 1, 2, 3, 4)] == [None] * 5
    assert page_breaks_two_engines(health, 5) == (True, [1, 1, 2, 3, 4, 5])
