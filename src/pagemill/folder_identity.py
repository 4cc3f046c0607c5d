"""Tell a folder that is yet to be made from one whose disk is away."""

import os
import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class FolderIdentity:
    """A folder that existed when work was accepted, and its inode number as `host` saw it."""

    folder: str
    inode: int
    host: str

    @classmethod
    def of(cls, folder: str) -> Self:
        """The folder itself, or the nearest above it that exists."""
        nearest = next(path for path in (Path(folder), *Path(folder).parents) if path.exists())
        return cls(str(nearest), nearest.stat().st_ino, platform.node())

    @classmethod
    def of_disk(cls, folder: str) -> Self:
        """The folder's mount point."""
        return cls.of(str(next(p for p in (Path(folder), *Path(folder).parents) if os.path.ismount(p))))

    def is_present(self) -> bool:
        """Another host may number a share's files differently, so there it is enough that it exists."""
        try:
            inode = os.stat(self.folder).st_ino
        except FileNotFoundError:
            return False
        return inode == self.inode or self.host != platform.node()
