"""`Subscriber` against a fake client, for the failures that the emulator cannot produce."""

import threading
from queue import SimpleQueue
from types import SimpleNamespace

import pytest

from transforms.io.messages import Message
from transforms.streaming import subscriber as subscriber_module
from transforms.streaming.subscriber import REDELIVERY_SECONDS, Subscriber

exceptions = pytest.importorskip("google.api_core.exceptions")
pubsub_v1 = pytest.importorskip("google.pubsub_v1")

TIMEOUT_SECONDS = 10  # reached only by a failing test


class FakeClient:
    """The open stream yields each of `responses`, raises it if it is an exception, and ends at None."""

    def __init__(self):
        self.responses, self.streams, self.ack_requests = SimpleQueue(), SimpleQueue(), []

    def streaming_pull(self, requests, retry, timeout):
        self.streams.put(SimpleNamespace(request=next(requests), later_requests=requests, timeout=timeout))
        for response in iter(self.responses.get, None):
            if isinstance(response, Exception):
                raise response
            yield response

    def acknowledge(self, subscription, ack_ids):
        self.ack_requests.append(ack_ids)

    def close(self):
        self.responses.put(exceptions.Cancelled("closed"))

    def deliver_messages(self, message_ids, ack_prefix="ack-"):
        fields = {"data": b"payload", "publish_time": {"seconds": 1, "nanos": 2999}}
        received = [
            {"ack_id": f"{ack_prefix}{each}", "message": {"message_id": str(each), **fields}}
            for each in message_ids
        ]
        self.responses.put(pubsub_v1.StreamingPullResponse(received_messages=received))

    def wait_for_stream(self):
        return self.streams.get(timeout=TIMEOUT_SECONDS)

    def end_stream(self, error=None):
        """Returns once the subscriber has handled all responses and opened the next stream."""
        self.responses.put(error)
        self.wait_for_stream()


@pytest.fixture
def client(monkeypatch):
    monkeypatch.setattr(subscriber_module, "STREAM_COUNT", 1)
    return FakeClient()


@pytest.fixture
def clock():
    return SimpleNamespace(seconds=0)


@pytest.fixture
def subscriber(client, clock):
    with Subscriber("events", client, lambda: clock.seconds) as subscriber:
        client.first_stream = client.wait_for_stream()
        yield subscriber


def test_a_start_awaits_the_longest_lease_of_a_previous_job(subscriber, client, clock):
    clock.seconds = client.first_stream.timeout + client.first_stream.request.stream_ack_deadline_seconds
    assert subscriber.is_awaiting_redelivery()
    clock.seconds = REDELIVERY_SECONDS
    assert not subscriber.is_awaiting_redelivery()


@pytest.mark.parametrize(
    ("error", "expected"),
    [(None, False), (exceptions.DeadlineExceeded(""), False), (exceptions.ServiceUnavailable(""), True)],
    ids=["completed", "timed out", "disconnected"],
)
def test_a_stream_is_reopened_and_only_a_disconnect_awaits_redelivery(
    subscriber, client, clock, error, expected
):
    clock.seconds = 1000
    client.end_stream(error)
    assert subscriber.is_awaiting_redelivery() is expected


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (exceptions.PermissionDenied(""), exceptions.PermissionDenied),
        (exceptions.ServiceUnavailable(""), exceptions.RetryError),
    ],
)
def test_a_permanent_error_or_the_reconnect_timeout_is_raised(client, monkeypatch, error, expected):
    monkeypatch.setattr(subscriber_module, "_RECONNECT_TIMEOUT_SECONDS", 0)
    client.responses.put(error)
    with Subscriber("events", client) as subscriber, pytest.raises(expected):
        for _ in range(100):
            subscriber.take_messages(TIMEOUT_SECONDS / 100)


def test_a_pending_message_is_taken_once_and_acknowledged_by_its_latest_ack_id(client):
    with Subscriber("events", client) as subscriber:
        client.wait_for_stream()
        client.deliver_messages("ab")
        client.end_stream()
        assert subscriber.take_messages(0) == [Message(each, 1_000_002, b"payload") for each in "ab"]
        client.deliver_messages("bc", ack_prefix="again-")
        client.end_stream()
        assert subscriber.take_messages(0) == []
        subscriber.acknowledge_messages(["a", "b", "b", "unknown"])
        assert [message.id for message in subscriber.take_messages(0)] == ["c"]
    assert client.ack_requests == [["ack-a", "again-b"]]


@pytest.mark.parametrize(("limit", "value"), [("MAX_PENDING_MESSAGES", 2500), ("MAX_PENDING_BYTES", 17_500)])
def test_a_stream_is_half_closed_at_a_limit_and_reopened_after_acknowledgement(
    client, monkeypatch, limit, value
):
    monkeypatch.setattr(subscriber_module, limit, value)
    with Subscriber("events", client) as subscriber:
        requests = client.wait_for_stream().later_requests
        client.deliver_messages(range(2500))
        consumer = threading.Thread(target=list, args=[requests])
        consumer.start()
        consumer.join(TIMEOUT_SECONDS)
        assert not consumer.is_alive()
        client.responses.put(None)
        subscriber.acknowledge_messages(message.id for message in subscriber.take_messages(0))
        client.wait_for_stream()
    assert sorted(map(len, client.ack_requests)) == [500, 1000, 1000]


def test_a_failed_acknowledgement_is_a_warning(client, caplog):
    def reject_request(**_):
        raise exceptions.InvalidArgument("expired ack id")

    client.acknowledge = reject_request
    with Subscriber("events", client) as subscriber:
        client.wait_for_stream()
        client.deliver_messages("a")
        client.end_stream()
        subscriber.acknowledge_messages(message.id for message in subscriber.take_messages(0))
    assert caplog.messages == ["An acknowledge request for events failed: 400 expired ack id"]
