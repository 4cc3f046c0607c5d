"""The compose file's own commands, settings and health checks, as local processes in place of containers.

Only what Docker would map is changed: host names and ports become loopback's, and mounts become folders.
PostgreSQL is the tests' own server, since the image's start-up script is not at hand.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlencode

import pytest
import redis
import yaml

from tests.support.compose import ROOT, SECRETS, compose_config
from tests.support.dashboard import Dashboard
from tests.support.needs import require
from tests.support.servers import free_port, postgres_programs, wait_for
from tests.support.system import write_scan


class Stack(ExitStack):
    def __init__(self, folder, database_url):
        super().__init__()
        self.folder = folder
        self.services = compose_config(folder, COMPOSE_PROFILES="monitoring")["services"]
        self.ports = {port: free_port() for port in (6379, 8000, 5555, 9090)}
        postgres_port, database = database_url.rpartition(":")[2].split("/")
        self._swaps = {str(port): str(local) for port, local in self.ports.items()}
        self._swaps |= {"5432": postgres_port, "5432/pagemill": f"{postgres_port}/{database}"}
        self._swaps |= {"0.0.0.0": "127.0.0.1", "@redis": "@127.0.0.1", "@postgres": "@127.0.0.1"}
        self._swaps |= {"dashboard:": "127.0.0.1:", "/run/secrets": str(folder)}
        (folder / "dashboard_password").write_text(SECRETS["DASHBOARD_PASSWORD"])
        for name in ("in", "out"):
            (folder / name).mkdir()

    def local(self, name, text):
        swaps = dict(self._swaps)
        for mount in self.services[name].get("volumes", ()):
            source = self.folder / mount["source"]
            copy = self.folder / source.relative_to(ROOT) if source.is_relative_to(ROOT / "infra") else source
            swaps[mount["target"]] = str(copy)
        # A mount matches only at the start of a path.
        starts = {key: r"(?<!\w)" if key.startswith("/") else "" for key in swaps}
        pattern = "|".join(starts[key] + re.escape(key) for key in sorted(swaps, key=len, reverse=True))
        return re.sub(pattern, lambda match: swaps[match[0]], text)

    def copy(self, name, path):
        copy = self.folder / path
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(self.local(name, (ROOT / path).read_text()))
        return copy

    def start(self, name, *program):
        with (self.folder / f"{name}.log").open("wb") as log:
            command = [*program, *(self.local(name, word) for word in self.services[name]["command"])]
            process = subprocess.Popen(command, stdout=log, stderr=log, **self._options(name))
        self.callback(lambda: print(f"--- {name}\n{(self.folder / f'{name}.log').read_text()[-3000:]}"))
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def is_healthy(self, name):
        kind, *words = (self.local(name, word) for word in self.services[name]["healthcheck"]["test"])
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else words
        return subprocess.run(command, capture_output=True, **self._options(name)).returncode == 0

    def _options(self, name):
        env = {
            key: self.local(name, text) for key, text in self.services[name].get("environment", {}).items()
        }
        env["PATH"] = os.pathsep.join(
            [str(Path(sys.executable).parent), str(postgres_programs()), os.environ["PATH"]]
        )
        return {"env": env | {"XDG_CACHE_HOME": str(self.folder / "cache")}, "cwd": self.folder}

    def get(self, port, path, body=None):
        headers = {"Authorization": f"Bearer {SECRETS['API_KEY']}", "Content-Type": "application/json"}
        url = f"http://127.0.0.1:{self.ports[port]}{path}"
        request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.load(response)

    def query(self, expression):
        return self.get(9090, f"/api/v1/query?{urlencode({'query': expression})}")["data"]["result"]


@pytest.fixture(scope="module")
def stack(tmp_path_factory, postgres_server, model_dir):
    require(shutil.which("prometheus") and shutil.which("redis-server"), "prometheus and redis-server")
    with Stack(tmp_path_factory.mktemp("compose"), postgres_server.new_database()) as stack:
        shutil.copytree(model_dir, stack.folder / "cache" / "models", ignore=shutil.ignore_patterns("table*"))
        stack.copy("redis", "infra/redis/redis.conf")
        stack.copy("prometheus", "infra/prometheus/alerts.yml")
        scraping = stack.copy("prometheus", "infra/prometheus/prometheus.yml")
        scraping.write_text(scraping.read_text().replace("15s", "3s"))
        stack.start("redis")
        wait_for(lambda: stack.is_healthy("redis") and stack.is_healthy("postgres"), "Redis and PostgreSQL")
        stack.start("prometheus", "prometheus")
        roles = {
            name: stack.start(name, "pagemill") for name in ("coordinator", "api", "dashboard", "worker-cpu")
        }
        stack.roles = roles
        for name, process in roles.items():
            log = stack.folder / f"{name}.log"
            wait_for(
                lambda p=process, f=log: p.poll() or re.search(" ready:| at http", f.read_text()), name, 200
            )
            assert stack.is_healthy(name), name

        def scraped():
            with suppress(OSError):
                return stack.query("pagemill_worker_info")

        wait_for(scraped, "a scrape from before the job")
        write_scan(stack.folder / "in" / "a.tif", "Letters from the harbour", "Second page")
        request = {"sources": ["/data/in"], "output": "/data/out"}
        job = stack.get(8000, "/v1/jobs", json.loads(stack.local("api", json.dumps(request))))
        wait_for(lambda: stack.get(8000, f"/v1/jobs/{job['id']}")["state"] == "done", "the job")
        yield stack


@pytest.mark.slow
def test_a_job_is_read(stack):
    assert "Letters from the harbour" in (stack.folder / "out" / "a.txt").read_text()


@pytest.mark.slow
def test_redis_keeps_a_log_evicts_nothing_and_wants_its_password(stack):
    with redis.Redis("127.0.0.1", stack.ports[6379], password=SECRETS["REDIS_PASSWORD"]) as client:
        expected = {"appendonly": "yes", "maxmemory-policy": "noeviction"}
        assert client.config_get(*expected) == expected
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", stack.ports[6379], retry=None).ping()


@pytest.mark.slow
def test_metrics_need_the_login_and_keep_to_the_conventions(stack):
    assert Dashboard(stack.ports[5555]).request("/metrics").status == 401
    text = Dashboard(stack.ports[5555], f"pagemill:{SECRETS['DASHBOARD_PASSWORD']}").request("/metrics").text
    lint = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert lint.returncode == 0, lint.stdout + lint.stderr


@pytest.mark.slow
def test_grafanas_queries_and_the_alerts_find_scraped_data(stack):
    wait_for(lambda: stack.query("sum(pagemill_pages_total) == 2"), "a scrape from after the job")
    for panel in json.loads((ROOT / "infra/grafana/dashboards/pagemill.json").read_text())["panels"]:
        expression = panel["targets"][0]["expr"].replace("$__rate_interval", "5m")
        # No device has failed here, so that panel has data only without its filter.
        series = stack.query(expression.removesuffix(" > 0"))
        assert series and all(float(one["value"][1]) >= 0 for one in series), panel["title"]
        labels = re.findall("{{(.*?)}}", panel["targets"][0].get("legendFormat", ""))
        assert set(labels) <= series[0]["metric"].keys(), panel["title"]
    for rule in yaml.safe_load((ROOT / "infra/prometheus/alerts.yml").read_text())["groups"][0]["rules"]:
        assert not stack.query(rule["expr"]), rule["alert"]
        for selector in re.findall(r"(?:up|pagemill_\w+)(?:{.*?})?", rule["expr"]):
            assert stack.query(selector), selector


@pytest.mark.slow
def test_a_worker_stops_cleanly_and_then_fails_its_check(stack):
    stack.roles["worker-cpu"].terminate()
    assert stack.roles["worker-cpu"].wait() == 0
    assert not stack.is_healthy("worker-cpu")
