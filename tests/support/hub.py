"""A local server that answers as the Hugging Face hub does, with the models of a folder."""

import hashlib
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub = self.server
        if self.path.startswith("/storage/"):
            return self.send_file()
        if "/resolve/" not in self.path:
            return self.answer(404, {})
        hub.tokens.add(self.headers["Authorization"])
        _, _, name, _, revision, file = self.path.split("/")
        if hub.refusals:
            return self.answer(hub.refusals.pop(0), {})
        if hub.mood == "forbidden" or not (hub.files / name).exists():
            return self.answer(403, {})
        if hub.mood == "rewritten" and revision != "main":
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        hub.requests.append(self.path)
        # Another host, as the hub's storage is.
        location = f"http://localhost:{hub.server_port}/storage/{name}/{file}"
        content = (hub.files / name / file).read_bytes()
        etag = hashlib.sha256(content).hexdigest()
        facts = {"X-Repo-Commit": "0" * 40, "X-Linked-Etag": f'"{etag}"', "X-Linked-Size": len(content)}
        return self.answer(302, {"Location": location} | facts)

    do_GET = do_HEAD

    def send_file(self):
        hub = self.server
        if hub.delays:
            time.sleep(hub.delays.pop(0))
        content = (hub.files / self.path.removeprefix("/storage/")).read_bytes()
        start = int(self.headers.get("Range", "0").removeprefix("bytes=").removesuffix("-"))
        hub.starts.append(start)
        span = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"} if start else {}
        self.answer(206 if start else 200, {"Content-Length": len(content) - start} | span)
        end = 2**20 if hub.mood == "cut" and not start else None
        self.wfile.write((content[::-1] if hub.mood == "tampered" else content)[start:end])

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def local_hub(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.mood, server.delays, server.tokens = folder, "", [], set()
        server.requests, server.refusals, server.starts = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
