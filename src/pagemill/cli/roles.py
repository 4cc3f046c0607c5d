"""The long-running commands: `up`, and each role by itself."""

from typing import Annotated

import typer

from pagemill.cli import api
from pagemill.cli import options as opt
from pagemill.cli.operators import DASHBOARD_PORT
from pagemill.errors import UsageError
from pagemill.processes import targets
from pagemill.processes.role_context import RoleContext
from pagemill.profiles import PROFILES
from pagemill.settings import load_settings


def up(
    api_host: api.Host = None,
    api_port: api.Port = None,
    dashboard_port: Annotated[int, typer.Option(min=0, max=65535)] = DASHBOARD_PORT,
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
        typer.Option(help="Profiles to take, such as standard,fast.", show_default="standard"),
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
