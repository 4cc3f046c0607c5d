"""pagemill: `Client` hands jobs to a running system, and `read` reads one file in this process."""

import importlib
from typing import TYPE_CHECKING

__all__ = ["Client", "read"]

if TYPE_CHECKING:
    from pagemill.client import Client
    from pagemill.reading import read
else:
    # On first use, so that a producer loads no OCR library, and a child process neither of the two.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'pagemill' has no attribute {name!r}")
        return getattr(
            importlib.import_module("pagemill.client" if name == "Client" else "pagemill.reading"), name
        )
