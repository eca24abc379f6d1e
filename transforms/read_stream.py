"""Stage: read and validate the events of a Pub/Sub subscription or a Kafka topic."""

import uuid
from collections.abc import Callable, Mapping
from typing import Any

import apache_beam as beam

from coterie.readers.options import ReadOptions
from transforms.io.messages import Message, MessageBatch
from transforms.streaming.live_windows import read_clock
from transforms.streaming.parse_messages import ParseMessages

_LATEST = 2**53  # microseconds: the year 2255


@beam.typehints.with_output_types(MessageBatch)
class ReadStream(beam.PTransform):
    """The pipeline -> `MessageBatch`es of events and rejected rows. Its twin is `classify_messages`.

    Args:
        connector: `ReadSubscription`, `ReadKafkaTopic`, or another source of `Message`s or lists of them.
        options: The keys of the messages' JSON, and the calendar.
        stream: The stream's name, for the table `rejected`.
        clock: Returns the present in microseconds.
    """

    def __init__(
        self,
        connector: beam.PTransform,
        options: ReadOptions,
        stream: str,
        clock: Callable[[], int] = read_clock,
    ) -> None:
        super().__init__()
        self.connector, self.read_options, self.stream, self.clock = connector, options, stream, clock

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        return begin | self.connector | beam.ParDo(ParseMessages(self.read_options, self.stream, self.clock))


class ReadSubscription(beam.PTransform):
    """The pipeline -> a `Message` for each message of a Pub/Sub subscription, on Dataflow."""

    def __init__(self, subscription: str) -> None:
        super().__init__()
        self.subscription = subscription

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        received = begin | beam.io.ReadFromPubSub(subscription=self.subscription, with_attributes=True)
        return received | "Identify" >> beam.Map(_convert_pubsub_message)


class ReadKafkaTopic(beam.PTransform):
    """The pipeline -> a `Message` for each record of a Kafka topic, from the oldest that it retains.

    `consumer_config` becomes part of the job's graph, which runners store and show: keep secrets out of it.
    `timestamps` is the topic's `message.timestamp.type`.
    """

    def __init__(
        self,
        topic: str,
        consumer_config: Mapping[str, str],
        timestamps: str = "CreateTime",
        expansion_service: Any = None,
    ) -> None:
        super().__init__()
        self.topic, self.consumer_config = topic, consumer_config
        self.timestamps, self.expansion_service = timestamps, expansion_service

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        from apache_beam.io.kafka import ReadFromKafka

        defaults = {"auto.offset.reset": "earliest", "isolation.level": "read_committed"}
        # An offset committed before its messages are in the store would lose them at a restart.
        config = {**defaults, **self.consumer_config, "enable.auto.commit": "false"}
        records = begin | ReadFromKafka(
            config,
            [self.topic],
            timestamp_policy=self.timestamps,
            with_metadata=True,
            expansion_service=self.expansion_service,
        )
        return records | "Identify" >> beam.Map(_convert_kafka_record)


def _convert_pubsub_message(message: Any, published: Any = beam.DoFn.TimestampParam) -> Message:
    # Where a runner withholds the id, different messages must still not pass for one.
    return Message(message.message_id or uuid.uuid4().hex, published.micros, message.data or b"")


def _convert_kafka_record(record: Any) -> Message:
    published = min(record.timestamp * 1000, _LATEST)  # a producer may stamp a record with any number
    return Message(f"{record.partition}:{record.offset}", published, record.value or b"")
