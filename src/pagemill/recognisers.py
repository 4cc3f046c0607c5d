"""How recognisers are named and pinned, and the heads that come with pagemill."""

import hashlib
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from pagemill.errors import UsageError

# The profile's own recogniser, on every page.
GENERAL = "general"
# Heads in the folder `heads`, among which pagemill chooses if a job names no recogniser.
SHIPPED = ("historical",)
FILE_SUFFIX = ".safetensors"

_NAME = "[a-z0-9][a-z0-9._-]{0,63}"
REFERENCE_PATTERN = f"^{_NAME}(@[1-9][0-9]{{0,8}})?$"


@dataclass(frozen=True)
class RecogniserPin:
    """One version of a recogniser. Those that come with pagemill have no version, and `general` no hash."""

    name: str
    version: int | None = None
    sha256: str = ""

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name}@{self.version}"


def check_reference(reference: str) -> str:
    """A pydantic validator."""
    if not re.fullmatch(REFERENCE_PATTERN, reference):
        raise ValueError("must be a name in lower case, or one with its version, such as letters@2")
    return reference


def check_new_name(name: str) -> None:
    if not re.fullmatch(_NAME, name):
        raise UsageError(
            f"A recogniser cannot be called {name[:80]!r}. Use up to 64 small letters, digits, dots, "
            "hyphens and underscores, beginning with a letter or digit."
        )
    if built_in(name):
        raise UsageError(f"The recogniser {name} comes with pagemill. Choose another name.")


@cache
def shipped_file(name: str) -> bytes:
    return files("pagemill").joinpath("heads", name + FILE_SUFFIX).read_bytes()


@cache
def shipped_pins() -> tuple[RecogniserPin, ...]:
    return tuple(RecogniserPin(n, sha256=hashlib.sha256(shipped_file(n)).hexdigest()) for n in SHIPPED)


def built_in(name: str) -> RecogniserPin | None:
    """The recogniser of this name that needs no store, if there is one."""
    return next((pin for pin in (RecogniserPin(GENERAL), *shipped_pins()) if pin.name == name), None)
