"""A real S3 server on loopback: SeaweedFS, with its telemetry off."""

import base64
import hashlib
import http.client
import json
import shutil
import subprocess
import tempfile
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from pagemill.settings import Settings
from pagemill.storage import s3
from tests.support.servers import free_port, wait_for

# For every process that makes a client: it is to ask nobody but this server.
CLIENT_ENV = {"AWS_EC2_METADATA_DISABLED": "true", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}


class S3Server:
    """`values` are the settings that reach it. It has one bucket, `url`."""

    url = "s3://scans"

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="pagemill-s3-"))
        key, secret = "test-key", "test-secret"
        identity = {"name": "test", "credentials": [{"accessKey": key, "secretKey": secret}]}
        identity["actions"] = ["Admin", "Read", "Write", "List"]
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        parts = ("master", "volume", "filer", "s3")
        ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
        options = ports | {
            "dir": ".",
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 128,
            "volume.max": 100,
            "volume.minFreeSpace": 0,
            "filer.localSocket": self.folder / "filer.sock",
            "s3": "true",
            "s3.ip.bind": "127.0.0.1",
            "s3.config": "s3.json",
            "s3.localSocket": self.folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        command = ["weed", "-logtostderr=true", "server", *(f"-{k}={v}" for k, v in options.items())]
        with (self.folder / "log").open("wb") as log:
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        self.values = {"s3_endpoint_url": endpoint, "s3_access_key": key, "s3_secret_key": secret}
        self.values["s3_region"] = "us-east-1"
        try:
            self.client = s3.connect(Settings(**self.values))
            wait_for(self._is_ready, "SeaweedFS")
        except BaseException:
            self.close()
            raise

    def _is_ready(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()[-2000:]
        try:
            if "scans" not in str(self.client._request("list_buckets")["Buckets"]):
                self.client._request("create_bucket", Bucket="scans")
            self.put(f"{self.url}/ready", b"ready")
        except OSError:
            return False
        return True

    def put(self, url, data):
        with self.client.open_write(url) as upload:
            upload.write(data)

    def get(self, url):
        return b"".join(self.client.read(url))

    def names(self, folder):
        return sorted(found.url[len(folder) + 1 :] for found in self.client.descendants(folder))

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self.folder)


class StrictProxy(ThreadingHTTPServer):
    """Passes requests on to an S3Server, under rules that SeaweedFS does not have.

    A write needs a checksum, as under Amazon's Object Lock, and only Content-MD5 will do, as on older
    servers. `refusals` maps a method and the end of a key to the status and code to answer with.
    """

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), _StrictHandler)
        self.target = server.values["s3_endpoint_url"].removeprefix("http://")
        self.values = server.values | {"s3_endpoint_url": f"http://127.0.0.1:{self.server_port}"}
        self.refusals = {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _StrictHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _handle(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if refusal := self._refusal(body):
            status, code = refusal
            text = f"<Error><Code>{code}</Code><Message>The server's words</Message></Error>".encode()
            return self._answer(status, [("Content-Length", len(text))], text)
        with closing(http.client.HTTPConnection(self.server.target)) as connection:
            headers = {name: value for name, value in self.headers.items() if name != "Expect"}
            connection.request(self.command, self.path, body, headers)
            answer = connection.getresponse()
            text = answer.read()
        headers = [pair for pair in answer.getheaders() if pair[0] != "Transfer-Encoding"]
        return self._answer(answer.status, headers + [("Content-Length", len(text))] * answer.chunked, text)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _handle

    def _refusal(self, body):
        path, _, query = self.path.partition("?")
        for (method, ending), refusal in dict(self.server.refusals).items():
            if method == self.command and path.endswith(ending):
                return refusal
        if "x-amz-trailer" in self.headers:
            return 501, "NotImplemented"
        md5 = base64.b64encode(hashlib.md5(body).digest()).decode()
        if (self.command == "PUT" or query == "delete") and self.headers["Content-MD5"] != md5:
            return 400, "InvalidRequest"
        return None

    def _answer(self, status, headers, text):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(text)

    def log_message(self, *arguments):
        pass
