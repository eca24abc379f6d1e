import csv
import io
import random

import pytest

from coterie.errors import CoterieError
from coterie.events.parse import RowCounts
from tests.readers.logs import read_log

HEADER, ROWS = "time,source,target\n", "100,ann,bob\n200,bob,ann\n700000,Zoë,ann\n"
CLEAN = HEADER + ROWS
EXPECTED = {("", 0): {("ann", "bob"): 2}, ("", 1): {("Zoë", "ann"): 1}}

WITH_HEADER = {
    "clean": CLEAN,
    "no last line end": CLEAN.rstrip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "  " + CLEAN.replace(",", "  \t ").replace("\n", " \n  "),
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": '"time", "source", "target"\n100, "ann", "bob"\n200, "bob", "ann"\n700000, Zoë, ann\n',
    "bom and quotes": '\ufeff"time","source","target"\n' + ROWS,
    "title": "Contacts, first quarter\nExported 2024-05-01\n\n" + CLEAN,
    "padded title": "Contacts,,\n,,\n" + CLEAN + ",,\n",
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n , , \n"),
    "comments": '# a log, "unfinished\n% of contacts\n' + HEADER + "# 50,ann,bob\n" + ROWS + "#end\n",
    "header in a comment": "# " + CLEAN,
    "header in a comment, spaces": "# " + CLEAN.replace(",", " "),
    "header case and spaces": " Time ,SOURCE, Target\n" + ROWS,
    "header repeated": HEADER + ROWS.replace("\n", "\n\ufeff" + HEADER, 1),
    "header sorted among the rows": ROWS.replace("\n", "\n" + HEADER, 1),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters in rows": HEADER + ROWS.replace("\n", ",\n"),
    "trailing delimiter in header": HEADER.replace("\n", ",\n") + ROWS,
    "quoted line breaks": "time,source,target,note\n" + ROWS.replace("\n", ',"say ""hi"",\n# 5,x,y,z\n"\n'),
    "padded, with line breaks": "time, source, target, note\n" + ROWS.replace("\n", ',  "a, ""\n5,x,y,z"\n'),
    "joined files": "\ufeff" + CLEAN.replace("\n2", "\n\ufeff2"),
    "wrapped heading": 'time,source,target,"a long\nnote"\n' + ROWS.replace("\n", ",x\n\n"),
    "literal quote": "time,source,target,note\n" + ROWS.replace("\n", ',5" disk\n'),
}
WITHOUT_HEADER = {
    "commas": ROWS,
    "spaces and tabs": "% sym positive\n100 ann\tbob\r\n200\tbob ann\r\n700000 Zoë  ann\r\n",
    "title": "Our contacts\n" + ROWS,
    "unasked header": "timestamp;caller;callee\n" + ROWS.replace(",", ";"),
    "title and unasked header": "Contacts\n\nsent_at,a,b\n" + ROWS,
}


@pytest.mark.parametrize("size", [7, 1 << 20])
@pytest.mark.parametrize("form", WITH_HEADER)
def test_forms_with_a_header(form, size, write):
    log = read_log(write(WITH_HEADER[form]), split_bytes=size, block_bytes=size)
    assert (log.contents, log.counts) == (EXPECTED, RowCounts(read=3, used=3))


@pytest.mark.parametrize("form", WITHOUT_HEADER)
def test_forms_read_by_position(form, write):
    log = read_log(write(WITHOUT_HEADER[form]), 1, 2, 3)
    assert (log.contents, log.counts) == (EXPECTED, RowCounts(read=3, used=3))


def test_files_may_order_their_columns_differently(write, tmp_path):
    write(HEADER + "100,ann,bob\n", "a.csv")
    write("target;time;source\nann;200;bob\nann;700000;Zoë\n", "b.csv")
    assert read_log(tmp_path / "*.csv").contents == EXPECTED


def test_ids_are_text(write):
    ids = [
        "007",
        "7",
        "7.5",
        "NA",
        "null",
        "Müller, Zoë",
        "12345678901234567891",
        "#general",
        "%x",
        "two\nlines",
    ]
    log = read_log(
        write("source,target,time\n" + "".join(f'"{name}",~,1\n' for name in ids) + "#general,~,1\n")
    )
    assert log.contents == {("", 0): {(name, "~"): 1 + (name == "#general") for name in ids}}


def test_spaces_between_tabs_belong_to_the_cell(write):
    log = read_log(write("Ann Lee\tBob Ray\t1970-01-01 10:00\n" * 2), 3, 1, 2)
    assert log.contents == {("", 0): {("Ann Lee", "Bob Ray"): 2}}


def test_commas_between_semicolons_belong_to_the_cell(write):
    log = read_log(write("Lee, Ann;Ray, Bob;1;1,5\nLee, Ann;Ray, Bob;2;0,125\n"), 3, 1, 2, 4)
    assert log.contents == {("", 0): {("Lee, Ann", "Ray, Bob"): (2, 1.625)}}


