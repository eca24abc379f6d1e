"""Google's Pub/Sub emulator and a Kafka broker, for tests marked `loopback`."""

import os
import subprocess
from contextlib import contextmanager
from functools import partial
from unittest import mock

from tests.loopback import is_isolated
from tests.servers import find_free_port, find_tool, flink, serve

JAVA = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1"]
TOPIC = "events"
PASSWORD = "correct-horse-battery"
_PLAIN_LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"


class PubSub:
    topic = f"projects/coterie-tests/topics/{TOPIC}"
    address = f"projects/coterie-tests/subscriptions/{TOPIC}"

    def __init__(self, ack_deadline_seconds):
        from google.cloud import pubsub

        self.publisher, self.subscriber = pubsub.PublisherClient(), pubsub.SubscriberClient()
        self.publisher.create_topic(name=self.topic)
        self.create_subscription(self.address, ack_deadline_seconds)

    def create_subscription(self, address, ack_deadline_seconds=10):
        settings = {"retain_acked_messages": True, "ack_deadline_seconds": ack_deadline_seconds}
        self.subscriber.create_subscription({"name": address, "topic": self.topic, **settings})

    def publish(self, payloads):
        for sent in [self.publisher.publish(self.topic, payload) for payload in payloads]:
            sent.result()

    def deliver_all_again(self):
        self.subscriber.seek({"subscription": self.address, "time": {"seconds": 1}})


@contextmanager
def serve_pubsub(directory, ack_deadline_seconds=10):
    assert is_isolated(), "Google's clients probe the metadata address: mark the test `loopback`"
    port = find_free_port()
    [jar] = find_tool("pubsub-emulator/lib").glob("*.jar")
    command = [*JAVA, "-jar", jar, "--host=127.0.0.1", f"--port={port}"]
    with (
        serve(command, port, directory / "pubsub.log"),
        mock.patch.dict(os.environ, PUBSUB_EMULATOR_HOST=f"127.0.0.1:{port}"),
    ):
        yield PubSub(ack_deadline_seconds)


class Kafka:
    """A topic of two partitions, behind a password."""

    def __init__(self, server, directory, is_transactional):
        from confluent_kafka import Producer

        self.address = f"kafka://{server}/{TOPIC}"
        self.config = directory / "consumer.properties"
        self.config.write_text(
            "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n"
            f'sasl.jaas.config={_PLAIN_LOGIN} \\\n  username="reader" password="{PASSWORD}";\n'
        )
        login = {"sasl.mechanism": "PLAIN", "sasl.username": "reader", "sasl.password": PASSWORD}
        settings = {
            "log_level": 0,
            "bootstrap.servers": server,
            "security.protocol": "SASL_PLAINTEXT",
            **login,
        }
        self.producer = Producer(settings | ({"transactional.id": "tests"} if is_transactional else {}))
        if is_transactional:
            self.producer.init_transactions(60)

    def publish(self, payloads, times_ms):
        errors = set()
        send = partial(
            self.producer.produce, TOPIC, on_delivery=lambda error, _: error and errors.add(str(error))
        )
        for number, (payload, time) in enumerate(zip(payloads, times_ms, strict=True)):
            send(payload, partition=number % 2, timestamp=int(time))
            if number % 50_000 == 0:
                self.producer.flush(60)
        assert self.producer.flush(60) == 0 and not errors, errors


@contextmanager
def serve_kafka(directory, is_transactional=False):
    directory = directory / "kafka"
    directory.mkdir()
    port, inner, controller = find_free_port(), find_free_port(), find_free_port()
    properties = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "log.dirs": directory / "data",
        "log.retention.ms": -1,
        "log.message.timestamp.after.max.ms": 2**63 - 1,  # the default before Kafka 4
        "num.partitions": 2,
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "transaction.state.log.num.partitions": 1,
        "listeners": f"CLIENT://127.0.0.1:{port},INNER://127.0.0.1:{inner},CONTROLLER://127.0.0.1:{controller}",
        "listener.security.protocol.map": "CLIENT:SASL_PLAINTEXT,INNER:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "INNER",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@127.0.0.1:{controller}",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.client.plain.sasl.jaas.config": f'{_PLAIN_LOGIN} user_reader="{PASSWORD}";',
    }
    config = directory / "server.properties"
    config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    java = [*JAVA, "-cp", find_tool("kafka-broker") / "*"]
    format_disk = [
        "kafka.tools.StorageTool",
        "format",
        "--cluster-id",
        "coterie-tests-cluster0",
        "-c",
        config,
    ]
    subprocess.run([*java, *format_disk], check=True, capture_output=True)
    with serve([*java, "kafka.Kafka", config], port, directory / "broker.log"):
        yield Kafka(f"127.0.0.1:{port}", directory, is_transactional)


@contextmanager
def serve_flink_with_kafka(directory):
    """Yields the options of a run on Flink, whose own process runs the connector."""
    connector, port = find_tool("kafka-connector") / "*", find_free_port()
    class_path = os.pathsep.join(map(str, [find_tool("flink") / "*", connector]))
    nothing_to_stage = directory / "empty.jar"
    nothing_to_stage.touch()
    service = ["org.apache.beam.sdk.expansion.service.ExpansionService", port]
    service += [
        "--experiments=use_deprecated_read",
        "--defaultEnvironmentType=EMBEDDED",
        f"--filesToStage={nothing_to_stage}",
    ]
    with (
        serve([*JAVA, "-cp", class_path, *service], port, directory / "expansion.log"),
        flink(directory, class_path=[connector]) as options,
    ):
        yield [*options, "--environment_type=LOOPBACK", f"--kafka-expansion-service=localhost:{port}"]
