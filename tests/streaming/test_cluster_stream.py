"""Scripted streams, with the watermark under the test's control, against batch runs."""

import random
import time
from collections import Counter
from types import SimpleNamespace

import apache_beam as beam
import pandas as pd
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing import test_stream
from apache_beam.transforms.window import TimestampedValue

from coterie.events.calendar import SECOND
from coterie.options import DECLARATIONS
from pipeline.cli import main, parse
from pipeline.options import parse_options
from pipeline.settings import build_run
from tests.pipeline.runs import find_text
from tests.servers import cloud_storage
from tests.streaming.logs import (
    assert_same_tables,
    encode_payloads,
    generate_events,
    read_sorted_table,
    run_batch,
)
from transforms import ReadStream
from transforms.cluster_stream import ClusterStream
from transforms.io.messages import Message
from transforms.io.output import read_table
from transforms.io.store.journal import Journal
from transforms.streaming import close_on_watermark, live_windows
from transforms.streaming.close_on_watermark import Watermark
from transforms.streaming.live_windows import LiveWindows

HOUR = 3600
START = 1_700_000_000 // HOUR * HOUR
OPTIONS = ["--window", "1h", "--history", "3", "--pairs", "all"]


def to_seconds(number):
    return START + int(number * HOUR)


def generate_log(windows, **options):
    return generate_events(START, HOUR, windows, **options)


def build_messages(events, published=None, prefix="m"):
    """Published when they happen, unless `published` says when."""
    return [
        Message(f"{prefix}{number}", (published or event["time"]) * SECOND, payload)
        for number, (event, payload) in enumerate(zip(events, encode_payloads(events), strict=True))
    ]


def select_published(sent, first, last):
    return [
        message
        for message in sent
        if to_seconds(first) * SECOND <= message.published < to_seconds(last) * SECOND
    ]


class Clock:
    """The workers' clock. A message with the id "clock" sets it to its time of publication."""

    now = 0

    @staticmethod
    def read():
        return Clock.now

    @staticmethod
    def pass_messages(message):
        if message.id == "clock":
            Clock.now = message.published
        else:
            yield message


def advance_clock(second):
    return [Message("clock", second * SECOND, b"")]


def catch_up(second):
    """The steps by which the clock and the watermark pass `second` together, as on a quiet stream."""
    return [step for time in range(second, second + 121, 60) for step in (advance_clock(time), time)]


def build_windows(output, *options, lateness=0):
    args = parse(["run", "-", "--output", str(output), *OPTIONS, *options])
    run = build_run(parse_options([], **{name: getattr(args, name) for name in DECLARATIONS}).to_options())
    return LiveWindows(Journal(run), "topic", lateness * SECOND, clock=Clock.read)


def run_stream(output, script, now, *options, lateness=0, watermark=Watermark.RELIABLE, catches_up=True):
    """`script` holds lists of messages, watermarks, and edits of the stream. It ends as a drain does.

    With `catches_up`, the watermark first reaches `now`, and follows the clock for two minutes.
    """
    stream, Clock.now = test_stream.TestStream(coder=beam.coders.PickleCoder()), now * SECOND
    if catches_up and watermark is Watermark.RELIABLE:
        script = [*script, *(step for step in catch_up(now) if step not in script)]
    for step in script:
        if isinstance(step, list):
            stream.add_elements([TimestampedValue(message, message.published / SECOND) for message in step])
        elif callable(step):
            step(stream)
        else:
            stream.advance_watermark_to(step)
    stream.advance_watermark_to_infinity()
    windows = build_windows(output, *options, lateness=lateness)
    pipeline = beam.Pipeline("BundleBasedDirectRunner", PipelineOptions(["--streaming"]))
    connector = stream | beam.FlatMap(Clock.pass_messages)
    (
        pipeline
        | ReadStream(connector, windows.journal.run.settings.reading, "topic", windows.clock)
        | ClusterStream(windows, watermark)
    )
    with windows.journal.begin():
        pipeline.run().wait_until_finish()


def replay_late(output, *options):
    arguments = [f"{output}/late", "--output", str(output), "--quiet", "--no-report"]
    assert main(["run", *arguments, *OPTIONS, *options]) == 0


@pytest.fixture
def counters(monkeypatch):
    """This runner reports only the counts of each step's first bundle."""
    counts = Counter()

    def counter(_namespace, name):
        return SimpleNamespace(inc=lambda more=1: counts.update({name: more}))

    monkeypatch.setattr(beam.metrics.Metrics, "counter", counter)
    return counts


@pytest.fixture
def out(tmp_path):
    return tmp_path / "streamed"


