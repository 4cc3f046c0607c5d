"""A lane process: it takes one page at a time from its file to its text, with the device's help."""

import gc
import hashlib
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client
from pathlib import Path
from typing import Any, NoReturn

from pagemill.db.records import PackedPage, PageMetrics
from pagemill.documents.reader import PageLoader
from pagemill.engine.inference import AddedRecogniser, ModelRunner, Pixels, WithRecogniser
from pagemill.engine.types import EngineError, UnsupportedModelError
from pagemill.errors import DocumentError
from pagemill.language_data import LanguageData, MissingLanguageError
from pagemill.ocr.pipeline import read_page
from pagemill.ocr.tesseract.lines import Tesseract
from pagemill.processes.child import Parent
from pagemill.processes.priority import yield_session
from pagemill.processes.sandbox import QUIET_SECONDS, ProgressReporter, answer_calls
from pagemill.profiles import PIPELINE_VERSION, PROFILES, STRUCTURE_MODELS, ModelSpec
from pagemill.recognisers import RecogniserPin
from pagemill.request import ReadOptions
from pagemill.results import Precision, Provenance
from pagemill.settings import Settings
from pagemill.storage.sources import reading_source
from pagemill.worker.packed_outputs import unpack
from pagemill.worker.protocol import (
    AddRecogniser,
    DeviceAddress,
    DeviceGoneError,
    LaneCall,
    ModelOutputs,
    PageRead,
    PrepareModel,
    Preparing,
    ReadPage,
    RecogniserNeededError,
    RunModel,
    ShareTensors,
)
from pagemill.worker.shared_tensors import SharedTensors, in_portions

# The device has a deadline for each call. A lane may wait through this many of them.
_DEVICE_DEADLINES = 10
_STAGES = {
    "detection": "detect",
    "recognition": "recognise",
    "table_detection": "detect_tables",
    "table_structure": "recognise_tables",
    "layout": "detect_layout",
}


def serve(parent: Parent, settings: Settings) -> NoReturn:
    if settings.low_impact:
        yield_session()
    lane = _Lane(parent, settings)
    answer_calls(parent, lane.read, DeviceGoneError, RecogniserNeededError, on_idle=lane.close_source)


def _require_precision(options: ReadOptions, offered: Precision) -> None:
    if options.precision not in ("auto", offered):
        raise DocumentError(
            UnsupportedModelError.code,
            f"the job asks for {options.precision}, and this worker reads in {offered}. "
            f"Start every worker with PAGEMILL_PRECISION={options.precision}, then retry the job.",
        )


