"""Column types and SQL fragments that behave alike on SQLite and PostgreSQL."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import FunctionElement

# SQLite numbers rows by itself only in a column of type INTEGER.
RowId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class FileName(sa.TypeDecorator[str]):
    """A path, exactly: names with undecodable bytes are not valid text to either database."""

    impl = sa.LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> bytes | None:
        return None if value is None else value.encode("utf-8", "surrogatepass")

    def process_result_value(self, value: bytes | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else bytes(value).decode("utf-8", "surrogatepass")


class Message(sa.TypeDecorator[str]):
    """Text for people, which may quote such a name or a decoder's stray NUL."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else value.encode("utf-8", "backslashreplace").decode().replace("\0", "")


class _Now(FunctionElement[float]):
    type = sa.Double()
    inherit_cache = True


@compiles(_Now, "sqlite")
def _sqlite_now(element: _Now, compiler: Any, **options: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(_Now, "postgresql")
def _postgresql_now(element: _Now, compiler: Any, **options: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


# Unix time by the database's clock. No deadline depends on a host's own clock.
NOW = _Now()


def among(column: sa.ColumnElement[str], *states: str) -> sa.ColumnElement[bool]:
    """Compare with constants written into the statement: a partial index is of no use to a bound value."""
    constants = [sa.literal_column(f"'{state}'", sa.Text) for state in states]
    return column == constants[0] if len(constants) == 1 else column.in_(constants)


class _ByDialect(FunctionElement[Any]):
    """The first of two expressions on SQLite, and the second on PostgreSQL."""

    inherit_cache = True


@compiles(_ByDialect)
def _by_dialect(element: _ByDialect, compiler: Any, **options: Any) -> str:
    on_sqlite, on_postgresql = element.clauses
    return str(compiler.process(on_sqlite if compiler.dialect.name == "sqlite" else on_postgresql, **options))


def in_list(column: sa.Column[Any], name: str) -> sa.ColumnElement[bool]:
    """`name` is bound to a list. On PostgreSQL the statement is the same for any length, and planned once."""
    array = sa.bindparam(name, type_=postgresql.ARRAY(column.type))
    return _ByDialect(column.in_(sa.bindparam(name, expanding=True)), column == sa.any_(array))


def unnested(columns: Iterable[sa.Column[Any]]) -> sa.TableValuedAlias:
    """PostgreSQL only: the rows that `as_arrays` binds. The statement is the same for any number of them."""
    arrays = {c.name: sa.bindparam(f"each_{c.name}", type_=postgresql.ARRAY(c.type)) for c in columns}
    return sa.func.unnest(*arrays.values()).table_valued(*arrays).render_derived()


def as_arrays(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    return {f"each_{name}": [row[name] for row in rows] for name in rows[0]}


def upsert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes ON CONFLICT."""
    return (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)  # type: ignore[no-any-return]
