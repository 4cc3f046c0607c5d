"""The job request: one shape and one validation for every route."""

import json
from collections.abc import Sized
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from pagemill import page_ranges
from pagemill.errors import UsageError, describe_invalid
from pagemill.export.formats import AltoUnit, MetsImages
from pagemill.export.formats import Format as Format
from pagemill.folder_identity import FolderIdentity
from pagemill.languages import needing_tesseract, parse_languages
from pagemill.profiles import DEFAULT_PROFILE, PrecisionChoice, ProfileName
from pagemill.profiles import Structure as Structure
from pagemill.recognisers import RecogniserPin, built_in, check_reference, shipped_pins

MANIFEST_NAME = "manifest.jsonl"
MAX_REQUEST_BYTES = 4 << 20
MAX_PATH_CHARACTERS = 4096
MAX_DEPTH = 512
MAX_PASSWORD_CHARACTERS = 1024
MAX_FIELDS = 50

_LENGTHS = {
    "sources": (1_000_000, "items"),
    "formats": (100, "items"),
    "labels": (50, "items"),
    "language": (200, "characters"),
    "pages": (200_000, "characters"),
}

Priority = Literal["high", "normal", "low"]
ExistingText = Literal["keep", "redo"]
PdfImages = Literal["keep", "compact"]


def path_problem(path: str) -> str | None:
    """Which limit a path or URL is over, if any."""
    if len(path) > MAX_PATH_CHARACTERS:
        return f"a path may have at most {MAX_PATH_CHARACTERS:,} characters"
    if path.count("/") + path.count("\\") > MAX_DEPTH:
        return f"a path may be at most {MAX_DEPTH} folders deep"
    return None


def check_sizes(fields: object) -> object:
    """A pydantic validator for fields as they were sent. What has the wrong type is left to the model."""
    if not isinstance(fields, dict):
        return fields
    if len(fields) > MAX_FIELDS:
        raise ValueError(f"a request may have at most {MAX_FIELDS} fields")
    for name, (limit, unit) in _LENGTHS.items():
        if isinstance(value := fields.get(name), Sized) and len(value) > limit:
            raise ValueError(f"{name}: may have at most {limit:,} {unit}")
    sources = fields.get("sources")
    for name, paths in (("sources", sources), ("output", [fields.get("output")])):
        for path in paths if isinstance(paths, list | tuple | set) else ():
            if isinstance(path, str) and (problem := path_problem(path)):
                raise ValueError(f"{name}: {problem}")
    return fields


def _check_location(text: str) -> str:
    if not text or "\0" in text:
        raise ValueError("a path must not be empty or hold a NUL character")
    return text


def _check_password(password: SecretStr) -> SecretStr:
    if "\0" in password.get_secret_value():
        raise ValueError("must not hold a NUL character")
    if len(password) > MAX_PASSWORD_CHARACTERS:
        raise ValueError(f"may have at most {MAX_PASSWORD_CHARACTERS:,} characters")
    return password


def _check_languages(codes: object) -> object:
    """A list is taken too. What has another type is left to the model."""
    if isinstance(codes, list | tuple) and all(isinstance(code, str) for code in codes):
        codes = ",".join(codes)
    return ",".join(parse_languages(codes)) if isinstance(codes, str) else codes


Location = Annotated[str, AfterValidator(_check_location)]
Password = Annotated[SecretStr, AfterValidator(_check_password)]
RecogniserName = Annotated[str, AfterValidator(check_reference)]
Languages = Annotated[str, BeforeValidator(_check_languages), Field(examples=["ru,en"])]
AltoVersion = Annotated[int, Field(ge=2, le=4)]
IdempotencyKey = Annotated[str, Field(min_length=1, max_length=255)]
Labels = dict[Annotated[str, Field(min_length=1, max_length=100)], Annotated[str, Field(max_length=1000)]]


