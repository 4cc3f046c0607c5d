"""A profile's models, the structure models and added recognisers, ready for a provider to load."""

import hashlib
import json
import threading
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from pagemill.engine import recogniser_file
from pagemill.engine.batches import Strip
from pagemill.engine.graphs.cache import DerivedCache
from pagemill.engine.inference import AddedRecogniser, ModelConfig
from pagemill.engine.providers.runtime import onnxruntime
from pagemill.engine.recogniser_file import Head, Network, Recogniser
from pagemill.engine.registry import ensure_structure_models, read_verified
from pagemill.engine.types import EngineError
from pagemill.profiles import FEATURE_MODEL, HEAD_BASE, ModelSpec, PinnedFile, Profile
from pagemill.recognisers import RecogniserPin, shipped_file

# Raise it with any change under graphs/ that alters a derived graph.
TRANSFORM_VERSION = 11

# A hub that cannot be reached takes minutes to fail, which not every page is to wait for.
_DOWNLOAD_PAUSE_SECONDS = 300

Variant = Literal[
    "fp32", "fp32-tanh", "int8", "fp16", "cuda-fp32", "cuda-fp16", "webgpu", "webgpu-fp16", "directml"
]


class Models:
    """Derived graphs and configuration. `onnx` and `yaml` are slow to import: only a cache miss does.

    Every graph has one input, `pixels`, with the free dimensions `rows`, `height` and `width`.
    """

    def __init__(
        self,
        profile: Profile,
        folder: Path,
        cache: DerivedCache,
        *,
        offline: bool = False,
        may_round: bool = True,
    ) -> None:
        self.profile = profile
        # Whether a provider may compute in less than single precision.
        self.may_round = may_round
        self.cache_folder = cache.folder.parent
        self._folder = folder
        self._cache = cache
        self._offline = offline
        self._preparing = threading.Lock()
        self._prepared = set(profile.models)
        self._failures: dict[ModelSpec, tuple[float, EngineError]] = {}
        self._added: dict[ModelSpec, Recogniser] = {}
        # The cache entries of the graphs that a provider has asked for.
        self.graph_ids: list[str] = []

    def prepare(self, model: ModelSpec) -> None:
        """Download a further model and derive its graph, if need be, or raise `EngineError`."""
        if model in self._prepared:
            return
        with self._preparing:
            if model not in self._prepared:
                if not isinstance(self._added.get(model), Network):
                    self._fetch(model)
                self.graph(model)
                self._prepared.add(model)

    def _fetch(self, model: ModelSpec) -> None:
        """For a while after a failure the hub is not asked, but files that were put in place are used."""
        until, failure = self._failures.get(model, (0, None))
        is_paused = time.monotonic() < until
        try:
            ensure_structure_models([model], self._folder, offline=self._offline or is_paused)
        except EngineError as error:
            if failure and is_paused:
                raise EngineError(failure.reason, failure.detail) from None
            self._failures[model] = time.monotonic() + _DOWNLOAD_PAUSE_SECONDS, error
            raise

    def graph(self, model: ModelSpec, variant: Variant = "fp32", strip: Strip | None = None) -> bytes:
        """The model as an ONNX graph, with the outputs of `Detection` or of `Recognition`.

        A structure model has one graph for every variant, with the outputs that `engine.outputs` checks.
        `strip` is for a model that `reads_strips`.
        """
        return self._graph(model, variant, self._heads_beside(model), strip)

    def detector(self, variant: Literal["fp32", "directml"] = "fp32") -> bytes:
        return self.graph(self.profile.detector, variant)

    def recogniser(self, variant: Variant = "fp32") -> bytes:
        """Without the shipped heads, for a provider that is no `ModelSession`."""
        return self._graph(self.profile.recogniser, variant, ())

    def _heads_beside(self, model: ModelSpec) -> tuple[RecogniserPin, ...]:
        return self.profile.heads if model in (self.profile.recogniser, FEATURE_MODEL) else ()

    def _graph(
        self, model: ModelSpec, variant: Variant, heads: Sequence[RecogniserPin], strip: Strip | None = None
    ) -> bytes:
        added = self._added[model] if model.added else None
        if model.finds_structure or (isinstance(added, Network) and not added.rewritable):
            variant = "fp32"

        def build() -> bytes:
            from pagemill.engine.graphs import as_published, derive, doc_layout, eight_bit, table_transformer

            if isinstance(added, Network) and not added.rewritable:
                return as_published.recogniser(added.graph)
            is_network, for_directml = isinstance(added, Network), variant == "directml"
            source = (
                added.graph if isinstance(added, Network) else read_verified(self._folder, model, model.graph)
            )
            if model.task in ("table_detection", "table_structure"):
                return table_transformer.build(source)
            if model.task == "layout":
                return doc_layout.derive(source)
            if model.task == "detection":
                return derive.detector(source, for_webgpu="webgpu" in variant, for_directml=for_directml)
            derived = derive.recogniser(
                source,
                for_cuda="cuda" in variant and not is_network,
                half="fp16" in variant,
                tanh="tanh" in variant or variant == "cuda-fp16",
                for_webgpu="webgpu" in variant,
                for_directml=for_directml,
                head=added if isinstance(added, Head) else None,
                further_heads=[_shipped_head(pin.name) for pin in heads],
                with_features=model.task == "features",
                strip=strip,
            )
            if variant == "int8":
                return eight_bit.quantise(derived, eight_bit.calibration(model.name))
            return derived

        name = _graph_id(model, variant, heads) + (f"-strip{strip.rows}x{strip.width}" if strip else "")
        self.graph_ids.append(name)
        return self._cache.get(name, build)

    @cached_property
    def config(self) -> ModelConfig:
        hashes = "-".join(model.config.sha256[:16] for model in self.profile.models if model.config)
        fields = json.loads(self._cache.get(f"config-{hashes}-t{TRANSFORM_VERSION}", self._parse_config))
        heads = tuple(_shipped_head(pin.name).alphabet for pin in self.profile.heads)
        return ModelConfig(**fields | {"alphabet": tuple(fields["alphabet"]), "head_alphabets": heads})

    def config_of(self, model: ModelSpec) -> ModelConfig:
        if not model.added:
            return self.config
        return replace(self.config, alphabet=self._added[model].alphabet, head_alphabets=())

    def add(self, content: bytes) -> AddedRecogniser:
        """Make a recogniser's file known, so that its model can be prepared and loaded."""
        recogniser, sha256 = recogniser_file.load(content), hashlib.sha256(content).hexdigest()
        model = replace(HEAD_BASE, added=sha256)
        if isinstance(recogniser, Network):
            file = PinnedFile("", len(content), sha256)
            model = ModelSpec(f"recogniser-{sha256[:12]}", "", file, None, added=sha256)
        recogniser = self._added.setdefault(model, recogniser)
        return AddedRecogniser(model, recogniser.alphabet)

    def _parse_config(self) -> bytes:
        import yaml

        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        boxes, text = (
            yaml.load(read_verified(self._folder, model, model.config), loader)["PostProcess"]
            for model in self.profile.models
            if model.config
        )
        alphabet = ("", *map(str, text["character_dict"]), " ")
        config = ModelConfig(alphabet, boxes["thresh"], boxes["box_thresh"], boxes["unclip_ratio"])
        return json.dumps(asdict(config)).encode()


def _shipped_head(name: str) -> Head:
    head = recogniser_file.load(shipped_file(name))
    assert isinstance(head, Head)
    return head


def _graph_id(model: ModelSpec, variant: Variant, heads: Sequence[RecogniserPin]) -> str:
    runtime = onnxruntime().__version__
    hashes = "-".join(h[:16] for h in (model.graph.sha256, model.added, *(p.sha256 for p in heads)) if h)
    name = model.name + "-features" * (model.task == "features")
    return f"{name}-{hashes}-t{TRANSFORM_VERSION}-ort{runtime}-{variant}"
