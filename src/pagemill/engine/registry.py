"""Where the pinned models are, and whether they are the right bytes."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path

from pagemill.engine.options import EngineOptions
from pagemill.engine.types import EngineError, TraceEntry
from pagemill.profiles import HEAD_BASE, STRUCTURE_MODELS, ModelSpec, PinnedFile, Profile, Structure

FileState = Literal["ok", "missing", "damaged"]


def cache_folder(configured: Path | None) -> Path:
    return configured or user_cache_path("pagemill", appauthor=False)


def model_folder(configured: Path | None) -> Path:
    """The configured folder, else ./models/weights if it exists, else one in the user's cache."""
    if configured is not None:
        return configured.absolute()
    local = Path("models", "weights")
    return local.absolute() if local.is_dir() else cache_folder(None) / "models"


def file_state(folder: Path, model: ModelSpec, file: PinnedFile) -> FileState:
    path = folder / model.name / file.name
    try:
        with path.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
    except (FileNotFoundError, NotADirectoryError):
        return "missing"
    except OSError as error:
        raise _unreadable(path, error) from error
    return "ok" if digest == file.sha256 else "damaged"


def read_verified(folder: Path, model: ModelSpec, file: PinnedFile) -> bytes:
    """The file's bytes, hashed after reading so that what was checked is what is used."""
    path = folder / model.name / file.name
    try:
        content = path.read_bytes()
    except OSError as error:
        raise _unreadable(path, error) from error
    if hashlib.sha256(content).hexdigest() != file.sha256:
        raise _damaged([path], folder, _flag_for(model))
    return content


def ensure_models(profile: Profile, folder: Path, *, offline: bool) -> None:
    """Verify the profile's files and download those that are missing. A damaged one is an error."""
    _ensure(profile.models, folder, offline, f" --profile {profile.name}")


def ensure_structure_models(models: Sequence[ModelSpec], folder: Path, *, offline: bool) -> None:
    """The same for models that are not the profile's."""
    if models:
        _ensure(models, folder, offline, _flag_for(models[-1]))


def _ensure(models: Iterable[ModelSpec], folder: Path, offline: bool, flag: str) -> None:
    states = _states(models, folder)
    if damaged := [folder / m.name / f.name for (m, f), state in states.items() if state == "damaged"]:
        raise _damaged(damaged, folder, flag)
    _fetch([pin for pin, state in states.items() if state == "missing"], folder, offline, flag)


def require_models(profile: Profile, options: EngineOptions, structure: Structure = "geometry") -> None:
    """`ensure_models` ahead of a selection, with the trace that its errors are to have."""
    folder = model_folder(options.model_dir)
    try:
        ensure_models(profile, folder, offline=options.offline)
        ensure_structure_models(STRUCTURE_MODELS[structure], folder, offline=options.offline)
    except EngineError as error:
        entry = TraceEntry(options.provider, None, "fatal", error.reason, "no device was tried")
        raise EngineError(error.reason, error.detail, [entry]) from None


def pull_models(profile: Profile, folder: Path, *, offline: bool, structure: Structure = "geometry") -> None:
    """Download the missing files of a profile and a tier, and replace their damaged ones."""
    states = _states(profile.models_with(structure), folder)
    _fetch([pin for pin, state in states.items() if state != "ok"], folder, offline)


def _flag_for(model: ModelSpec) -> str:
    """What `models pull` needs to be told to fetch a structure model, or the model that heads read."""
    if model.graph == HEAD_BASE.graph:
        return " --profile standard"
    return next((f" --structure {name}" for name, models in STRUCTURE_MODELS.items() if model in models), "")


def _states(models: Iterable[ModelSpec], folder: Path) -> dict[tuple[ModelSpec, PinnedFile], FileState]:
    return {(m, f): file_state(folder, m, f) for m in models for f in m.files}


def _fetch(wanted: list[tuple[ModelSpec, PinnedFile]], folder: Path, offline: bool, flag: str = "") -> None:
    if not wanted:
        return
    # Its libraries are slow to import, and most starts have nothing to fetch.
    from pagemill.engine.download import DownloadError, download

    def needed(model: ModelSpec, file: PinnedFile) -> bool:
        return file_state(folder, model, file) != "ok"

    try:
        if offline:
            raise DownloadError(f"downloads are off here; `pagemill models pull{flag}` fetches models")
        download(wanted, folder, needed)
    except (DownloadError, OSError) as error:
        files = "".join(
            f"\n  {Path(m.name, f.name)}  from https://huggingface.co/{m.repository}/resolve/{m.revision}/{f.name}"
            for m, f in wanted
            if needed(m, f)
        )
        raise EngineError(
            error.reason if isinstance(error, DownloadError) else "models_unavailable",
            f"cannot fetch the models: {error}. Put these files in {folder}, "
            f"set PAGEMILL_MODEL_DIR to a folder that has them, or set HF_ENDPOINT to a mirror:{files}",
        ) from error


def _damaged(paths: list[Path], folder: Path, flag: str) -> EngineError:
    return EngineError(
        "artifact_hash_mismatch",
        f"the SHA-256 of {' and '.join(map(str, paths))} is not the pinned one. "
        f'Run `pagemill models pull{flag} --models "{folder}"` to download it again.',
    )


def _unreadable(path: Path, error: OSError) -> EngineError:
    return EngineError("models_unavailable", f"cannot read {path}: {error.strerror}. Check its permissions.")
