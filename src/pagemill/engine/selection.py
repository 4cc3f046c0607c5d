from pathlib import Path

from pagemill.engine.core import Engine
from pagemill.engine.graphs.cache import DerivedCache
from pagemill.engine.models import Models
from pagemill.engine.provider import Limits
from pagemill.engine.providers.cpu import CpuProvider
from pagemill.engine.registry import cache_folder, ensure_models, model_folder
from pagemill.profiles import Profile


def open_engine(
    profile: Profile,
    *,
    provider: str = "cpu",
    model_dir: Path | None = None,
    cache_dir: Path | None = None,
    offline: bool = False,
    threads: int | None = None,
) -> Engine:
    """Open the CPU engine, the only one so far."""
    folder = model_folder(model_dir)
    ensure_models(profile, folder, offline=offline)
    models = Models(profile, folder, DerivedCache(cache_folder(cache_dir)))
    cpu = CpuProvider()
    (device,) = cpu.devices()
    engine = Engine(cpu.open(device, models, Limits(threads)), device, profile, models.config)
    engine.check()
    return engine
