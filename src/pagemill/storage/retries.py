"""How long to wait for a source that cannot be read, or for storage that refuses."""

import errno
import os

from pagemill.settings import Settings
from pagemill.storage.locations import split_archive
from pagemill.storage.s3 import MissingObjectError, S3RefusedError


def patience(location: str | os.PathLike[str], error: OSError, settings: Settings) -> float:
    """Seconds to keep trying: short if this one file is the trouble, long if its storage is."""
    about_the_file = (errno.ENOENT, errno.EACCES, errno.EPERM, errno.EBUSY)
    if error.errno in (errno.EISDIR, errno.ENAMETOOLONG):
        return 0
    if isinstance(error, S3RefusedError):
        return _refusal_patience(error, settings)
    if isinstance(error, MissingObjectError):
        return settings.source_patience_seconds
    if error.errno in about_the_file and os.path.isdir(
        os.path.dirname(split_archive(os.fspath(location))[0])
    ):
        return settings.source_patience_seconds
    return settings.storage_patience_seconds


def is_final_refusal(error: Exception, blocked_seconds: float, settings: Settings) -> bool:
    """Whether to give up on an output, which is otherwise waited for without limit."""
    return isinstance(error, S3RefusedError) and blocked_seconds >= _refusal_patience(error, settings)


def _refusal_patience(error: S3RefusedError, settings: Settings) -> float:
    # New rights, keys and buckets take a moment to reach every server. An invalid request stays invalid.
    return 0 if error.errno == errno.EINVAL else settings.source_patience_seconds


def retry_delay(blocked_seconds: float) -> float:
    return min(1 + blocked_seconds / 4, 30)
