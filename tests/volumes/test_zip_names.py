"""The names in ZIP files that do not say how they are encoded."""

import io
import zipfile

import pytest

from pagemill.storage.archives import Archive


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"], ids=["macOS", "Windows"])
def test_an_unflagged_name(encoding):
    name, file = "Müller/Seite 1.tif".encode(encoding), io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("x" * len(name), b"scan")
    read = Archive(io.BytesIO(file.getvalue().replace(b"x" * len(name), name)))
    assert list(read.read("Müller/Seite 1.tif")) == [b"scan"]
