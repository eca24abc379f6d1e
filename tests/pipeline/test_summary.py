"""The summary claims a bound only for the graphs whose latest window has one."""

import itertools

import pandas as pd
import pytest

from pipeline.cli import main
from tests.pipeline.runs import MONDAY, WEEK, build_arguments, write_csv

PAIRS = {
    "two cliques": [*itertools.combinations("abcde", 2), *itertools.combinations("vwxyz", 2)],
    "one clique": list(itertools.combinations("abcdef", 2)),
}


@pytest.mark.parametrize(
    ("graphs", "options", "expected"),
    [
        (["two cliques"], [], "2 groups among 10 nodes, certified optimal."),
        (["one clique"], [], "no group structure among 6 nodes."),
        (["one clique"], ["--clusters=2"], "2 groups among 6 nodes, with no bound on optimality."),
        (list(PAIRS), [], "2 groups among 16 nodes of 2 graphs, certified optimal in 1 graph."),
    ],
)
def test_the_latest_window(graphs, options, expected, tmp_path, capsys):
    rows = [
        (MONDAY + week * WEEK, *pair, graph) for graph in graphs for week in range(2) for pair in PAIRS[graph]
    ]
    log = write_csv(tmp_path / "log.csv", pd.DataFrame(rows, columns=["time", "source", "target", "graph"]))
    assert main(build_arguments(log, tmp_path / "out", "--graph-column=graph", "--no-report", *options)) == 0
    assert f"Latest window, from 2024-01-08: {expected}" in capsys.readouterr().out.splitlines()
