import pytest

from coterie.errors import CoterieError
from coterie.options import Mode
from pipeline.cli import main
from pipeline.sources import detect_mode
from tests.streaming.logs import generate_events, run_batch
from transforms.io.kafka import parse_address, read_consumer_config

SUBSCRIPTION = "projects/my-project/subscriptions/events"


def test_streams_are_told_from_files():
    assert detect_mode([SUBSCRIPTION]) is Mode.PUBSUB
    assert detect_mode(["kafka://broker:9092/events"]) is Mode.KAFKA
    assert detect_mode(["projects/log.csv", "gs://bucket/projects/a/subscriptions/b"]) is Mode.FILES


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([SUBSCRIPTION, "log.csv"], "only input"),
        ([SUBSCRIPTION, "--until", "2024-01-01"], "--until is for files"),
        ([SUBSCRIPTION, "--forget", "old.csv"], "--forget is for files"),
        ([SUBSCRIPTION, "--max-rejected", "5"], "--max-rejected is for files"),
        ([SUBSCRIPTION, "--no-header"], "--header is for files"),
        ([SUBSCRIPTION, "--encoding", "cp1252"], "--encoding is for files"),
        ([SUBSCRIPTION, "--kafka-config", "consumer.properties"], "--kafka-config is for a Kafka topic"),
        ([SUBSCRIPTION, "--runner", "FlinkRunner"], "only on Dataflow and locally"),
        ([SUBSCRIPTION, "--allowed-lateness", "5"], "--allowed-lateness must be"),
        (["projects/my-project/topics/events"], "give a subscription"),
        (["kafka://localhost:9092/events"], "--runner FlinkRunner"),
        (["kafka://localhost:9092"], "HOST:PORT"),
        (["kafka://me:hunter2@localhost:9092/events"], "--kafka-config"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(tmp_path, capsys, arguments, cause):
    assert main(["run", *arguments, "--output", str(tmp_path / "out")]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line and "hunter2" not in line
    assert not (tmp_path / "out").exists()


@pytest.mark.integration
def test_a_store_that_ends_too_many_windows_ago_is_refused(tmp_path, capsys, monkeypatch):
    run_batch(
        generate_events(1_700_000_000, 1, [0]), tmp_path / "log.csv", tmp_path / "out", "--window", "1s"
    )
    monkeypatch.setattr("pipeline.job.submit_job", lambda *_, **__: pytest.fail("the job was launched"))
    assert main(["run", SUBSCRIPTION, "--output", str(tmp_path / "out"), "--window", "1s"]) == 1
    assert "windows ago" in capsys.readouterr().err


def test_an_address_may_name_several_servers():
    assert parse_address("kafka://a:9092,[::1]:9093/my.topic") == ("a:9092,[::1]:9093", "my.topic")


def test_values_that_may_be_secret_become_references_to_their_file(tmp_path):
    file = tmp_path / "consumer.properties"
    file.write_text(
        "# a comment\nsecurity.protocol = SASL_SSL\nfetch.max.bytes:1000\nssl.key.password=hunter2\n"
        'sasl.jaas.config=a.PlainLoginModule required \\\n  password="hunter2";\nsome.new.setting=hunter2\n'
    )
    config = read_consumer_config(str(file))
    assert "hunter2" not in str(config)
    assert (config["security.protocol"], config["fetch.max.bytes"]) == ("SASL_SSL", "1000")
    assert config["sasl.jaas.config"] == f"${{file:{file}:sasl.jaas.config}}"


def test_a_login_without_a_secret_needs_no_file_on_the_workers(tmp_path):
    file = tmp_path / "consumer.properties"
    file.write_text("sasl.jaas.config=a.OAuthBearerLoginModule required;\n")
    assert read_consumer_config(str(file)) == {"sasl.jaas.config": "a.OAuthBearerLoginModule required;"}


def test_a_line_that_is_no_property_is_named_but_not_shown(tmp_path):
    file = tmp_path / "consumer.properties"
    file.write_text("ssl.key.password=\nhunter2\n")
    with pytest.raises(CoterieError, match="line 2") as error:
        read_consumer_config(str(file))
    assert "hunter2" not in str(error.value)
