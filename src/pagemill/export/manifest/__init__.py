"""An output folder's record of its inputs and outputs."""

from pagemill.export.manifest.base import Manifest
from pagemill.export.manifest.bucket import BucketManifest
from pagemill.export.manifest.folder import FolderManifest
from pagemill.settings import Settings
from pagemill.storage.locations import is_url


def open_manifest(folder: str, settings: Settings) -> Manifest:
    """`folder` is a resolved location. Nothing is read or created yet."""
    return BucketManifest(folder, settings) if is_url(folder) else FolderManifest(folder)
