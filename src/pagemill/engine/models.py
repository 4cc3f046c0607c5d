"""A profile's models and the structure models, ready for a provider to load."""

import json
import threading
import time
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Literal

from pagemill.engine.graphs.cache import DerivedCache
from pagemill.engine.inference import ModelConfig
from pagemill.engine.providers.runtime import onnxruntime
from pagemill.engine.registry import ensure_structure_models, read_verified
from pagemill.engine.types import EngineError
from pagemill.profiles import ModelSpec, Profile

# Raise it with any change under graphs/ that alters a derived graph.
TRANSFORM_VERSION = 6

# A hub that cannot be reached takes minutes to fail, which not every page is to wait for.
_DOWNLOAD_PAUSE_SECONDS = 300

Variant = Literal["fp32", "fp32-tanh", "cuda-fp32", "cuda-fp16", "directml"]


class Models:
    """Derived graphs and configuration. `onnx` and `yaml` are slow to import: only a cache miss does.

    Every graph has one input, `pixels`, with the free dimensions `rows`, `height` and `width`.
    """

    def __init__(self, profile: Profile, folder: Path, cache: DerivedCache, *, offline: bool = False) -> None:
        self.profile = profile
        self._folder = folder
        self._cache = cache
        self._offline = offline
        self._preparing = threading.Lock()
        self._prepared = set(profile.models)
        self._failures: dict[ModelSpec, tuple[float, EngineError]] = {}
        # The cache entries of the graphs that a provider has asked for.
        self.graph_ids: list[str] = []

    def prepare(self, model: ModelSpec) -> None:
        """Download a structure model and derive its graph, if need be, or raise `EngineError`."""
        if model in self._prepared:
            return
        with self._preparing:
            if model not in self._prepared:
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

    def graph(self, model: ModelSpec, variant: Variant = "fp32") -> bytes:
        """The model as an ONNX graph, with the outputs of `Detection` or of `Recognition`.

        A structure model has one graph for every variant, with the outputs that `engine.outputs` checks.
        """
        if model.finds_structure:
            variant = "fp32"

        def build() -> bytes:
            from pagemill.engine.graphs import derive, doc_layout, table_transformer

            source, for_directml = read_verified(self._folder, model, model.graph), variant == "directml"
            if model.task in ("table_detection", "table_structure"):
                return table_transformer.build(source)
            if model.task == "layout":
                return doc_layout.derive(source)
            if model.task == "detection":
                return derive.detector(source, for_directml=for_directml)
            return derive.recogniser(
                source,
                for_cuda="cuda" in variant,
                half="fp16" in variant,
                tanh="tanh" in variant,
                for_directml=for_directml,
            )

        self.graph_ids.append(name := _graph_id(model, variant))
        return self._cache.get(name, build)

    def detector(self, variant: Literal["fp32", "directml"] = "fp32") -> bytes:
        return self.graph(self.profile.detector, variant)

    def recogniser(self, variant: Variant = "fp32") -> bytes:
        return self.graph(self.profile.recogniser, variant)

    @cached_property
    def config(self) -> ModelConfig:
        hashes = "-".join(model.config.sha256[:16] for model in self.profile.models if model.config)
        fields = json.loads(self._cache.get(f"config-{hashes}-t{TRANSFORM_VERSION}", self._parse_config))
        return ModelConfig(**fields | {"alphabet": tuple(fields["alphabet"])})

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


def _graph_id(model: ModelSpec, variant: Variant) -> str:
    runtime = onnxruntime().__version__
    return f"{model.name}-{model.graph.sha256[:16]}-t{TRANSFORM_VERSION}-ort{runtime}-{variant}"
