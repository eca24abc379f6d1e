"""JSON Lines, messages and Parquet give what the same events give as CSV."""

import json
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coterie.errors import CoterieError
from coterie.events.aggregate import aggregate
from coterie.events.calendar import Calendar
from coterie.readers.messages import parse_messages
from coterie.readers.options import ReadOptions
from coterie.readers.parquet import read_row_groups
from tests.events.answers import list_pairs
from tests.readers.logs import read_log

COLUMNS = ("time", "source", "target", "weight", "label", "graph")
EVENTS = [
    dict(zip(COLUMNS, (row * 9000, row % 7, f"n{row % 5}", row / 10, "ab"[row % 2], row % 3), strict=True))
    for row in range(300)
]
BROKEN = {
    b"{oops": "not valid JSON",
    b"null": "not a JSON object",
    b"[" * 50_000: "not valid JSON",
    b'{"time": 1, "source": "a", "target": "b"} {}': "not valid JSON",
    b'{"time": 1, "source": "a"}': "the target is missing",
    b'{"time": 1, "source": ["a"], "target": "b"}': "'source' holds a list",
    b'{"time": 1, "source": "\\ud800", "target": "b"}': "half a Unicode character",
    b'{"time": 1, "source": "\xeb", "target": "b"}': "not UTF-8",
    b'{"time": 1e999, "source": "a", "target": "b"}': "beyond the year 9999",
}
GOOD = b'{"time": 1, "source": "a", "target": "b"}'


@pytest.fixture
def as_csv(write):
    rows = [COLUMNS, *(event.values() for event in EVENTS)]
    return read_log(write("".join(",".join(map(str, row)) + "\n" for row in rows)), *COLUMNS).contents


def test_json_lines(as_csv, write):
    path = write("\n".join(map(json.dumps, EVENTS)), "log.jsonl")
    assert read_log(path, *COLUMNS, split_bytes=5000).contents == as_csv


def test_json_lines_whose_types_and_keys_vary(as_csv, write):
    varied = [{key.title(): str(value) for key, value in reversed(event.items())} for event in EVENTS[100:]]
    path = write("# export\n" + "\r\n\r\n".join(map(json.dumps, EVENTS[:100] + varied)), "log.jsonl")
    assert read_log(path, *COLUMNS, block_bytes=5000).contents == as_csv


def test_json_numbers_keep_their_digits(write):
    sources = ["7", '"7"', "7.0", '"007"', "12345678901234567891"]
    path = write("".join(f'{{"time": 1, "source": {source}, "target": "z"}}\n' for source in sources))
    assert read_log(path).contents == {("", 0): {("7", "z"): 3, ("007", "z"): 1, (sources[-1], "z"): 1}}


@pytest.mark.parametrize("line", BROKEN, ids=BROKEN.values())
def test_a_broken_json_line_is_named(line, write):
    with pytest.raises(CoterieError, match=f"line 2: .*{BROKEN[line]}"):
        read_log(write(b"\n".join([GOOD, line, GOOD])))


def test_messages_never_raise():
    payloads = [*BROKEN, b"", b" " * (2 << 20), GOOD]
    events, rejected = parse_messages(payloads, ReadOptions())
    assert events.to_pylist() == [{"row": len(payloads) - 1, "time": 10**6, "source": "a", "target": "b"}]
    assert rejected["line"].to_pylist() == list(range(1, len(payloads)))
    for cause, reason in zip(
        [*BROKEN.values(), "JSON", "limit"], rejected["reason"].to_pylist(), strict=True
    ):
        assert cause in reason


def test_messages_become_pair_counts():
    events, rejected = parse_messages([GOOD, b"{}", GOOD], ReadOptions())
    assert (len(events), len(rejected)) == (2, 1)
    assert [list_pairs(counts.snapshot()) for counts in aggregate(events, Calendar())] == [{("a", "b"): 2}]
    for payloads in ([b"{}"], []):
        assert aggregate(parse_messages(payloads, ReadOptions())[0], Calendar()) == []


@pytest.mark.parametrize(
    "id_type", [pa.string(), pa.large_string(), pa.binary(), pa.dictionary(pa.int8(), pa.string())]
)
def test_parquet(id_type, as_csv, tmp_path):
    table = pa.Table.from_pylist(EVENTS)
    table = table.set_column(2, "Target", table["target"].cast(id_type))
    table = table.set_column(0, "time", table["time"].cast(pa.timestamp("s", "Asia/Tokyo")))
    pq.write_table(table, tmp_path / "part-0", row_group_size=40)
    log = read_log(tmp_path / "part-0", *COLUMNS, split_bytes=1000, block_bytes=500)
    assert (log.contents, log.splits) == (as_csv, 4)


def test_a_faulty_parquet_row_is_named_in_a_late_piece(tmp_path):
    events = [*EVENTS, {**EVENTS[1], "target": None}]
    pq.write_table(pa.Table.from_pylist(events), tmp_path / "log.parquet", row_group_size=40)
    with pytest.raises(CoterieError, match=r"log\.parquet, row 301: the target is missing"):
        read_log(tmp_path, split_bytes=1000)
    (rejected,) = read_log(tmp_path, split_bytes=1000, max_rejected=1).rejected
    assert (rejected["line"], rejected["text"]) == (301, "9000,1,")


def test_sparks_timestamps_are_instants(tmp_path):
    table = pa.table({"time": [datetime(1970, 1, 1, 5, tzinfo=UTC)], "source": [1], "target": [2]})
    pq.write_table(table, tmp_path / "log", use_deprecated_int96_timestamps=True, store_schema=False)
    (snapshot,) = read_log(tmp_path, calendar=Calendar("1h", timezone="Asia/Tokyo")).graphs[""]
    assert Calendar("1h", timezone="Asia/Tokyo").start(snapshot.window) == 5 * 3600 * 10**6


@pytest.mark.parametrize("column", ["time", "source"])
@pytest.mark.parametrize("value", [["a", "b"], {"id": 1}, b"\xff\xfe"])
def test_a_parquet_column_of_another_kind_is_refused(column, value, tmp_path):
    pq.write_table(pa.Table.from_pylist([{**EVENTS[0], column: value}]), tmp_path / "log.parquet")
    with pytest.raises(CoterieError, match=rf"log\.parquet: the {column} column holds"):
        read_log(tmp_path)


def test_many_small_row_groups_with_their_own_dictionaries_are_read_together(tmp_path):
    id_type, path = pa.dictionary(pa.int8(), pa.string()), tmp_path / "log.parquet"
    schema = pa.schema({"time": pa.int64(), "source": id_type, "target": id_type})
    rows = [{"time": row, "source": f"a{row // 50}", "target": f"b{row // 50}"} for row in range(10_000)]
    with pq.ParquetWriter(path, schema) as writer:
        for start in range(0, len(rows), 100):
            writer.write(pa.Table.from_pylist(rows[start : start + 100], schema))
    names = {name: name for name in schema.names}
    [batch] = read_row_groups(str(path), names, range(100), 1, 1 << 20)
    assert pa.table(batch.cells).to_pylist() == rows
