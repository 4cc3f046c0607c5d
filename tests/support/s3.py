"""A real S3 server on loopback: SeaweedFS, with its telemetry off."""

import json
import shutil
import subprocess
import tempfile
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
