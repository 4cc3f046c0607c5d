"""`pagemill doctor`: what this machine has, and what a worker would choose."""

import platform
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from pagemill.cli import options as opt
from pagemill.cli.models import model_state, structure_users
from pagemill.cli.printing import show
from pagemill.engine.graphs.cache import DerivedCache
from pagemill.engine.options import EngineOptions
from pagemill.engine.providers import runtime
from pagemill.engine.registry import cache_folder, model_folder
from pagemill.engine.types import Device, EngineError
from pagemill.errors import StartError
from pagemill.language_data import INSTALL_EXTRA, SCRIPT_DETECTION, LanguageData, has_tesseract
from pagemill.languages import script_name
from pagemill.profiles import PROFILES
from pagemill.settings import Settings, load_settings

_PACKAGES = ("pagemill", "onnxruntime-ep-webgpu", "openvino", "onnx", "numpy", "pypdfium2", "celery")


def doctor(
    provider: Annotated[str | None, typer.Option(metavar="NAME", help="The provider to try.")] = None,
    device: Annotated[int | None, typer.Option(metavar="N", help="The provider's device number.")] = None,
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="The profile to load.")] = None,
    models: Annotated[Path | None, typer.Option(metavar="FOLDER", help="The model folder.")] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Download no models.")] = False,
    home: opt.Home = None,
) -> None:
    """Show versions, devices, models, store and broker, then open an engine as a worker would."""
    settings = load_settings(
        provider=provider,
        device=device,
        profile=profile,
        model_dir=models,
        offline=offline or None,
        home=home,
    )
    failed = []
    for title, section in _SECTIONS.items():
        show(title)
        try:
            for line in section(settings):
                show(f"  {line}")
        except StartError as error:
            for line in f"PROBLEM {error}".split("\n"):
                show(f"  {line}")
            failed.append(f"{title}: {str(error).splitlines()[0]}")
    if failed:
        raise StartError("\n".join(failed))
    show("No problems found.")


def _versions(settings: Settings) -> Iterator[str]:
    yield f"Python {platform.python_version()} on {platform.platform()}"
    versions = {name: runtime.package_version(name) for name in _PACKAGES} | runtime.installed_packages()
    yield from (f"{name} {version}" for name, version in versions.items() if version)
    if clash := runtime.clash():
        raise EngineError("package_corrupt", clash)


def _devices(settings: Settings) -> Iterator[str]:
    # Imported late here and below: other commands must start without the native libraries.
    from pagemill.engine.selection import AUTO_ORDER, find_devices, provider_names

    yield f"auto tries {', '.join(AUTO_ORDER)}"
    for name in provider_names():
        try:
            source, devices = find_devices(name)
            yield from map(_describe, devices)
            if len(devices) > 1 and (problem := source.pinning_problem()):
                yield f"{name}: one worker only, because {problem}"
        except EngineError as error:
            yield f"{name}: {error}"


def _describe(device: Device) -> str:
    kind = "discrete GPU" if device.discrete else "integrated GPU" if device.hardware_gpu else "processor"
    facts = [kind, f"{device.memory_mb} MB" if device.memory_mb else "", device.driver, device.key]
    return f"{device.provider} {device.index}: {device.name} ({', '.join(filter(None, facts))})"


def _models(settings: Settings) -> Iterator[str]:
    folder = model_folder(settings.model_dir)
    yield str(folder)
    for model in PROFILES[settings.profile].models:
        yield f"{model.name}: {model_state(folder, model)}"
    for model, tiers in structure_users().items():
        yield f"{model.name}: {model_state(folder, model)}; only for --structure {tiers}"


def _languages(settings: Settings) -> Iterator[str]:
    data = LanguageData.find(settings.tessdata_dir)
    yield "Latin, Chinese and Japanese scripts: read by the models"
    if not has_tesseract():
        yield f"Other scripts need the extra: {INSTALL_EXTRA}"
        return
    yield f"tesserocr {runtime.package_version('tesserocr')}, with data from {data.folder}"
    for script, languages in groupby(data.installed(), lambda language: language.script):
        yield f"{script_name(script)}: {', '.join(language.code for language in languages)}"
    if not data.installed():
        yield "No language is installed. For Russian, say: apt install tesseract-ocr-rus"
    if not data.has(SCRIPT_DETECTION):
        yield f"To have a script named whose data is missing: apt install tesseract-ocr-{SCRIPT_DETECTION}"


def _cache(settings: Settings) -> Iterator[str]:
    cache = DerivedCache(cache_folder(settings.cache_dir))
    entries = cache.entries()
    megabytes = sum(stat.st_size for stat in entries.values()) / 1e6
    yield f"{cache.folder}: {len(entries)} entries, {megabytes:.0f} MB"


def _store(settings: Settings) -> Iterator[str]:
    from pagemill.db import fleet
    from pagemill.db.database import Store

    with Store.open(settings) as store:
        yield store.name
        for role in fleet.alive(store, settings.lease_seconds):
            yield f"{role.kind} {role.device_id or role.host}, process {role.pid}: {role.state}"


def _broker(settings: Settings) -> Iterator[str]:
    from pagemill.broker.embedded import open_broker
    from pagemill.broker.publisher import check_broker

    with open_broker(settings) as broker:
        check_broker(broker)
        kind = (
            "" if settings.broker_url else " (a folder: no redis-server)" if broker.folder else " (private)"
        )
        yield f"{broker}{kind}"


def _selection(settings: Settings) -> Iterator[str]:
    from pagemill.engine.selection import open_engine

    engine = open_engine(PROFILES[settings.profile], EngineOptions.of(settings))
    with closing(engine):
        yield from map(str, engine.trace)


# A section yields its lines, and raises StartError for a problem that would stop a worker.
_SECTIONS: dict[str, Callable[[Settings], Iterator[str]]] = {
    "Versions": _versions,
    "Devices": _devices,
    "Models": _models,
    "Languages": _languages,
    "Cache": _cache,
    "Store": _store,
    "Broker": _broker,
    "Selection": _selection,
}