@pytest.fixture
def assert_equals_batch(tmp_path, out):
    def check(events, *options):
        run_batch(events, tmp_path / "all.csv", tmp_path / "batch", *OPTIONS, *options)
        assert_same_tables(out, tmp_path / "batch")

    return check


def test_disorder_and_watermark_jumps_give_the_tables_of_a_batch_run(out, assert_equals_batch, counters):
    events = generate_log([0, 1, 2, 4, 5, 6])
    sent = build_messages(events)
    random.Random(1).shuffle(sent)
    script = [
        select_published(sent, 1, 2),
        select_published(sent, 4, 5),
        select_published(sent, 0, 1),
        to_seconds(1),
    ]
    script += [select_published(sent, 2, 3), select_published(sent, 5, 7), to_seconds(6.5)]
    run_stream(out, script, to_seconds(7))
    assert counters == {"events_read": 240, "events_late": 0, "events_rejected": 0, "windows_closed": 7}
    assert_equals_batch(events)


@pytest.mark.integration
def test_a_real_log_gives_the_tables_of_a_batch_run(data, out, assert_equals_batch):
    file = data / "workplace-2013" / "workplace_InVS_tij.dat.zip"
    events = pd.read_csv(file, sep=" ", names=["time", "source", "target"]).to_dict("records")
    sent = build_messages(events)
    script = [sent[:3000], events[3000]["time"], sent[3000:]]
    run_stream(out, script, 12 * 24 * HOUR, "--window", "1d")
    assert_equals_batch(events, "--window", "1d")


def test_graphs_weights_and_labels_give_the_tables_of_a_batch_run(out, assert_equals_batch):
    events = generate_log(range(3), site="north") + generate_log([1, 2], seed=1, site="Süd/../x")
    events.append({"time": to_seconds(1), "source": "p1", "target": "p1", "site": "north"})
    for number, event in enumerate(events):
        event |= {"minutes": number % 7 / 10, "kind": ["call", "mail"][number % 2]}
    options = ["--graph-column", "site", "--weight-column", "minutes", "--label-column", "kind"]
    sent = build_messages(events)
    run_stream(
        out,
        [select_published(sent, 0, 1.5), *catch_up(to_seconds(2)), select_published(sent, 1.5, 3)],
        to_seconds(3),
        *options,
    )
    assert set(read_sorted_table(out, "late")["graph"]) == {"north", "Süd/../x"}
    replay_late(out, *options)
    assert_equals_batch(events, *options)


def test_lateness_holds_a_window_open_and_later_events_are_replayed(out, assert_equals_batch, counters):
    on_time, delayed, late = (
        generate_log(range(3)),
        generate_log([0], seed=1),
        generate_log([0], seed=2, per_window=5),
    )
    script = [
        build_messages(on_time),
        to_seconds(1.4),
        build_messages(delayed, to_seconds(1.4), "d"),
        to_seconds(1.6),
    ]
    run_stream(
        out, [*script, build_messages(late, to_seconds(1.6), "l")], to_seconds(3.5), lateness=HOUR // 2
    )

    assert read_sorted_table(out, "windows")["events"].tolist() == [80, 40, 40]
    set_aside = read_sorted_table(out, "late")
    assert sorted(set_aside["message"]) == ["l0", "l1", "l2", "l3", "l4"]
    assert sorted(set_aside["time"]) == [pd.Timestamp(event["time"], unit="s", tz="UTC") for event in late]
    assert counters["events_late"] == 5

    replay_late(out)
    replay_late(out)
    more = generate_log([0], seed=3, per_window=2)  # these join the file that has been replayed
    run_stream(
        out,
        [build_messages(late, to_seconds(1.6), "l") + build_messages(more, to_seconds(1.6), "x")],
        to_seconds(3.5),
    )
    replay_late(out)
    assert_equals_batch(on_time + delayed + late + more)


def test_a_backlog_of_old_events_goes_to_late_and_closes_nothing(out):
    run_stream(
        out, [to_seconds(100), build_messages(generate_log(range(2)), to_seconds(100))], to_seconds(101)
    )
    assert len(read_sorted_table(out, "late")) == 80
    assert read_sorted_table(out, "windows").empty


