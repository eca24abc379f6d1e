"""Workbooks, JSON documents, R's tables, archives and partitions give what the same events give as CSV."""

import csv
import io
import json
import tarfile
import uuid
import zipfile
from compression import zstd
from datetime import date, datetime, time, timedelta

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coterie.errors import CoterieError
from coterie.events.calendar import Calendar
from coterie.events.columns import EventColumns
from coterie.readers.lists import read_known_groups, read_node_list
from tests.readers.logs import read_log

HEADER = ["time", "source", "target"]
ROWS = [[datetime(2024, 1, 1) + timedelta(hours=9 * row), row % 7, f"né {row % 5}"] for row in range(60)]
FRAME = pd.DataFrame(ROWS, columns=HEADER)
TEXT = FRAME.to_csv(index=False).encode()
RECORDS = json.loads(FRAME.to_json(orient="records", date_format="iso"))


@pytest.fixture
def expected(write):
    return read_log(write(TEXT, "expected/log.csv")).contents


def serialize_workbook(**sheets):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(content)
    return content.getvalue()


def serialize_archive(kind, members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") if kind == "zip" else tarfile.open(None, kind, content) as archive:
        for name, data in members.items():
            if kind == "zip":
                archive.writestr(name, data)
            else:
                (member := tarfile.TarInfo(name)).size = len(data)
                archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def format_json(document, **options):
    return json.dumps(document, ensure_ascii=False, **options).encode()


def format_r_table(frame, **options):
    return frame.set_axis((frame.index + 1).astype(str)).to_csv(index_label=False, **options).encode()


DOCUMENTATION = {"data/README.txt": b"time,source,target\n1,a,b\n", "LICENSE": b"", "data/notes.pdf": b"%PDF"}
FILES = {
    "workbook": serialize_workbook(log=[HEADER, *ROWS]),
    "workbook with a title, margins and notes": serialize_workbook(
        about=[["Exported on", date(2024, 3, 1)]],
        log=[
            ["Calls in January"],
            [],
            [None, *HEADER],
            [None, *ROWS[0], None, "a note"],
            [],
            *([None, *row] for row in ROWS[1:]),
        ],
    ),
    "zipped workbook": serialize_archive("zip", {"log.xlsx": serialize_workbook(log=[HEADER, *ROWS])}),
    "JSON array on one line": format_json(RECORDS),
    "JSON array from PowerShell": b"\xef\xbb\xbf" + format_json(RECORDS, indent=4).replace(b"\n", b"\r\n"),
    "JSON response": format_json({"next": None, "tags": ["a"], "data": RECORDS}),
    "indented JSON response": format_json({"data": RECORDS}, indent=1).replace(b"\n", b"\r\n"),
    "write.table": format_r_table(FRAME, sep=" ", quoting=csv.QUOTE_NONNUMERIC),
    "write.table of reordered rows": format_r_table(FRAME[::-1], sep=",", quoting=csv.QUOTE_NONNUMERIC),
    "write.table without quotes": format_r_table(FRAME, sep="\t"),
    "zip": serialize_archive("zip", DOCUMENTATION | {"data/log.csv": TEXT}),
    "tar": serialize_archive("w", DOCUMENTATION | {"./log.csv": TEXT}),
    "tar.bz2 of KONECT": serialize_archive("w:bz2", {"a/README.a": b"", "a/meta.a": b"x", "a/out.a": TEXT}),
    "zstd frames": b"".join(zstd.compress(TEXT[start : start + 99]) for start in range(0, len(TEXT), 99)),
    "pzstd": b"\x50\x2a\x4d\x18\x04\0\0\0size" + zstd.compress(TEXT),
}


@pytest.mark.parametrize("kind", FILES)
def test_formats(kind, expected, write):
    assert read_log(write(FILES[kind]), block_bytes=500).contents == expected


def test_documentation_in_a_directory_is_not_read(expected, write):
    for name, content in (DOCUMENTATION | {"~$log.xlsx": b"lock", "license-checks.csv": TEXT}).items():
        directory = write(content, f"logs/{name}").parent
    assert read_log(directory).contents == expected


def test_typed_cells_of_a_workbook(write):
    rows = [
        ["day", "at", "source", "target", "length"],
        [date(1970, 1, 1), time(2, 30), 7.0, 1.5, timedelta(days=1, seconds=5)],
        [date(1970, 1, 1), "3:00", 7, "b", time(0, 3, 25)],
    ]
    log = read_log(
        write(serialize_workbook(log=rows)),
        ["day", "at"],
        "source",
        "target",
        "length",
        calendar=Calendar("1h"),
    )
    assert log.contents == {("", 2): {("1.5", "7"): (1, 86405)}, ("", 3): {("7", "b"): (1, 205)}}


def test_a_sheet_is_chosen_by_name_if_several_have_the_columns(expected, write):
    path = write(serialize_workbook(sample=[HEADER, ROWS[0]], all=[HEADER, *ROWS]))
    with pytest.raises(CoterieError, match=r"'sample', 'all' all have the columns; name one with `sheet`"):
        read_log(path)
    assert read_log(path, sheet="all").contents == expected
    with pytest.raises(CoterieError, match="no `sheet` 'other'; the sheets are"):
        read_log(path, sheet="other")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            serialize_workbook(log=[[], HEADER, [1, "two\nlines", "b"], [2, "a"]]),
            "sheet 'log', row 4: the target is missing",
        ),
        (serialize_workbook(log=[HEADER, [1, "a", 4915112345678901234]]), "row 2: .* has lost digits"),
        (
            serialize_workbook(log=[HEADER, *[[]] * 20, [None] * 500 + [1]]),
            "the limit is 10,000 cells",
        ),
        (serialize_workbook(), "the file is empty"),
        (FILES["workbook"][:2000], "truncated or damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "the workbook cannot be read"),
        (format_json([*RECORDS, {"time": 1}], indent=1), "record 61: the source is missing"),
        (format_json(RECORDS, indent=1)[:-3], "line 301: this is not valid JSON"),
        (format_json({"calls": RECORDS, "mails": RECORDS}), "one array of objects, and holds 2"),
        (FILES["tar"][:3700], "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_their_location(content, message, write, monkeypatch):
    monkeypatch.setattr("coterie.readers.documents.MAX_WORKBOOK_CELLS", 10_000)
    with pytest.raises(CoterieError, match=f"log.csv.*{message}"):
        read_log(write(content))


@pytest.mark.parametrize(
    ("limit", "kind"), [("MAX_WORKBOOK_BYTES", "workbook"), ("MAX_JSON_DOCUMENT_BYTES", "JSON response")]
)
def test_a_document_past_the_limit_is_refused(limit, kind, write, monkeypatch):
    monkeypatch.setattr(
        f"coterie.readers.documents.{limit}", len(FILES[kind]) + (1 if kind == "workbook" else -1)
    )
    with pytest.raises(CoterieError, match="MiB"):
        read_log(write(FILES[kind]))


@pytest.mark.parametrize("writer", ["to_csv", "to_parquet"])
def test_partition_keys_are_columns(writer, write):
    for site in ("site=north%2Fwest/time=1970-01-02", "site=south/time=1970-01-09"):
        path = write("", f"logs/{site}/part-0")
        getattr(FRAME[["source", "target"]][:1], writer)(path, index=False)
    pair = {("0", "né 0"): 1}
    log = read_log(path.parents[2], columns=EventColumns(graph="Site"))
    assert log.contents == {("north/west", 0): pair, ("south", 1): pair}


def test_parquet_uuids_lists_and_periods(tmp_path):
    ids = [uuid.UUID(int=number) for number in (1, 2, 3)]
    values = pa.array([each.bytes for each in ids], pa.uuid())
    table = pa.Table.from_pandas(pd.DataFrame({"time": pd.period_range("1970-01-09", periods=1, freq="D")}))
    table = table.append_column("source", values[:1]).append_column(
        "target", pa.ListArray.from_arrays([0, 2], values[1:])
    )
    pq.write_table(table, tmp_path / "log")
    assert read_log(tmp_path).contents == {("", 1): {(str(ids[0]), str(other)): 1 for other in ids[1:]}}


@pytest.mark.parametrize("others", [[["b", "c"]], [["b", "c"], "b", [7, None], []]], ids=["uniform", "mixed"])
def test_json_lists(others, write):
    path = write("".join(json.dumps({"time": 0, "source": "a", "target": each}) + "\n" for each in others))
    assert read_log(path).contents[("", 0)] == (
        {("a", "b"): 1, ("a", "c"): 1} if len(others) == 1 else {("7", "a"): 1, ("a", "b"): 2, ("a", "c"): 1}
    )


@pytest.mark.parametrize("text", ["00:03:25", "3:25", "0 days 00:03:25", "3m 25s", "PT3M25S", "205", "205 s"])
def test_durations_are_seconds(text, write):
    path = write(f"time,source,target,length\n0,a,b,{text}\n0,a,c,27:00:00.5\n")
    assert read_log(path, *HEADER, "length").contents == {
        ("", 0): {("a", "b"): (1, 205), ("a", "c"): (1, 97200.5)}
    }


def test_lists_of_nodes_take_the_same_formats_and_spellings(write):
    workbook = serialize_workbook(people=[["node", "team"], ["Ann <A@x.org>", 1], ["b@x.org", 2]])
    assert read_known_groups(write(workbook), id_format="email").groups == {"a@x.org": "1", "b@x.org": "2"}
    assert read_node_list(write(serialize_workbook(bots=[["Lee, Ann"], [7]]))) == ("Lee, Ann", "7")
    assert read_node_list(write(format_json([{"node": 7.0}, {"node": "e\u0301"}]))) == ("7", "é")
    assert read_node_list(write(format_json(["a", 7], indent=1))) == ("a", "7")
