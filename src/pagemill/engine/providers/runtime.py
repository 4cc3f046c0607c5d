"""What the providers built on ONNX Runtime share."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from typing import Any

from pagemill.engine.providers import placement
from pagemill.engine.types import EngineError

# They all unpack into the one folder `onnxruntime`, so only one may be installed.
_PACKAGES = ("onnxruntime", "onnxruntime-gpu", "onnxruntime-directml", "onnxruntime-openvino")
_ERRORS_ONLY = 3


def onnxruntime() -> Any:
    """The module, imported late so that a broken install is a typed error."""
    # Left on, the library reports its use to its maker. It reads the switch as it loads.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime

        # Removing one of two clashing packages leaves an empty folder, in which this fails.
        onnxruntime.set_default_logger_severity(_ERRORS_ONLY)
        # Windows builds report through the system's event tracing, which the variable does not stop.
        onnxruntime.disable_telemetry_events()
    except (ImportError, AttributeError, OSError) as error:
        raise EngineError(
            "package_corrupt",
            f"onnxruntime cannot be imported ({error}). Uninstall every onnxruntime package and install one.",
        ) from error
    return onnxruntime


def installed_packages() -> dict[str, str]:
    return {name: version for name in _PACKAGES if (version := package_version(name))}


def clash() -> str | None:
    """What to do about packages that overwrite each other. In separate folders, the first just wins."""
    by_folder: dict[str, list[str]] = {}
    for name in installed_packages():
        by_folder.setdefault(str(metadata.distribution(name).locate_file("")), []).append(name)
    for names in by_folder.values():
        if len(names) > 1:
            return (
                f"{' and '.join(names)} overwrite each other's files. Uninstall them all, then install one."
            )
    return None


def package_version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def require_build(execution_provider: str, package: str, how_to_install: str) -> None:
    """Refuse unless the imported build of ONNX Runtime has this execution provider."""
    if execution_provider in onnxruntime().get_available_providers():
        return
    if package in installed_packages():
        advice = clash() or "Another onnxruntime is earlier on the import path; remove it."
        raise EngineError("package_corrupt", f"{package} is installed but not the build in use. {advice}")
    raise EngineError("adapter_unavailable", f"{package} is not installed. {how_to_install}")


def session_options(threads: int = 1) -> Any:
    options = onnxruntime().SessionOptions()
    options.intra_op_num_threads = threads
    options.execution_mode = onnxruntime().ExecutionMode.ORT_SEQUENTIAL
    options.log_severity_level = _ERRORS_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def create(graph: bytes, options: Any, name: str, settings: dict[str, str] | None = None) -> Any:
    """A session that runs on the named execution provider or not at all.

    Without `settings`, the provider must have been added to `options`.
    """
    providers = None if settings is None else [(name, settings)]
    if recorder := placement.active.get():
        recorder.prepare(options)
    # Left alone, the runtime moves to the CPU with only a printed line, both here and inside run().
    session = onnxruntime().InferenceSession(graph, options, providers=providers, enable_fallback=0)
    session.disable_fallback()
    if session.get_providers()[0] != name:
        raise EngineError(
            "unrecoverable_load_failed",
            f"ONNX Runtime did not load {name}; its messages above say why. Run `pagemill doctor`.",
        )
    if recorder:
        recorder.sessions.append(session)
    return session


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set variables that native code reads once, without leaving them to later candidates."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