def test_options_settle_delimiter_and_header(write):
    path = write("x:y:z\n" + ROWS.replace(",", ":"))
    assert read_log(path, 1, 2, 3, delimiter=":", header=True).contents == EXPECTED
    with pytest.raises(CoterieError, match="line 1: the time 'time'"):
        read_log(write(CLEAN), 1, 2, 3, header=False)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_need_the_option(encoding, write):
    path = write(CLEAN.encode(encoding))
    assert read_log(path, encoding=encoding, split_bytes=10).contents == EXPECTED
    with pytest.raises(CoterieError, match="`encoding`"):
        read_log(path)


def test_a_wrong_encoding_is_named(write):
    with pytest.raises(CoterieError, match=r"not ascii text.*`encoding`"):
        read_log(write(CLEAN), encoding="ascii")


FAULTY = {
    "300,,bob": "the source is missing",
    "oops,ann,bob": "the time 'oops'",
    "1700000000000,ann,bob": "`time_unit`",
    "01/02/2024,ann,bob": "`time_format`",
    "300,ann": "should have 3 fields and has 2",
    "300,Lee, Ann,bob": "should have 3 fields and has 4",
    "9999-12-31,ann,bob": "`since` and `until`",
}


@pytest.mark.parametrize("row", FAULTY)
def test_a_faulty_row_stops_the_run_or_is_set_aside(row, write):
    path = write("# title\n" + HEADER + "\n" + ROWS + row + "\n")
    with pytest.raises(CoterieError, match=f"log.csv, line 7: .*{FAULTY[row]}.*`max_rejected`"):
        read_log(path)
    log = read_log(path, max_rejected=1)
    assert log.contents == EXPECTED
    text = None if "fields" in FAULTY[row] else row  # its cells could be those of unused columns
    assert [(each["file"], each["line"], each["text"]) for each in log.rejected] == [(str(path), 7, text)]


@pytest.mark.parametrize("row", ["oops,cy,di", "300,ann", "300"])
def test_a_faulty_first_row_is_taken_for_neither_title_nor_header(row, write):
    with pytest.raises(CoterieError, match="line 1: "):
        read_log(write(f"{row}\n{ROWS}"), 1, 2, 3)


def test_the_limit_on_rejected_rows_spans_blocks(write):
    with pytest.raises(CoterieError, match="`max_rejected` 2 allows"):
        read_log(write(HEADER + (ROWS + "1,,b\n") * 3), max_rejected=2, block_bytes=30)


def test_every_row_is_counted_once(write):
    path = write(CLEAN + "150,cy,cy\n50,ann,bob\n60,,bob\n9999-01-01,a,b\n160,,bob\n")
    log = read_log(path, since=100 * 10**6, until=10**12, max_rejected=1)
    assert log.counts == RowCounts(read=8, used=3, self_events=1, out_of_range=3, rejected=1)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('1,a,"b\n2,c,d\n', "line 2: a quote opens a field and nothing closes it"),
        ('1,a,"b\n2,c,d\n3,e,"f"\n', "line 2: a quote is not closed"),
        ('1,a,b\n# well,"so\n2,c,d\n3,e,"f"\n', "line 3: "),
        ("1,a,b\n2,a," + "b" * (3 << 20), "line 3: the line is longer than the limit"),
        ("1,a,b\n" * 400_000 + "2,a," + "b" * (1 << 20) + "\n", "line 400002: the line is longer"),
    ],
    ids=["open", "runaway", "in a comment", "long", "long and late"],
)
def test_damage_that_could_swallow_rows(rows, message, write):
    with pytest.raises(CoterieError, match=message):
        read_log(write(HEADER + rows))


def test_a_stray_date_is_traced_to_its_line_in_a_late_piece(write):
    path = write(HEADER + '2024-01-01,"a\nb",c\n' * 200 + "0,a,b\n" + "2024-01-01,a,b\n" * 9)
    with pytest.warns(UserWarning, match=r"log.csv, line 402: .*set aside.*`since` 1969-12-29T00:00:00Z"):
        snapshots = read_log(path, split_bytes=500, block_bytes=100).graphs[""]
    assert [snapshot.events for snapshot in snapshots] == [209]


@pytest.mark.parametrize("seed", range(30))
def test_any_cut_agrees_with_the_csv_module(seed, write, monkeypatch):
    """Notes are made of quotes, line breaks and what looks like rows."""
    chance = random.Random(seed)
    monkeypatch.setattr("coterie.readers.blocks._TAIL_BYTES", 20)
    end = chance.choice(["\n", "\r\n"])

    def note():
        text = "".join(chance.choices(['"', ",", end, "x", f"{end}1,a,b,"], k=chance.randrange(6)))
        return chance.choice(['"' + text.replace('"', '""') + '"', '5" disk', 'a""', ""])

    rows = [f"{note()},{row},{chance.choice(['a', 'b', ''])},n{row},{note()}{end}" for row in range(40)]
    text = f"before,time,source,target,after{end}" + "".join(rows)
    reader = csv.reader(io.StringIO(text, newline=""))
    next(reader)
    line, used, rejected = 2, {}, []
    for _, _, source, target, _ in reader:
        used.update({(source, target): 1}) if source else rejected.append(line)
        line = reader.line_num + 1

    log = read_log(
        write(text),
        split_bytes=chance.randrange(20, 300),
        block_bytes=chance.randrange(5, 200),
        max_rejected=99,
    )
    assert log.splits > 1
    assert log.contents == {("", 0): used}
    assert [row["line"] for row in log.rejected] == rejected
