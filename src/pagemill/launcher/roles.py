"""The entry points of the API and the dashboard as roles. Each loads only its own web framework."""

from pagemill.broker.app import Broker
from pagemill.processes.role_context import RoleContext
from pagemill.settings import Settings


def serve_api(context: RoleContext, settings: Settings) -> None:
    from pagemill.api.server import serve

    def started(url: str, port: int) -> None:
        # A port that the system chose is kept across restarts.
        context.started(f"API at {url}", (settings.model_copy(update={"api_port": port}),))

    serve(settings, context.stop, started)


def serve_dashboard(context: RoleContext, settings: Settings, broker: Broker, port: int) -> None:
    from pagemill.dashboard.server import serve

    serve(settings, broker, port, context.stop, context.started)
