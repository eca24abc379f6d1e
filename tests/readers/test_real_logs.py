"""The public data sets as they are. The totals are their publishers'."""

import subprocess
import sys

import pytest

from coterie.readers.edges import read_edges
from coterie.readers.lists import read_truth
from tests.readers.logs import read_log


@pytest.mark.parametrize(
    ("name", "columns", "events", "to_self", "people", "weeks"),
    [
        ("reality-mining/out.mit.gz", (4, 1, 2), 1_086_404, 0, 96, 34),
        ("reality-mining/weekly-proximity.csv", ("week_start", "a", "b", "count"), 22_700, 0, 93, 46),
        ("reality-mining/calls.tsv", ("date", 1, 2, "duration", "direction"), 3354, 907, 69, 16),
        ("workplace-2013/workplace_InVS_tij.dat.zip", (1, 2, 3), 9827, 0, 92, 3),
        ("workplace-2015/workplace_InVS15_tij.dat.gz", (1, 2, 3), 78_249, 0, 217, 3),
        ("highschool-2012/highschool_2012.csv.gz", (1, 2, 3), 45_047, 0, 180, 2),
        ("email-eu/email-Eu-core-temporal.txt.gz", (3, 1, 2), 332_334, 0, 986, 116),
    ],
)
def test_events(data, name, columns, events, to_self, people, weeks):
    log = read_log(data / name, *columns)
    assert (log.counts.read, log.counts.used, len(log.graphs[""])) == (events, events - to_self, weeks)
    assert len({node for snapshot in log.graphs[""] for node in snapshot.nodes.to_pylist()}) == people


@pytest.mark.parametrize(
    ("name", "people", "groups"),
    [
        ("reality-mining/subjects.csv", 94, 2),
        ("workplace-2013/workplace_InVS_metadata.txt", 92, 5),
        ("workplace-2015/workplace_InVS15_metadata.txt", 232, 12),
        ("highschool-2012/highschool_2012_metadata.txt", 180, 5),
        ("email-eu/departments.csv", 965, 41),
        ("static/email-Eu-core-department-labels", 1005, 42),
    ],
)
def test_truth(data, name, people, groups):
    truth = read_truth(data / name)
    assert (truth.num_rows, len(truth["group"].unique())) == (people, groups)


@pytest.mark.parametrize(("name", "edges"), [("dblp.csv.gz", 1_049_866), ("email-Eu-core", 25_571)])
def test_edges(data, name, edges):
    assert read_edges(data / "static" / name).num_rows == edges


def test_a_local_file_needs_no_beam(write):
    script = """
import sys
from coterie.readers.edges import read_edges
read_edges(sys.argv[1])
assert "apache_beam" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, write("a b\n")], check=True)
