"""Files on disks and in S3. A location is a text: an absolute path, or a URL like s3://bucket/key.

Trouble with the storage itself always comes out as OSError.
"""

from pagemill.storage.checks import check_output, check_source
from pagemill.storage.confinement import NotAllowedError, confine, upload_folder
from pagemill.storage.files import exists, open_write, read_chunks, remove_tree, sha256_of
from pagemill.storage.locations import is_url, join

__all__ = [
    "NotAllowedError",
    "check_output",
    "check_source",
    "confine",
    "exists",
    "is_url",
    "join",
    "open_write",
    "read_chunks",
    "remove_tree",
    "sha256_of",
    "upload_folder",
]
