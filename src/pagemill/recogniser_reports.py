"""What is asked and reported of recognisers and of their training."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from pagemill.errors import UsageError, describe_invalid
from pagemill.languages import parse_languages
from pagemill.nouns import plural
from pagemill.recognisers import check_new_name
from pagemill.reports import Report
from pagemill.request import Password, check_sizes

RecogniserKind = Literal["built_in", "head", "network"]
# A gain below this share of the errors is within what the choice of held-out pages changes.
_CLEAR_GAIN = 0.05


class TrainingRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = Field(description="A name that is in use gets a new version.")
    seed: int = Field(default=0, ge=0, lt=2**32)
    language: str = Field(default="", max_length=100, description="ISO 639 codes, for a first reading.")
    password: Password | None = Field(default=None, description="Opens the job's encrypted PDFs.")

    _check_sizes = model_validator(mode="before")(check_sizes)

    @property
    def languages(self) -> tuple[str, ...]:
        return parse_languages(self.language)

    @field_validator("language")
    @classmethod
    def _check_language(cls, codes: str) -> str:
        return ",".join(parse_languages(codes))

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> Self:
        try:
            asked = cls.model_validate(fields)
        except ValidationError as error:
            raise UsageError(f"Bad training request: {describe_invalid(error)}") from None
        check_new_name(asked.name)
        return asked


class TrainingReport(Report):
    """The error rates are in percent of the characters of the held-out lines."""

    pages: int
    lines: int = Field(description="Those that were matched to their truth, and learnt from.")
    truth_lines: int
    held_out_pages: int
    held_out_lines: int
    cer_before: float = Field(description="Of the recogniser as it was published.")
    cer_by_default: float = Field(description="With the shipped heads, where pagemill would choose them.")
    cer_after: float
    new_characters: list[str]
    seed: int
    notes: list[str] = Field(description="What could not be used.")

    @property
    def is_better(self) -> bool:
        return self.cer_after < (1 - _CLEAR_GAIN) * min(self.cer_before, self.cer_by_default)

    def summary(self) -> list[str]:
        by_default = f"With no option, pagemill reads them with a shipped head: {self.cer_by_default:.1f} %."
        return [
            f"Learnt from {plural(self.lines, 'line')} on {plural(self.pages, 'page')}; "
            f"the truth has {plural(self.truth_lines, 'line')}.",
            *([f"New characters: {' '.join(self.new_characters)}"] if self.new_characters else []),
            f"Character errors on {plural(self.held_out_lines, 'held-out line')} of "
            f"{plural(self.held_out_pages, 'page')}: "
            f"{self.cer_before:.1f} % before, {self.cer_after:.1f} % after.",
            *([by_default] if self.cer_by_default != self.cer_before else []),
            *(
                []
                if self.is_better
                else ["The result is no better. Read without it, or train on more pages."]
            ),
        ]


class RecogniserInfo(Report):
    name: str
    version: int | None = Field(description="Null for one that comes with pagemill.")
    kind: RecogniserKind
    sha256: str
    size: int
    created_at: str | None
    facts: dict[str, Any] = Field(description="How it was made.")


class RecogniserList(Report):
    items: list[RecogniserInfo]


class TrainingStatus(Report):
    id: str
    job_id: str
    name: str
    state: Literal["running", "done", "failed"]
    stage: str
    done: int
    total: int
    recogniser: str | None = Field(description="Once it is done: the name with its version.")
    report: TrainingReport | None
    summary: list[str] = Field(description="The report in words.")
    error: str | None
