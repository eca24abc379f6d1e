"""Names, sentences, links, reliability, explanations and exports, on a log whose answers are known."""

import io
import json
import pickle
from collections import Counter

import networkx
import pandas as pd
import polars as pl
import pytest

import coterie
from coterie.events.frames import convert_attributes
from pipeline.cli import main
from tests.answers.logs import BRIDGE, DRIFTER, NAMES, PEOPLE, SPLIT_WEEK, generate_events
from tests.pipeline.runs import (
    MONDAY,
    WEEK,
    build_arguments,
    find_text,
    select_weeks,
    simulate_log,
    write_csv,
)
from tests.transforms.io.store.steps import run_batch
from transforms import Settings

EVENTS = generate_events()


@pytest.fixture(scope="module")
def result():
    return coterie.cluster(EVENTS, nodes=PEOPLE)


def select_latest(rows):
    return rows[rows["window_start"] == rows["window_start"].max()]


def build_settings(people):
    return Settings(cluster=coterie.ClusterOptions(attributes=convert_attributes(people, None)))


def test_groups_are_named_by_department_and_keep_their_names(result):
    assert (result.clusters.groupby("cluster")["name"].nunique() == 1).all()
    *departments, new = select_latest(result.clusters)["name"]
    assert sorted(departments) == ["Legal", "Sales", "Support"]
    assert new in {f"Sales: Person {node}'s group" for node in range(14, 24)}


def test_without_attributes_a_member_gives_a_steady_name():
    result = coterie.cluster(select_weeks(EVENTS, 0, SPLIT_WEEK))
    assert result.clusters.groupby("cluster")["name"].nunique().tolist() == [1, 1, 1]
    members = select_latest(result.memberships).set_index("node")["cluster"]
    for row in select_latest(result.clusters).itertuples():
        assert members[row.name.removesuffix("'s group")] == row.cluster


@pytest.mark.parametrize(
    "convert",
    [
        lambda path: PEOPLE.set_index("Employee ID"),
        lambda path: pl.from_pandas(PEOPLE[PEOPLE.columns[[1, 2, 3, 0]]]),
        lambda path: (
            pd.concat([PEOPLE, PEOPLE]).to_csv(path, index=False, sep=";", encoding="utf-8-sig") or path
        ),
        lambda path: PEOPLE.to_json(path, orient="records") or str(path),
    ],
)
def test_attributes_in_any_form(convert, result, tmp_path):
    actual = coterie.cluster(select_weeks(EVENTS, 0), nodes=convert(tmp_path / "people"))
    assert actual.nodes.columns.tolist() == ["node", "name", "Shift", "Department"]
    pd.testing.assert_frame_equal(actual.nodes, result.nodes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("7,Ann,Sales\n8,Bo,Legal\n", "line 1: '7' looks like an id"),
        ("id,team\n7,a\n7.0,b\n", "'7' has two rows"),
        ("id,team\n7,a\n,b\n", "line 3: the node is missing"),
    ],
)
def test_faulty_attributes(text, message, tmp_path):
    (tmp_path / "people.csv").write_text(text)
    with pytest.raises(coterie.CoterieError, match=f"people.csv.*{message}"):
        coterie.cluster(EVENTS, nodes=tmp_path / "people.csv")


def test_a_split_is_no_reason_to_sit_outside_ones_department(result):
    comparison = result.compare("department")
    assert comparison.outsiders[["name", "value", "group", "usual_group"]].values.tolist() == [
        [NAMES[0], "Legal", "Sales", "Legal"]
    ]
    assert comparison.groups.query("value == 'Sales'")["members"].tolist() == [13, 10]
    with pytest.raises(coterie.CoterieError, match="there are 'Shift', 'Department'"):
        result.compare("site")


def test_sentences_tell_of_a_change_and_of_a_quiet_week(result):
    [start] = result.changes["window_start"].unique()
    change, trust = result.summarize(start).sentences
    assert "group split from Sales, with Person " in change
    assert " and 6 others. It began in the week of 2024-02-12, and is " in change
    assert trust.startswith("This window is reliable.")
    assert result.summarize().sentences[0] == "No group changed in the week of 2024-03-04."
    assert "<b>" not in result._repr_html_()


