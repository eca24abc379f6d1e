"""Read Pub/Sub on Beam's local runner, and acknowledge a message only once it is in the store.

Beam's own reader for that runner acknowledges as it pulls, so a kill would lose messages. The runner is one
process, so its steps share the client through this module.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import apache_beam as beam
from apache_beam.transforms.timeutil import TimeDomain
from apache_beam.transforms.userstate import TimerSpec, on_timer
from apache_beam.utils.timestamp import Timestamp

from transforms.io.messages import Message
from transforms.streaming.subscriber import Subscriber

_POLL_TIMEOUT_SECONDS = 0.5  # the runner has one thread, which also fires the timers

_subscribers: dict[str, Subscriber] = {}


@contextmanager
def subscribe(subscription: str) -> Iterator[None]:
    """Receive messages for `PullSubscription`. Run its pipeline inside this block."""
    from google.cloud import pubsub

    with Subscriber(subscription, pubsub.SubscriberClient()) as _subscribers[subscription]:
        try:
            yield
        finally:
            del _subscribers[subscription]


def acknowledge_messages(subscription: str, ids: Iterable[str]) -> None:
    """Call it once the messages are in the store. It ignores those of any other connector."""
    if subscription in _subscribers:
        _subscribers[subscription].acknowledge_messages(ids)


def is_awaiting_redelivery(subscription: str) -> bool:
    """Whether messages may still be leased to a disconnected stream. False for any other connector."""
    return subscription in _subscribers and _subscribers[subscription].is_awaiting_redelivery()


class PullSubscription(beam.PTransform):
    """The pipeline -> lists of a subscription's `Message`s. Its watermark means nothing."""

    def __init__(self, subscription: str) -> None:
        super().__init__()
        self.subscription = subscription

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        return begin | beam.Create([(self.subscription, None)], reshuffle=False) | beam.ParDo(_TakeMessages())


_POLL = TimerSpec("poll", TimeDomain.REAL_TIME)
POLL = beam.DoFn.TimerParam(_POLL)


class _TakeMessages(beam.DoFn):
    def process(self, _: tuple[str, None], poll: Any = POLL) -> Iterable[list[Message]]:
        poll.set(Timestamp.of(time.time()))
        return ()

    @on_timer(_POLL)
    def take_messages(
        self, subscription: Any = beam.DoFn.KeyParam, poll: Any = POLL
    ) -> Iterator[list[Message]]:
        if messages := _subscribers[subscription].take_messages(_POLL_TIMEOUT_SECONDS):
            yield messages  # as one element, since the runner's cost per element exceeds that of parsing
        poll.set(Timestamp.of(time.time()))
