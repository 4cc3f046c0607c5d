"""The job request: one shape and one validation for every route."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from pagemill import page_ranges
from pagemill.errors import UsageError, describe_invalid
from pagemill.profiles import DEFAULT_PROFILE, ProfileName

MANIFEST_NAME = "manifest.jsonl"

Format = Literal["txt", "json", "pdf", "pdfa", "hocr", "alto", "page", "jsonl", "overlay"]
Priority = Literal["high", "normal", "low"]
ExistingText = Literal["keep", "redo"]


def _check_location(text: str) -> str:
    if not text or "\0" in text:
        raise ValueError("a path must not be empty or hold a NUL character")
    return text


Location = Annotated[str, AfterValidator(_check_location)]


class JobRequest(BaseModel):
    """What to read and where to put it. Only `sources` is required."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sources: tuple[Location, ...] = Field(min_length=1)
    output: Location | None = None
    formats: tuple[Format, ...] = Field(default=("txt", "json"), min_length=1)
    pages: str | None = None
    profile: ProfileName = DEFAULT_PROFILE
    priority: Priority = "normal"
    password: SecretStr | None = Field(default=None, exclude=True)
    existing_text: ExistingText = "keep"
    force: bool = False
    rotate_pages: bool = False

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


class AcceptedRequest(JobRequest):
    """A request as it is stored: checked, and with absolute locations.

    `roots` confines a remote producer's job, and is None for an operator's. No producer can set it.
    """

    roots: tuple[str, ...] | None = None
