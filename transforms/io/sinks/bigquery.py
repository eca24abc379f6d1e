"""The tables in a BigQuery dataset, partitioned by window."""

import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from google.api_core.exceptions import GoogleAPIError
from google.auth.exceptions import GoogleAuthError
from google.cloud import bigquery

from coterie.errors import CoterieError
from schemas import tables
from schemas.tables import LEDGER, Table
from transforms.io.sinks.sync import MIRRORED, Replacement

CONNECT_SECONDS = 30
STAGING_TTL = timedelta(days=1)  # BigQuery then removes what a killed run left
TYPES = {
    tables.TEXT: ("STRING", "NULLABLE"),
    tables.INTEGER: ("INT64", "NULLABLE"),
    tables.NUMBER: ("FLOAT64", "NULLABLE"),
    tables.BOOLEAN: ("BOOL", "NULLABLE"),
    tables.TIME: ("TIMESTAMP", "NULLABLE"),
    tables.TEXTS: ("STRING", "REPEATED"),
}
_REPLACED = "window_start IN UNNEST(@windows) AND graph IN UNNEST(@graphs)"


@contextmanager
def connect(dataset: str) -> Iterator[BigQuerySink]:
    """A sink for `PROJECT.DATASET`, with the application default credentials."""
    try:
        with closing(bigquery.Client(dataset.rpartition(".")[0])) as client:
            # Left to itself the client would try for ten minutes before it said that the service is down.
            retry = bigquery.DEFAULT_RETRY.with_timeout(CONNECT_SECONDS)
            location = client.get_dataset(dataset, retry=retry, timeout=CONNECT_SECONDS).location
            yield BigQuerySink(client, dataset, location)
    except (GoogleAPIError, GoogleAuthError) as error:
        raise CoterieError(str(error).partition("\n")[0]) from None


@dataclass(frozen=True)
class BigQuerySink:
    client: Any
    dataset: str
    location: str

    def list_columns(self) -> dict[str, set[str]]:
        names = {table.table_id for table in self.client.list_tables(self.dataset)}
        return {
            table.name: {field.name for field in self.client.get_table(self._get_table_id(table)).schema}
            for table in (LEDGER, *MIRRORED, tables.NODES)
            if table.name in names
        }

    def create_table(self, table: Table, existing: set[str]) -> None:
        if existing:
            actual = self.client.get_table(self._get_table_id(table))
            actual.schema = [
                *actual.schema,
                *(field for field in _build_fields(table) if field.name not in existing),
            ]
            self.client.update_table(actual, ["schema"])
            return
        new_table = bigquery.Table(self._get_table_id(table), _build_fields(table))
        new_table.description = table.description
        if table.is_windowed and table is not LEDGER:
            new_table.time_partitioning = bigquery.TimePartitioning("DAY", "window_start")
            new_table.clustering_fields = ["graph", "window_start"]
        self.client.create_table(new_table)

    def read_ledger(self) -> list[tuple[str, datetime, str, str]]:
        return [
            row.values() for row in self.client.list_rows(self._get_table_id(LEDGER), _build_fields(LEDGER))
        ]

    def clear_versions(self) -> None:
        self._run_query(f"UPDATE `{self._get_table_id(LEDGER)}` SET version = '' WHERE TRUE", [])

    def replace(self, replacement: Replacement) -> None:
        """Load the rows into staging tables, then swap them in. A load job cannot join a transaction."""
        # BigQuery cancels one of two transactions that update a table, so two syncs cannot both insert.
        script = [
            "BEGIN TRANSACTION",
            f"UPDATE `{self._get_table_id(LEDGER)}` SET version = version WHERE TRUE",
        ]
        loads = []
        with ExitStack() as cleanup:
            for table, batches in replacement.rows.items():
                target = self._get_table_id(table)
                script.append(f"DELETE FROM `{target}` WHERE {_REPLACED if table.is_windowed else 'TRUE'}")
                staging = f"{self.dataset}.coterie_staging_{table.name}_{uuid.uuid4().hex}"
                if load := self._start_load(table, batches, staging, cleanup):
                    loads.append(load)
                    columns = ", ".join(f"`{name}`" for name in table.schema.names)
                    script.append(f"INSERT INTO `{target}` ({columns}) SELECT {columns} FROM `{staging}`")
            for load in loads:
                load.result()
            keys = [
                bigquery.ArrayQueryParameter("graphs", "STRING", replacement.graphs),
                bigquery.ArrayQueryParameter("windows", "TIMESTAMP", replacement.windows),
            ]
            self._run_query(";\n".join([*script, "COMMIT TRANSACTION"]), keys)

    def _start_load(self, table: Table, batches: Iterable[pa.Table], staging: str, cleanup: ExitStack) -> Any:
        """Start the job that loads the rows into a new table. None if there are no rows."""
        with tempfile.TemporaryFile() as file:
            with pq.ParquetWriter(file, table.schema) as writer:
                for chunk in batches:
                    writer.write_table(chunk)
            if not pq.read_metadata(file).num_rows:
                return None
            new_table = bigquery.Table(staging, _build_fields(table))
            new_table.expires = datetime.now(UTC) + STAGING_TTL
            self.client.create_table(new_table, exists_ok=True)
            cleanup.callback(self.client.delete_table, staging, not_found_ok=True)
            config = bigquery.LoadJobConfig(
                source_format="PARQUET",
                schema=new_table.schema,
                create_disposition="CREATE_NEVER",
                write_disposition="WRITE_TRUNCATE",
                parquet_options=bigquery.ParquetOptions.from_api_repr({"enableListInference": True}),
            )
            return self.client.load_table_from_file(
                file, staging, rewind=True, location=self.location, job_config=config
            )

    def _run_query(self, text: str, parameters: list[Any]) -> None:
        config = bigquery.QueryJobConfig(query_parameters=parameters)
        self.client.query(text, config, location=self.location).result()

    def _get_table_id(self, table: Table) -> str:
        return f"{self.dataset}.{table.name}"


def _build_fields(table: Table) -> list[Any]:
    return [bigquery.SchemaField(name, *TYPES[kind], description=text) for name, kind, text in table.columns]
