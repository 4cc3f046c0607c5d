"""What is installed and under which licences, from the packages' own metadata."""

import json
import re
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pagemill.errors import PagemillError
from pagemill.profiles import PROFILES, ModelSpec

_MODEL_LICENCE = "Apache-2.0"
_MODELS = list(dict.fromkeys(model for profile in PROFILES.values() for model in profile.models))
_NOTICE = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)
_NOT_TEXT = (".py", ".pyc", ".pyi", ".json", ".so", ".pyd")


@dataclass(frozen=True)
class _Package:
    """`notices` are its licence files, which also cover the native libraries inside its wheel."""

    name: str
    version: str
    licence: str
    requires: frozenset[str]
    notices: tuple[tuple[str, Path], ...]

    @property
    def purl(self) -> str:
        return f"pkg:pypi/{self.name}@{quote(self.version)}"


def write(folder: Path) -> list[Path]:
    # Of two copies of a package, Python imports the one that comes first.
    found = [_package(dist) for dist in metadata.distributions() if "Name" in dist.metadata]
    packages = dict(sorted({package.name: package for package in reversed(found)}.items()))
    try:
        texts = {"licences.txt": _licences(packages), "sbom.cdx.json": json.dumps(_bom(packages), indent=1)}
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in texts.items():
            (folder / name).write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise PagemillError(f"Cannot write the inventory: {error.filename}: {error.strerror}.") from None
    return [folder / name for name in texts]


def _package(dist: metadata.Distribution) -> _Package:
    files = [f for f in dist.files or () if _NOTICE.search(str(f)) and f.suffix not in _NOT_TEXT]
    notices = tuple((str(f), Path(f.locate())) for f in files if Path(f.locate()).is_file())
    requires = frozenset(name for line in dist.requires or () if (name := _required(line)))
    return _Package(canonicalize_name(dist.name), dist.version, _licence(dist), requires, notices)


def _required(line: str) -> str | None:
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        return None
    applies = requirement.marker is None or requirement.marker.evaluate({"extra": ""})
    return canonicalize_name(requirement.name) if applies else None


def _licence(dist: metadata.Distribution) -> str:
    """Metadata has had three places for it, and the oldest sometimes holds the whole text."""
    fields = dist.metadata
    stated = [*(fields.get_all("License-Expression") or ()), *(fields.get_all("License") or ())]
    names = [text.strip() for text in stated if "\n" not in text.strip() and text != "UNKNOWN"]
    classifiers = [c for c in fields.get_all("Classifier") or () if c.startswith("License ::")]
    listed = ", ".join(classifier.rpartition(" :: ")[2] for classifier in classifiers)
    return next(filter(None, (*filter(_spdx, names), listed, *names)), "not stated")


def _spdx(licence: str) -> str | None:
    try:
        return canonicalize_license_expression(licence)
    except InvalidLicenseExpression:
        return None


def _licences(packages: dict[str, _Package]) -> str:
    lines = ["Python packages", ""]
    lines += [f"{p.name:32} {p.version:16} {p.licence}" for p in packages.values()]
    lines += ["", "Models, which are downloaded on first use", ""]
    lines += [f"{model.repository:49} {_MODEL_LICENCE}" for model in _MODELS]
    for package in packages.values():
        for name, path in package.notices:
            text = path.read_text(encoding="utf-8", errors="replace")
            lines += ["", f"==== {package.name} {package.version}: {name}", "", text.strip()]
    return "\n".join(lines)


def _bom(packages: dict[str, _Package]) -> dict[str, Any]:
    libraries = [_library(package) for name, package in packages.items() if name != "pagemill"]
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid4().urn,
        "version": 1,
        "metadata": {
            "timestamp": datetime.now(UTC).isoformat(timespec="seconds"),
            "component": _library(packages["pagemill"]) | {"type": "application"},
        },
        "components": libraries + [_model(model) for model in _MODELS],
        "dependencies": [
            {"ref": p.purl, "dependsOn": [packages[name].purl for name in sorted(p.requires & set(packages))]}
            for p in packages.values()
        ],
    }


def _library(package: _Package) -> dict[str, Any]:
    expression = _spdx(package.licence)
    return {
        "type": "library",
        "bom-ref": package.purl,
        "purl": package.purl,
        "name": package.name,
        "version": package.version,
        "licenses": [{"expression": expression} if expression else {"license": {"name": package.licence}}],
    }


def _model(model: ModelSpec) -> dict[str, Any]:
    return {
        "type": "machine-learning-model",
        "purl": f"pkg:huggingface/{model.repository}@{model.revision}",
        "name": model.repository,
        "version": model.revision,
        "scope": "optional",
        "licenses": [{"expression": _MODEL_LICENCE}],
        "hashes": [{"alg": "SHA-256", "content": model.graph.sha256}],
    }
