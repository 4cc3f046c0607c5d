"""Start Flower from code."""

import asyncio
import threading
from collections.abc import Callable

from flower.app import Flower
from flower.options import default_options
from flower.urls import settings as tornado_settings

from pagemill.errors import StartError
from pagemill.jobs.broker import Broker, check_broker, make_app
from pagemill.settings import Settings


def serve(
    settings: Settings, broker: Broker, port: int, stop: threading.Event, started: Callable[[str], None]
) -> None:
    check_broker(broker)
    options = default_options
    options.address, options.port = "127.0.0.1", port
    # The default of 100,000 tasks takes about 470 MB.
    options.max_tasks = 5000
    asyncio.set_event_loop(asyncio.new_event_loop())
    flower = Flower(capp=make_app(broker), options=options, **tornado_settings)
    try:
        port = flower.start_http_server()
    except OSError as error:
        raise StartError(f"The dashboard cannot listen on port {port}: {error.strerror}.") from None

    def await_stop() -> None:
        stop.wait()
        flower.io_loop.add_callback(flower.stop)

    threading.Thread(target=await_stop, daemon=True).start()
    started(f"Dashboard at http://127.0.0.1:{port}/")
    flower.start()
