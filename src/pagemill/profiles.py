"""The pinned models, the profiles that pair them, and the models that each tier of structure adds."""

from dataclasses import dataclass, replace
from typing import Literal

from pagemill.engine.shapes import DETECTOR_SHAPES, LAYOUT_SHAPE, LINE_SHAPES, TABLE_SHAPES, Shape
from pagemill.recognisers import RecogniserPin, shipped_pins
from pagemill.results import Provenance

ProfileName = Literal["fast", "standard", "accurate", "medium"]

Structure = Literal["geometry", "tables", "layout"]

# What may be asked for. With `auto`, a provider computes in less where that is known to read as well.
PrecisionChoice = Literal["auto", "fp32"]

ModelTask = Literal["detection", "recognition", "features", "table_detection", "table_structure", "layout"]

_SHAPES: dict[ModelTask, tuple[Shape, ...]] = {
    "detection": DETECTOR_SHAPES,
    "recognition": LINE_SHAPES,
    "features": LINE_SHAPES,
    "table_detection": TABLE_SHAPES,
    "table_structure": TABLE_SHAPES,
    "layout": (LAYOUT_SHAPE,),
}

# Part of every result's key. Raise it with any change that alters the text or boxes of a page.
PIPELINE_VERSION = 5


@dataclass(frozen=True)
class PinnedFile:
    name: str
    size: int
    sha256: str


@dataclass(frozen=True)
class ModelSpec:
    """A model on the Hugging Face hub, pinned by revision and hashes, and what it is for.

    `graph` is the file with the weights. `labels` names the classes of a model that finds objects.
    `added` is the SHA-256 of a recogniser's file, whose head or whole network takes the place of its own.
    """

    name: str
    revision: str
    graph: PinnedFile
    config: PinnedFile | None
    task: ModelTask = "recognition"
    publisher: str = "PaddlePaddle"
    licence: str = "Apache-2.0"
    labels: tuple[str, ...] = ()
    added: str = ""

    @property
    def repository(self) -> str:
        return f"{self.publisher}/{self.name}"

    @property
    def title(self) -> str:
        """For messages."""
        return f"the recogniser with the hash {self.added[:12]}" if self.added else self.name

    @property
    def shapes(self) -> tuple[Shape, ...]:
        """Those that one input may have."""
        return _SHAPES[self.task]

    @property
    def finds_structure(self) -> bool:
        """Whether it finds tables or regions, and not lines or their text."""
        return self.task not in ("detection", "recognition", "features")

    @property
    def is_added_network(self) -> bool:
        """Whether an added recogniser replaces the whole network, and not only its head."""
        return bool(self.added) and self.graph != HEAD_BASE.graph

    @property
    def reads_strips(self) -> bool:
        """Whether its graph is known to take the rewrite for lines of several widths in one call."""
        return self.task == "recognition" and self.graph in (_TINY_REC.graph, _SMALL_REC.graph)

    @property
    def files(self) -> tuple[PinnedFile, ...]:
        return (self.graph, self.config) if self.config else (self.graph,)


# Its name in the first release.
Model = ModelSpec


@dataclass(frozen=True)
class Profile:
    """A detector and a recogniser. `tested` is false for models that the project has never run."""

    name: ProfileName
    detector: ModelSpec
    recogniser: ModelSpec
    tested: bool = True

    @property
    def models(self) -> tuple[ModelSpec, ModelSpec]:
        return self.detector, self.recogniser

    @property
    def provenance(self) -> Provenance:
        """Of a page that is read now. A stored result has its own, which may be older."""
        return self.provenance_with("geometry")

    def models_with(self, structure: Structure) -> tuple[ModelSpec, ...]:
        return *self.models, *STRUCTURE_MODELS[structure]

    @property
    def heads(self) -> tuple[RecogniserPin, ...]:
        """The shipped heads that read beside its recogniser, from the same features."""
        return shipped_pins() if self.recogniser == HEAD_BASE else ()

    def provenance_with(self, structure: Structure, recogniser: RecogniserPin | None = None) -> Provenance:
        """`recogniser` is the one that read the page, unless the profile's own did."""
        models = [(model.name, model.graph.sha256) for model in self.models_with(structure)]
        if recogniser is not None:
            models.append((str(recogniser), recogniser.sha256))
        return Provenance(PIPELINE_VERSION, tuple(models))


