"""Receive Pub/Sub messages, without Beam, so that an unacknowledged one is redelivered in a bounded time.

A unary pull leases messages for the subscription's ack deadline, up to 600 s, and a process that ends before
the response cannot shorten that. A streaming pull sets the ack deadline in its request. The server may go on
leasing messages to a stream whose client is gone, so every stream has a timeout, which the server enforces.
`SubscriberClient.subscribe` offers no such timeout.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import batched
from typing import Any, Self

from transforms.io.messages import Message

ACK_DEADLINE_SECONDS = 10  # Pub/Sub's minimum
STREAM_TIMEOUT_SECONDS = 20
# The longest that a message can be leased to a disconnected stream, plus a margin for its redelivery.
REDELIVERY_SECONDS = STREAM_TIMEOUT_SECONDS + ACK_DEADLINE_SECONDS + 5
STREAM_COUNT = 4  # the server limits the throughput of each
MAX_PENDING_MESSAGES = 20_000
MAX_PENDING_BYTES = 64 << 20
_BATCH_LOAD = 0.25  # half of what the server's flow control allows, so the next batch arrives meanwhile
_HALF_CLOSE_SECONDS = STREAM_TIMEOUT_SECONDS - 2  # leaves time to receive the responses in transit
_RECONNECT_TIMEOUT_SECONDS = 60
_ACK_BATCH_SIZE = 1000  # as in Google's client: the size of a request is limited
_ACK_THREAD_COUNT = 4
_ACK_DRAIN_SECONDS = 5  # how long a stop waits for the last acknowledgements

_log = logging.getLogger(__name__)


class Subscriber:
    """Receives a subscription's messages in background threads while its `with` block runs.

    Args:
        subscription: The subscription's full name.
        client: A `SubscriberClient`, which is closed at the end of the block.
        clock: Returns a monotonic time in seconds.
    """

    def __init__(self, subscription: str, client: Any, clock: Callable[[], float] = time.monotonic) -> None:
        self._subscription, self._client, self._clock = subscription, client, clock
        self._condition = threading.Condition()  # guards the attributes below
        self._queue: list[Message] = []
        self._pending: dict[str, tuple[str, int]] = {}  # unacknowledged message id -> ack id, payload size
        self._pending_bytes = 0
        self._disconnected_at = clock()  # a previous job may have just ended
        self._is_closed = False
        self._executor = ThreadPoolExecutor(STREAM_COUNT + _ACK_THREAD_COUNT)
        self._receivers: list[Future[None]] = []
        self._ack_requests: list[Future[None]] = []

    def __enter__(self) -> Self:
        self._receivers = [self._executor.submit(self._receive_messages) for _ in range(STREAM_COUNT)]
        return self

    def __exit__(self, *_: object) -> None:
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()
        wait(self._ack_requests, _ACK_DRAIN_SECONDS)
        self._client.close()  # cancels the streams
        self._executor.shutdown(cancel_futures=True)

    def take_messages(self, timeout_seconds: float) -> list[Message]:
        """Return the next batch, once it is large or after `timeout_seconds`.

        A write to the store costs about the same for any number of messages, so few large batches are
        cheaper. While the previous batch is unacknowledged, an empty list is returned at once.

        Raises:
            GoogleAPIError: If a stream has failed permanently.
        """
        for receiver in self._receivers:
            if receiver.done():
                receiver.result()
        with self._condition:
            if len(self._pending) > len(self._queue):
                return []
            self._condition.wait_for(lambda: self._get_load() >= _BATCH_LOAD, timeout_seconds)
            messages, self._queue = self._queue, []
        return messages

    def acknowledge_messages(self, message_ids: Iterable[str]) -> None:
        """Acknowledge the latest delivery of each message, in the background. Ignores unknown ids."""
        wait(self._ack_requests)  # backpressure
        with self._condition:
            entries = [entry for each in message_ids if (entry := self._pending.pop(each, None))]
            self._pending_bytes -= sum(size for _, size in entries)
            self._condition.notify_all()
        batches = batched((ack_id for ack_id, _ in entries), _ACK_BATCH_SIZE, strict=False)
        self._ack_requests = [self._executor.submit(self._send_ack_request, batch) for batch in batches]

    def is_awaiting_redelivery(self) -> bool:
        """Whether messages may still be leased to a disconnected stream, of this job or a previous one."""
        return self._clock() < self._disconnected_at + REDELIVERY_SECONDS

    def _send_ack_request(self, ack_ids: Iterable[str]) -> None:
        from google.api_core.exceptions import GoogleAPIError

        try:
            self._client.acknowledge(subscription=self._subscription, ack_ids=list(ack_ids))
        except GoogleAPIError as error:  # the store ignores the redelivered messages
            _log.warning("An acknowledge request for %s failed: %s", self._subscription, error)

    def _get_load(self) -> float:
        """The fraction of `MAX_PENDING_MESSAGES` or `MAX_PENDING_BYTES` in use, whichever is larger."""
        return max(len(self._pending) / MAX_PENDING_MESSAGES, self._pending_bytes / MAX_PENDING_BYTES)

    def _receive_messages(self) -> None:
        from google.api_core.retry import Retry

        retry = Retry(_is_transient_error, initial=0.1, maximum=2, timeout=_RECONNECT_TIMEOUT_SECONDS)
        while not self._is_closed:
            with self._condition:
                self._condition.wait_for(lambda: self._is_closed or self._get_load() < 1)
            retry(self._read_stream)()

    def _read_stream(self) -> None:
        """Open one stream, and queue its messages until it ends."""
        from google.api_core.exceptions import DeadlineExceeded, GoogleAPICallError
        from google.pubsub_v1 import StreamingPullRequest, StreamingPullResponse

        if self._is_closed:
            return
        half_close, has_received = threading.Event(), False

        def generate_requests() -> Iterator[Any]:
            # The server's flow control keeps all streams together at half of the limits.
            yield StreamingPullRequest(
                subscription=self._subscription,
                stream_ack_deadline_seconds=ACK_DEADLINE_SECONDS,
                max_outstanding_messages=MAX_PENDING_MESSAGES // (2 * STREAM_COUNT),
                max_outstanding_bytes=MAX_PENDING_BYTES // (2 * STREAM_COUNT),
            )
            half_close.wait(_HALF_CLOSE_SECONDS)
            half_close.set()

        try:
            for response in self._client.streaming_pull(
                generate_requests(), retry=None, timeout=STREAM_TIMEOUT_SECONDS
            ):
                has_received = True
                # The raw protobuf is several times faster to read than its wrapper.
                self._enqueue_messages(StreamingPullResponse.pb(response).received_messages)
                if self._get_load() >= 1:  # the server's limits omit expired leases; the emulator has none
                    half_close.set()
        except GoogleAPICallError as error:
            if not _is_transient_error(error):
                raise
            if not (half_close.is_set() or isinstance(error, DeadlineExceeded)):
                self._disconnected_at = self._clock()
                if not has_received:  # only consecutive failures count towards the reconnect timeout
                    raise
        finally:
            half_close.set()

    def _enqueue_messages(self, deliveries: Iterable[Any]) -> None:
        with self._condition:
            for delivery in deliveries:
                message = delivery.message
                message_id, payload = message.message_id, message.data
                if message_id not in self._pending:  # otherwise only its ack id is new
                    self._queue.append(Message(message_id, message.publish_time.ToMicroseconds(), payload))
                    self._pending_bytes += len(payload)
                self._pending[message_id] = delivery.ack_id, len(payload)
            self._condition.notify_all()


def _is_transient_error(error: Exception) -> bool:
    """Whether Google's own client would reopen a stream after `error`."""
    from google.api_core import exceptions

    return isinstance(
        error,
        exceptions.Aborted
        | exceptions.GatewayTimeout  # includes `DeadlineExceeded`
        | exceptions.InternalServerError
        | exceptions.ResourceExhausted
        | exceptions.ServiceUnavailable
        | exceptions.Unknown,
    )
