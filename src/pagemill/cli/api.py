"""`pagemill api`."""

from typing import Annotated

import typer

from pagemill.cli import options as opt
from pagemill.settings import Settings, load_settings
from pagemill.workers.lifeline import Lifeline

Host = Annotated[
    str | None,
    typer.Option(help="The API's address; any but loopback needs a key.", show_default="127.0.0.1"),
]
Port = Annotated[int | None, typer.Option(min=0, max=65535, help="The API's port.", show_default="8000")]


def api(host: Host = None, port: Port = None, home: opt.Home = None) -> None:
    """Serve the HTTP API and the console."""
    serve_api(Lifeline.from_signals(), load_settings(home=home, api_host=host, api_port=port))


def serve_api(lifeline: Lifeline, settings: Settings) -> None:
    from pagemill.api.server import serve

    def started(url: str, port: int) -> None:
        # A port that the system chose is kept across restarts.
        lifeline.started(f"API at {url}", (settings.model_copy(update={"api_port": port}),))

    serve(settings, lifeline.stop, started)


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Serve")(api)