_TINY_DET = ModelSpec(
    "PP-OCRv6_tiny_det_onnx",
    "2ba1506c0380b8f0b03dd142459aac66d4421f6c",
    PinnedFile("inference.onnx", 1780590, "193bab7a04fca699a6c82e6abb5b81bdb28177f0abd4062552b04908dafb19f8"),
    PinnedFile("inference.yml", 883, "3ac018be6f97499a08faa3bbdeb33640968d9307f6736d152902747a9f259593"),
    "detection",
)
_TINY_REC = ModelSpec(
    "PP-OCRv6_tiny_rec_onnx",
    "2612ab37152ae0a677521bae4e1e3d4fb4cf7c30",
    PinnedFile("inference.onnx", 4462639, "9ef676d6ed3c88256a2d92c640c44f25b0c40947e111b14b8be8f594091563e6"),
    PinnedFile("inference.yml", 55571, "66170210bad538e83fff3c4a3867e547d6bf20b50d64b20347c4b913f3034ea1"),
)
_SMALL_DET = ModelSpec(
    "PP-OCRv6_small_det_onnx",
    "28fe5895c24fd108c19eb3e8479f4ab385fbfc62",
    PinnedFile("inference.onnx", 9880512, "d73e0058b7a8086bbd57f3d10b8bcd4ff95363f67e06e2762b5e814fe9c9410e"),
    PinnedFile("inference.yml", 885, "193f435274bf9f0b5f71a929bbfbcf148282df7e633b34e7c373e8f44741b516"),
    "detection",
)
_SMALL_REC = ModelSpec(
    "PP-OCRv6_small_rec_onnx",
    "b8f84f0b80c529de40b4fbb3544b84fa7233a513",
    PinnedFile(
        "inference.onnx", 21159378, "5435fd747c9e0efe15a96d0b378d5bd157e9492ed8fd80edf08f30d02fa24634"
    ),
    PinnedFile("inference.yml", 150579, "ab078671bb49f06228eadccd34f1bb501e157f7a047095ffb943ba81512c77d1"),
)
_MEDIUM_DET = ModelSpec(
    "PP-OCRv6_medium_det_onnx",
    "61323801669c338b7891481ec7bac61ce31b576a",
    PinnedFile(
        "inference.onnx", 62032837, "eb13b44b25bb36f89528b68720af8a61d9cf381176107f465db1757b65d086e1"
    ),
    PinnedFile("inference.yml", 886, "7298d5ead546584af2504d03355f881ac7a7bc0eb1e282d3e159277c1d0af871"),
    "detection",
)
_MEDIUM_REC = ModelSpec(
    "PP-OCRv6_medium_rec_onnx",
    "50c7eacafc52fa7bcf4194e8cd08e46f8558504b",
    PinnedFile(
        "inference.onnx", 76554979, "9c09abf0957f7968c7586464b7397b84ad2387a0497a351af40e9acc71b673ba"
    ),
    PinnedFile("inference.yml", 150580, "991b700facf5b50a7de193468207d5f4255b538dde0d312ae3b7c7a9b6873129"),
)

PROFILES: dict[str, Profile] = {
    "fast": Profile("fast", _TINY_DET, _TINY_REC),
    "standard": Profile("standard", _TINY_DET, _SMALL_REC),
    "accurate": Profile("accurate", _SMALL_DET, _SMALL_REC),
    "medium": Profile("medium", _MEDIUM_DET, _MEDIUM_REC, tested=False),
}
DEFAULT_PROFILE: ProfileName = "standard"

# The recogniser whose features every head reads, and the same with those features as a third output.
HEAD_BASE = _SMALL_REC
FEATURE_MODEL = replace(HEAD_BASE, task="features")

TABLE_DETECTOR = ModelSpec(
    "table-transformer-detection",
    "2357cbe2b5a5d1c03e54f32764f06058933b65ab",
    PinnedFile(
        "model.safetensors", 115317516, "8f1aa73170102c038d40155e2734b343bf07e0fe12594228a8590943b01dccf7"
    ),
    None,
    "table_detection",
    "microsoft",
    "MIT",
    ("table", "table rotated"),
)
TABLE_RECOGNISER = ModelSpec(
    "table-transformer-structure-recognition-v1.1-all",
    "7587a7ef111d9dcbf8ac695f1376ab7014340a0c",
    PinnedFile(
        "model.safetensors", 115437156, "9df416575a3a36ebd0129342d4f597f14d6e5170268f3d52d28584ab4466a501"
    ),
    None,
    "table_structure",
    "microsoft",
    "MIT",
    (
        "table",
        "table column",
        "table row",
        "table column header",
        "table projected row header",
        "table spanning cell",
    ),
)
LAYOUT_MODEL = ModelSpec(
    "PP-DocLayoutV3_onnx",
    "46bbdf188bb0a772c08aed74882ce7e51a8f1ea6",
    PinnedFile(
        "inference.onnx", 130502049, "45bf71750b00739a41fc209f132eb104a4d6b5bb29483c9078164d8b87cf28ba"
    ),
    None,
    "layout",
    labels=(
        "abstract",
        "algorithm",
        "aside_text",
        "chart",
        "content",
        "display_formula",
        "doc_title",
        "figure_title",
        "footer",
        "footer_image",
        "footnote",
        "formula_number",
        "header",
        "header_image",
        "image",
        "inline_formula",
        "number",
        "paragraph_title",
        "reference",
        "reference_content",
        "seal",
        "table",
        "text",
        "vertical_text",
        "vision_footnote",
    ),
)

STRUCTURE_MODELS: dict[Structure, tuple[ModelSpec, ...]] = {
    "geometry": (),
    "tables": (TABLE_DETECTOR, TABLE_RECOGNISER),
    "layout": (TABLE_DETECTOR, TABLE_RECOGNISER, LAYOUT_MODEL),
}
# Tiers with a model that the project has never run.
UNTESTED_STRUCTURES: tuple[Structure, ...] = ("layout",)
