"""Settings: flags first, then PAGEMILL_* variables, then pagemill.toml."""

import codecs
import difflib
import os
import tomllib
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from pagemill import logs
from pagemill.errors import UsageError, describe_invalid
from pagemill.profiles import DEFAULT_PROFILE, ProfileName
from pagemill.settings.fields import Folder, Seconds
from pagemill.settings.operators import OperatorSettings
from pagemill.settings.producers import ProducerSettings
from pagemill.settings.storage import StorageSettings, anchor_paths

CONFIG_NAME = "pagemill.toml"

_FOLDERS = ("home", "model_dir", "cache_dir")


class Settings(ProducerSettings, StorageSettings, OperatorSettings, BaseSettings):
    """Every setting; docs/configuration.md explains them."""

    model_config = SettingsConfigDict(env_prefix="PAGEMILL_", env_ignore_empty=True, frozen=True)

    home: Folder = Field(default_factory=lambda: platformdirs.user_state_path("pagemill", appauthor=False))
    model_dir: Folder | None = None
    cache_dir: Folder | None = None
    offline: bool = False
    broker_url: SecretStr | None = None
    database_url: SecretStr | None = None
    database_pooler: bool = False

    provider: str = "auto"
    device: int | None = Field(default=None, ge=0)
    profile: ProfileName = DEFAULT_PROFILE
    lanes: int | None = Field(default=None, ge=1, le=256)
    clerks: int | None = Field(default=None, ge=1, le=64)
    vram_mb: int | None = Field(default=None, ge=256)

    lease_seconds: Seconds = 15
    drain_seconds: Seconds = 20
    page_timeout_seconds: Seconds = 120
    device_timeout_seconds: Seconds = 60
    lane_memory_mb: int = Field(default=8192, ge=128)
    source_patience_seconds: Seconds = 60
    storage_patience_seconds: Seconds = 900
    quarantine_seconds: Seconds = 30
    search_index: bool = True
    low_impact: bool = False
    retention_days: Seconds | None = None


def load_settings(**flags: Any) -> Settings:
    """Merge the three sources. A flag that is None was not given."""
    given = {name: value for name, value in flags.items() if value is not None}
    environment = EnvSettingsSource(Settings)()
    path = _config_path()
    from_file = _read_config(path) if path else {}
    try:
        settings = Settings(**(from_file | environment | given))
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        origin = (
            "a flag or argument"
            if name in given
            else f"PAGEMILL_{name.upper()}"
            if name in environment
            else path
        )
        raise UsageError(f"Bad setting in {origin}: {describe_invalid(error)}") from None
    logs.use_format(settings.log_format)
    return settings


def _config_path() -> Path | None:
    if named := os.environ.get("PAGEMILL_CONFIG"):
        return Path(named).expanduser()
    return Path(CONFIG_NAME) if Path(CONFIG_NAME).is_file() else None


def _read_config(path: Path) -> dict[str, Any]:
    try:
        raw = path.read_bytes()
        # Notepad and PowerShell write byte order marks and UTF-16.
        wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        table = tomllib.loads(raw.decode("utf-16" if wide else "utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = " Put Windows paths in single quotes." if b"\\" in raw else ""
        raise UsageError(f"{path} is not valid TOML: {error}.{hint}") from None

    values = {key.lower().replace("-", "_").removeprefix("pagemill_"): value for key, value in table.items()}
    for name in values.keys() - Settings.model_fields.keys():
        close = difflib.get_close_matches(name, Settings.model_fields, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise UsageError(f"{path} has an unknown setting {name!r}.{hint}")
    for name in _FOLDERS:
        if isinstance(values.get(name), str):
            values[name] = path.parent / Path(values[name]).expanduser()
    anchor_paths(values, path.parent)
    return values
