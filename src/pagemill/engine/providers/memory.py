"""How a GPU's memory limits the batches."""

from pagemill.engine.provider import Limits
from pagemill.engine.types import Device, EngineError

MINIMUM_MB = 1500
_COMFORTABLE_MB = 3500


def batch_pixels(preferred: int, device: Device, limits: Limits, free_mb: int | None = None) -> int:
    """The pixels of line per batch: `preferred`, or fewer where memory is short."""
    available = min(filter(None, (limits.vram_mb, free_mb, device.memory_mb)), default=_COMFORTABLE_MB)
    if available < MINIMUM_MB:
        raise EngineError(
            "device_memory_insufficient",
            f"the models need {MINIMUM_MB} MB and {available} MB of {device.name} may be used. "
            "Free the device, raise PAGEMILL_VRAM_MB or use --provider cpu.",
        )
    share = min(1, (available - MINIMUM_MB) / (_COMFORTABLE_MB - MINIMUM_MB))
    return int(preferred * max(share, 1 / 8))
