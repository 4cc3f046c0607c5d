import threading

import pytest

from pagemill.coordinator.watcher import Watcher
from pagemill.settings.ingest import IngestEntry
from tests.storage.test_s3 import remote, server, top
from tests.volumes import made
from tests.volumes.made import png, problems, zipped

__all__ = ["remote", "server", "top"]


@pytest.mark.slow
def test_volumes_in_a_watched_bucket(server, top, remote, local, tmp_path):
    files = {"book/p10.png": png("10"), "book/p9.png": png("9"), "book/notes.txt": b"notes"}
    files["z.zip"] = zipped(tmp_path / "z.zip", {"10.png": png("z10"), "9.png": png("z9")}).read_bytes()
    for name, content in files.items():
        server.put(f"{top}/in/{name}", content)
    places = {"source": f"{top}/in", "output": f"{top}/out", "move_to": f"{top}/done"}
    entry = IngestEntry(**places, volumes=True, formats=("txt", "pdf"), poll_seconds=1e-6, settle_seconds=0)
    store = local[0]
    watcher = Watcher(remote, store, entry, threading.Event())
    watcher.step()
    made.inspect(store, remote)
    made.finish(store, remote)
    watcher.step()
    assert server.get(f"{top}/out/book.txt") == b"p9.png\n\fp10.png\n"
    assert server.get(f"{top}/out/z.txt") == b"9.png\n\f10.png\n"
    assert (server.names(f"{top}/in"), sorted(server.names(f"{top}/done"))) == ([], sorted(files))
    assert problems(f"{top}/out", remote) == []
