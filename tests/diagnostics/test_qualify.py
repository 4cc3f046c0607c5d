import json
from dataclasses import replace

import pytest
from PIL import Image

from pagemill.diagnostics import pages, qualify
from pagemill.diagnostics.trials import Endurance, Start
from pagemill.engine.options import EngineOptions
from pagemill.engine.selection import open_engine
from pagemill.engine.types import Device
from pagemill.ocr.pipeline import read_page
from pagemill.processes.targets import ENDURANCE_TRIAL
from pagemill.profiles import PROFILES
from pagemill.results import Line
from pagemill.settings import Settings

LINE = Line("The survey party", 1, ((130, 160), (400, 160), (400, 200), (130, 200)))
PAGES = ("letter", "columns", "ledger")


@pytest.mark.slow
def test_the_real_models_on_the_processor_pass_all_but_a_strict_placement(make_system):
    system = make_system(provider="faulty")
    system.cli("qualify", "--strict", "--starts", 1, "--runs", 1, "--cycles", 2, code=1)
    report = json.loads((system.folder / "qualify.json").read_bytes())
    passed = {check["name"]: check["passed"] for check in report["checks"]}
    assert (passed["text"], passed["boxes"], passed["growth"], passed["placement"]) == (
        True,
        True,
        True,
        False,
    )
    assert report["endurance"]["operators"]["CPUExecutionProvider"]["Conv"] > 50
    assert len(report["graph_sha256"]) == 2


@pytest.fixture
def failures(monkeypatch, tmp_path, model_dir):
    """The checks that a device fails, given its trials, against a processor that needs 1 s for a page."""

    def judge(line=LINE, seconds=([0.1],) * 3, late=0, on_cpu=None, growth=0, strict=False):
        def trial(target, settings, count):
            if target == ENDURANCE_TRIAL:
                return Endurance(
                    {"Gpu": {"Conv": 9}, "CPUExecutionProvider": on_cpu or {}}, ["Shape"], [0, growth]
                )
            read, times = (LINE, [[1]] * 3) if settings.provider == "cpu" else (line, seconds)
            device = Device(settings.provider, 0, "Card", "card", True)
            readings = {page: [(read if page == "ledger" else LINE,)] for page in PAGES}
            return Start(
                device, (), qualify.time.time() + late, readings, dict(zip(PAGES, times, strict=True))
            )

        monkeypatch.setattr(qualify, "_trial", trial)
        settings = Settings(provider="cuda", model_dir=model_dir)
        report = qualify.qualify(settings, qualify.Plan(1, 1, 1, strict), tmp_path / "r.json", print)
        failed = [check.name for check in report.checks if not check.passed]
        assert report.passed == (not failed)
        return failed

    return judge


@pytest.mark.parametrize(
    ("trials", "expected"),
    [
        ({}, []),
        ({"line": replace(LINE, quad=((130, 160), (409, 160), (409, 200), (130, 200)))}, ["boxes"]),
        ({"seconds": [[0.1], [0.9], [0.9]]}, ["fast_pages"]),
        ({"seconds": [[0.5], [0.5], [2]]}, ["speed_up"]),
        ({"seconds": [[0.1, 0.1, 3.5], [0.1], [0.1]]}, ["slowest_runs"]),
        ({"on_cpu": {"Shape": 1}}, []),
        ({"on_cpu": {"Shape": 1}, "strict": True}, ["placement"]),
        ({"on_cpu": {"Conv": 1}}, ["placement"]),
        ({"late": 31}, ["first_result"]),
        ({"growth": 129}, ["growth"]),
    ],
)
def test_each_limit_fails_a_device_on_its_own(failures, trials, expected):
    assert failures(**trials) == expected


def test_a_misread_line_fails_and_is_drawn(failures, tmp_path):
    assert failures(line=replace(LINE, text="The survey partv")) == ["text"]
    (picture,) = tmp_path.glob("*.png")
    assert picture.name == "r.ledger.png"
    with Image.open(picture) as drawn:
        assert drawn.getpixel((130, 180)) == (255, 0, 0)


def test_speed_is_compared_with_the_processor_as_it_runs_and_text_with_single_precision(
    monkeypatch, tmp_path, model_dir
):
    def trial(target, settings, count):
        if target == ENDURANCE_TRIAL:
            return Endurance({}, [], [0])
        line, seconds, precision = {
            ("cuda", "auto"): (LINE, 1, "fp16"),
            ("cpu", "auto"): (replace(LINE, text="rounded"), 1, "int8"),
            ("cpu", "fp32"): (LINE, 2, "fp32"),
        }[settings.provider, settings.precision]
        device = Device(settings.provider, 0, "Card", "card", True)
        readings, times = {page: [(line,)] for page in PAGES}, {page: [seconds] for page in PAGES}
        return Start(device, (), qualify.time.time(), readings, times, precision)

    monkeypatch.setattr(qualify, "_trial", trial)
    settings = Settings(provider="cuda", model_dir=model_dir)
    report = qualify.qualify(settings, qualify.Plan(1, 1, 1, False), tmp_path / "r.json", print)
    assert [check.name for check in report.checks if not check.passed] == ["speed_up", "fast_pages"]
    assert report.precision == "fp16"


def test_a_report_that_cannot_be_written_is_refused_before_any_trial(make_system):
    assert "Cannot write the report" in make_system().cli("qualify", "--report", "no/r.json", code=2).stderr


@pytest.mark.slow
def test_the_reference_reads_the_prose_as_it_was_drawn(model_dir):
    """Otherwise a device could fail for reading it rightly."""
    options = EngineOptions("cpu", model_dir=model_dir, threads=1, precision="fp32")
    engine = open_engine(PROFILES["standard"], options)
    for name, repeats in ("letter", 2), ("columns", 3):
        text = read_page(pages.built_in()[name], engine, engine.profile).text
        assert text.replace("-\n", "-").split() == (repeats * pages._PROSE).split()
