"""Record a release, in a checkout of its commit: `python -m tests.compatibility.record`.

First list the public Python names in `released/COMMIT/python_names.txt`. This adds `promises.txt` and, in
`home.tar.xz`, a home with one finished job and that job's outputs. The folder is then never changed.
"""

import subprocess
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from tests.compatibility.declared import declared
from tests.compatibility.observed import FORMATS, archive, observed
from tests.support import weights
from tests.support.servers import RedisServer

RELEASED = Path(__file__).parent / "released"


def python_names(release):
    return (release / "python_names.txt").read_text().split()


def main():
    commit = subprocess.check_output(["git", "rev-parse", "--short=7", "HEAD"], text=True).strip()
    release, models = RELEASED / commit, weights.supply()
    with tempfile.TemporaryDirectory(prefix="archive-") as scratch, closing(RedisServer()) as redis_server:
        promises = declared(python_names(release)) | observed(Path(scratch, "live"), models, redis_server)
        (release / "promises.txt").write_text("".join(f"{line}\n" for line in sorted(promises)))
        with closing(archive(Path(scratch, "stored"), models)) as system:
            system.cli("run", "in", "-o", "out", "-f", FORMATS, code=1)
            system.cli("search", "pier")
        with tarfile.open(release / "home.tar.xz", "w:xz") as tar:
            for path in (*system.folder.glob("home/pagemill.db*"), system.out):
                tar.add(path, path.relative_to(system.folder))


if __name__ == "__main__":
    main()
