"""Connect to the databases that a run feeds."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from importlib import import_module

from coterie.errors import CoterieError
from schemas.sinks import SinkTargets
from transforms.io.sinks.sync import Sink, sync


def check_clients(targets: SinkTargets) -> None:
    """Raise `CoterieError` for a missing client library, so that it is reported before the work."""
    for extra, library in [("postgres", "psycopg"), ("bigquery", "google.cloud.bigquery")]:
        if getattr(targets, extra):
            try:
                import_module(library)
            except ImportError:
                advice = f"in Coterie's directory, run: pip install '.[{extra}]'"
                raise CoterieError(f"`{extra}` needs {library}; {advice}") from None


def write_sinks(output: str, targets: SinkTargets) -> None:
    """Synchronize every database with `output`.

    Raises:
        CoterieError: If any could not be updated, after the others have been.
    """
    failures = []
    for name, connect in _list_connectors(targets):
        try:
            with connect() as sink:
                sync(output, sink)
        except (CoterieError, OSError) as error:
            failures.append(f"{name} was not updated: {str(error).rstrip('.')}.")
    if failures:
        raise CoterieError(
            f"{' '.join(failures)} The tables in {output} are complete; the next run catches up"
        )


def _list_connectors(
    targets: SinkTargets,
) -> Iterator[tuple[str, Callable[[], AbstractContextManager[Sink]]]]:
    if targets.postgres:
        from transforms.io.sinks import postgres

        settings = targets.postgres, targets.postgres_schema, targets.postgres_password_file
        yield f"PostgreSQL schema {targets.postgres_schema}", partial(postgres.connect, *settings)
    if targets.bigquery:
        from transforms.io.sinks import bigquery

        yield f"BigQuery dataset {targets.bigquery}", partial(bigquery.connect, targets.bigquery)
