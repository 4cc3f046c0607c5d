"""Let the engine use a provider whose `Session` has only `detect` and `recognise`."""

import logging
from dataclasses import dataclass

from pagemill.engine.inference import Pixels
from pagemill.engine.models import Models
from pagemill.engine.provider import LoadedModel, ModelSession, Outputs, Session
from pagemill.engine.shapes import Shape
from pagemill.engine.types import Device, UnsupportedModelError
from pagemill.profiles import ModelSpec, ModelTask

log = logging.getLogger(__name__)


def as_model_session(session: Session, models: Models, device: Device) -> ModelSession:
    return session if isinstance(session, ModelSession) else _Adapter(session, models, device.provider)


def warn_of_unused_heads(session: Session, models: Models, device: Device) -> None:
    if models.profile.heads and not isinstance(session, ModelSession):
        log.warning(
            "The provider %s is no ModelSession, so no page is read with these recognisers: %s",
            device.provider,
            ", ".join(map(str, models.profile.heads)),
        )


@dataclass(frozen=True)
class _Method(LoadedModel):
    session: Session
    task: ModelTask

    def run(self, tensor: Pixels) -> Outputs:
        return self.session.detect(tensor) if self.task == "detection" else self.session.recognise(tensor)


class _Adapter(ModelSession):
    def __init__(self, session: Session, models: Models, provider: str) -> None:
        self._session = session
        self._provider = provider
        super().__init__(models)

    def load(self, model: ModelSpec) -> LoadedModel:
        self._require_own(model)
        return _Method(self._session, model.task)

    def rows(self, model: ModelSpec, shape: Shape) -> int:
        self._require_own(model)
        return 1 if model.task == "detection" else self._session.batch_size(shape[1])

    def sibling(self) -> Session | None:
        return self._session.sibling()

    def warm_up(self) -> None:
        self._session.warm_up()

    def close(self) -> None:
        self._session.close()

    def _require_own(self, model: ModelSpec) -> None:
        if model not in self.models.profile.models:
            raise UnsupportedModelError(
                f"The provider {self._provider} runs only the profile's detector and recogniser, not "
                f"{model.title}. Use another provider, or have its maker subclass ModelSession."
            )
