import json
import tarfile
from contextlib import closing

import pytest
import typer

from pagemill.cli import app
from tests.compatibility.declared import REQUIRES, declared
from tests.compatibility.observed import archive, observed
from tests.compatibility.record import RELEASED, python_names
from tests.support.json_values import holds

RELEASES = sorted(RELEASED.iterdir())
OBSERVED = ("field", "file", "stream", "task", "queue", "consumer group", "dashboard", "metric")
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def promises(release):
    return set((release / "promises.txt").read_text().splitlines())


def broken(release):
    """Declared promises that are gone, and new demands on those who use what the release had."""
    old = {line for line in promises(release) if not line.startswith(OBSERVED)}
    new = declared(python_names(release))
    gone = {line for line in old - new if not line.startswith(REQUIRES)}
    demands = (line for line in new - old if line.startswith(REQUIRES))
    return sorted(gone | {line for line in demands if line.removeprefix(REQUIRES).partition(": ")[0] in old})


@each_release
def test_commands_routes_settings_and_python_names_are_kept(release):
    assert broken(release) == []


def test_the_check_notices_a_removed_flag_and_a_newly_required_one(monkeypatch):
    command = typer.main.get_command(app)
    run = command.commands["run"]
    run.params = [parameter for parameter in run.params if parameter.name != "force"]
    next(parameter for parameter in run.params if parameter.name == "pages").required = True
    monkeypatch.setattr(typer.main, "get_command", lambda app: command)
    assert broken(RELEASES[0]) == ["command pagemill run: --force", "requires command pagemill run: --pages"]


def test_fields_queues_streams_and_metrics_are_kept(tmp_path, model_dir, redis_server):
    """With the first release's kind of provider, whose pages must be read for these fields to appear."""
    found = observed(tmp_path, model_dir, redis_server)
    assert (
        tmp_path / "out/box/ledger.txt"
    ).read_text() == "Harbour ledger\nLamp oil 320\n\fNorth pier closed\n"
    for release in RELEASES:
        assert sorted(line for line in promises(release) - found if line.startswith(OBSERVED)) == []


@each_release
def test_a_released_home_opens_exports_and_searches(release, tmp_path, model_dir):
    with tarfile.open(release / "home.tar.xz") as tar:
        tar.extractall(tmp_path, filter="data")
    with closing(archive(tmp_path, model_dir)) as system:
        system.cli("verify", "out", "--no-inputs", "--allow-failed")
        (job,) = json.loads(system.cli("status", "--json").stdout)["jobs"]
        assert (job["state"], job["pages"]["done"], job["documents"]["skipped"]) == ("partial", 2, 1)

        exported = system.cli(
            "export", job["id"], "-o", "again", "-f", "txt,json,alto,hocr,page,md,html,csv,xlsx", code=1
        )
        assert "torn.png: damaged" in exported.stderr
        assert system.manifest(tmp_path / "again")["torn.png"]["error_code"] == "damaged"
        old, new = tmp_path / "out" / "box", tmp_path / "again" / "box"
        assert (new / "ledger.txt").read_bytes() == (old / "ledger.txt").read_bytes()
        assert holds(*(json.loads((folder / "ledger.json").read_bytes()) for folder in (new, old)))
        assert 'CONTENT="Harbour"' in (new / "ledger.alto.xml").read_text()
        prose = [
            text for text in (new / "ledger.md").read_text().split("\n\n") if not text.startswith("<!--")
        ]
        assert " ".join(prose).split() == (old / "ledger.txt").read_text().split()
        assert "<p>Harbour ledger" in (new / "ledger.html").read_text()
        assert (new / "ledger.xlsx").exists() and not list(new.glob("*.csv"))
        system.cli("verify", "again", "--no-inputs", "--allow-failed")

        (hit,) = json.loads(system.cli("search", "pier", "--json").stdout)["hits"]
        assert (hit["path"], hit["page"], len(hit["boxes"])) == ("box/ledger.tif", 2, 1)