def test_unreadable_messages_and_absurd_times_are_set_aside(out, assert_equals_batch, counters):
    events, pair = generate_log(range(2)), {"source": "a", "target": "b"}
    unreadable = [b"{not json", b"", b"\xff", b'{"time": 1700000000, "source": "a", "body": "private"}']
    odd = [
        Message(f"u{number}", to_seconds(0) * SECOND, payload) for number, payload in enumerate(unreadable)
    ]
    odd += build_messages(
        [{"time": "2100-01-01", **pair}, {"time": "1970-01-02", **pair}], to_seconds(0), "a"
    )
    odd += build_messages([{"time": 86_400, **pair}, {"time": 4_000_000_000, **pair}], prefix="stamped")
    run_stream(out, [odd, to_seconds(0), build_messages(events)], to_seconds(2))

    assert_equals_batch(events)
    assert len(read_sorted_table(out, "windows")) == 2
    assert sorted(read_sorted_table(out, "late")["message"]) == ["a1", "stamped0"]
    rejected = read_sorted_table(out, "rejected").set_index("file")
    assert counters["events_rejected"] == len(rejected) == 6
    assert rejected.loc["topic/u0", "reason"] == "this is not valid JSON"
    assert rejected["text"].dropna().to_dict() == {
        "topic/u3": "1700000000,a,",
        "topic/a0": "2100-01-01T00:00:00Z,a,b",
        "topic/stamped1": "2096-10-02T07:06:40Z,a,b",
    }
    assert "target" in rejected.loc["topic/u3", "reason"]
    assert "future" in rejected.loc["topic/a0", "reason"]


def test_quiet_windows_close_but_a_drain_closes_none_before_its_end(out):
    run_stream(out, [build_messages(generate_log([0, 6]))], to_seconds(6.9))
    windows = read_sorted_table(out, "windows")
    assert windows["events"].tolist() == [40, 0, 0, 0, 0, 0]
    assert windows["nodes"].tolist() == [12, 12, 12, 0, 0, 0]


def test_a_restart_keeps_the_open_window_and_counts_no_message_twice(out, assert_equals_batch):
    events = generate_log(range(5))
    sent = build_messages(events)
    others = [
        *build_messages(generate_log([0], per_window=3), to_seconds(2), "late"),
        Message("bad", to_seconds(2) * SECOND, b"?"),
    ]
    run_stream(out, [select_published(sent, 0, 2.5), to_seconds(2), others], to_seconds(2.5))
    assert len(read_sorted_table(out, "windows")) == 2

    again = select_published(sent, 1, 2.2) + others
    run_stream(out, [again + again, select_published(sent, 2.5, 5)], to_seconds(5))
    assert_equals_batch(events)
    assert (len(read_sorted_table(out, "late")), len(read_sorted_table(out, "rejected"))) == (3, 1)


@pytest.mark.integration
@pytest.mark.loopback
def test_a_restart_on_object_storage_counts_no_message_twice(tmp_path, monkeypatch):
    sent, late = (
        build_messages(generate_log(range(3))),
        build_messages(generate_log([0], per_window=3), to_seconds(1.5), "late"),
    )
    with cloud_storage(tmp_path, monkeypatch) as bucket:
        run_stream(f"{bucket}/out", [select_published(sent, 0, 1.5), to_seconds(1), late], to_seconds(1.5))
        run_stream(f"{bucket}/out", [late, select_published(sent, 0.5, 3)], to_seconds(3))
        assert read_table(f"{bucket}/out", "windows")["events"].to_pylist() == [40, 40, 40]
        assert len(read_table(f"{bucket}/out", "late")) == 3


def test_a_stream_goes_on_from_a_batch_run_even_with_no_message(tmp_path, out, assert_equals_batch):
    earlier, later = generate_log(range(3)), generate_log([4, 5], seed=1)
    run_batch(earlier, tmp_path / "earlier.csv", out, *OPTIONS)
    run_stream(out, [to_seconds(4)], to_seconds(4))
    assert read_sorted_table(out, "windows")["events"].tolist() == [40, 40, 40, 0]
    run_stream(out, [build_messages(later)], to_seconds(6))
    assert_equals_batch(earlier + later)


def test_a_window_that_a_batch_run_left_open_takes_the_events_of_both(tmp_path, out):
    soon = (int(time.time()) - START) // HOUR + 2
    run_batch(generate_log([soon - 4, soon]), tmp_path / "earlier.csv", out, *OPTIONS)
    run_stream(out, [build_messages(generate_log([soon], seed=1, per_window=5))], to_seconds(soon + 1))
    assert read_sorted_table(out, "windows")["events"].tolist() == [40, 0, 0, 0, 45]


