"""What the providers built on ONNX Runtime share."""

from typing import Any

import onnxruntime

from pagemill.engine.types import EngineError


def session_options(threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.execution_mode = onnxruntime.ExecutionMode.ORT_SEQUENTIAL
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def create(graph: bytes, options: Any, name: str, settings: dict[str, str] | None = None) -> Any:
    """A session that runs on the named execution provider or not at all.

    Without `settings`, the provider must have been added to `options`.
    """
    providers = None if settings is None else [(name, settings)]
    # Left alone, the runtime moves to the CPU with only a printed line, both here and inside run().
    session = onnxruntime.InferenceSession(graph, options, providers=providers, enable_fallback=0)
    session.disable_fallback()
    if session.get_providers()[0] != name:
        raise EngineError(
            "unrecoverable_load_failed",
            f"ONNX Runtime did not load {name}; its messages above say why. Run `pagemill doctor`.",
        )
    return session
