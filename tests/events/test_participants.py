"""Recipient lists, mailboxes, items and the spellings of ids."""

import random
import unicodedata
from collections import Counter
from email.utils import formataddr, getaddresses

import pyarrow as pa
import pytest

from coterie.errors import CoterieError
from coterie.events.aggregate import build_snapshots
from coterie.events.calendar import Calendar
from coterie.events.columns import EventColumns
from coterie.events.frames import partials_from_frame
from coterie.events.ids import id_text
from coterie.events.limits import MAX_PARTICIPANTS
from coterie.events.pair_counts import merge


def read_batch(columns, **cells):
    row_count = len(next(iter(cells.values())))
    table = pa.table({"time": [0] * row_count, "source": ["s"] * row_count} | cells)
    [batch] = partials_from_frame(table, columns)
    return batch


def list_targets(cell, **options):
    return sorted(read_batch(EventColumns(**options), target=[cell]).events["target"].to_pylist())


def count_pairs(batch):
    [counts] = build_snapshots([batch], Calendar())[""]
    return counts


@pytest.mark.parametrize(
    "spelling",
    [
        unicodedata.normalize("NFD", "Renée Li"),
        "Renée\N{NO-BREAK SPACE}Li\N{NO-BREAK SPACE}",
        "\N{ZERO WIDTH NO-BREAK SPACE} Re\N{SOFT HYPHEN}née\N{NARROW NO-BREAK SPACE}Li\N{ZERO WIDTH SPACE}",
        "\N{LEFT-TO-RIGHT EMBEDDING}Rene\N{ZERO WIDTH JOINER}\N{COMBINING ACUTE ACCENT}e Li\ufe0f",
    ],
)
def test_spellings_that_look_the_same_are_one_id(spelling):
    assert list_targets(spelling) == [id_text(spelling)] == ["Renée Li"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("7.0", "7"),
        ("-7.00", "-7"),
        ("0.0", "0"),
        *((each, each) for each in ("007", "007.0", "1.10", "10.0.0.0", "v1.0")),
    ],
)
def test_whole_numbers_lose_their_decimal_point(written, expected):
    assert list_targets(written) == [id_text(written)] == [expected]


@pytest.mark.parametrize(
    ("cell", "separator", "expected"),
    [
        ("b; a;;a ;", ";", ["a", "b"]),
        ("Lee, Ann; Roe, Bo", "; ", ["Lee, Ann", "Roe, Bo"]),
        ('"Lee, Ann","Roe, Bo"', ",", ["Lee, Ann", "Roe, Bo"]),
        ('5" disk|b', "|", ['5" disk', "b"]),
        ("['a', 'b']", ",", ["a", "b"]),
        ("{1,2.0}", ",", ["1", "2"]),
        ("a\r\nb", "newline", ["a", "b"]),
        ("a  b", "space", ["a", "b"]),
        ("甲、乙", "、", ["乙", "甲"]),
    ],
)
def test_lists(cell, separator, expected):
    assert list_targets(cell, list_separator=separator) == expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Ann <A@Example.org>, a@example.org", ["a@example.org"]),
        ("Lee, Ann <a@x.org>; Roe, Bo <b@x.org>;", ["a@x.org", "b@x.org"]),
        ("Lee, Ann <a@x.org>,\r\n Roe, Bo (Sales, EU) <b@x.org>", ["a@x.org", "b@x.org"]),
        ("a@x.org (Lee, Ann), mailto:b@x.org", ["a@x.org", "b@x.org"]),
        ("'a@x.org'; a@y.org <b@x.org>; Cy [ext] <c@x.org>", ["a@x.org", "b@x.org", "c@x.org"]),
        ("Team: a@x.org, b@x.org;", ["a@x.org", "b@x.org"]),
        ("=?utf-8?q?Ren=C3=A9e?= <r@x.org>", ["r@x.org"]),
        ("Lee, Ann; root; b@x.org", ["b@x.org", "lee, ann", "root"]),
        ("undisclosed-recipients:;", ["s"]),
        ("", ["s"]),
    ],
)
def test_address_headers(cell, expected):
    assert list_targets(cell, id_format="email") == expected


def test_names_without_addresses_in_a_header():
    with pytest.raises(CoterieError, match=r"'root, b@x\.org' is not one mail address"):
        list_targets("root, b@x.org", id_format="email")
    with pytest.raises(CoterieError, match="'root, admin' looks like a list"):
        read_batch(EventColumns(id_format="email"), target=["root, admin", "root", "admin"])
    assert list_targets("root, admin", id_format="email", list_separator=",") == ["admin", "root"]