def test_labels_beyond_the_limit_are_rejected_and_the_window_still_closes(out, monkeypatch):
    monkeypatch.setattr(live_windows, "MAX_KINDS", 2)
    events = [
        *generate_log([0], kind="call"),
        *generate_log([0], kind="mail"),
        *generate_log([0], per_window=1, kind="one too many"),
    ]
    run_stream(out, [build_messages(events, to_seconds(0.99))], to_seconds(1), "--label-column", "kind")
    assert read_sorted_table(out, "windows")["events"].tolist() == [80]
    [rejected] = read_sorted_table(out, "rejected").itertuples()
    assert rejected.file == "topic/m80" and "one too many" in rejected.text


def test_events_of_a_window_that_a_batch_run_has_closed_meanwhile_become_late(tmp_path, out):
    run_stream(out, [build_messages(generate_log([0, 1]))], to_seconds(1.9))
    run_batch(generate_log([2]), tmp_path / "more.csv", out, *OPTIONS)
    run_stream(out, [to_seconds(3)], to_seconds(3))
    assert read_sorted_table(out, "windows")["events"].tolist() == [40, 0, 40]
    assert len(read_sorted_table(out, "late")) == 40


@pytest.mark.parametrize("fails_after_publishing", [False, True])
def test_a_close_that_fails_and_is_retried_changes_nothing(
    out, assert_equals_batch, monkeypatch, fails_after_publishing
):
    publish, failed = Journal.publish, []

    def fail_once(journal, result, counts):
        if failed or result.window != to_seconds(1) // HOUR:
            return publish(journal, result, counts)
        failed.append(fails_after_publishing and publish(journal, result, counts))
        raise OSError("the disk is gone")

    monkeypatch.setattr(Journal, "publish", fail_once)
    events = generate_log(range(3))
    run_stream(out, [build_messages(events), to_seconds(3)], to_seconds(3))
    assert failed
    assert_equals_batch(events)
    assert read_sorted_table(out, "late").empty


def test_beam_state_stays_small_while_the_watermark_stands_still(out, monkeypatch):
    monkeypatch.setattr(close_on_watermark, "BUFFER_BYTES", 5000)
    accept, sizes = LiveWindows.accept, []

    def measure(windows, graph, events, position):
        sizes.append(len(events))
        return accept(windows, graph, events, position)

    monkeypatch.setattr(LiveWindows, "accept", measure)
    sent = build_messages(generate_log([0], per_window=400), to_seconds(0.99))
    run_stream(out, [sent[first : first + 20] for first in range(0, 400, 20)], to_seconds(1))
    assert sum(sizes) == 400 and max(sizes) <= 100


def pass_time(now, period, count):
    """The steps by which the clock and the processing time reach the `count`-th period after `now`."""
    seconds = now + period if count == 1 else period
    return advance_clock(now + period * count), lambda stream: stream.advance_processing_time(seconds)


def test_a_window_waits_for_its_backlog_when_the_watermark_is_the_wall_clock(out):
    sent, now = build_messages(generate_log([0, 1])), to_seconds(2.1)
    script = [select_published(sent, 0, 0.5), *pass_time(now, 11, 1), *pass_time(now, 11, 2)]
    script += [select_published(sent, 0.5, 1.5), *pass_time(now, 11, 3), select_published(sent, 1.5, 2)]
    script += [step for count in range(4, 7) for step in pass_time(now, 11, count)]
    run_stream(out, script, now, watermark=Watermark.WALL_CLOCK)
    assert read_sorted_table(out, "windows")["events"].tolist() == [40, 40]


def test_no_window_closes_while_the_subscriber_awaits_redelivery(out, monkeypatch):
    sent, now = build_messages(generate_log([0])), to_seconds(1.1)
    monkeypatch.setattr(
        close_on_watermark, "is_awaiting_redelivery", lambda _: Clock.now < (now + 60) * SECOND
    )
    script = [sent[:20], *(step for count in range(1, 6) for step in pass_time(now, 11, count))]
    script += [sent[20:], *(step for count in range(6, 10) for step in pass_time(now, 11, count))]
    run_stream(out, script, now, watermark=Watermark.WALL_CLOCK)
    assert read_sorted_table(out, "windows")["events"].tolist() == [40]


@pytest.mark.parametrize("watermarks", [[], [to_seconds(0.2)]], ids=["never starts", "stalls"])
def test_the_clock_stands_in_for_a_watermark_but_waits_for_the_backlog_of_any_graph(out, watermarks):
    now = to_seconds(2.5)
    busy = build_messages(generate_log([0, 1], site="busy"))
    quiet = build_messages(generate_log([0, 1], site="quiet"), prefix="q")
    script = [select_published(busy + quiet, 0, 0.5), *watermarks]
    for minute in range(1, 6):  # the other graph's next messages come only at the end of the backlog
        script += [*pass_time(now, 61, minute), select_published(busy, 0.4 + minute / 10, 0.5 + minute / 10)]
    script.append(select_published(busy, 1, 2) + select_published(quiet, 0.5, 2))
    script += [step for minute in range(6, 11) for step in pass_time(now, 61, minute)]
    script.append(build_messages(generate_log([1], per_window=1, site="quiet"), now, "after"))
    run_stream(out, script, now, "--graph-column=site", watermark=Watermark.MAY_STALL)
    assert read_sorted_table(out, "windows")["events"].tolist() == [40] * 4
    assert read_sorted_table(out, "late")["message"].tolist() == ["after0"]


