"""Kombu's filesystem transport, with messages that appear whole and are taken once.

The stock one writes in place, so a reader can take a message that is still empty.
"""

import os
import time
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.exceptions import ChannelError
from kombu.transport import filesystem
from kombu.utils.json import dumps, loads

_STALE_SECONDS = 60


class Channel(filesystem.Channel):  # type: ignore[misc]
    def _put(self, queue: str, payload: Any, **options: Any) -> None:
        priority = self._get_message_priority(payload, reverse=False)
        name = f"{priority}_{time.time_ns()}_{uuid.uuid4().hex[:8]}"
        draft = Path(self.data_folder_out, f"{name}.draft")
        try:
            draft.write_text(dumps(payload), "utf-8")
            draft.rename(draft.with_name(f"{name}.{queue}.msg"))
        except OSError as error:
            raise ChannelError(f"cannot write to {draft.parent}: {error.strerror}") from error

    def _get(self, queue: str) -> Any:
        ending = f"{queue}.msg"
        for name in sorted(n for n in os.listdir(self.data_folder_in) if n.partition(".")[2] == ending):
            path = Path(self.data_folder_in, name)
            try:
                text = path.read_bytes()
                # Of several readers, only one succeeds here.
                path.unlink()
            except OSError:
                continue
            return loads(text)
        raise Empty


class Transport(filesystem.Transport):  # type: ignore[misc]
    Channel = Channel


def drop_stale(folder: Path) -> None:
    """Nothing expires in a folder, so the events for a dashboard that was killed would pile up."""
    for path in folder.iterdir():
        with suppress(OSError):
            if path.is_file() and path.stat().st_mtime < time.time() - _STALE_SECONDS:
                path.unlink()
