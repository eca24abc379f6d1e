import apache_beam as beam
import pandas as pd
from apache_beam.testing.util import assert_that, equal_to

import coterie
from tests.pipeline.runs import assert_no_garbage, assert_tables_are_of, select_weeks, simulate_log
from transforms import ClusterWindows, Run, WriteTables
from transforms.io.workspace import SpilledValue


def update_output(output, events, name, expected_closes):
    run = Run(output)
    with run.locked(), beam.Pipeline("FnApiRunner") as pipeline:
        frames = pipeline | beam.Create([events[::2], events[1::2]])
        batches = frames | beam.FlatMap(coterie.partials_from_frame, name=name)
        summaries = batches | ClusterWindows(run, pair_shards=2) | WriteTables(run)
        assert_that(summaries | beam.Map(lambda summary: summary.windows_closed), equal_to([expected_closes]))


def test_events_from_any_source_replace_those_of_the_same_name(tmp_path):
    first, second = select_weeks(simulate_log(), 0, 2), select_weeks(simulate_log(), 2)
    for name, events, closes in [("first", first, 2), ("second", second[:10], 1), ("second", second, 1)]:
        update_output(tmp_path, events, name, closes)
    assert_tables_are_of(tmp_path, pd.concat([first, second]))
    assert_no_garbage(tmp_path)


def test_shuffles_that_spill_to_disk_give_the_same_tables(tmp_path, monkeypatch):
    write, spilled_types = SpilledValue.write, set()

    def record_write(directory, value):
        spilled_types.add(type(value).__name__)
        return write(directory, value)

    monkeypatch.setattr("transforms.io.store.run.MIN_SPILLED_BYTES", 500)
    monkeypatch.setattr(SpilledValue, "write", record_write)
    update_output(tmp_path, simulate_log(), "all", 5)
    assert spilled_types == {"PairCounts", "PairTransitions", "Buffer"}
    assert_tables_are_of(tmp_path, simulate_log())
    assert_no_garbage(tmp_path)
