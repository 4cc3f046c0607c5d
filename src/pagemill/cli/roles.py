"""The long-running commands: `up`, and each role by itself."""

import socket
from typing import Annotated, Literal

import typer

from pagemill.cli import options as opt
from pagemill.cli.printing import show
from pagemill.errors import PagemillError, UsageError
from pagemill.processes import targets
from pagemill.processes.role_context import RoleContext
from pagemill.profiles import PROFILES
from pagemill.settings import load_settings

DASHBOARD_PORT = 5555
Host = Annotated[
    str | None,
    typer.Option(
        metavar="HOST", help="The API's address; any but loopback needs a key.", show_default="127.0.0.1"
    ),
]
Port = Annotated[
    int | None, typer.Option(metavar="N", min=0, max=65535, help="The API's port.", show_default="8000")
]


def up(
    api_host: Host = None,
    api_port: Port = None,
    dashboard_port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The dashboard's port.")
    ] = DASHBOARD_PORT,
    provider: opt.Provider = None,
    device: opt.Device = None,
    profile: opt.Profile = None,
    lanes: opt.Lanes = None,
    low_impact: opt.LowImpact = None,
    models: opt.Models = None,
    offline: opt.Offline = None,
    home: opt.Home = None,
) -> None:
    """Run every role on this machine, with a worker per GPU, and restart any that ends."""
    from pagemill.broker.embedded import open_broker
    from pagemill.db.database import Store
    from pagemill.launcher.local import coordinator_spec, prepare, worker_specs
    from pagemill.launcher.supervisor import RoleSpec, Supervisor

    settings = load_settings(
        home=home,
        api_host=api_host,
        api_port=api_port,
        model_dir=models,
        offline=offline,
        provider=provider,
        device=device,
        profile=profile,
        lanes=lanes,
        low_impact=low_impact,
    )
    prepare(settings)
    Store.open(settings).close()
    with open_broker(settings) as broker:
        specs = [
            coordinator_spec(settings, broker),
            *worker_specs(settings, broker),
            RoleSpec(targets.API, (settings,)),
            RoleSpec(targets.DASHBOARD, (settings, broker, dashboard_port)),
        ]
        context = RoleContext.from_signals()
        with Supervisor(specs, settings.drain_seconds) as supervisor:
            while not context.stop.wait(0.1):
                supervisor.poll()


def coordinator(home: opt.Home = None) -> None:
    """Feed the workers, take back lost pages, walk sources and write outputs."""
    from pagemill.broker.embedded import open_broker
    from pagemill.coordinator.role import serve

    settings = load_settings(home=home)
    context = RoleContext.from_signals()
    with open_broker(settings) as broker:
        serve(context, settings, broker)


def worker(
    provider: opt.Provider = None,
    device: opt.Device = None,
    profile: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Profiles to take, such as standard,fast.", show_default="standard"
        ),
    ] = None,
    lanes: opt.Lanes = None,
    low_impact: opt.LowImpact = None,
    models: opt.Models = None,
    offline: opt.Offline = None,
    home: opt.Home = None,
) -> None:
    """Read pages on one device."""
    from pagemill.broker.embedded import open_broker
    from pagemill.worker.resources import WorkerPlan
    from pagemill.worker.role import serve

    settings = load_settings(
        home=home,
        model_dir=models,
        offline=offline,
        provider=provider,
        device=device,
        lanes=lanes,
        low_impact=low_impact,
    )
    profiles = tuple(dict.fromkeys(opt.split(profile) or [settings.profile]))
    for name in set(profiles) - set(PROFILES):
        raise UsageError(f"There is no profile {name!r}. Choose from: {', '.join(PROFILES)}.")
    context = RoleContext.from_signals()
    with open_broker(settings) as broker:
        serve(context, settings, broker, WorkerPlan(profiles))


def api(host: Host = None, port: Port = None, home: opt.Home = None) -> None:
    """Serve the HTTP API and the console."""
    from pagemill.launcher.roles import serve_api

    serve_api(RoleContext.from_signals(), load_settings(home=home, api_host=host, api_port=port))


def dashboard(
    host: Annotated[
        str | None,
        typer.Option(
            metavar="HOST",
            help="Any but loopback needs PAGEMILL_DASHBOARD_PASSWORD.",
            show_default="127.0.0.1",
        ),
    ] = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The dashboard's port.")
    ] = DASHBOARD_PORT,
    home: opt.Home = None,
) -> None:
    """Serve Flower, with the OCR page at /ocr and Prometheus metrics at /metrics."""
    from pagemill.broker.embedded import open_broker
    from pagemill.launcher.roles import serve_dashboard

    settings = load_settings(home=home, dashboard_host=host)
    context = RoleContext.from_signals()
    with open_broker(settings) as broker:
        serve_dashboard(context, settings, broker, port)


def health(
    role: Annotated[
        Literal["worker", "coordinator"], typer.Argument(metavar="ROLE", help="worker or coordinator.")
    ],
    home: opt.Home = None,
) -> None:
    """Exit with 0 if this machine runs the role and it is fit for work. For containers' health checks."""
    from pagemill.db import fleet
    from pagemill.db.database import Store

    settings, host = load_settings(home=home), socket.gethostname()
    with Store.open(settings) as store:
        here = [r for r in fleet.alive(store, settings.lease_seconds) if (r.kind, r.host) == (role, host)]
    if not here:
        raise PagemillError(f"No {role} on {host} has sent a heartbeat in {settings.lease_seconds:g} s.")
    for found in here:
        line = f"The {role} on {found.device_id or host} is {found.state}. {found.detail}".strip()
        if found.state in ("quarantined", "broker_down"):
            raise PagemillError(line)
        show(line)
