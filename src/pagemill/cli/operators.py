"""Commands for operators."""

from typing import TYPE_CHECKING, Annotated

import typer

from pagemill.cli import options as opt
from pagemill.settings import Settings, load_settings
from pagemill.workers.lifeline import Lifeline

if TYPE_CHECKING:
    from pagemill.jobs.broker import Broker

DASHBOARD_PORT = 5555


def dashboard(
    port: Annotated[int, typer.Option(min=0, max=65535)] = DASHBOARD_PORT, home: opt.Home = None
) -> None:
    """Serve Flower on loopback."""
    from pagemill.workers.home_broker import open_broker

    settings = load_settings(home=home)
    lifeline = Lifeline.from_signals()
    with open_broker(settings) as broker:
        serve_dashboard(lifeline, settings, broker, port)


def serve_dashboard(lifeline: Lifeline, settings: Settings, broker: "Broker", port: int) -> None:
    from pagemill.dashboard.server import serve

    serve(settings, broker, port, lifeline.stop, lifeline.started)


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Serve")(dashboard)
