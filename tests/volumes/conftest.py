from tests.storage.conftest import local

__all__ = ["local"]
