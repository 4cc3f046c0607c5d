"""How a GPU's memory limits the batches."""

from dataclasses import dataclass

from pagemill.engine.provider import Limits
from pagemill.engine.shapes import Shape
from pagemill.engine.types import Device, EngineError
from pagemill.profiles import ModelSpec

_SMALLEST_SHARE = 1 / 8
_MAX_ROWS = 24


@dataclass(frozen=True)
class MemoryBudget:
    """A provider's best batch, in pixels of line, and the memory that it needs at least and with that."""

    batch_pixels: int
    least_mb: int
    full_mb: int

    def affordable_pixels(self, device: Device, limits: Limits, free_mb: int | None = None) -> int:
        bounds = [mb for mb in (limits.vram_mb, free_mb, device.memory_mb) if mb is not None]
        available = min([self.full_mb, *bounds])
        if available < self.least_mb:
            raise EngineError(
                "device_memory_insufficient",
                f"the models need {self.least_mb} MB, and {available} MB of {device.name} may be used. "
                "Free the device, raise PAGEMILL_VRAM_MB or use --provider cpu.",
            )
        share = (available - self.least_mb) / (self.full_mb - self.least_mb)
        return int(self.batch_pixels * max(share, _SMALLEST_SHARE))


def rows_for(model: ModelSpec, shape: Shape, batch_pixels: int) -> int:
    """The rows of a batch. The pages in flight seldom have enough short lines to fill more.

    Batches twice as large were no faster, since their padding rose from 11 to 31 %.
    """
    return max(1, min(_MAX_ROWS, batch_pixels // shape[1])) if model.task == "recognition" else 1
