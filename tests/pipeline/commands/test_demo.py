"""The demo, and `coterie evaluate` on what it leaves."""

import json
from contextlib import redirect_stdout
from io import StringIO

import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from pipeline.cli import main
from pipeline.commands.demo import find_unused_directory


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The directory that it chose, beside a user's own of the default name, and what it printed."""
    home = tmp_path_factory.mktemp("home")
    (home / "coterie-demo").mkdir()
    (home / "coterie-demo" / "events.csv").write_text("mine")
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(StringIO()) as printed:
        patch.chdir(home)
        assert main(["demo"]) == 0
    return home / "coterie-demo-2", printed.getvalue()


def test_it_leaves_a_users_directory_alone(demo):
    directory, printed = demo
    assert [path.read_text() for path in directory.with_name("coterie-demo").iterdir()] == ["mine"]
    assert "coterie-demo-2/out/report.html" in printed
    assert (directory / "out" / "report.html").exists()


def test_it_reports_the_planted_changes_within_two_windows_and_no_others(demo):
    directory, printed = demo
    starts = pd.read_parquet(directory / "out" / "windows")["window_start"]
    changes = pd.read_parquet(directory / "out" / "changes").query("change != 'move'")
    assert changes["change"].tolist() == ["split", "merge"]
    assert starts.searchsorted(changes["onset_start"]).tolist() == [8, 14]
    reported = starts.searchsorted(changes["window_start"])
    assert (reported <= [10, 16]).all()
    assert f"split in week {reported[0] + 1}; merge in week {reported[1] + 1}" in printed


def test_an_empty_directory_is_used_and_a_full_one_never(tmp_path):
    (tmp_path / "demo").mkdir()
    assert find_unused_directory(tmp_path / "demo") == tmp_path / "demo"
    (tmp_path / "demo" / "notes").touch()
    (tmp_path / "demo-2").touch()
    assert find_unused_directory(tmp_path / "demo") == tmp_path / "demo-3"


def test_demo_and_evaluate_print_the_true_accuracy(demo, capsys):
    directory, printed = demo
    truth = pd.read_csv(directory / "truth.csv", parse_dates=["window_start"])
    rows = pd.read_parquet(directory / "out" / "memberships").merge(truth)
    rows["cluster"] = rows["cluster"].fillna(-1 - rows.index.to_series())
    expected = [
        adjusted_rand_score(week["group"], week["cluster"]) for _, week in rows.groupby("window_start")
    ]
    assert expected[-1] > 0.9
    assert f"{expected[-1]:.2f} in the last week" in printed

    assert (
        main(
            ["evaluate", str(directory / "out"), "--truth", str(directory / "truth.csv"), "--format", "json"]
        )
        == 0
    )
    assert [row["adjusted_rand"] for row in json.loads(capsys.readouterr().out)] == pytest.approx(expected)


def test_evaluate_takes_static_truth_without_a_header(demo, tmp_path, capsys):
    directory, _ = demo
    last = pd.read_csv(directory / "truth.csv").tail(100)
    last[["node", "group"]].to_csv(tmp_path / "groups.txt", sep="\t", header=False, index=False)
    assert main(["evaluate", str(directory / "out"), "--truth", str(tmp_path / "groups.txt")]) == 0
    header, *weeks = map(str.split, capsys.readouterr().out.splitlines())
    assert header == [
        "window_start",
        "nodes",
        "adjusted_rand",
        "adjusted_mutual_information",
        "pair_accuracy",
    ]
    assert (len(weeks), weeks[-1][-4]) == (30, "100")
