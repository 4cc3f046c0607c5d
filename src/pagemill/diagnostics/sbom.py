"""What is installed and under which licences: a CycloneDX bill of materials, and the licence texts."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from pagemill.errors import PagemillError
from pagemill.profiles import HEAD_BASE, PROFILES, ModelSpec
from pagemill.recognisers import RecogniserPin, shipped_pins

_NOTICE = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)
_NOT_TEXT = (".py", ".pyc", ".pyi", ".json", ".so", ".pyd")


def write(folder: Path) -> list[Path]:
    bom = _environment()
    models = dict.fromkeys(model for profile in PROFILES.values() for model in profile.models_with("layout"))
    bom["components"] += [*map(_model, models), *map(_head, shipped_pins())]
    try:
        texts = {"licences.txt": "\n".join(_licences(bom)), "sbom.cdx.json": json.dumps(bom, indent=1)}
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in texts.items():
            (folder / name).write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise PagemillError(f"Cannot write the inventory: {error.filename}: {error.strerror}.") from None
    return [folder / name for name in texts]


def _environment() -> dict[str, Any]:
    """From cyclonedx-bom, whose only public interface is its command."""
    command = [
        sys.executable,
        "-P",
        "-X",
        "utf8",
        "-m",
        "cyclonedx_py",
        "environment",
        "--sv",
        "1.6",
        "--no-validate",
    ]
    done = subprocess.run(command, capture_output=True)
    if done.returncode:
        raise PagemillError(f"Cannot list the installed packages: {done.stderr.decode(errors='replace')}")
    bom: dict[str, Any] = json.loads(done.stdout)
    own = next(component for component in bom["components"] if component["name"] == "pagemill")
    bom["components"].remove(own)
    bom["metadata"]["component"] = own | {"type": "application"}
    return bom


def _model(model: ModelSpec) -> dict[str, Any]:
    return {
        "type": "machine-learning-model",
        "purl": f"pkg:huggingface/{model.repository}@{model.revision}",
        "name": model.repository,
        "version": model.revision,
        "scope": "optional",
        "licenses": [{"expression": model.licence}],
        "hashes": [{"alg": "SHA-256", "content": model.graph.sha256}],
    }


def _head(pin: RecogniserPin) -> dict[str, Any]:
    """Its weights began as those of the recogniser whose last layer it replaces."""
    return {
        "type": "machine-learning-model",
        "name": f"pagemill/heads/{pin.name}",
        "version": metadata.version("pagemill"),
        "licenses": [{"expression": HEAD_BASE.licence}],
        "hashes": [{"alg": "SHA-256", "content": pin.sha256}],
    }


def _licences(bom: dict[str, Any]) -> Iterator[str]:
    """The packages' licence files also cover the native libraries in their wheels."""
    for component in bom["components"]:
        stated = [entry.get("license", entry) for entry in component.get("licenses", ())]
        names = (entry.get("expression") or entry.get("id") or entry["name"] for entry in stated)
        listed = ", ".join(name.rpartition(" :: ")[2] for name in names) or "see its files below"
        yield f"{component['name']:40} {component['version']:16} {listed}"
    for package in sorted(metadata.distributions(), key=lambda package: package.name or ""):
        for file in package.files or ():
            if _NOTICE.search(str(file)) and file.suffix not in _NOT_TEXT and Path(file.locate()).is_file():
                text = Path(file.locate()).read_text(encoding="utf-8", errors="replace")
                yield from ("", f"==== {package.name} {package.version}: {file}", "", text.strip())
