"""A watch outlives its jobs, so it remembers which disks its folders were on."""

import errno
import os
from contextlib import suppress

from pagemill.db import watches
from pagemill.db.database import Store
from pagemill.db.watches import WatchLease
from pagemill.folder_identity import FolderIdentity
from pagemill.request import MANIFEST_NAME
from pagemill.storage.locations import is_url, resolve


def output_identity(store: Store, held: WatchLease, output: str | None) -> FolderIdentity | None:
    """For the watch's next job."""
    if output is None or is_url(output):
        return None
    current = FolderIdentity.of(resolve(output))
    trusted = os.path.exists(os.path.join(output, MANIFEST_NAME))
    return watches.identity(store, held, output, current, trusted=trusted)


def check_disk(store: Store, held: WatchLease, move_to: str | None) -> None:
    """Raises OSError if the disk of `move_to` is away. The folder itself may be cleared or removed."""
    if move_to is None or is_url(move_to):
        return
    has_files = False
    with suppress(FileNotFoundError), os.scandir(move_to) as entries:
        has_files = any(entries)
    current = FolderIdentity.of_disk(resolve(move_to))
    known = watches.identity(store, held, f"move_to {move_to}", current, trusted=has_files)
    if known.host == current.host and not os.path.ismount(known.folder):
        raise OSError(
            errno.ENODEV,
            f"the disk at {known.folder} is not mounted. If it is gone for good, put a file into {move_to}",
        )
