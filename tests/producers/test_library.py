"""What `import pagemill` offers, and what it costs."""

import subprocess
import sys

import pytest

import pagemill
from pagemill.errors import DocumentError, UsageError
from tests.support.system import ROOT, write_scan

NATIVE = {"onnxruntime", "cv2", "pypdfium2"}


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import pagemill", {"pydantic", "httpx2", *NATIVE}),
        ("from pagemill import Client; Client()", {"numpy", "sqlalchemy", "celery", *NATIVE}),
        ("import pagemill.api.server", NATIVE),
    ],
)
def test_what_an_import_loads(statement, unwanted):
    loaded = subprocess.check_output([sys.executable, "-c", f"{statement}; import sys; print(*sys.modules)"])
    assert not unwanted & set(loaded.decode().split())


def test_reading_one_file_in_process(tmp_path, model_dir, monkeypatch):
    values = {
        "MODEL_DIR": model_dir,
        "CACHE_DIR": ROOT / ".cache" / "derived",
        "PROFILE": "fast",
        "HOME": tmp_path / "h",
    }
    for name, value in values.items():
        monkeypatch.setenv(f"PAGEMILL_{name}", str(value))
    scan = write_scan(tmp_path / "a.tif", "First page", "Second page", "Third page")
    pages = pagemill.read(scan, pages="2-", provider="cpu")
    assert [(page.number, page.text) for page in pages] == [(2, "Second page"), (3, "Third page")]
    assert pages[0].engine.provider == "cpu" and not (tmp_path / "h").exists()

    with pytest.raises(UsageError, match="structure"):
        pagemill.read(scan, structure="cells")

    (tmp_path / "b.pdf").write_text("not a scan")
    with pytest.raises(DocumentError, match=r"b\.pdf"):
        pagemill.read(tmp_path / "b.pdf")
    with pytest.raises(UsageError, match="its last is 3"):
        pagemill.read(scan, pages="9")
