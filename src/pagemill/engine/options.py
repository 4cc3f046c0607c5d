"""How an engine is to be opened."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pagemill.profiles import PrecisionChoice
from pagemill.settings import Settings


@dataclass(frozen=True)
class EngineOptions:
    """The settings of the same names, and the threads of one engine on the CPU. None leaves the choice."""

    provider: str = "auto"
    device: int | None = None
    model_dir: Path | None = None
    cache_dir: Path | None = None
    offline: bool = False
    vram_mb: int | None = None
    threads: int | None = None
    precision: PrecisionChoice = "auto"

    @classmethod
    def of(cls, settings: Settings, *, threads: int | None = None) -> Self:
        return cls(
            provider=settings.provider,
            device=settings.device,
            model_dir=settings.model_dir,
            cache_dir=settings.cache_dir,
            offline=settings.offline,
            vram_mb=settings.vram_mb,
            threads=threads,
            precision=settings.precision,
        )
