import json
import logging

import pytest

from pagemill import logs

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
