import pytest

from pagemill.worker.rate_meter import RateMeter, WorkSample


class Worker:
    """Gives the meter a sample for each second."""

    def __init__(self):
        self.now, self.meter = 0, RateMeter(0)

    def spend(self, seconds, sample):
        for _ in range(seconds):
            self.now += 1
            self.meter.add(self.now, sample)
        return self.meter.rate().pages_per_second

    def read(self, job, seconds, pages, every=1):
        for _ in range(seconds // every):
            self.spend(every - 1, WorkSample(jobs=frozenset(job)))
            rate = self.spend(1, WorkSample(pages, 0.5 * every, frozenset(job)))
        return rate


@pytest.fixture
def worker():
    return Worker()


@pytest.mark.parametrize("rest", [0, 2, 30])
@pytest.mark.parametrize(("pages", "every"), [(5, 1), (2, 4)])
def test_neither_a_rest_nor_an_earlier_job_is_in_the_rate(worker, rest, pages, every):
    worker.read("a", 60, 40)
    worker.spend(rest, WorkSample())
    assert worker.read("b", 20, pages, every) == pages / every
    assert worker.meter.rate().busy_share == 0.5


def test_waiting_and_warming_up_are_not_in_the_rate(worker):
    assert worker.spend(100, WorkSample(is_offered_pages=True)) == 0
    worker.read("a", 8, 1, every=8)
    assert worker.read("a", 12, 3) == 3


def test_a_long_job_is_averaged_over_two_minutes(worker):
    worker.read("a", 300, 2)
    assert worker.read("a", 60, 4) == pytest.approx(3, rel=0.01)


def test_short_waits_for_the_next_page_count_as_work(worker):
    for _ in range(20):
        worker.spend(2, WorkSample())
        rate = worker.read("a", 1, 6)
    assert rate == 2


@pytest.mark.parametrize(("sample", "seconds"), [(WorkSample(), 4), (WorkSample(jobs=frozenset("a")), 11)])
def test_the_rate_ends_with_the_work_or_when_it_hangs(worker, sample, seconds):
    worker.read("a", 30, 2)
    assert (worker.spend(seconds - 1, sample), worker.spend(1, sample)) == (2, 0)


def test_slow_pages_are_no_hang(worker):
    worker.read("a", 120, 3, every=30)
    assert worker.spend(40, WorkSample(jobs=frozenset("a"))) == 0.1


def test_a_stall_counts_only_while_there_are_pages_to_read(worker):
    worker.spend(600, WorkSample())
    worker.spend(7, WorkSample(is_offered_pages=True))
    worker.spend(2, WorkSample(jobs=frozenset("a")))
    assert worker.meter.stalled_seconds == 9
    worker.now += 600
    worker.spend(1, WorkSample(is_offered_pages=True))
    assert worker.meter.stalled_seconds < 15
    worker.read("a", 1, 1)
    assert worker.meter.stalled_seconds == 0
