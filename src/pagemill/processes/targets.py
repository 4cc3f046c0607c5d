"""Every kind of child process. They are named here as text, so that a parent need not import their code."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """`function` is "module:name". Both fields stand in the command line; `bench` sums by `label`."""

    label: str
    function: str


LANE = Target("lane", "pagemill.worker.lane:serve")
DEVICE = Target("device", "pagemill.worker.device_server:serve")
# The setting `clerks` counts these two kinds.
INSPECTOR = Target("clerk", "pagemill.coordinator.inspector:serve")
EXPORTER = Target("clerk", "pagemill.export.process:serve")
TRAINER = Target("trainer", "pagemill.training.process:serve")
REDIS = Target("broker", "pagemill.broker.redis_server:serve")
DEVICE_LISTING = Target("discovery", "pagemill.launcher.devices:report_devices")
CALIBRATION = Target("calibration", "pagemill.launcher.devices:report_calibration")
PAGE_COUNTER = Target("sample", "pagemill.diagnostics.sample:count")
COLD_START_TRIAL = Target("trial", "pagemill.diagnostics.trials:cold_start")
ENDURANCE_TRIAL = Target("trial", "pagemill.diagnostics.trials:endurance")

# A role's function takes a `RoleContext`, and runs inside ROLE_HOST.
ROLE_HOST = Target("role", "pagemill.launcher.supervisor:host_role")
WORKER = Target("worker", "pagemill.worker.role:serve")
COORDINATOR = Target("coordinator", "pagemill.coordinator.role:serve")
API = Target("api", "pagemill.launcher.roles:serve_api")
DASHBOARD = Target("dashboard", "pagemill.launcher.roles:serve_dashboard")
