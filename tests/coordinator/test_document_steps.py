import time

from pagemill.coordinator import document_steps
from pagemill.processes.targets import INSPECTOR
from pagemill.settings import Settings


def test_a_further_clerk_takes_work_once_the_one_before_has_had_no_rest(monkeypatch, tmp_path):
    now, backlog = 0, ["a document"]
    monkeypatch.setattr(time, "monotonic", lambda: now)
    monkeypatch.setattr(document_steps.document_leases, "lease", lambda *args: backlog)
    clerks = document_steps.team(Settings(home=tmp_path), None, INSPECTOR, 3)
    for now, working in ((0, 1), (0.5, 1), (1.5, 2), (3, 3)):
        assert sum(bool(clerk._lease("new")) for clerk in clerks) == working, now
