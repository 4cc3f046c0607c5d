"""The children that a local system waits for first. Keep this module quick to import."""

from pagemill.processes.priority import yield_to_others
from pagemill.settings import Settings
from pagemill.workers.supervisor import role_process
from pagemill.workers.survey import Survey

WORKER = "pagemill.workers.worker:serve"


class HeadStart:
    """The survey and the first worker's process load their libraries while the caller loads its own."""

    def __init__(self, settings: Settings) -> None:
        if settings.low_impact:
            yield_to_others()
        self.survey = Survey(settings)
        self.worker = role_process("worker", WORKER)

    def close(self) -> None:
        self.survey.close()
        self.worker.kill()
