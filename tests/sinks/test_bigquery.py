"""Google's client against a mock, where nothing but loopback can be reached."""

from functools import partial
from importlib import import_module

import pytest

from schemas.tables import NODES
from tests.sinks.mirror import PANELS, Log, assert_mirrored, check_panels, check_runs
from transforms.io.sinks.sync import LEDGER, MIRRORED

pytestmark = [pytest.mark.integration, pytest.mark.loopback]

DATASET = "my-project.coterie"


@pytest.fixture
def service(monkeypatch):
    from google.auth.credentials import AnonymousCredentials

    from tests.sinks.bigquery_mock import serve_bigquery

    with serve_bigquery() as (mock, address):
        monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", address)
        monkeypatch.setattr("google.auth.default", lambda **_: (AnonymousCredentials(), None))
        yield mock


@pytest.fixture
def query(service):
    return lambda text: service.database.execute(text).fetchall()


def test_the_dataset_follows_the_output_in_partitioned_tables(service, query, tmp_path):
    connect = partial(import_module("transforms.io.sinks.bigquery").connect, DATASET)
    check_runs(Log(tmp_path), ["--bigquery", DATASET], query, connect)

    assert service.tables.keys() == {table.name for table in (LEDGER, NODES, *MIRRORED)}
    for table in MIRRORED:
        assert service.tables[table.name]["timePartitioning"] == {"type": "DAY", "field": "window_start"}
    staged = [table for table in service.made if table["tableReference"]["tableId"] not in service.tables]
    assert staged and all(table["expirationTime"] for table in staged)


def test_failures_change_nothing_and_the_next_run_catches_up(service, query, tmp_path, capsys):
    import sqlglot

    log = Log(tmp_path)
    log.write("first", range(5))
    assert log.run("--bigquery", "my-project.missing") == 1
    assert "BigQuery dataset my-project.missing was not updated: 404" in capsys.readouterr().err
    assert log.run("--bigquery", DATASET) == 0
    before = query("SELECT * FROM memberships ORDER BY ALL")

    log.write("first", range(1, 8))
    service.fail_at = "coterie_staging_pairs"
    assert log.run("--bigquery", DATASET) == 1
    assert "Resources exceeded" in capsys.readouterr().err
    assert query("SELECT * FROM memberships ORDER BY ALL") == before
    assert not any("staging" in name for name in service.tables)

    service.fail_at = None
    query("ALTER TABLE windows DROP recovery_indicator")  # as an earlier release would have made it
    fields = service.tables["windows"]["schema"]["fields"]
    fields[:] = [field for field in fields if field["name"] != "recovery_indicator"]
    assert log.run("--bigquery", DATASET) == 0
    assert_mirrored(log.output, query)
    assert len(PANELS) == 5
    check_panels(log.output, lambda panel: query(sqlglot.transpile(panel, "bigquery", "duckdb")[0]))
