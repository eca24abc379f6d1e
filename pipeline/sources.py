"""Tell files from streams, and configure a stream's connector for its runner."""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from typing import NamedTuple

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions

from coterie.errors import CoterieError
from coterie.events.calendar import parse_duration
from coterie.options import Mode, Options
from pipeline.launch import is_dataflow, is_local
from transforms.io.kafka import parse_address, read_consumer_config
from transforms.read_stream import ReadKafkaTopic, ReadSubscription
from transforms.streaming.close_on_watermark import Watermark
from transforms.streaming.local_subscription import PullSubscription

LOCAL_STREAM_RUNNER = (
    "BundleBasedDirectRunner"  # the only one of Beam's local runners with processing-time timers
)
_PUBSUB = re.compile(r"projects/[^/]+/(subscriptions|topics)/[^/]+")


class StreamSource(NamedTuple):
    connector: beam.PTransform  # from the pipeline to `Message`s
    watermark: Watermark


def detect_mode(inputs: Sequence[str]) -> Mode:
    """Raises `CoterieError` if a stream is not the only input."""
    modes = [
        Mode.KAFKA if each.startswith("kafka://") else Mode.PUBSUB if _PUBSUB.fullmatch(each) else Mode.FILES
        for each in inputs
    ]
    if len(modes) > 1 and set(modes) != {Mode.FILES}:
        raise CoterieError("a subscription or topic must be the only input; read files in a run before it")
    return modes[0]


def parse_lateness(text: str) -> int:
    """The value of `allowed_lateness` in microseconds."""
    if (lateness := 0 if re.fullmatch("0+", text) else parse_duration(text)) is None:
        raise CoterieError(
            f"`allowed_lateness` must be a whole number of s, m, h, d or w, such as 10m; got {text!r}"
        )
    return lateness


def configure_source(options: Options, pipeline_options: PipelineOptions) -> StreamSource:
    """Build the connector, and set the `pipeline_options` that a stream needs.

    Raises:
        CoterieError: If the address is malformed, or the runner cannot read it.
    """
    standard = pipeline_options.view_as(StandardOptions)
    standard.streaming = True
    if is_local(pipeline_options) or standard.runner == "DirectRunner":
        standard.runner = LOCAL_STREAM_RUNNER
    configure = _configure_kafka if detect_mode(options.inputs) is Mode.KAFKA else _configure_pubsub
    return configure(options, standard.runner == LOCAL_STREAM_RUNNER, is_dataflow(pipeline_options))


def _configure_pubsub(options: Options, on_local_runner: bool, on_dataflow: bool) -> StreamSource:
    from apache_beam.io.gcp.pubsub import parse_subscription

    [subscription] = options.inputs
    if subscription.split("/")[2] == "topics":
        raise CoterieError(
            f"{subscription} is a topic, which keeps nothing while the job is stopped; "
            "give a subscription, projects/PROJECT/subscriptions/NAME"
        )
    if not (on_local_runner or on_dataflow):
        raise CoterieError(
            "Beam reads Pub/Sub only on Dataflow and locally: leave out --runner for the latter"
        )
    if not (find_spec("google.cloud") and find_spec("google.cloud.pubsub")):
        raise CoterieError("reading Pub/Sub needs Google's client: install Coterie with the extra [gcp]")
    try:
        parse_subscription(subscription)
    except ValueError as error:
        raise CoterieError(f"{subscription}: {error}") from None
    if on_local_runner:
        return StreamSource(PullSubscription(subscription), Watermark.WALL_CLOCK)
    return StreamSource(ReadSubscription(subscription), Watermark.RELIABLE)


def _configure_kafka(options: Options, on_local_runner: bool, on_dataflow: bool) -> StreamSource:
    from apache_beam.io.kafka import default_io_expansion_service

    servers, topic = parse_address(options.inputs[0])
    if on_local_runner:
        raise CoterieError(
            "Beam's local runner cannot read Kafka: use --runner FlinkRunner or DataflowRunner"
        )
    config = read_consumer_config(options.kafka_config) if options.kafka_config else {}
    # On Flink the connector's newer form reads records but never emits them.
    service = options.kafka_expansion_service or default_io_expansion_service(
        None if on_dataflow else ["--experiments=use_deprecated_read"]
    )
    connector = ReadKafkaTopic(
        topic, config | {"bootstrap.servers": servers}, options.kafka_timestamps, service
    )
    return StreamSource(connector, Watermark.MAY_STALL)
