import random

from coterie.events.calendar import SECOND, Calendar
from coterie.readers.options import ReadOptions
from transforms.io.messages import Message, classify_messages

NOW = 1_700_000_000 * SECOND
OUTCOMES = {
    b'{"time": 1700000000, "source": 7, "target": "007"}': (NOW, "7", "007"),
    b'{"time": "2023-11-14T23:13:20+01:00", "source": "a", "target": "b", "x": [{}]}': (NOW, "a", "b"),
    b'{\n "time": 1699999999.5,\n "source": 12345678901234567890,\n "target": "b"\n}\n': (
        NOW - SECOND // 2,
        "12345678901234567890",
        "b",
    ),
    b'{"time": 1700000000000, "source": "a", "target": "b"}': None,
    b'{"time": "soon", "source": "a", "target": "b"}': None,
    b'{"time": NaN, "source": "a", "target": "b"}': None,
    b'{"time": 1e400, "source": "a", "target": "b"}': None,
    b'{"time": 1700000000, "source": null, "target": "b"}': None,
    b'{"time": 1700000000, "source": ["a"], "target": "b"}': None,
    b'{"time": 1700000000, "source": "\\ud800", "target": "b"}': None,
    b'{"time": 1, "source": "a", "target": "b"}\n{"time": 2, "source": "a", "target": "b"}': None,
    b"[" * 5000: None,
    b"{}": None,
    b"null": None,
    b" ": None,
    b"": None,
    b"\xff\xfe": None,
}


def test_a_message_has_one_fate_whatever_else_is_in_its_batch():
    draw, options = random.Random(0), ReadOptions(calendar=Calendar("1h"))
    batches = [[payload] for payload in OUTCOMES]
    batches += [draw.choices(list(OUTCOMES), k=draw.randint(2, 6)) for _ in range(150)]
    for batch in batches:
        messages = [Message(str(number), NOW, payload) for number, payload in enumerate(batch)]
        events, rejected = classify_messages(messages, options, "topic", NOW)
        outcomes = [(row["file"].removeprefix("topic/"), None) for row in rejected.to_pylist()]
        for row in events.to_pylist():
            outcomes.append(
                (row["message"], (int(row["time"].timestamp() * SECOND), row["source"], row["target"]))
            )
        assert sorted(outcomes) == [(message.id, OUTCOMES[message.payload]) for message in messages], batch
