"""pagemill: `Client` hands jobs to a running system, and `read` reads one file in this process."""

# Every child process imports this package, so it imports nothing until it is asked: not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from pagemill.client import Client
    from pagemill.reading import read

__all__ = ["Client", "read"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "Client":
            from pagemill.client import Client

            return Client
        if name == "read":
            from pagemill.reading import read

            return read
        raise AttributeError(f"module 'pagemill' has no attribute {name!r}")
