"""Settings: flags first, then PAGEMILL_* variables, then pagemill.toml."""

import codecs
import difflib
import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import EnvSettingsSource

from pagemill import logs
from pagemill.errors import UsageError, describe_invalid
from pagemill.settings.model import Settings

CONFIG_NAME = "pagemill.toml"

_FOLDERS = ("home", "model_dir", "cache_dir")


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
    _resolve_paths(values, path.parent)
    return values


def _resolve_paths(values: dict[str, Any], folder: Path) -> None:
    """Take the relative paths in a configuration file from that file's folder."""

    def resolved(value: object) -> object:
        if isinstance(value, list):
            return [resolved(item) for item in value]
        if not isinstance(value, str) or not value or "://" in value:
            return value
        return str(folder / os.path.expanduser(value))

    if isinstance(roots := values.get("allowed_roots"), str):
        values["allowed_roots"] = [root.strip() for root in roots.split(",") if root.strip()]
    entries = values["ingest"] if isinstance(values.get("ingest"), list) else []
    tables = [(entry, ("source", "output", "move_to")) for entry in entries if isinstance(entry, dict)]
    for table, names in [(values, ("storage_url", "allowed_roots", "source_cache_dir")), *tables]:
        table.update({name: resolved(table[name]) for name in names if name in table})
