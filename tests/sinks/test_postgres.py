import json
import re
from functools import partial
from pathlib import Path

import apache_beam as beam
import pandas as pd
import pytest
import yaml
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing import test_stream

import coterie
from coterie.errors import CoterieError
from pipeline.cli import main
from schemas.sinks import SinkTargets
from tests.answers.logs import BRIDGE, DRIFTER, PEOPLE, SPLIT_WEEK, WEEK_COUNT, generate_events
from tests.pipeline.runs import run_command, select_weeks, simulate_log, write_csv
from tests.servers import find_free_port
from tests.sinks.mirror import Log, assert_mirrored, check_panels, check_runs
from tests.sinks.postgres_server import PASSWORD, serve_postgres
from transforms.io.sinks import sync as syncing
from transforms.write_sinks import WriteSinks

psycopg = pytest.importorskip("psycopg")
postgres = pytest.importorskip("transforms.io.sinks.postgres")

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def url():
    with serve_postgres() as url:
        yield url


@pytest.fixture
def query(url, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("DROP SCHEMA IF EXISTS coterie CASCADE")
        yield lambda text: (cursor := connection.execute(text)).description and cursor.fetchall()


@pytest.fixture
def log(tmp_path):
    log = Log(tmp_path)
    log.write("first", range(8))
    return log


def test_the_database_follows_the_output(url, query, log):
    check_runs(log, ["--postgres", url], query, partial(postgres.connect, url, "coterie", None))


def test_the_documented_panels_after_a_sync_in_several_steps(url, query, log, monkeypatch):
    monkeypatch.setattr(syncing, "WINDOWS_PER_STEP", 3)
    assert log.run("--postgres", url) == 0
    assert_mirrored(log.output, query)
    check_panels(log.output, query)


def test_grafanas_panels_and_alert(url, query, tmp_path):
    grafana = Path(__file__).parents[2] / "deploy" / "grafana"
    [rule] = yaml.safe_load((grafana / "alert.yaml").read_text())["groups"][0]["rules"]
    people, alerts = write_csv(tmp_path / "people.csv", PEOPLE), []
    for stop in (SPLIT_WEEK, SPLIT_WEEK + 1, WEEK_COUNT):
        log = write_csv(tmp_path / "log.csv", select_weeks(generate_events(), 0, stop))
        run_command(log, tmp_path / "out", "--postgres", url, "--nodes", people)
        alerts.append([row[2:] for row in query(rule["data"][0]["model"]["rawSql"])])
    result = coterie.load(tmp_path / "out")
    new_name = result.clusters["name"].iloc[-1]
    assert alerts == [[], [("split", 10, f"Sales, {new_name}")], []]

    dashboard = json.loads((grafana / "dashboard.json").read_text())
    [(_, graph)] = query(dashboard["templating"]["list"][0]["query"])

    def run_panel(panel):
        text = panel["targets"][0]["rawSql"].replace("${graph:sqlstring}", f"'{graph}'")
        return query(re.sub(r"\$__timeFilter\((.*?)\)", r"\1 BETWEEN '2023-01-01' AND '2025-01-01'", text))

    reliability, changes, sizes, events, moves, links, bridges = map(run_panel, dashboard["panels"])
    assert reliability == [(result.windows["reliability"].iloc[-1],)]
    assert [row[1:5] for row in changes] == [("split", "Sales", new_name, 10)]
    assert sorted(row[1:] for row in sizes) == sorted(map(tuple, result.clusters[["name", "size"]].values))
    assert [row[1] for row in events] == result.windows["events"].tolist()
    assert {row[1:4] for row in moves} == {(f"Person {node}", "Sales", new_name) for node in range(14, 24)}
    assert set(links[0][:2]) == {"Legal", "Support"}
    assert [row[0] for row in bridges[:2]] == [f"Person {DRIFTER}", f"Person {BRIDGE}"]


def test_an_outage_is_reported_and_the_next_run_catches_up(url, query, log, capsys):
    assert log.run("--postgres", f"postgresql://coterie@127.0.0.1:{find_free_port()}/postgres") == 1
    [message] = capsys.readouterr().err.splitlines()
    assert "PostgreSQL schema coterie was not updated" in message and "next run catches up" in message
    assert (log.output / "report.html").exists()
    assert log.run("--postgres", url) == 0
    assert_mirrored(log.output, query)


def test_a_stream_outlives_an_outage_and_catches_up(url, query, log):
    def failures(url):
        pipeline = beam.Pipeline("BundleBasedDirectRunner", PipelineOptions([], streaming=True))
        closes = test_stream.TestStream().add_elements(["closed"]).advance_watermark_to_infinity()
        pipeline | closes | WriteSinks(str(log.output), SinkTargets(url), streaming=True)
        result = pipeline.run()
        result.wait_until_finish()
        return sum(counter.committed for counter in result.metrics().query()["counters"])

    assert log.run() == 0
    assert failures(f"postgresql://coterie@127.0.0.1:{find_free_port()}/postgres") > 0
    assert failures(url) == 0
    assert_mirrored(log.output, query)


def test_a_failure_half_way_changes_nothing(url, query, log):
    log.write("first", range(5))
    assert log.run("--postgres", url) == 0
    before = query("SELECT * FROM coterie.memberships ORDER BY 1, 2, 3")
    query("ALTER TABLE coterie.pairs ADD CONSTRAINT broken CHECK (false) NOT VALID")
    log.write("first", range(1, 8))
    assert log.run("--postgres", url) == 1
    assert query("SELECT * FROM coterie.memberships ORDER BY 1, 2, 3") == before
    query("ALTER TABLE coterie.pairs DROP CONSTRAINT broken")
    assert log.run("--postgres", url) == 0
    assert_mirrored(log.output, query)


def test_a_missing_table_or_column_is_filled_again(url, query, log):
    assert log.run("--postgres", url) == 0
    query("DROP TABLE coterie.changes; ALTER TABLE coterie.windows DROP gap")
    assert log.run("--postgres", url) == 0
    assert_mirrored(log.output, query)


def test_somebody_elses_table_is_left_alone(url, query, log):
    assert log.run() == 0
    query("CREATE SCHEMA coterie; CREATE TABLE coterie.memberships AS SELECT 'mine' AS graph")
    with pytest.raises(CoterieError, match="did not make"), postgres.connect(url, "coterie", None) as sink:
        syncing.sync(log.output, sink)
    assert query("SELECT * FROM coterie.memberships") == [("mine",)]


def test_a_password_from_a_file_is_used_and_shown_nowhere(url, query, log, monkeypatch, capfd, caplog):
    monkeypatch.delenv("PGPASSWORD")
    caplog.set_level("DEBUG")
    secret = log.directory / "secret"
    for password, status in [(f"{PASSWORD} wrong", 1), (f"{PASSWORD}\r\n", 0)]:
        secret.write_text(password)
        assert log.run("--postgres", url, "--postgres-password-file", str(secret)) == status
    printed = "".join(capfd.readouterr()) + caplog.text
    assert "password authentication failed" in printed and PASSWORD not in printed
    assert not any(PASSWORD.encode() in file.read_bytes() for file in log.output.rglob("*.*"))
    assert_mirrored(log.output, query)


def test_one_unnamed_graph_with_ids_that_postgres_finds_hard(url, query, tmp_path):
    long = "".join(map(str, range(370)))
    events = pd.DataFrame({"time": [0, 1], "source": ["a\0b", long], "target": ["c", "c"]})
    events.to_parquet(tmp_path / "log.parquet")
    assert (
        main(["run", str(tmp_path / "log.parquet"), "--output", str(tmp_path / "out"), "--postgres", url])
        == 0
    )
    assert query("SELECT node FROM coterie.memberships WHERE graph = '' ORDER BY 1") == [
        (long,),
        ("a␀b",),
        ("c",),
    ]


def test_retention_and_an_erasure_reach_the_database(url, query, tmp_path):
    events, out = simulate_log(), tmp_path / "out"
    log = write_csv(tmp_path / "log.csv", pd.concat([events[:1].assign(source="former"), events]))

    def select_nodes():
        rows = query("SELECT node, window_start FROM coterie.memberships")
        return {node for node, _ in rows}, len({start for _, start in rows})

    run_command(log, out, "--postgres", url)
    nodes, window_count = select_nodes()
    assert {"former", "n07"} <= nodes and window_count == 5
    run_command(log, out, "--postgres", url, "--retention=3w")
    nodes = {*select_weeks(events, 2, 5)["source"], *select_weeks(events, 2, 5)["target"]}
    assert select_nodes() == (nodes, 3)
    assert main(["erase", str(out), "--node", "n07", "--quiet"]) == 0
    assert select_nodes() == (nodes - {"n07"}, 3)
