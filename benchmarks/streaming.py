"""Messages a second from a backlog into the store, beside the source's connector with nothing behind it.

Needs what .ci/install/deploy.sh and stream.sh fetch, and runs itself in a loopback-only namespace.
Broker, runner and workers share this machine. Start-up is not counted.
The Pub/Sub row has the medians of alternating pairs of runs, and the range of their ratios.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import apache_beam as beam
import numpy as np

from benchmarks.harness import PAIR_COUNT, compare_paired, print_table, timed
from coterie.options import DECLARATIONS
from pipeline.cli import parse
from pipeline.launch import create_pipeline
from pipeline.options import parse_options
from pipeline.sources import configure_source
from tests.loopback import build_isolated_command, is_isolated
from tests.streaming.brokers import serve_flink_with_kafka, serve_kafka, serve_pubsub
from tests.streaming.logs import count_open_events, encode_payloads, wait_until
from transforms import Run
from transforms.io.messages import Message, classify_messages
from transforms.io.store.journal import Journal
from transforms.streaming.close_on_watermark import Watermark
from transforms.streaming.live_windows import LiveWindows, read_clock
from transforms.streaming.local_subscription import acknowledge_messages, subscribe

BATCH = 5000


def simulate(count):
    """Events among 10,000 people, in a window that stays open while the benchmark runs."""
    soon = int(time.time()) + 3600
    pairs = np.random.default_rng(0).integers(10_000, size=(count, 2)).tolist()
    return encode_payloads({"time": soon, "source": f"p{a}", "target": f"p{b}"} for a, b in pairs)


def measure_without_beam(directory, sent):
    """Parsing, checking, removing duplicates and storing."""
    windows, now = LiveWindows(Journal(Run(directory / "steps")), "backlog", 0), read_clock()
    messages = [Message(str(number), now + 100 * number, payload) for number, payload in enumerate(sent)]

    def store():
        for first in range(0, len(messages), BATCH):
            batch = messages[first : first + BATCH]
            windows.accept(
                "", classify_messages(batch, windows.journal.run.settings.reading, "", now).events, None
            )

    seconds, _ = timed(store)
    assert count_open_events(directory / "steps") == len(sent)
    return round(len(sent) / seconds), "", ""


class Count(beam.DoFn):
    """The size of the file is the number of messages."""

    def __init__(self, file, stream):
        self.file, self.stream = file, stream

    def start_bundle(self):
        self.ids = []

    def process(self, element):
        self.ids += [message.id for message in element] if isinstance(element, list) else [element.id]

    def finish_bundle(self):
        with open(self.file, "ab") as file:
            file.write(b"." * len(self.ids))
        acknowledge_messages(self.stream, self.ids)


def run_connector(arguments):
    args = parse(arguments)
    options = parse_options(args.extra, **{name: getattr(args, name) for name in DECLARATIONS})
    source = configure_source(options.to_options(), options)
    [stream] = args.inputs
    client = subscribe(stream) if source.watermark is Watermark.WALL_CLOCK else nullcontext()
    with client, create_pipeline(options) as pipeline:
        pipeline | source.connector | beam.ParDo(Count(args.output, stream))


def measure_rate(command, done, total):
    """From the first message to nine tenths of them: the last ones wait in a buffer."""
    job = subprocess.Popen([sys.executable, "-m", *map(str, command)], stderr=subprocess.DEVNULL)
    try:
        wait_until(done, job)
        started, first = time.perf_counter(), done()
        assert first < 0.9 * total, "too few messages to time: raise --scale"
        wait_until(lambda: done() > 0.9 * total, job, 1200)
        return (done() - first) / (time.perf_counter() - started)
    finally:
        job.kill()
        job.wait()


def measure_job(source_arguments, message_count, is_connector_only):
    """Messages a second of one job that reads a backlog."""
    with tempfile.TemporaryDirectory() as name:
        output = Path(name) / "output"
        command = ["run", *source_arguments, "--output", output, "--quiet"]
        if not is_connector_only:
            return measure_rate(["pipeline", *command], lambda: count_open_events(output), message_count)
        output.touch()
        return measure_rate([__spec__.name, *command], lambda: output.stat().st_size, message_count)


def measure_pubsub(directory, sent):
    with serve_pubsub(directory) as pubsub:
        # Publishing takes longer than a run, so it is done once, to a subscription for each run.
        addresses = [f"{pubsub.address}-{index}" for index in range(2 * PAIR_COUNT)]
        for address in addresses:
            pubsub.create_subscription(address)
        pubsub.publish(sent)

        def measure_seconds(is_connector_only):
            address = addresses.pop()
            rate = measure_job([address], len(sent), is_connector_only)
            pubsub.subscriber.delete_subscription(subscription=address)  # ends the killed job's streams
            return len(sent) / rate

        *seconds, ratio = compare_paired(False, True, measure_seconds).format_cells()
    return *(round(len(sent) / each) for each in seconds), ratio


def measure_kafka(directory, sent):
    def measure_side(is_connector_only):
        (servers := directory / str(is_connector_only)).mkdir()
        with serve_kafka(servers) as kafka, serve_flink_with_kafka(servers) as runner:
            # As if they had come at 10,000 a second.
            kafka.publish(sent, int(time.time() * 1000) + np.arange(-len(sent), 0) // 10)
            arguments = [kafka.address, "--kafka-config", kafka.config, *runner, "--parallelism=2"]
            return measure_job(arguments, len(sent), is_connector_only)

    rate, connector_rate = measure_side(False), measure_side(True)
    return round(rate), round(connector_rate), f"{rate / connector_rate:.2f}"


ROWS = {
    "steps": ("Coterie's own steps, without Beam", measure_without_beam, 1_000_000),
    # The emulator copies its backlog for every 100 messages that it sends, so a larger one slows both sides.
    "pubsub": ("Pub/Sub emulator, local runner", measure_pubsub, 60_000),
    "kafka": ("Kafka, Flink", measure_kafka, 1_000_000),
}


def measure_rows(names, scale):
    for title, measure_row, message_count in map(ROWS.get, names):
        sent = simulate(int(message_count * scale))
        with tempfile.TemporaryDirectory() as name:
            yield title, len(sent), *measure_row(Path(name), sent)


if __name__ == "__main__":
    if not is_isolated():
        os.execvp("unshare", build_isolated_command([sys.executable, "-m", __spec__.name, *sys.argv[1:]]))
    if sys.argv[1:2] == ["run"]:
        run_connector(sys.argv[1:])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of messages")
    parser.add_argument("--only", choices=ROWS, help="measure this row only")
    args = parser.parse_args()
    header = ["Source", "Messages", "Coterie, a second", "Connector alone, a second", "Ratio"]
    print_table(header, measure_rows([args.only] if args.only else ROWS, args.scale))