def test_links_and_bridging_agree_with_the_pairs(result):
    members = select_latest(result.memberships).set_index("node")
    links, outward, total = Counter(), Counter(), Counter()
    for pair in result.pairs.itertuples():
        ends = sorted(members["cluster"][[pair.source, pair.target]])
        total.update(dict.fromkeys((pair.source, pair.target), pair.windows_in_contact))
        if ends[0] != ends[1]:
            links[*ends] += pair.windows_in_contact
            outward.update(dict.fromkeys((pair.source, pair.target), pair.windows_in_contact))
    rows = select_latest(result.cluster_links).set_index(["source_cluster", "target_cluster"])
    assert rows["observed_activity"].to_dict() == links
    assert rows["expected_activity"].sum() == pytest.approx(links.total())
    strongest = (rows["observed_activity"] / rows["expected_activity"]).idxmax()
    assert sorted(strongest) == sorted(members["cluster"][[str(BRIDGE), str(DRIFTER)]])
    assert members["bridging"].to_dict() == pytest.approx(
        {node: outward[node] / (total[node] + 1) for node in total}
    )
    assert set(members["bridging"].nlargest(2).index) == {str(BRIDGE), str(DRIFTER)}
    assert members.query("drift > 0").index.tolist() == [str(DRIFTER)]


def test_reliability_follows_the_data_and_not_the_gap():
    weeks = [select_weeks(EVENTS, week) for week in range(SPLIT_WEEK)]
    weeks[2], weeks[3], weeks[5] = (
        weeks[2][:0],
        weeks[3].sample(27, random_state=0),
        weeks[5].query("target < 24"),
    )
    result = coterie.cluster(pd.concat(weeks))
    assert (result.windows["reliability"] > 0.9).tolist() == [True, True, False, False, True, False]
    assert result.windows["reliability"][[2, 3]].tolist() == pytest.approx(
        [0, 27 / (len(weeks[0]) + len(weeks[1])) * 2 / 0.8]
    )
    assert (
        result.summarize(MONDAY + 3 * WEEK)
        .sentences[-1]
        .startswith("Do not rely on this window. It has 27 events")
    )
    assert coterie.cluster(weeks[3]).windows["reliability"].item() < 0.4


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"model": "aggregate"},
        {"clusters": 5},
        {"weight_column": "weight", "history": 3},
        {"level": "fine"},
    ],
    ids=str,
)
def test_the_parts_add_up_to_the_published_weights(options):
    events = simulate_log(windows=20)
    result = coterie.cluster(events.assign(weight=events.index % 5), pairs="all", **options)
    for start in result.windows["window_start"][[4, 19]]:
        for row in result.memberships.query("window_start == @start")[::13].itertuples():
            found = result.explain(row.node, at=start)
            assert found.parts["weight"].sum() == pytest.approx(row.margin, rel=1e-5, abs=1e-6)
            assert not found.parts["reason"].str.contains("deleted").any()
        for pair in result.pairs.query("window_start == @start")[::150].itertuples():
            found = result.explain(pair.target, pair.source, at=start)
            assert [found.parts["weight"].sum(), found.windows["weight"].sum()] == pytest.approx(
                [pair.weight] * 2, rel=1e-5
            )
            assert (found.windows["contacts"] > 0).sum() == pair.windows_in_contact


def test_an_explanation_shows_contacts_against_the_expected(result):
    found = result.explain(f"Person {BRIDGE}")
    assert f"Person {BRIDGE} is in Support" in found.sentences[0]
    totals = found.windows.groupby("with")[["contacts", "expected_inside", "expected_across"]].sum()
    partners = EVENTS.query("source == @BRIDGE and target >= 48")
    assert totals.loc["Legal", "contacts"] == len(partners) > 5 * totals.loc["Legal", "expected_across"]
    assert totals.loc["Support", "contacts"] == pytest.approx(
        totals.loc["Support", "expected_inside"], rel=0.35
    )
    for arguments, message in [(["nobody"], "no node 'nobody'"), ([1, "1"], "two different")]:
        with pytest.raises(coterie.CoterieError, match=message):
            result.explain(*arguments)


