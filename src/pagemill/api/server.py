"""Serve the API with uvicorn until told to stop."""

import logging
import socket
import threading
from collections.abc import Callable
from contextlib import closing

import uvicorn

from pagemill.api.app import create_app
from pagemill.api.dependencies import Dependencies, has_keys
from pagemill.browser_guard import is_loopback
from pagemill.db import fleet
from pagemill.db.database import Store
from pagemill.errors import StartError, UsageError
from pagemill.export.on_demand import Renderer
from pagemill.export.rewriter import Rewriter
from pagemill.settings import Settings


def serve(settings: Settings, stop: threading.Event, started: Callable[[str, int], None]) -> None:
    """`started` gets the URL and the port."""
    with (
        _listen(settings) as listener,
        Store.open(settings) as store,
        closing(Renderer(settings)) as renderer,
        closing(Rewriter(settings, store, lambda: _lacks_coordinator(store, settings))) as rewriter,
    ):
        rewriter.start()
        config = uvicorn.Config(
            create_app(Dependencies(settings, store, renderer, stop)),
            log_config=None,
            # A careless client may put its key in the query.
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            # Longer than clients and proxies keep theirs, so that they close first.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=max(1, round(settings.drain_seconds)),
        )
        # It would log each malformed body, which the client is told of.
        logging.getLogger("python_multipart").setLevel(logging.ERROR)
        server = uvicorn.Server(config)
        # In a thread, where uvicorn leaves the signals to the role.
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        host, port = listener.getsockname()[:2]
        thread.start()
        started(f"http://{f'[{host}]' if ':' in host else host}:{port}/", port)
        while not stop.wait(0.2):
            if not thread.is_alive():
                raise StartError("The API's server ended unexpectedly.")
        server.should_exit = True
        thread.join()


def _lacks_coordinator(store: Store, settings: Settings) -> bool:
    """A coordinator is better placed to write corrections, as the API need not reach the output folders."""
    return all(role.kind != "coordinator" for role in fleet.alive(store, settings.lease_seconds))


def _listen(settings: Settings) -> socket.socket:
    host, port = settings.api_host.strip("[]"), settings.api_port
    if not is_loopback(host) and not has_keys(settings):
        raise UsageError(
            f"The API listens on {host or 'every address'} only with a key. Set PAGEMILL_API_KEY."
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise StartError(
            f"The API cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another with PAGEMILL_API_PORT or the command's flag."
        ) from None
    # asyncio sets this only on sockets of its own making. Without it each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
