from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coterie.errors import CoterieError
from coterie.model.known import KnownGroups
from coterie.readers.edges import read_edges
from coterie.readers.lists import read_constraints, read_known_groups, read_node_list, read_truth


@pytest.mark.parametrize(
    "text",
    [
        "node,group\n007,red\n7,blue\n",
        "\ufeffGroup;Node\r\nred;007\r\n\r\nblue;7\r\n;8\r\nblue;7\r\n",
        "007\tred\tF\n7\tblue\tM\n",
        "# teams\n007 red\n7 blue",
        "Our staff\nemployee,team,remote\n007,red,1\n7,blue,0\n",
        '{"node": "007", "group": "red"}\n{"node": 7, "group": "blue"}\n',
    ],
)
def test_groups(text, write):
    assert read_known_groups(write(text)) == KnownGroups(groups={"007": "red", "7": "blue"})


@pytest.mark.parametrize(
    "text",
    [
        "a,b,same\nc,a,Different\n",
        "source,target,same\na,b,1\na,c,0\nb,a,1\n",
        "u,v,same\na,b,yes\na,c,no\n",
        "node_a,node_b,relation\na,b,same\na,c,different\n",
    ],
)
def test_pairs(text, write):
    assert read_known_groups(write(text)) == KnownGroups(pairs=(("a", "b", True), ("a", "c", False)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,red\nb,red\na,blue\n", "'a' is in two groups, 'blue' and 'red'"),
        ("a,b,same\nb,a,different\n", "both in the same group and in different"),
        ("a,b,same\nb,c,perhaps\n", "line 2: 'perhaps' is neither"),
        ("1,2,1\n3,4,0\n", "could be pairs, or groups"),
        ("node,group\na,red\n,blue\n", "line 3: the node is missing"),
        ("node,group\n", "no rows"),
        ("id,name,floor\n1,Ann,top\n2,Bob,top\n", "which of the columns 'id', 'name', 'floor'"),
        ("a\nb\n", "there is no column 2; the columns are 'a'$"),
    ],
)
def test_faulty_labels(text, message, write):
    with pytest.raises(CoterieError, match=message):
        read_known_groups(write(text))


def test_truth_may_change_with_the_window(write, tmp_path):
    rows = [
        {"node": "1", "group": str(day), "window_start": datetime(2024, 1, day, tzinfo=UTC)} for day in (1, 8)
    ]
    assert read_truth(write("window_start,node,group\n2024-01-01,1,1\n2024-01-08,1,8\n")).to_pylist() == rows
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "truth.parquet")
    assert read_truth(tmp_path / "truth.parquet").to_pylist() == rows


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("Ann Lee\nMüller, Zoë\n\n# later\nAnn Lee\n", ("Ann Lee", "Müller, Zoë")),
        ('node\r\n007\r\n"Müller, Zoë"\r\n', ("007", "Müller, Zoë")),
        ("why;Node\nnew;7\n", ("7",)),
        ("id,why\n7,new\n", ("7",)),
        ("user1\nuser2\n", ("user1", "user2")),
        ("user1\n", ("user1",)),
        ("admin\n7\n8\n", ("admin", "7", "8")),
    ],
)
def test_watch_lists(text, nodes, write):
    assert read_node_list(write(text)) == nodes


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 3\n",
        "# Nodes: 3\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n",
        "u,v\n1,2\n2,3\n",
        "target,source\n2,1\n3,2\n",
        "date,from,to\n2024-01-01,1,2\n2024-01-02,2,3\n",
    ],
)
def test_edges(text, write):
    assert read_edges(write(text)).to_pydict() == {"source": ["1", "2"], "target": ["2", "3"]}


def test_a_first_edge_is_not_taken_for_a_header(write):
    assert read_edges(write("node1,node2\nnode3,node4\n")).num_rows == 2


def test_edge_weights(write):
    assert read_edges(write("source,target,weight\na,b,2.5\n"))["weight"].to_pylist() == [2.5]
    assert read_edges(write("a,b,weight\nann,bob,2.5\n"))["weight"].to_pylist() == [2.5]
    assert read_edges(write("a b 2.5\n"))["weight"].to_pylist() == [2.5]
    assert read_edges(write("a b 2.5\n"), 1, 2).column_names == ["source", "target"]
    assert read_edges(write("a b {}\n")).column_names == ["source", "target"]
    with pytest.raises(CoterieError, match="times or weights"):
        read_edges(write("a b 1700000000\n"))
    with pytest.raises(CoterieError, match="line 2: the weight '-1' is negative"):
        read_edges(write("a b 2.5\nb c -1\n"), weight=3)


@pytest.mark.parametrize(
    "text",
    ["day,sender,other\n1,a,b\n", "2024-01-01,a,b\n", "20 1 2\n40 2 3\n60 3 1\n", "id,from,via\n1,a,b\n"],
)
def test_a_log_of_events_is_not_taken_for_its_first_two_columns(text, write):
    with pytest.raises(CoterieError, match="give `source_column` and `target_column`"):
        read_edges(write(text))
    assert read_edges(write(text), 2, 3).column_names == ["source", "target"]


@pytest.mark.parametrize("header", ["", "source,target,same\n"])
def test_constraints_are_read_with_or_without_a_header(tmp_path, header):
    (tmp_path / "pairs.csv").write_text(f"{header}b,a,same\nc,a,different\n")
    assert read_constraints(tmp_path / "pairs.csv").pairs == (("a", "b", True), ("a", "c", False))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b,same\nb,c,same\na,c,different\n", "'a' = 'b' = 'c'"),
        ("a,b\nc,d\n", "three columns"),
        ("a,b,same\nc,d,different\ne,f,perhaps\n", "line 3"),
    ],
)
def test_bad_constraints_are_refused_with_the_file_and_the_cause(tmp_path, text, cause):
    (tmp_path / "pairs.csv").write_text(text)
    with pytest.raises(CoterieError, match=f"pairs.csv.*{cause}"):
        read_constraints(tmp_path / "pairs.csv")
