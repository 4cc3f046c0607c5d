"""Settings, and where they come from."""

from pagemill.settings.loading import load_settings
from pagemill.settings.model import Settings

__all__ = ["Settings", "load_settings"]
