"""How a GPU's memory limits the batches and the further models."""

from dataclasses import dataclass

from pagemill.engine.batches import STRIP_GAP, Batch, Rows, Strip
from pagemill.engine.provider import Limits
from pagemill.engine.shapes import LINE_WIDTHS, Shape
from pagemill.engine.types import Device, EngineError, NoRoomError
from pagemill.profiles import ModelSpec, ModelTask

_SMALLEST_SHARE = 1 / 8
_MAX_ROWS = 24
FULL_BATCH_PIXELS = 14000
# A strip has a row for so many of its pixels. Most lines are longer.
_PIXELS_PER_ROW = 384
# Estimates: the weights, and the working memory for the largest shape.
_STRUCTURE_MB: dict[ModelTask, int] = {"table_detection": 600, "table_structure": 600, "layout": 1000}
_ADDED_RECOGNISER_MB = 600


class SpareMemory:
    """What the profile's models leave for other models. None means that no limit is known."""

    def __init__(self, device: Device, profile_mb: int, available_mb: int | None) -> None:
        self._device = device
        self._used_mb = profile_mb
        self._available_mb = available_mb

    def reserve(self, model: ModelSpec) -> None:
        """Before a model is loaded. Raises `NoRoomError` if it does not fit."""
        needed = self._used_mb + _megabytes(model)
        if self._available_mb is not None and needed > self._available_mb:
            instead = "--recogniser general" if model.added else "--structure geometry"
            raise NoRoomError(
                f"{model.title} does not fit: it needs {_megabytes(model)} MB more, and the other "
                f"models may take {self._used_mb} of the {self._available_mb} MB of {self._device.name}. "
                f"Free the device, raise PAGEMILL_VRAM_MB, or use {instead} or --provider cpu."
            )
        self._used_mb = needed

    def reserve_if_known(self, megabytes: int) -> bool:
        """For what only saves time: whether as much again is known to be left."""
        fits = self._available_mb is not None and self._used_mb + 2 * megabytes <= self._available_mb
        self._used_mb += fits * megabytes
        return fits

    def release(self, model: ModelSpec) -> None:
        self._used_mb -= _megabytes(model)


def _megabytes(model: ModelSpec) -> int:
    return _ADDED_RECOGNISER_MB if model.added else _STRUCTURE_MB.get(model.task, 0)


@dataclass(frozen=True)
class MemoryBudget:
    """A provider's best batch, in pixels of line, and the memory that it needs at least and with that."""

    batch_pixels: int
    least_mb: int
    full_mb: int

    def affordable_pixels(self, device: Device, limits: Limits, free_mb: int | None = None) -> int:
        available = min([self.full_mb, *_bounds(device, limits, free_mb)])
        if available < self.least_mb:
            raise EngineError(
                "device_memory_insufficient",
                f"the models need {self.least_mb} MB, and {available} MB of {device.name} may be used. "
                "Free the device, raise PAGEMILL_VRAM_MB or use --provider cpu.",
            )
        share = (available - self.least_mb) / (self.full_mb - self.least_mb)
        return int(self.batch_pixels * max(share, _SMALLEST_SHARE))

    def spare(self, device: Device, limits: Limits, free_mb: int | None = None) -> SpareMemory:
        bounds = _bounds(device, limits, free_mb)
        return SpareMemory(device, min([self.full_mb, *bounds]), min(bounds, default=None))


def _bounds(device: Device, limits: Limits, free_mb: int | None) -> list[int]:
    return [mb for mb in (limits.vram_mb, free_mb, device.memory_mb) if mb is not None]


def rows_for(model: ModelSpec, shape: Shape, batch_pixels: int, detections: int = 1) -> int:
    """The rows of a batch. The pages in flight seldom have enough short lines to fill more.

    Batches twice as large were no faster, since their padding rose from 11 to 31 %. The detector has
    `detections` rows where there is memory for `FULL_BATCH_PIXELS`.
    """
    if model.task == "detection":
        return detections if batch_pixels >= FULL_BATCH_PIXELS else 1
    return max(1, min(_MAX_ROWS, batch_pixels // shape[1])) if model.task == "recognition" else 1


def batch_for(model: ModelSpec, shape: Shape, batch_pixels: int, detections: int = 1) -> Batch:
    """A strip for a recogniser that can read one, and otherwise rows."""
    if model.reads_strips:
        width = max(batch_pixels - batch_pixels % STRIP_GAP, *LINE_WIDTHS)
        return Strip(width // _PIXELS_PER_ROW, width)
    return Rows(rows_for(model, shape, batch_pixels, detections), shape)
