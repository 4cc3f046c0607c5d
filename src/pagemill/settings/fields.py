"""Types that several settings share."""

import re
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_settings import NoDecode


def _split(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _base_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^/?#@\s]+(/[^?#]*)?", url):
        raise ValueError(
            "must be an http or https URL with no query or password, like https://example.org/books"
        )
    return quote(url.rstrip("/"), safe="%/:[]@!$&'()*+,;=") + "/"


BaseUrl = Annotated[str, AfterValidator(_base_url)]
# Absolute, because roles hand their settings to other processes.
Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
# A TOML array, or one text with commas.
Texts = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]
