"""The HTTP API on loopback, in this process or as the command, and a receiver for its webhooks."""

import base64
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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


class Receiver(ThreadingHTTPServer):
    """A webhook's receiver on loopback. It answers with `statuses` in turn, and then with 204."""

    secret = "whsec_" + base64.b64encode(bytes(range(32))).decode()

    def __init__(self, *statuses):
        super().__init__(("127.0.0.1", 0), _Hook)
        self.statuses, self.received = list(statuses), []
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/hook?token=t0ken"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.received.append((self.path, dict(self.headers), body))
        status = self.server.statuses.pop(0) if self.server.statuses else 204
        if status is not None:
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    do_GET = do_POST

    def log_message(self, *args):
        pass
