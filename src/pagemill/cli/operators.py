"""Commands for operators."""

import socket
from pathlib import Path
from typing import Annotated, Literal

import typer

from pagemill.cli import options as opt
from pagemill.cli.printing import show
from pagemill.errors import PagemillError
from pagemill.processes.role_context import RoleContext
from pagemill.settings import load_settings

DASHBOARD_PORT = 5555


def dashboard(
    host: Annotated[
        str | None,
        typer.Option(help="Any but loopback needs PAGEMILL_DASHBOARD_PASSWORD.", show_default="127.0.0.1"),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535)] = DASHBOARD_PORT,
    home: opt.Home = None,
) -> None:
    """Serve Flower, with the OCR page at /ocr and Prometheus metrics at /metrics."""
    from pagemill.broker.embedded import open_broker
    from pagemill.launcher.roles import serve_dashboard

    settings = load_settings(home=home, dashboard_host=host)
    context = RoleContext.from_signals()
    with open_broker(settings) as broker:
        serve_dashboard(context, settings, broker, port)


def health(role: Literal["worker", "coordinator"], home: opt.Home = None) -> None:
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


def sbom(output: Annotated[Path, typer.Option("--output", "-o", help="Folder for the two files.")]) -> None:
    """Write this install's licence list, and its bill of materials in CycloneDX."""
    from pagemill.diagnostics.sbom import write

    for path in write(output):
        show(str(path))


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Serve")(dashboard)
    app.command(rich_help_panel="Serve")(health)
    app.command(rich_help_panel="Set up")(sbom)
