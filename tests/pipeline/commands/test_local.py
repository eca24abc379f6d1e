import json
from itertools import combinations

import pandas as pd
import pytest

import coterie
from pipeline.cli import main

LEFT, RIGHT = ["007", "7", "NA", "Zoë"], ["a", "b", "c", "d"]
EDGES = [*combinations(LEFT, 2), *combinations(RIGHT, 2), ("7", "a"), ("alone", "alone")]


@pytest.fixture
def local(capsys):
    def run(source, *options):
        status = main(["local", str(source), "--format", "json", *options])
        out, error = capsys.readouterr()
        return error if status else json.loads(out)

    return run


@pytest.fixture
def edge_list(tmp_path):
    pd.DataFrame(EDGES, columns=["source", "target"]).to_csv(tmp_path / "edges.csv", index=False)
    return tmp_path / "edges.csv"


def test_an_edge_list_gives_members_conductance_and_sigma(local, edge_list):
    found = local(edge_list, "--seed", "007", "--sigma", "0.1")
    assert found == {"seeds": ["007"], "nodes": LEFT, "conductance": pytest.approx(1 / 13), "sigma": 0.1}


def test_the_table(edge_list, capsys):
    assert main(["local", str(edge_list), "--seed", "b", "--seed", "c"]) == 0
    words = capsys.readouterr().out.split()
    assert words == ["conductance", "0.0769", "sigma", "0.05", "members", "4", *RIGHT]


def test_an_edge_listed_both_ways_without_a_header_is_one_edge(local, edge_list, tmp_path):
    lines = [f"{one} {other}\n" for one, other in [*EDGES, ("a", "7")]]
    (tmp_path / "edges.txt").write_text("".join(lines), "utf-8")
    assert local(tmp_path / "edges.txt", "--seed", "7") == local(edge_list, "--seed", "7")


def test_weights_decide(local, tmp_path):
    rows = [
        (*pair, 9 if {*pair} <= {*LEFT} or {*pair} <= {*RIGHT} else 1)
        for pair in combinations(LEFT + RIGHT, 2)
    ]
    pd.DataFrame(rows, columns=["source", "target", "weight"]).to_csv(tmp_path / "edges.csv", index=False)
    found = local(tmp_path / "edges.csv", "--seed", "a")
    assert (found["nodes"], found["conductance"]) == (RIGHT, pytest.approx(4 / 31))


def test_an_isolated_node_is_its_own_community(local, edge_list):
    assert local(edge_list, "--seed", "alone")["nodes"] == ["alone"]


def test_mistakes_with_an_edge_list(local, edge_list):
    assert "edges.csv has no node '07'" in local(edge_list, "--seed", "07")
    assert "need an output" in local(edge_list, "--seed", "7", "--window", "2024-01-01")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Two graphs that regroup in week 6, run with all pairs and with the latest."""
    directory = tmp_path_factory.mktemp("run")
    events, truth = coterie.simulate(
        "change", nodes=60, groups=3, ties=16, mixing=0.1, unevenness=0, graphs=2, windows=10, shuffle_at=(5,)
    )
    events.to_parquet(directory / "events.parquet")
    command = [
        "run",
        str(directory / "events.parquet"),
        "--graph-column",
        "graph",
        "--history",
        "5",
        "--quiet",
    ]
    assert main([*command, "--output", str(directory / "all"), "--pairs", "all"]) == 0
    assert main([*command, "--output", str(directory / "latest")]) == 0
    return directory, truth


@pytest.mark.parametrize(
    ("start", "options"), [("2024-03-04", []), ("2024-01-29", ["--window", "2024-02-01"])]
)
def test_an_output_gives_the_group_of_that_window(local, run, start, options):
    directory, truth = run
    groups = truth[(truth["graph"] == "g1") & (truth["window_start"] == start)].set_index("node")["group"]
    found = local(directory / "all", "--graph", "g1", "--seed", "n07", *options)
    assert len({*found["nodes"]} ^ {*groups.index[groups == groups["n07"]]}) <= 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--graph must name one of the graphs"),
        (["--graph", "g0", "--window", "2023-06-01"], "no window at 2023-06-01; they span 2024-01-01"),
        (["--graph", "g0", "--window", "2024-01-08"], "--pairs all"),
        (["--graph", "g0", "--seed", "nobody"], "has no node 'nobody'"),
    ],
)
def test_mistakes_with_an_output(local, run, options, message):
    assert message in local(run[0] / "latest", "--seed", "n07", *options)
