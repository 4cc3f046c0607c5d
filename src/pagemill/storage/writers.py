"""Whether some program has a file open for writing, as far as this host can tell."""

import os
import stat
import sys
from contextlib import suppress
from functools import cached_property

_SHARING_VIOLATION = 32


class OpenForWriting:
    """Ask with `in`. Linux is looked at once, when the first question comes; macOS has no answer."""

    def __contains__(self, location: str) -> bool:
        if sys.platform == "win32":
            import _winapi

            share_reading_only = 1
            try:
                handle = _winapi.CreateFile(
                    location, _winapi.GENERIC_READ, share_reading_only, 0, _winapi.OPEN_EXISTING, 0, 0
                )
            except OSError as error:
                return error.winerror == _SHARING_VIOLATION
            _winapi.CloseHandle(handle)
            return False
        # Resolving takes a look-up for each folder above, so it is left to the few files that may match.
        may_match = os.path.basename(location) in self._file_names or os.path.islink(location)
        return may_match and os.path.realpath(location) in self._paths

    @cached_property
    def _file_names(self) -> set[str]:
        return set(map(os.path.basename, self._paths))

    @cached_property
    def _paths(self) -> set[str]:
        paths = set()
        for process in filter(str.isdecimal, _names("/proc")):
            for number in _names(f"/proc/{process}/fd"):
                link = f"/proc/{process}/fd/{number}"
                # The link's own mode tells how the file was opened, without a visit to a share that may hang.
                with suppress(OSError):
                    if os.lstat(link).st_mode & stat.S_IWUSR:
                        paths.add(os.readlink(link))
        return paths


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
