"""Train and store a recogniser: for the command, and in the child process that the API starts."""

import time
from functools import partial
from typing import NoReturn

from pagemill.db import recognisers, trainings
from pagemill.db.database import Store
from pagemill.engine import recogniser_file
from pagemill.errors import PagemillError
from pagemill.language_data import LanguageData
from pagemill.ocr.tesseract.lines import read_in_languages
from pagemill.processes.child import Parent
from pagemill.processes.sandbox import Progress, answer_calls
from pagemill.recogniser_reports import TrainingReport, TrainingRequest
from pagemill.recognisers import RecogniserPin
from pagemill.settings import Settings
from pagemill.training import trainer
from pagemill.training.truth import Truth

_REPORT_SECONDS = 0.5
# The models may have to be downloaded first.
_START_SECONDS = 600


def train_and_save(
    store: Store, settings: Settings, asked: TrainingRequest, truth: Truth, progress: trainer.Progress
) -> tuple[RecogniserPin, TrainingReport]:
    first_reader = None
    data = LanguageData.find(settings.tessdata_dir)
    data.require(asked.languages)
    if codes := [language.code for language in data.usable(asked.languages)]:
        first_reader = partial(read_in_languages, codes=codes, data=data)
    trainer.check_amount(truth)
    runner, published = trainer.open_models(settings)
    head, report = trainer.train(truth, runner, published, asked.seed, progress, first_reader)
    return recognisers.save(store, asked.name, recogniser_file.dump(head), "head", head.facts), report


def serve(parent: Parent, settings: Settings) -> NoReturn:
    def handle(call: tuple[str, str, TrainingRequest]) -> None:
        training_id, job_id, asked = call
        reported_at = 0.0

        def progress(stage: str, done: int, total: int) -> None:
            nonlocal reported_at
            if time.monotonic() - reported_at > _REPORT_SECONDS:
                parent.send(Progress())
                trainings.report_progress(store, training_id, stage, done, total)
                reported_at = time.monotonic()

        parent.send(Progress(_START_SECONDS))
        with Store.open(settings) as store:
            try:
                truth = Truth()
                password = asked.password.get_secret_value() if asked.password else None
                truth.add_job(store, settings, job_id, password)
                trainings.finish(store, training_id, *train_and_save(store, settings, asked, truth, progress))
            except PagemillError as error:
                trainings.fail(store, training_id, str(error))

    answer_calls(parent, handle)
