"""Where ONNX Runtime really ran each operator, by its own profile."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

CPU = "CPUExecutionProvider"


class Recorder:
    def __init__(self, folder: Path) -> None:
        self.sessions: list[Any] = []
        self._folder = folder

    def prepare(self, options: Any) -> None:
        options.enable_profiling = True
        options.profile_file_prefix = str(self._folder / str(len(self.sessions)))

    def operators(self) -> dict[str, dict[str, int]]:
        """End the recording, and count the nodes that have run, by execution provider and type."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        while self.sessions:
            events = json.loads(Path(self.sessions.pop().end_profiling()).read_bytes())
            nodes = {event["name"]: event["args"] for event in events if event["cat"] == "Node"}
            for node in nodes.values():
                if "provider" in node:
                    counts[node["provider"]][node["op_name"]] += 1
        return {provider: dict(sorted(types.items())) for provider, types in counts.items()}


active: ContextVar[Recorder | None] = ContextVar("recorder", default=None)


@contextmanager
def recording() -> Iterator[Recorder]:
    """Profile every session that is created meanwhile."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        recorder = Recorder(Path(folder))
        token = active.set(recorder)
        try:
            yield recorder
        finally:
            active.reset(token)