def test_exports(result):
    joined = result.join(pd.DataFrame({"id": [30, 999, 0, 30]}, index=list("abca")), on="id")
    assert (joined["id"].dtype, joined["group"].fillna("").tolist()) == (
        int,
        ["Support", "", "Sales", "Support"],
    )
    latest, first = result.to_networkx(), result.to_networkx(MONDAY)
    assert (latest.number_of_edges(), first.number_of_edges()) == (
        len(result.pairs),
        len(select_weeks(EVENTS, 0)),
    )
    assert (latest.nodes["0"]["name"], latest.nodes["0"]["group"]) == (NAMES[0], "Sales")
    networkx.write_graphml(latest, io.BytesIO())
    assert {trace.name: trace.y[-1] for trace in result.plot().data} == dict(
        select_latest(result.clusters)[["name", "size"]].values
    )
    assert pickle.loads(pickle.dumps(result)).explain(3).weight == result.explain(3).weight


def test_the_command_and_a_loaded_output_give_the_same_answers(result, logs, out, capsys):
    change_week = (result.changes["window_start"][0] - MONDAY) // WEEK
    write_csv(logs / "a.csv", select_weeks(EVENTS, 0, change_week + 1))
    people = write_csv(logs.parent / "people.csv", PEOPLE)
    assert main(build_arguments(logs, out, "--no-report", "--nodes", people)) == 0
    assert "\n".join(result.summarize(MONDAY + change_week * WEEK).sentences) in capsys.readouterr().out
    write_csv(logs / "b.csv", select_weeks(EVENTS, change_week + 1, 99))
    run_batch(logs, out)  # the output keeps its attributes

    loaded = coterie.load(out)
    for name in ("memberships", "windows", "clusters", "cluster_links", "changes", "pairs", "nodes"):
        pd.testing.assert_frame_equal(loaded[name], result[name], obj=name)
    assert loaded.model.to_json() == result.model.to_json()
    for arguments, expected in [
        (["summary", out], result.summarize()),
        (["explain", out, 5, "--at=2024-01-20"], result.explain(5, at="2024-01-20")),
    ]:
        assert main([*map(str, arguments)]) == 0
        assert capsys.readouterr().out == f"{expected}\n"
    assert main(["explain", str(out), "1", "2", "--format=json"]) == 0
    assert json.loads(capsys.readouterr().out)["weight"] == result.explain(1, 2).weight
    assert main(["summary", str(out), "--compare=department"]) == 0
    assert NAMES[0] in capsys.readouterr().out


def test_new_attributes_rename_the_latest_window_without_a_rebuild(logs, out):
    run_batch(write_csv(logs / "a.csv", select_weeks(EVENTS, 0, 3)), out)
    closed = [run_batch(logs, out, settings=build_settings(PEOPLE)).windows_closed for _ in range(2)]
    assert closed == [1, 0]
    assert sorted(select_latest(coterie.load(out).clusters)["name"]) == ["Legal", "Sales", "Support"]


@pytest.mark.parametrize("is_erased", [True, False], ids=["erasure", "retention"])
def test_a_deleted_eponym_leaves_no_name(is_erased, logs, out):
    events = select_weeks(EVENTS, 0, 5).astype({"source": str, "target": str}).replace("30", "former")
    extra = [(MONDAY + week * WEEK, "former", str(node)) for week in (0, 1) for node in range(31, 48)]
    is_gone = (events["time"] >= MONDAY + 2 * WEEK) & (events == "former").any(axis=1)
    events = pd.concat([events[~is_gone], pd.DataFrame(extra, columns=events.columns)])
    people = pd.DataFrame(
        {"id": ["former", "31"], "name": ["Formerly: Here", "Bo"], "manager": ["", "former" * is_erased]}
    )
    run_batch(write_csv(logs / "a.csv", events), out, settings=build_settings(people))
    assert "Formerly: Here's group" in select_latest(coterie.load(out).clusters)["name"].tolist()
    run_batch(logs, out, **({"erase": ("former",)} if is_erased else {"retention": "2w"}))
    for _ in range(2):
        assert find_text(out, "ormer") == []
        run_batch(logs, out, settings=build_settings(people))
    found = coterie.load(out).explain(31)
    assert found.parts["weight"].sum() == pytest.approx(found.weight)
