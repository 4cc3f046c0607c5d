"""A download from the real hub. It uses Table Transformer, which more mirrors carry than PP-OCRv6."""

import pytest
from huggingface_hub import get_hf_file_metadata, hf_hub_url

from pagemill.engine import download
from pagemill.profiles import STRUCTURE_MODELS


@pytest.mark.slow
@pytest.mark.parametrize("model", STRUCTURE_MODELS["tables"], ids=lambda model: model.name)
def test_a_pinned_file_comes_from_the_hub(model, tmp_path):
    file = model.graph
    try:
        get_hf_file_metadata(hf_hub_url(model.repository, file.name), timeout=60)
    except Exception as error:
        pytest.skip(f"the hub does not serve {model.repository} here ({type(error).__name__})")
    download.download_file(model.repository, model.revision, file, tmp_path)
    assert [(path.name, path.stat().st_size) for path in tmp_path.iterdir()] == [(file.name, file.size)]
    (tmp_path / file.name).unlink()