@dataclass(frozen=True)
class ReadOptions:
    """The fields of a request, besides its profile, on which a page's result depends."""

    existing_text: ExistingText = "keep"
    structure: Structure = "geometry"
    recogniser: RecogniserPin | None = None
    languages: tuple[str, ...] = ()
    precision: PrecisionChoice = "auto"

    @property
    def may_use_tesseract(self) -> bool:
        """Not beside a recogniser that was trained or added, which is there to read its pages' script."""
        if self.recogniser and not built_in(str(self.recogniser)):
            return False
        return not self.languages or bool(needing_tesseract(self.languages))

    def key_parts(self) -> list[str]:
        """For the result's key. An option added here must add no part by default, or no result is reused."""
        parts: list[str] = [self.existing_text, *([] if self.structure == "geometry" else [self.structure])]
        if self.recogniser:
            parts.append(f"recogniser={self.recogniser.sha256}")
        if self.languages:
            parts.append(f"language={','.join(self.languages)}")
        if self.precision != "auto":
            parts.append(f"precision={self.precision}")
        return parts

    def pin_of(self, recogniser: str | None) -> RecogniserPin | None:
        """Of the recogniser that a page which was read with these options names."""
        names = (recogniser or "").split("+")
        return next((pin for pin in (self.recogniser, *shipped_pins()) if pin and str(pin) in names), None)


class JobRequest(BaseModel):
    """What to read and where to put it. Only `sources` is required."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sources: tuple[Location, ...] = Field(min_length=1, fail_fast=True)
    output: Location | None = None
    formats: tuple[Format, ...] = Field(default=("txt", "json"), min_length=1, fail_fast=True)
    pages: str | None = None
    profile: ProfileName = DEFAULT_PROFILE
    priority: Priority = "normal"
    password: Password | None = Field(default=None, exclude=True)
    existing_text: ExistingText = "keep"
    structure: Structure = "geometry"
    recogniser: RecogniserName | None = None
    language: Languages | None = None
    force: bool = False
    volumes: bool = False
    rotate_pages: bool = False
    pdf_images: PdfImages = "keep"
    alto_version: AltoVersion = 4
    alto_unit: AltoUnit = "pixel"
    mets_images: MetsImages = "link"
    idempotency_key: IdempotencyKey | None = None
    webhook: str | None = Field(default=None, max_length=2000)
    labels: Labels = Field(default_factory=dict, max_length=50)

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(
            self.existing_text, self.structure, self._recogniser_pin(), parse_languages(self.language or ())
        )

    def _recogniser_pin(self) -> RecogniserPin | None:
        return built_in(self.recogniser or "")

    def __hash__(self) -> int:
        """Leases hold a request and serve as keys, and `labels` cannot be hashed."""
        return hash((self.sources, self.output))

    @model_validator(mode="before")
    @classmethod
    def _check_sizes(cls, fields: object) -> object:
        """First of all, so that an oversized request costs little to refuse."""
        return check_sizes(fields)

    @field_validator("pages")
    @classmethod
    def _check_pages(cls, text: str | None) -> str | None:
        if text is not None:
            page_ranges.parse(text)
        return text

    @field_validator("sources", "formats")
    @classmethod
    def _drop_repeats(cls, values: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(values))

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> Self:
        """Validate `fields`, taking None as not given; raise UsageError naming each wrong one."""
        try:
            return cls.model_validate({name: value for name, value in fields.items() if value is not None})
        except ValidationError as error:
            raise UsageError(f"Bad job request: {describe_invalid(error)}") from None


def parse_object(text: str | bytes, what: str = "job request") -> dict[str, Any]:
    """A JSON object from a producer. The error never quotes the text, which may hold a password."""
    try:
        fields = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except json.JSONDecodeError as error:
        raise UsageError(f"Bad {what}: not JSON ({error.msg}, character {error.pos + 1}).") from None
    except (ValueError, RecursionError):
        raise UsageError(f"Bad {what}: not JSON in UTF-8, or nested too deeply.") from None
    if not isinstance(fields, dict):
        raise UsageError(f"Bad {what}: it must be a JSON object.")
    return fields


class AcceptedRequest(JobRequest):
    """A request as it is stored: checked, and with absolute locations.

    `roots` confines a remote producer's job, and is None for an operator's. No producer can set it.
    `had_password` outlasts the password, which a job forgets when it ends.
    `stored_recogniser` is the version that the name stood for when the job was created.
    `precision` is the setting of the process that accepted it.
    """

    roots: tuple[str, ...] | None = None
    output_identity: FolderIdentity | None = None
    had_password: bool = False
    stored_recogniser: RecogniserPin | None = None
    precision: PrecisionChoice = "auto"

    @property
    def read_options(self) -> ReadOptions:
        return replace(super().read_options, precision=self.precision)

    def _recogniser_pin(self) -> RecogniserPin | None:
        return self.stored_recogniser or super()._recogniser_pin()

    @model_validator(mode="before")
    @classmethod
    def _check_sizes(cls, fields: object) -> object:
        """Whatever was accepted must load, also under limits that came later."""
        return fields