class _Lane(ModelRunner):
    """Runs models by asking the device process."""

    def __init__(self, parent: Parent, settings: Settings) -> None:
        self._progress = ProgressReporter(parent)
        self._device_seconds = _DEVICE_DEADLINES * settings.device_timeout_seconds
        self._loader = PageLoader()
        self._settings = settings
        self._loaded_sha256: str | None = None
        self._address: DeviceAddress | None = None
        self._device: Any = None
        self._prepared: set[ModelSpec] = set()
        self._recognisers: dict[str, AddedRecogniser] = {}
        self._stages: dict[str, float] = defaultdict(float)
        self._answers: list[tuple[ModelSpec, ModelOutputs]] = []

    def read(self, call: LaneCall) -> PageRead:
        request, self.profile = call.page, PROFILES[call.page.profile]
        began, cpu_began = time.perf_counter(), time.process_time()
        self._stages.clear()
        self._answers.clear()
        runner: ModelRunner = self
        if pin := request.options.recogniser:
            self._connect(call.device)
            runner = WithRecogniser(self, self._recogniser(pin, call.recogniser_file))
        with self._stage("decode"), self._source(request) as path:
            loaded = self._loader.load(
                path, request.number, password=request.password, existing_text=request.options.existing_text
            )
        self._connect(call.device)
        _require_precision(request.options, runner.config.precision)
        for model in STRUCTURE_MODELS[request.options.structure]:
            self._prepare(model)
        data = LanguageData.find(self._settings.tessdata_dir)
        # Reading makes many small objects, and no cycles among them.
        gc.disable()
        try:
            page = read_page(
                loaded, runner, self.profile, request.options, Tesseract(data, self._in_tesseract)
            )
        except MissingLanguageError as error:
            raise DocumentError(error.code, str(error)) from None
        finally:
            gc.enable()
        self._stages["process"] = time.perf_counter() - began - sum(self._stages.values())

        stages = {name: round(seconds, 4) for name, seconds in self._stages.items()}
        is_unread = page.advice is not None or "unsupported_script" in page.flags
        may_lack_data = is_unread and request.options.may_use_tesseract and not request.options.languages
        provenance = Provenance(PIPELINE_VERSION, (), runner.config.precision).including(page.provenance)
        page = replace(page, stage_seconds=tuple(stages.items()), provenance=provenance)
        packed = PackedPage.of(page, data.names() if may_lack_data else None)
        recognitions = [answer for model, answer in self._answers if model.task == "recognition"]
        metrics = PageMetrics(
            cpu_seconds=time.process_time() - cpu_began + sum(a.cpu_seconds for _, a in self._answers),
            busy_seconds=sum(a.busy_seconds for _, a in self._answers),
            lines=sum(len(a.outputs) for a in recognitions),
            batch_rows=sum(a.batch_rows for a in recognitions),
            stage_seconds=stages,
        )
        return PageRead(packed, metrics)

    def close_source(self) -> None:
        """Windows cannot move or delete an open file, and Linux cannot unmount its disk."""
        self._loader.close()

    def run(self, model: ModelSpec, inputs: Sequence[Pixels]) -> list[Any]:
        return [output for portion in in_portions(inputs) for output in self._run(model, portion)]

    def _run(self, model: ModelSpec, inputs: Sequence[Pixels]) -> list[Any]:
        with self._stage(_STAGES[model.task]), self._waiting_for_device():
            self._device.send(RunModel(model, self._shared.write(inputs)))
            if not self._device.poll(QUIET_SECONDS):
                self._progress.expect_wait(self._device_seconds)
            answer: ModelOutputs | UnsupportedModelError = self._device.recv()
        if isinstance(answer, UnsupportedModelError):
            # So that the next page learns of it before it is read.
            self._prepared.discard(model)
            raise DocumentError(answer.code, str(answer))
        answer.outputs = outputs = unpack(model.task, answer.outputs, self._shared)
        self._answers.append((model, answer))
        return outputs

    def _prepare(self, model: ModelSpec) -> None:
        if model not in self._prepared:
            self._ask_to_prepare(PrepareModel(model))
            self._prepared.add(model)

    def _recogniser(self, pin: RecogniserPin, file: bytes | None) -> AddedRecogniser | None:
        if pin.sha256 and pin.sha256 not in self._recognisers:
            if file is None:
                raise RecogniserNeededError
            if hashlib.sha256(file).hexdigest() != pin.sha256:
                message = f"the recogniser {pin} is damaged in the store. Train or add it again."
                raise DocumentError("artifact_hash_mismatch", message)
            self._recognisers[pin.sha256] = self._ask_to_prepare(AddRecogniser(file))
        return self._recognisers.get(pin.sha256)

    def _ask_to_prepare(self, call: PrepareModel | AddRecogniser) -> Any:
        """A model that cannot be had fails the page for good: another attempt would only repeat that."""
        assert self._address is not None
        with self._stage("prepare_models"), self._waiting_for_device():
            self._progress.expect_wait(self._device_seconds)
            with Client(self._address.address, authkey=self._address.key) as device:
                device.send(call)
                while isinstance(answer := device.recv(), Preparing):
                    self._progress.expect_wait(self._device_seconds)
        if isinstance(answer, EngineError):
            raise DocumentError(answer.reason, answer.detail)
        if isinstance(answer, UnsupportedModelError):
            raise DocumentError(answer.code, str(answer))
        return answer

    @contextmanager
    def _source(self, request: ReadPage) -> Iterator[Path]:
        # The loader knows the document that it keeps open by size and date, which other content may share.
        if self._loaded_sha256 != request.fingerprint.sha256:
            self._loader.close()
        self._loaded_sha256 = None
        with reading_source(
            request.location, request.fingerprint, request.roots, self._settings, self._progress
        ) as path:
            yield path
        self._loaded_sha256 = request.fingerprint.sha256

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self._stages[name] += time.perf_counter() - began

    @contextmanager
    def _in_tesseract(self) -> Iterator[None]:
        with self._stage("recognise_tesseract"):
            yield
        self._progress()

    @contextmanager
    def _waiting_for_device(self) -> Iterator[None]:
        self._progress()
        try:
            yield
        except (OSError, EOFError, AuthenticationError):
            self._address = None
            raise DeviceGoneError from None
        self._progress()

    def _connect(self, address: DeviceAddress) -> None:
        if address != self._address:
            with self._waiting_for_device():
                self._progress.expect_wait(self._device_seconds)
                self._device = Client(address.address, authkey=address.key)
                self._device.send(ShareTensors())
                self._shared = SharedTensors.offer(self._device)
                self.config = self._device.recv()
            self._address = address
            self._prepared.clear()
            self._recognisers.clear()
