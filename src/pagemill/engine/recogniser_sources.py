"""What `models add` takes: an exported file, or a PP-OCR recogniser from a folder or the hub."""

import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import yaml

from pagemill.engine import recogniser_file, self_test
from pagemill.engine.download import DownloadError, download_file, download_unpinned
from pagemill.engine.graphs import as_published, derive
from pagemill.engine.providers import runtime
from pagemill.engine.published_recognisers import PUBLISHED_RECOGNISERS
from pagemill.engine.recogniser_file import MAX_BYTES, Network, RecogniserFileError
from pagemill.engine.shapes import LINE_HEIGHT, PIXELS_PER_STEP
from pagemill.engine.types import EngineError
from pagemill.errors import UsageError
from pagemill.profiles import ModelSpec

_GRAPH, _CONFIG = "inference.onnx", "inference.yml"
_REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w.-]+))?", re.ASCII)


def recogniser_from(source: str, *, offline: bool) -> bytes:
    """The content to store. A file or folder of that name comes before the hub."""
    path = Path(source).expanduser()
    try:
        if path.is_dir():
            return _from_folder(path, {"source": path.resolve().name})
        if path.is_file():
            return _from_file(path)
        with tempfile.TemporaryDirectory() as folder:
            return _from_folder(Path(folder), _download(source, Path(folder), offline))
    except RecogniserFileError as error:
        raise UsageError(f"{source} cannot be added: {error}") from None
    except DownloadError as error:
        advice = f"Put its {_GRAPH} and {_CONFIG} into a folder, and add that."
        raise EngineError(error.reason, f"cannot fetch {source}: {error}. {advice}") from None
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename or source}: {error.strerror}.") from None


def _from_file(path: Path) -> bytes:
    if path.suffix.lower() == ".onnx":
        raise RecogniserFileError("name the folder that holds it and its alphabet.")
    content = _read(path)
    if isinstance(recogniser := recogniser_file.load(content), Network):
        _published_outputs(recogniser.graph, recogniser.alphabet)
    return content


def _download(source: str, folder: Path, offline: bool) -> dict[str, Any]:
    pinned, repository = _pinned(source), _REPOSITORY.fullmatch(source)
    if pinned is None and repository is None:
        raise UsageError(
            f"{source} is no file or folder, no hub repository such as OWNER/NAME, and none of: "
            f"{', '.join(PUBLISHED_RECOGNISERS)}."
        )
    if offline:
        raise DownloadError("downloads are off here")
    if pinned:
        for file in pinned.files:
            download_file(pinned.repository, pinned.revision, file, folder)
        return {"source": pinned.repository, "revision": pinned.revision}
    assert repository is not None
    for name in (_CONFIG, _GRAPH):
        download_unpinned(repository[1], repository[2] or "main", name, folder)
    return {"source": repository[1], "revision": repository[2] or "main"}


def _pinned(source: str) -> ModelSpec | None:
    known = PUBLISHED_RECOGNISERS.items()
    return next((model for name, (_, model) in known if source in (name, model.name, model.repository)), None)


def _from_folder(folder: Path, facts: dict[str, Any]) -> bytes:
    graph = _read(_only(folder, _GRAPH, "*.onnx"))
    alphabet = _alphabet(folder)
    recogniser_file.check_alphabet(alphabet)
    published = _published_outputs(graph, alphabet)
    try:
        pairs = zip(_trial(derive.recogniser(graph)), published, strict=True)
        fits = all(np.allclose(ours, theirs, rtol=0, atol=0.01) for ours, theirs in pairs)
    except Exception:  # A rewrite that meets a graph it was not made for may fail in any way.
        fits = False
    return recogniser_file.dump(Network(alphabet, graph, fits, facts))


def _only(folder: Path, usual: str, pattern: str) -> Path:
    found = [folder / usual] if (folder / usual).is_file() else sorted(folder.glob(pattern))
    if len(found) != 1:
        raise RecogniserFileError(
            f"it has {len(found)} files like {pattern}. It needs one ONNX graph, and {_CONFIG} or one "
            "dictionary named like *dict*.txt."
        )
    return found[0]


def _read(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise RecogniserFileError(f"{path.name} is larger than {MAX_BYTES // 10**6} MB.")
    return path.read_bytes()


def _alphabet(folder: Path) -> tuple[str, ...]:
    """The blank, the dictionary, the space."""
    file = _only(folder, _CONFIG, "*dict*.txt")
    try:
        if file.name == _CONFIG:
            # Every entry as text, whatever number or constant it looks like.
            entries = yaml.load(_read(file), yaml.BaseLoader)["PostProcess"]["character_dict"]
        else:
            entries = re.findall(r"[^\r\n]+", _read(file).decode("utf-8-sig"))
        return ("", *(entry or " " for entry in entries), " ")
    except UnicodeDecodeError:
        raise RecogniserFileError(f"{file.name} is not in UTF-8.") from None
    except (yaml.YAMLError, KeyError, TypeError):
        raise RecogniserFileError(
            f"{file.name} has no PostProcess.character_dict, as a recogniser's has."
        ) from None


def _published_outputs(graph: bytes, alphabet: tuple[str, ...]) -> list[Any]:
    """For the test line, once the graph is found to be a PP-OCR recogniser with this alphabet."""
    line = self_test.line()
    if _attempt(lambda: any(map(onnx.external_data_helper.uses_external_data, _tensors(graph)))):
        raise RecogniserFileError("its graph keeps weights in other files. Save it as one file.")
    colour = np.tile(line / np.float32(127.5) - 1, (1, 3, 1, 1))
    softmax = _attempt(lambda: _run(graph, [colour])[0])
    steps = line.shape[1] // PIXELS_PER_STEP
    if softmax.ndim != 3 or softmax.shape[1] != steps or not np.allclose(softmax.sum(axis=2), 1, atol=0.01):
        raise RecogniserFileError(
            f"its graph does not give probabilities for every {PIXELS_PER_STEP} pixels."
        )
    # Some are trained without the space.
    if softmax.shape[2] not in (len(alphabet), len(alphabet) - 1):
        raise RecogniserFileError(
            f"its graph has {softmax.shape[2] - 2:,} characters, and its dictionary {len(alphabet) - 2:,}."
        )
    return list(_attempt(lambda: _trial(as_published.recogniser(graph))))


def _tensors(graph: bytes) -> Iterator[onnx.TensorProto]:
    """Every tensor in the model, however deeply it is nested."""
    waiting: list[Any] = [onnx.load_from_string(graph)]
    while waiting:
        if isinstance(message := waiting.pop(), onnx.TensorProto):
            yield message
            continue
        for field, value in message.ListFields():
            if field.message_type:
                waiting += [value] if hasattr(value, "ListFields") else value


def _attempt(action: Callable[[], Any]) -> Any:
    try:
        return action()
    except Exception as error:  # The runtime's and protobuf's classes have no common base.
        cause = str(error).partition("\n")[0][:200]
        raise RecogniserFileError(
            f"its graph does not run on lines {LINE_HEIGHT} pixels high, as PP-OCR's do ({cause})."
        ) from None


def _trial(graph: bytes) -> list[Any]:
    """The outputs of a graph with the engine's input, for batches of two shapes."""
    line = self_test.line()
    return _run(graph, [line[None, None], np.tile(line, (2, 1, 1, 2))])


def _run(graph: bytes, tensors: list[Any]) -> list[Any]:
    session = runtime.create(graph, runtime.session_options(), "CPUExecutionProvider", {})
    name = session.get_inputs()[0].name
    return [output for tensor in tensors for output in session.run(None, {name: tensor})]
