import json
import logging

import pytest

from pagemill import logs
from pagemill.cli.printing import say, show

log = logging.getLogger("pagemill.test")


@pytest.fixture(autouse=True)
def _restore_logging():
    handlers, level = logging.root.handlers[:], logging.getLogger("pagemill").level
    yield
    logs.configure(level, "text")
    logging.captureWarnings(False)
    logging.root.handlers[:] = handlers


def test_a_json_record_is_one_line_whatever_it_quotes(capsys):
    logs.configure("INFO", "json")
    name = 'a\n"b"\x1b\udcff'
    log.info("Page of %s", name, extra={"job": "j", "page": 7, "device": "d", "text": "not an id"})
    (line,) = capsys.readouterr().err.splitlines()
    entry = json.loads(line)
    assert entry.keys() == {"time", "level", "logger", "pid", "message", "job", "page", "device"}
    assert (entry["message"], entry["page"]) == (f"Page of {name}", 7)
    assert logs.current() == (logging.INFO, "json")


@pytest.mark.parametrize("log_format", ["text", "json"])
@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2@host/0",
        "postgresql://me:a@hunter2@host/db",
        "https://host/x?a=1&X-Amz-Signature=hunter2",
    ],
)
def test_secrets_in_urls_are_masked(capsys, log_format, url):
    logs.configure("INFO", log_format)
    logging.getLogger("library").error("Cannot reach %s", url, exc_info=OSError(url))
    text = capsys.readouterr().err
    assert "hunter2" not in text and text.count("***") == 2 and "host" in text


FORGED = "12:00:00 ERROR forged"


@pytest.mark.parametrize("line_break", ["\n", "\r", "\x85", "\u2028"])
def test_a_file_name_starts_no_line_of_its_own(capsys, line_break):
    name = f"a{line_break}{FORGED}"
    logs.configure("INFO", "text")
    log.info("Page of %s", name)
    say(name)
    show(name)
    assert [len(text.splitlines()) for text in capsys.readouterr()] == [1, 2]
    log.error("Failed", exc_info=OSError(name))
    assert all(line.startswith("  ") for line in capsys.readouterr().err.splitlines()[1:])


def test_an_error_that_names_a_file_is_one_line(make_system):
    assert len(make_system().cli("submit", f"a\n{FORGED}", "-o", "out", code=2).stderr.splitlines()) == 1
