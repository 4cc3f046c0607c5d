"""The children that a local system waits for first. Keep this module quick to import."""

from pagemill.launcher.devices import DeviceDiscovery
from pagemill.launcher.supervisor import role_process
from pagemill.processes.priority import yield_to_others
from pagemill.processes.targets import WORKER
from pagemill.settings import Settings


class Prestart:
    """The discovery and the first worker's process load their libraries while the caller loads its own."""

    def __init__(self, settings: Settings) -> None:
        if settings.low_impact:
            yield_to_others()
        self.discovery = DeviceDiscovery(settings)
        self.worker = role_process(WORKER)

    def close(self) -> None:
        self.discovery.close()
        self.worker.kill()
