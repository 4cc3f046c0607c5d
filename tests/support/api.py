"""The HTTP API on loopback: in this process, or as the command."""

import re
import threading
from contextlib import contextmanager

from pagemill.api.server import serve
from tests.support.servers import wait_for


@contextmanager
def api_in_thread(settings):
    """Yields the URL, without its last slash."""
    stop, urls = threading.Event(), []
    arguments = settings.model_copy(update={"api_port": 0}), stop, lambda url, port: urls.append(url)
    thread = threading.Thread(target=serve, args=arguments)
    thread.start()
    try:
        yield wait_for(lambda: urls, "the API")[0].rstrip("/")
    finally:
        stop.set()
        thread.join()


def api_url(process):
    """Wait until `pagemill api` or `pagemill up`, started by a System, serves."""

    def announced():
        assert process.poll() is None, process.log.read_text()
        return re.search(r"API at (http://[^/]+)", process.log.read_text())

    return wait_for(announced, "the API")[1]
