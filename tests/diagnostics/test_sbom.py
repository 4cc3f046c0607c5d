import json

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from pagemill.diagnostics.sbom import write
from pagemill.errors import PagemillError


@pytest.mark.slow
def test_the_inventory_is_valid_and_names_packages_models_and_bundled_libraries(tmp_path):
    licences, bom = (path.read_text(encoding="utf-8") for path in write(tmp_path / "new"))
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(bom) is None
    components = {component["name"]: component for component in json.loads(bom)["components"]}
    assert components["pikepdf"]["licenses"][0]["license"]["id"] == "MPL-2.0"
    assert components["PaddlePaddle/PP-OCRv6_small_rec_onnx"]["type"] == "machine-learning-model"
    assert components["microsoft/table-transformer-detection"]["licenses"] == [{"expression": "MIT"}]
    assert components["pagemill/heads/historical"]["type"] == "machine-learning-model"
    needs = {entry["ref"]: entry.get("dependsOn") for entry in json.loads(bom)["dependencies"]}
    assert components["tornado"]["bom-ref"] in needs[components["flower"]["bom-ref"]]
    assert "==== pypdfium2" in licences and "FreeType" in licences

    with pytest.raises(PagemillError, match="Cannot write"):
        write(tmp_path / "new" / "licences.txt")
