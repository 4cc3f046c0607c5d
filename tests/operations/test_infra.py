"""The deployment files, as far as they can be checked without starting anything."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from pagemill.settings import Settings
from tests.support.compose import ROOT, SECRETS, compose_config
from tests.support.needs import require

PROMETHEUS = ROOT / "infra" / "prometheus"


def run(program, *args):
    done = subprocess.run([require(shutil.which(program), program), *args], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_every_alert_has_a_passing_test_and_a_runbook_entry():
    run("promtool", "test", "rules", PROMETHEUS / "alerts.test.yml")
    tested = set(re.findall(r"alertname: (\w+)", (PROMETHEUS / "alerts.test.yml").read_text()))
    entries = set(re.findall(r"## (Pagemill\w+)", (ROOT / "docs" / "runbook.md").read_text("utf-8")))
    rules = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"][0]["rules"]
    assert {rule["alert"] for rule in rules} == tested == entries


def test_the_default_services(tmp_path):
    expected = {"redis", "postgres", "coordinator", "api", "dashboard", "worker-cpu"}
    assert compose_config(tmp_path)["services"].keys() == expected


@pytest.mark.parametrize("name", SECRETS)
def test_no_password_has_a_default(tmp_path, name):
    with pytest.raises(AssertionError, match=name):
        compose_config(tmp_path, **{name: ""})


def test_every_service_is_checked_unprivileged_and_on_loopback(tmp_path):
    services = compose_config(tmp_path, COMPOSE_PROFILES="nvidia-2,vulkan,monitoring")["services"]
    assert len(services) == 11
    for name, service in services.items():
        assert service["healthcheck"]["test"], name
        assert service["user"].partition(":")[0] not in ("0", "root"), name
        assert {port["host_ip"] for port in service.get("ports", ())} <= {"127.0.0.1"}, name
        ours = {key[9:].lower() for key in service.get("environment", ()) if key.startswith("PAGEMILL_")}
        assert ours <= Settings.model_fields.keys(), name
        if build := service.get("build"):
            text = (ROOT / build["dockerfile"]).read_text()
            assert "target" not in build or f" AS {build['target']}\n" in text
    cards = [services[f"worker-nvidia-{n}"]["deploy"]["resources"]["reservations"]["devices"] for n in (0, 1)]
    assert [card[0]["device_ids"] for card in cards] == [["0"], ["1"]]


@pytest.mark.parametrize(("unit", "instance"), [("pagemill-worker@", "0"), ("pagemill@", "coordinator")])
def test_systemd_accepts_the_units(tmp_path, unit, instance):
    text = (ROOT / "workers" / "systemd" / f"{unit}.service").read_text()
    path = tmp_path / f"{unit}{instance}.service"
    path.write_text(text.replace("/opt/pagemill/bin", str(Path(sys.executable).parent)))
    # A misspelt key is only a warning, which names the file.
    assert path.name not in run("systemd-analyze", "verify", path)
