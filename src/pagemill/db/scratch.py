"""A temporary map that spills to disk, for bookkeeping that grows with an archive."""

import sqlite3


class ScratchMap:
    """Text to text, gone when closed."""

    def __init__(self) -> None:
        self._connection = sqlite3.connect("", isolation_level=None)
        self._connection.execute("PRAGMA journal_mode = OFF")
        # In KiB. An exporter keeps a map for each of many folders.
        self._connection.execute("PRAGMA cache_size = -512")
        self._connection.execute("CREATE TABLE map (key BLOB PRIMARY KEY, value BLOB) WITHOUT ROWID")
        self._connection.execute("BEGIN")

    def get(self, key: str) -> str | None:
        row = self._execute("SELECT value FROM map WHERE key = ?", key).fetchone()
        return None if row is None else str(row[0].decode("utf-8", "surrogatepass"))

    def __setitem__(self, key: str, value: str) -> None:
        self._execute("INSERT OR REPLACE INTO map VALUES (?, ?)", key, value)

    def close(self) -> None:
        self._connection.close()

    def _execute(self, statement: str, *texts: str) -> sqlite3.Cursor:
        try:
            return self._connection.execute(statement, [t.encode("utf-8", "surrogatepass") for t in texts])
        except sqlite3.OperationalError as error:
            raise OSError(f"cannot use the folder for temporary files: {error}") from None
