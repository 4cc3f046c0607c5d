"""CUDA_VISIBLE_DEVICES, with a simulated NVIDIA driver that knows the cards 0 and 1."""

import os

import pytest

from pagemill.engine.providers.cuda_driver import Driver
from pagemill.engine.selection import list_devices
from pagemill.engine.types import Device, EngineError


@pytest.fixture
def allow(monkeypatch):
    def start(driver):
        if os.environ["CUDA_VISIBLE_DEVICES"] in ("", "-1"):
            raise EngineError("adapter_unavailable", "cuInit finds no device")

    def devices(driver):
        numbers = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
        return [Device("cuda", index, "", f"gpu-{number}", True) for index, number in enumerate(numbers)]

    monkeypatch.setattr(Driver, "__init__", start)
    monkeypatch.setattr(Driver, "devices", devices)
    return lambda value: monkeypatch.setenv("CUDA_VISIBLE_DEVICES", value)


class ClaimedError(Exception):
    pass


def first_claim(open_fast, **options):
    def claim(device):
        raise ClaimedError(device.key)

    with pytest.raises(ClaimedError) as caught:
        open_fast(claim=claim, **options)
    return str(caught.value)


@pytest.mark.parametrize("provider", ["webgpu", "directml"])
@pytest.mark.parametrize(
    ("value", "keys"), [("1", ["gpu-1"]), ("0,1", ["gpu-0", "gpu-1"]), ("", ["cpu"]), ("-1", ["cpu"])]
)
def test_auto_takes_only_visible_cards(register, allow, open_fast, tmp_path, provider, value, keys):
    register(**{"cuda": "Absent", "webgpu": "Absent", "directml": "Absent", provider: "OtherGpu"})
    allow(value)
    assert [device.key for device in list_devices("auto")] == keys
    assert first_claim(open_fast, cache_dir=tmp_path) == keys[0]


def test_a_provider_that_might_land_on_a_hidden_card_is_skipped(register, allow, open_fast, tmp_path):
    register(cuda="Absent", webgpu="UnpinnableOtherGpu", directml="Absent")
    allow("0")
    skipped = open_fast().trace[1]
    assert skipped.outcome == "skipped" and "CUDA_VISIBLE_DEVICES" in skipped.detail
    # Only the integrated card is hidden now, and it is never preferred.
    allow("0,1")
    assert first_claim(open_fast, cache_dir=tmp_path) == "gpu-0"


def test_a_named_provider_is_not_confined(register, allow):
    register(webgpu="OtherGpu")
    allow("")
    assert len(list_devices("webgpu")) == 3