@pytest.mark.parametrize("watermark", [Watermark.RELIABLE, Watermark.MAY_STALL])
def test_a_drain_during_a_backlog_closes_no_window_that_has_not_been_read(
    out, assert_equals_batch, watermark
):
    events = generate_log(range(5))
    sent = build_messages(events)
    script = [select_published(sent, 0, 1.2), to_seconds(1.2), select_published(sent, 1.2, 1.5)]
    run_stream(out, script, to_seconds(5), watermark=watermark, catches_up=False)
    assert read_sorted_table(out, "windows")["events"].tolist() == [40]
    run_stream(out, [select_published(sent, 1.5, 5)], to_seconds(5))
    assert read_sorted_table(out, "late").empty
    assert_equals_batch(events)


def test_a_watermark_that_runs_ahead_of_the_backlog_makes_nothing_late(out):
    sent, now = build_messages(generate_log(range(3))), to_seconds(3)
    script = [
        select_published(sent, 0, 0.5),
        now,
        select_published(sent, 0.5, 1.5),
        select_published(sent, 1.5, 3),
    ]
    run_stream(out, script, now)
    assert read_sorted_table(out, "windows")["events"].tolist() == [40, 40, 40]


def test_erased_nodes_and_expired_windows_stay_out_of_a_stream(out):
    events = [event | {"source": event["source"].replace("p7", "leaver")} for event in generate_log(range(5))]
    sent = build_messages(events)
    sent += build_messages(
        [{"time": to_seconds(2), "source": "leaver", "target": "p1"}], to_seconds(3.2), "late"
    )
    sent += [
        Message("bad", to_seconds(3.2) * SECOND, b'{"time": "soon", "source": "leaver", "target": "p1"}')
    ]
    run_stream(
        out,
        [select_published(sent, 0, 3), *catch_up(to_seconds(3)), select_published(sent, 3, 3.9)],
        to_seconds(3.9),
    )
    assert {name.split("/")[0] for name in find_text(out, "leaver")} >= {"late", "rejected", "_coterie"}
    assert main(["erase", str(out), "--node", "leaver", "--quiet"]) == 0
    assert find_text(out, "leaver") == []
    replay_late(out, "--retention=2h")

    run_stream(out, [sent], to_seconds(5))
    assert find_text(out, "leaver") == []
    kept = Counter((event["time"] - START) // HOUR for event in events if event["source"] != "leaver")
    assert read_sorted_table(out, "windows")["events"].tolist() == [kept[window] for window in range(1, 5)]
    assert read_sorted_table(out, "late").empty


@pytest.mark.parametrize(
    "options", [[], ["--item-column=meeting", "--source-column=target"]], ids=["mail", "meetings"]
)
def test_lists_count_as_in_a_batch_run_through_redelivery_and_replay(options, tmp_path):
    events = [
        event | {"target": [event["source"].upper(), event["target"], "bot"], "meeting": number}
        for number, event in enumerate(generate_log(range(3)))
    ]
    (tmp_path / "bots").write_text("bot\n")
    options = [*options, "--exclude", str(tmp_path / "bots")]
    on_time, late = build_messages(events[5:]), build_messages(events[:5], to_seconds(2.5), "late")
    placeholder = build_messages([events[-1] | {"target": "unknown"}], prefix="placeholder")
    script = [
        on_time,
        on_time,
        placeholder,
        advance_clock(to_seconds(3)),
        *catch_up(to_seconds(3)),
        late,
        late,
    ]
    run_stream(tmp_path / "out", script, to_seconds(3), *options)
    assert [read_table(tmp_path / "out", name).num_rows for name in ("late", "rejected")] == [15, 1]
    replay_late(tmp_path / "out", *options)
    rows = [event | {"target": ";".join(event["target"])} for event in events]
    run_batch(rows, tmp_path / "log.csv", tmp_path / "batch", *OPTIONS, *options, "--list-separator=;")
    assert_same_tables(tmp_path / "out", tmp_path / "batch", ["windows", "pairs"])
