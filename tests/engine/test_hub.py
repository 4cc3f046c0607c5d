"""A download from the real hub. It uses Table Transformer, which more mirrors carry than PP-OCRv6."""

import pytest
from huggingface_hub import get_hf_file_metadata, hf_hub_url

from pagemill.engine import download
from pagemill.profiles import PinnedFile

PINS = {
    "microsoft/table-transformer-detection": (
        "2357cbe2b5a5d1c03e54f32764f06058933b65ab",
        115317516,
        "8f1aa73170102c038d40155e2734b343bf07e0fe12594228a8590943b01dccf7",
    ),
    "microsoft/table-transformer-structure-recognition-v1.1-all": (
        "7587a7ef111d9dcbf8ac695f1376ab7014340a0c",
        115437156,
        "9df416575a3a36ebd0129342d4f597f14d6e5170268f3d52d28584ab4466a501",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("repository", PINS)
def test_a_pinned_file_comes_from_the_hub(repository, tmp_path):
    revision, size, sha256 = PINS[repository]
    file = PinnedFile("model.safetensors", size, sha256)
    try:
        get_hf_file_metadata(hf_hub_url(repository, file.name), timeout=60)
    except Exception as error:
        pytest.skip(f"the hub does not serve {repository} here ({type(error).__name__})")
    download.download_file(repository, revision, file, tmp_path)
    assert [(path.name, path.stat().st_size) for path in tmp_path.iterdir()] == [(file.name, size)]
    (tmp_path / file.name).unlink()
