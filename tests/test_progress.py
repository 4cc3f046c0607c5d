import time
from types import SimpleNamespace

from pagemill.processes.sandbox import QUIET_SECONDS, Progress, ProgressReporter


def test_progress_is_reported_seldom_but_always_ends_an_extension(monkeypatch):
    now, sent = 100, []
    monkeypatch.setattr(time, "monotonic", lambda: now)
    progress = ProgressReporter(SimpleNamespace(send=sent.append))
    progress()
    progress()
    progress.expect_wait(60)
    progress()
    progress()
    now += QUIET_SECONDS
    progress()
    assert sent == [Progress(), Progress(60), Progress(), Progress()]