def test_random_headers_agree_with_the_standard_library():
    generator = random.Random(0)

    def format_mailbox():
        name = "".join(generator.choices('ab ,;@"<>(é\\', k=generator.randrange(6)))
        return formataddr((name, f"User{generator.randrange(9)}@example.org"))

    headers = [", ".join(format_mailbox() for _ in range(generator.randint(1, 4))) for _ in range(500)]
    events = read_batch(EventColumns(id_format="email"), target=headers).events
    assert sorted(zip(events["row"].to_pylist(), events["target"].to_pylist(), strict=True)) == sorted(
        {
            (row, address.lower())
            for row, each in enumerate(headers)
            for _, address in getaddresses([each], strict=False)
        }
    )


@pytest.mark.parametrize(
    ("targets", "option"),
    [
        (["a", "b", "a;b"], "`list_separator` ';'"),
        (["a", "b", "a, b"], "`list_separator` ','"),
        (["a|b", "b|c", "c|a"], r"`list_separator` '\|'"),
        (["a", "b", "['a', 'b']"], "`list_separator` ','"),
        (["a", "b", "a b", "b a", "c", "a c b"], "`list_separator` space"),
        (["a@x.org b@x.org"], "`id_format` email"),
        (["Ann <a@x.org>"], "`id_format` email"),
        (["a@x.org", "A@x.org"], "`id_format` email"),
        (["4.91512E+12"], "lost digits"),
    ],
)
def test_ambiguous_ids_name_the_option(targets, option):
    with pytest.raises(CoterieError, match=rf"row \d: the target .*{option}"):
        read_batch(EventColumns(), target=targets)
    assert read_batch(EventColumns(id_format="text"), target=targets).events["target"].to_pylist() == targets


def test_names_with_commas_or_spaces_are_not_lists():
    names = [
        "Lee, Ann",
        "Lee, Bo",
        "Roe, Ann",
        "Bo, Cy",
        "Ann Lee",
        "Ann",
        "Lee",
        "Bo Lee",
        "Cy Roe",
        "A.Lee@x.org",
    ]
    assert read_batch(EventColumns(), target=names).events["target"].to_pylist() == names


def test_each_recipient_has_a_share_of_the_message():
    columns = EventColumns(target=["to", "cc"], list_separator=";")
    batch = read_batch(columns, to=["a;b;s", "a", None], cc=["b;c", None, ""])
    snapshot = count_pairs(batch).snapshot()
    assert (snapshot.count.tolist(), snapshot.share.tolist(), snapshot.self_events) == (
        [2, 1, 1],
        [1.5, 0.5, 0.5],
        2,
    )
    single = count_pairs(read_batch(columns, to=["c"], cc=[""]))
    assert single.shares is None
    assert merge([single, count_pairs(batch)]).snapshot().share.tolist() == [1.5, 0.5, 1.5]


def test_one_id_covers_all_recipients_of_its_message():
    batch = read_batch(EventColumns(id="id"), target=[["a", "b"], ["b", "a"], ["a"]], id=["m1", "m1", "m2"])
    assert Counter(batch.events["target"].to_pylist()) == {"a": 2, "b": 1}


def test_items_do_not_collide_with_people():
    columns = EventColumns(target="guests", item="meeting", id="meeting")
    batch = read_batch(columns, source=[1, 2], guests=[[2, 1], []], meeting=[1, 2])
    rows = count_pairs(batch).to_table().select(["item", "person"]).to_pydict()
    assert rows == {"item": ["1", "1", "2"], "person": ["1", "2", "2"]}


def test_placeholders_are_skipped_and_named():
    names = ["Unknown", "-", "N/A", "[deleted]", "NA", "Null"]
    batch = read_batch(EventColumns(), target=names)
    assert (batch.events["target"].to_pylist(), batch.placeholders) == (names[4:], tuple(sorted(names[:4])))
    assert len(read_batch(EventColumns(id_format="text"), target=names).events) == len(names)
    assert read_batch(EventColumns(item="item"), item=["unknown", "a"]).placeholders == ("unknown",)


def test_too_many_participants_are_refused():
    people = pa.array(range(MAX_PARTICIPANTS + 1))
    with pytest.raises(CoterieError, match="row 0: the row lists more than the limit of 100,000"):
        read_batch(EventColumns(), target=pa.ListArray.from_arrays([0, len(people)], people))
    with pytest.raises(CoterieError, match="the item 'fair' has more than the limit of 100,000"):
        count_pairs(read_batch(EventColumns(item="item"), source=people, item=["fair"] * len(people)))
