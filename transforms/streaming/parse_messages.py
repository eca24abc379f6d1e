"""Parse messages into batches of rows."""

from collections.abc import Callable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.timestamp import Timestamp

from coterie.readers.options import ReadOptions
from transforms.io.messages import Message, MessageBatch, classify_messages

BATCH_BYTES = 1 << 20
_ROW_BYTES = 100  # what a row takes besides its message's payload


@beam.typehints.with_output_types(MessageBatch)
class ParseMessages(beam.DoFn):
    """`Message`s, or lists of them -> `MessageBatch`es, timestamped with their earliest publication time."""

    def __init__(self, options: ReadOptions, stream: str, clock: Callable[[], int]) -> None:
        self.options, self.stream, self.clock = options, stream, clock

    def start_bundle(self) -> None:
        self.messages: list[Message] = []
        self.size = 0

    def process(self, element: Message | list[Message]) -> Iterator[Any]:
        for message in element if isinstance(element, list) else [element]:
            self.messages.append(message)
            self.size += len(message.payload) + _ROW_BYTES
            if self.size >= BATCH_BYTES:
                yield from self.finish_bundle()

    def finish_bundle(self) -> Iterator[Any]:
        if not self.messages:
            return
        Metrics.counter("coterie", "events_read").inc(len(self.messages))
        batch = classify_messages(self.messages, self.options, self.stream, self.clock())
        earliest = Timestamp(micros=min(message.published for message in self.messages))
        self.start_bundle()
        yield GlobalWindows.windowed_value(batch, earliest)
