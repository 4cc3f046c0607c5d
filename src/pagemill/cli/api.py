"""`pagemill api`."""

from typing import Annotated

import typer

from pagemill.cli import options as opt
from pagemill.processes.role_context import RoleContext
from pagemill.settings import load_settings

Host = Annotated[
    str | None,
    typer.Option(help="The API's address; any but loopback needs a key.", show_default="127.0.0.1"),
]
Port = Annotated[int | None, typer.Option(min=0, max=65535, help="The API's port.", show_default="8000")]


def api(host: Host = None, port: Port = None, home: opt.Home = None) -> None:
    """Serve the HTTP API and the console."""
    from pagemill.launcher.roles import serve_api

    serve_api(RoleContext.from_signals(), load_settings(home=home, api_host=host, api_port=port))


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Serve")(api)
