"""One `[[ingest]]` entry of pagemill.toml, or the flags of `pagemill watch`."""

import hashlib
import json
import os
from datetime import datetime
from typing import Annotated, Self
from zoneinfo import ZoneInfo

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

from pagemill.errors import describe_invalid
from pagemill.profiles import DEFAULT_PROFILE
from pagemill.request import JobRequest
from pagemill.settings.fields import Seconds

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def absolute(location: str) -> str:
    """Because roles hand their settings to other processes."""
    if not location or "\0" in location:
        raise ValueError("a path must not be empty or hold a NUL character")
    if "://" not in location:
        return os.path.abspath(os.path.expanduser(location))
    if not location.startswith("s3://") or "::" in location or "@" in location.split("/")[2]:
        raise ValueError("must be a folder or a URL like s3://bucket/prefix")
    return location.rstrip("/")


Place = Annotated[
    str, BeforeValidator(lambda v: str(v) if isinstance(v, os.PathLike) else v), AfterValidator(absolute)
]
Globs = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
WaitSeconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class IngestEntry(BaseModel):
    """Any further key is a field of the job request."""

    model_config = ConfigDict(extra="allow", frozen=True)

    source: Place
    output: Place | None = None
    name: str = ""
    include: Globs = ()
    exclude: Globs = ()
    schedule: str | None = None
    timezone: str | None = None
    poll_seconds: Seconds = 5
    settle_seconds: WaitSeconds = 5
    incomplete_seconds: WaitSeconds = 3600
    move_to: Place | None = None
    password: SecretStr | None = None

    @property
    def id(self) -> str:
        """What the store remembers the entry's files under."""
        return hashlib.sha256(json.dumps([self.source, self.output, self.name]).encode()).hexdigest()[:16]

    def request(self, profile: str = DEFAULT_PROFILE) -> JobRequest:
        options = {"profile": profile} | (self.model_extra or {})
        if self.move_to and "mets" in str(options.get("formats")):
            # A link to an original would lead nowhere once that has moved.
            options.setdefault("mets_images", "copy")
        if isinstance(formats := options.get("formats"), str):
            options["formats"] = [part.strip() for part in formats.split(",")]
        ours = {"sources": [self.source], "output": self.output, "password": self.password}
        return JobRequest.model_validate(options | ours)

    def next_run(self, last: float) -> float:
        """When the scan after one at `last` is due, in Unix time."""
        if self.schedule is None:
            return last + self.poll_seconds
        from cronsim import CronSim
        from tzlocal import get_localzone

        zone = ZoneInfo(self.timezone) if self.timezone else get_localzone()
        return next(CronSim(self.schedule, datetime.fromtimestamp(last, zone))).timestamp()

    @field_validator("schedule")
    @classmethod
    def _check_schedule(cls, text: str | None) -> str | None:
        if text is None:
            return None
        from cronsim import CronSim, CronSimError

        text = _NICKNAMES.get(text, text)
        try:
            next(CronSim(text, datetime.now()))
        except (CronSimError, StopIteration) as error:
            raise ValueError(f"{str(error) or 'It never comes'}; '30 2 * * *' is 02:30 every day") from None
        return text

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str | None) -> str | None:
        try:
            return None if name is None else ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError("no such time zone; write a name like 'Europe/Berlin'") from None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for name in {"sources", "idempotency_key"}.intersection(self.model_extra or ()):
            raise ValueError(f"{name} has no meaning in an entry")
        if self.schedule and "poll_seconds" in self.model_fields_set:
            raise ValueError("give either schedule or poll_seconds")
        if self.move_to and not self.output:
            raise ValueError("move_to needs an output, as files are moved once their outputs are verified")
        if self.move_to == self.source:
            raise ValueError("move_to must be another folder than the source")
        try:
            self.request()
        except ValidationError as error:
            raise ValueError(describe_invalid(error)) from None
        return self
