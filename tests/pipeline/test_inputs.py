"""Mail, meetings and other inputs give the same tables through the command, Python and streams."""

import pandas as pd
import polars as pl
import pytest

import coterie
from pipeline.cli import main
from tests.model.test_large_events import build_mails, generate_events
from tests.pipeline.runs import (
    assert_event_counts,
    assert_tables_are_of,
    build_arguments,
    find_text,
    run_command,
    select_weeks,
    simulate_log,
    write_csv,
)
from tests.transforms.io.store.steps import run_batch

EVENTS = simulate_log(windows=3)
DAYS = EVENTS.assign(time=EVENTS["time"].dt.tz_localize(None).dt.floor("D"))


def assert_same_groups(actual, expected):
    for name in ("memberships", "windows", "pairs"):
        pd.testing.assert_frame_equal(actual[name], expected[name])


@pytest.mark.parametrize(
    "convert",
    [
        lambda events: events.set_index("time").rename_axis(None),
        lambda events: events.set_index(["time", "source"]),
        lambda events: events.assign(time=events["time"].dt.to_period("D")),
        lambda events: events.set_index("time").to_period("D"),
        lambda events: events.assign(time=events["time"].dt.strftime("%Y%m%d").astype(int)),
        lambda events: events.assign(
            target=[(each,) if row % 2 else each for row, each in enumerate(events["target"])]
        ),
        lambda events: pl.from_pandas(events).cast({"source": pl.Categorical}),
        lambda events: pl.from_pandas(events).with_columns(pl.concat_list(pl.col("target").cast(pl.String))),
    ],
)
def test_frames(convert):
    assert_same_groups(coterie.cluster(convert(DAYS)), coterie.cluster(DAYS))


def test_paths_count_each_event_once(logs):
    write_csv(logs / "a.csv", select_weeks(EVENTS, 0, 2))
    select_weeks(EVENTS, 1, 3).to_parquet(logs / "b.parquet")
    expected = coterie.cluster(EVENTS)
    for paths in (logs, str(logs / "*"), sorted(logs.iterdir()), logs.iterdir()):
        assert_same_groups(coterie.cluster(paths), expected)


def test_paths_take_the_options_of_files(logs):
    path = write_csv(logs / "a.csv", EVENTS)
    path.write_text(path.read_text().replace(",", "~") + "never~a~b\n2024-01-02~a~unknown\n", "utf-16")
    with pytest.warns(UserWarning) as warnings:
        result = coterie.cluster(path, delimiter="~", encoding="utf-16", max_rejected=1)
    assert ["'never'" in str(warnings[0].message), "'unknown'" in str(warnings[1].message)] == [True, True]
    assert_same_groups(result, coterie.cluster(EVENTS))
    with pytest.raises(coterie.CoterieError, match="`delimiter` is for files"):
        coterie.cluster(EVENTS, delimiter="~")
    with pytest.raises(coterie.CoterieError, match="must be a pandas DataFrame"):
        coterie.cluster([(0, "a", "b")])


def test_a_mail_export_with_a_bot(logs, out, capsys):
    rows = [row for row in generate_events() if row[0] < 2_000_000]
    mails = build_mails(rows + [(time, ["bot", *range(120)]) for time in {time for time, _ in rows}])
    export = pd.DataFrame(
        {
            "Date": pd.to_datetime(mails["time"], unit="s").dt.strftime("%a, %d %b %Y %H:%M:%S +0000"),
            "From": mails["source"].map('"Doe, J." <{}@X.org>'.format),
            "To": [f"{people[0]}@x.org" for people in mails["target"]],
            "Cc": [", ".join(map("{}@x.org".format, people[1:])) for people in mails["target"]],
        }
    )
    export.loc[len(export)] = [export["Date"][0], "0@x.org", "unknown", ""]
    options = ["--time-column=date", "--source-column=from", "--target-column=to", "--target-column=cc"]
    assert main(build_arguments(write_csv(logs / "a.csv", export), out, *options)) == 1
    assert "a.csv, line 2: the source" in capsys.readouterr().err
    options += ["--id-format=email", "--pair-shards=2"]
    assert main(build_arguments(logs, out, "--no-report", *options)) == 0
    summary, event_count = capsys.readouterr().out, mails["target"].map(len).sum()
    assert f"{len(export):,} rows with {event_count + 1:,} events from 1 file: {event_count:,} new" in summary
    assert "skipped: 'unknown'" in summary
    assert "count for little: 'bot@x.org'." in summary

    (logs.parent / "bots.txt").write_text("Bot <Bot@x.org>\n")
    options += ["--exclude", logs.parent / "bots.txt"]
    run_command(write_csv(logs / "copy.csv", export), out, "--rebuild", *options)
    people = build_mails([(time, [f"{node}@x.org" for node in nodes]) for time, nodes in rows])
    assert_tables_are_of(out, people)
    assert main(["erase", str(out), "--node=Al <117@X.org>", "--quiet", *map(str, options[-2:])]) == 0
    assert find_text(out, "117@x.org") == []


def test_meetings_by_month_with_retention(logs, out):
    rows = (
        pd.DataFrame(generate_events(mean_size=5), columns=["time", "source"]).reset_index().explode("source")
    )
    rows["time"] = pd.to_datetime(rows["time"] * 3, unit="s")
    options = ["--item-column=index", "--window=1mo", "--timezone=Asia/Tokyo"]
    write_csv(logs / "a.csv", rows[::2])
    run_command(logs, out, *options)
    write_csv(logs / "b.csv", rows[1::2])
    run_command(logs, out, *options)
    assert_tables_are_of(out, rows, any_ids=True, item_column="index", window="1mo", timezone="Asia/Tokyo")
    run_command(logs, out, *options, "--retention=2mo")
    starts = pd.read_parquet(out / "windows")["window_start"].dt.tz_convert("Asia/Tokyo")
    assert starts.dt.strftime("%F %R").tolist() == ["1970-04-01 00:00", "1970-05-01 00:00"]


def test_a_json_array_that_gains_a_line_end_counts_once(logs, out):
    logs.mkdir()
    for end in ("", "\n"):
        (logs / "a.json").write_text(EVENTS.to_json(orient="records", date_format="iso") + end)
        run_batch(logs, out)
        assert_event_counts(out, EVENTS)
