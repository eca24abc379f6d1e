"""The tables in a schema of a PostgreSQL database."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL, Composable, Identifier, Literal

from coterie.errors import CoterieError
from schemas import tables
from schemas.tables import LEDGER, Table
from transforms.io.directory import open_directory
from transforms.io.sinks.sync import Replacement

CONNECT_SECONDS = 10
ROWS_PER_WRITE = 65_536
TYPES = {
    tables.TEXT: "text",
    tables.INTEGER: "bigint",
    tables.NUMBER: "double precision",
    tables.BOOLEAN: "boolean",
    tables.TIME: "timestamptz",
    tables.TEXTS: "text[]",
}


@contextmanager
def connect(url: str, schema: str, password_file: str | None) -> Iterator[PostgresSink]:
    """A sink that has the schema to itself until the block ends."""
    try:
        settings: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, **conninfo_to_dict(url)}
        settings["client_encoding"] = "utf8"
        if password_file:
            directory, name = posixpath.split(password_file)
            with open_directory(directory).open(name) as file:
                settings["password"] = file.read().decode("utf-8-sig", "replace").rstrip("\r\n")
        with psycopg.connect(autocommit=True, **settings) as connection:
            connection.execute("SET timezone = 'UTC'; SET datestyle = 'ISO'; SET lock_timeout = '30min'")
            connection.execute("SELECT pg_advisory_lock(hashtext(%s))", [f"coterie {schema}"])
            yield PostgresSink(connection, schema)
    except psycopg.Error as error:
        raise CoterieError(str(error).partition("\n")[0]) from None


@dataclass(frozen=True)
class PostgresSink:
    connection: psycopg.Connection[Any]
    schema: str

    def list_columns(self) -> dict[str, set[str]]:
        found = self.connection.execute(
            "SELECT table_name::text, array_agg(column_name::text) FROM information_schema.columns "
            "WHERE table_schema = %s GROUP BY 1",
            [self.schema],
        )
        return {table: set(columns) for table, columns in found}

    def create_table(self, table: Table, existing: set[str]) -> None:
        with self.connection.transaction():
            # CREATE SCHEMA IF NOT EXISTS would need the right to create one even where it exists.
            if not self.connection.execute(
                "SELECT FROM pg_namespace WHERE nspname = %s", [self.schema]
            ).rowcount:
                self.connection.execute(SQL("CREATE SCHEMA {}").format(Identifier(self.schema)))
            if not existing:
                self._execute("CREATE TABLE {table} ()", table)
                self._execute("COMMENT ON TABLE {table} IS {text}", table, text=Literal(table.description))
            for name, kind, description in table.columns:
                if name not in existing:
                    parts = {
                        "column": Identifier(name),
                        "type": SQL(TYPES[kind]),
                        "text": Literal(description),
                    }
                    self._execute("ALTER TABLE {table} ADD {column} {type}", table, **parts)
                    self._execute("COMMENT ON COLUMN {table}.{column} IS {text}", table, **parts)
            if not existing and table.is_windowed:
                self._execute("CREATE INDEX ON {table} (graph, window_start)", table)
            if not existing and table.name in (tables.MEMBERSHIPS.name, tables.NODES.name):
                self._execute("CREATE INDEX ON {table} (node)", table)

    def read_ledger(self) -> list[tuple[str, datetime, str, str]]:
        return self._execute("SELECT {columns} FROM {table}", LEDGER).fetchall()

    def clear_versions(self) -> None:
        self._execute("UPDATE {table} SET version = ''", LEDGER)

    def replace(self, replacement: Replacement) -> None:
        delete = "DELETE FROM {table} WHERE graph = ANY(%s) AND window_start = ANY(%s)"
        keys = [_replace_nul(pa.array(replacement.graphs)).to_pylist(), replacement.windows]
        with self.connection.transaction(), self.connection.cursor() as cursor:
            for table, batches in replacement.rows.items():
                if table.is_windowed:
                    cursor.execute(self._compose_sql(delete, table), keys)
                else:
                    self._execute("DELETE FROM {table}", table)
                with cursor.copy(
                    self._compose_sql("COPY {table} ({columns}) FROM STDIN (FORMAT csv)", table)
                ) as copy:
                    for chunk in batches:
                        for batch in chunk.to_batches(ROWS_PER_WRITE):
                            copy.write(_serialize_csv(batch))

    def _compose_sql(self, template: str, table: Table, **parts: Composable) -> Any:
        columns = SQL(", ").join(map(Identifier, table.schema.names))
        return SQL(template).format(table=Identifier(self.schema, table.name), columns=columns, **parts)

    def _execute(self, template: str, table: Table, **parts: Composable) -> psycopg.Cursor[Any]:
        return self.connection.execute(self._compose_sql(template, table, **parts))


def _serialize_csv(batch: pa.RecordBatch) -> memoryview:
    """Arrow quotes every string and no null, which is how COPY tells an empty string from a null."""
    text = pa.BufferOutputStream()
    rows = pa.record_batch([_format_for_copy(column) for column in batch.columns], batch.schema.names)
    pyarrow.csv.write_csv(rows, text, pyarrow.csv.WriteOptions(include_header=False))
    return memoryview(text.getvalue())


def _format_for_copy(column: pa.Array) -> pa.Array:
    if column.type == tables.TIME:
        return column.cast(pa.timestamp("us"))  # far quicker to print, and the session is in UTC
    if column.type == tables.TEXTS:
        escaped = pc.replace_substring_regex(column.values, r'["\\]', r"\\\0")
        quoted = pa.ListArray.from_arrays(column.offsets, pc.binary_join_element_wise('"', escaped, '"', ""))
        column = pc.binary_join_element_wise("{", pc.binary_join(quoted, ","), "}", "")
    return _replace_nul(column) if column.type == tables.TEXT else column


def _replace_nul(texts: pa.Array) -> pa.Array:
    """PostgreSQL's text cannot hold the character 0."""
    return pc.replace_substring(texts, "\0", "\N{SYMBOL FOR NULL}")
