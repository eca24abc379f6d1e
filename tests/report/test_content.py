import base64
import json
import re
import uuid
import zlib

import numpy as np
import pandas as pd
import pytest

from coterie.events.calendar import Calendar
from coterie.tracking.attributes import NodeAttributes
from pipeline.cli import main
from pipeline.report import page
from pipeline.report.content import encode_graph
from pipeline.report.selection import Limits, select_graphs
from tests.report.planted import generate_drifting_labels, plant_output

NAMES = [f"n{node:02}" for node in range(40)]


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    return plant_output(
        tmp_path_factory.mktemp("out"), NAMES, generate_drifting_labels(40, 4, 12, 0.1), ["a", "b", "c"]
    )


def unpack(packed):
    parts = {name: zlib.decompress(base64.b64decode(text)) for name, text in packed.items() if name != "name"}
    return json.loads(parts["about"]) | {"arrays": parts}


def list_graphs(html):
    return json.loads(re.search(rb'<script id="data"[^>]*>(.*?)</script>', html)[1])["graphs"]


def test_the_page_holds_the_memberships_of_its_graph(output):
    [graph], total = select_graphs(output, ["b"], Limits())
    content = unpack(encode_graph(graph, NodeAttributes(), Calendar()))
    table = (
        pd.read_parquet(output / "memberships")
        .query("graph == 'b'")
        .pivot(index="node", columns="window_start")
    )
    assert (total, content["names"]) == (3, NAMES)
    assert (
        np.frombuffer(content["arrays"]["groups"], "<i4").tolist()
        == table["cluster"].to_numpy().ravel().tolist()
    )
    assert (
        np.unpackbits(np.frombuffer(content["arrays"]["active"], np.uint8))
        == table["active"].to_numpy().ravel()
    ).all()
    codes = np.frombuffer(content["arrays"]["margins"], np.int8).reshape(40, 12) / 127
    np.testing.assert_allclose(codes * abs(codes) * content["marginScales"], table["margin"], atol=0.01)


def test_limits_keep_the_latest_windows_a_spread_of_earlier_ones_and_a_sample_of_nodes(output):
    graphs, total = select_graphs(output, None, Limits(graphs=2, windows=6, nodes=20, rows=24))
    content = unpack(encode_graph(graphs[1], NodeAttributes(), Calendar()))
    weeks = np.diff(content["windows"]["window_start"]) // (7 * 86_400_000)
    assert ([graph.name for graph in graphs], total) == (["a", "b"], 3)
    assert weeks.tolist() == [3, 3, 3, 1, 1]
    assert content["names"] == NAMES[::4]
    assert content["groups"]["window"] == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    assert len(content["changes"]["node"]) == 4 < content["totals"]["changes"]
    assert (content["totals"]["nodes"], content["totals"]["windows"]) == (40, 12)


def test_a_page_that_would_be_too_large_shows_less(tmp_path, monkeypatch):
    names = sorted(uuid.uuid5(uuid.NAMESPACE_OID, str(node)).hex for node in range(4000))
    output = plant_output(tmp_path, names, generate_drifting_labels(4000, 3, 8))
    largest = len(page.render_report(output)) - 150_000
    monkeypatch.setattr(page, "MAX_PAGE_BYTES", largest)
    html = page.render_report(output)
    content = unpack(list_graphs(html)[0])
    assert len(html) <= largest
    assert len(content["windows"]["events"]) == 6
    assert 0 < len(content["names"]) < content["totals"]["nodes"] == 4000


def test_the_command_draws_the_named_graphs(output, capsys):
    assert main(["report", str(output), "--graph", "c", "--graph", "a"]) == 0
    assert capsys.readouterr().out == f"{output / 'report.html'}\n"
    assert [graph["name"] for graph in list_graphs((output / "report.html").read_bytes())] == ["c", "a"]


def test_the_command_refuses_an_unknown_graph_and_a_directory_that_is_no_output(output, tmp_path, capsys):
    assert main(["report", str(output), "--graph", "z"]) == 1
    assert "has no graph 'z'" in capsys.readouterr().err
    assert main(["report", str(tmp_path)]) == 1
    assert "no output" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
