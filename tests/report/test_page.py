"""The report as a reader meets it, in a real browser."""

import pandas as pd
import pytest

from pipeline.cli import main
from pipeline.report.page import write_report
from tests.pipeline.runs import MONDAY, WEEK, run_command, select_weeks, simulate_log, write_csv
from tests.report.browser import open_report, search, settle
from tests.report.planted import generate_drifting_labels, plant_output

pytestmark = [pytest.mark.integration, pytest.mark.loopback]

HOSTILE = sorted(["<b>x</b>", "</script><img src=x>", "%{x} &amp;", "{{plotly}}", "Müller, Zoë", '"\\'])


def show(browser, output):
    write_report(output)
    return open_report(browser, output / "report.html")


def cells(page, part):
    return [row.locator("td").all_inner_texts() for row in page.locator(f"#{part} tbody tr").all()]


def tiles(page):
    return dict(zip(page.locator("dt").all_inner_texts(), page.locator("dd").all_inner_texts(), strict=True))


def test_a_planted_split_can_be_followed_and_names_stay_text(browser, tmp_path):
    names = [*HOSTILE, "}a", "}b", "}c"]
    whole, parted = [0] * 6 + [1] * 3, [0, 0, 0, 0, 2, 2, 1, 1, 1]
    output = plant_output(tmp_path, names, [whole, whole, parted, parted], ["</script><b>one", "two"])
    with show(browser, output) as page:
        assert page.locator("#graph option").all_inner_texts() == ["</script><b>one", "two"]
        assert "no grouping scores over 1.2% higher" in page.inner_text("#bound")
        assert [row[:2] for row in cells(page, "groups")] == [
            ["Group 0", "4"],
            ["Group 1", "3"],
            ["Group 2", "2"],
        ]
        assert sorted(page.locator("#groups .members a").all_inner_texts()) == names
        assert page.locator("#transitions .bartext").all_text_contents() == ["60%", "5%"]
        assert cells(page, "changes") == [
            ["2024-01-15", "split", "Group 2 split from Group 0, taking 2 nodes", "2024-01-15", ">99%"]
        ]

        labels = page.locator("#matrix .ytick").all_text_contents()
        assert sorted(labels) == [name if len(name) <= 16 else f"{name[:15]}…" for name in names]
        drawn = page.evaluate("document.getElementById('matrix').data[0].z")
        stored = pd.read_parquet(output / "weight_matrix").tail(9)["weights"]
        assert [[(cell or 0) > 0 for cell in row] for row in drawn] == [list(row > 0) for row in stored]

        blocks = page.evaluate("document.getElementById('alluvial').data.at(-2)")
        assert blocks["y"] == [6, 3, 6, 3, 4, 2, 3, 4, 2, 3]
        groups = [text.split("<br>")[1].split(":")[0] for text in blocks["hovertext"]]
        assert (
            len(set(zip(groups, blocks["marker"]["color"], strict=True)))
            == len({*blocks["marker"]["color"]})
            == 3
        )

        page.click("#alluvial", position={"x": 150, "y": 100})
        settle(page)
        assert "proved that no other grouping" in page.inner_text("#bound")
        assert [row[1] for row in cells(page, "groups")] == ["6", "3"]
        page.check("#changes-here")
        assert page.inner_text("#changes") == "None."

        search(page, "zoe muller")
        page.press("#search", "Enter")
        settle(page)
        assert page.inner_text("#node-details h3") == "Müller, Zoë"
        assert [row[:3] for row in cells(page, "node-details")] == [
            ["Group 2", "2024-01-15", "2024-01-22"],
            ["Group 0", "2024-01-01", "2024-01-08"],
        ]
        page.get_by_title("<b>x</b>").click()
        settle(page)
        assert page.inner_text("#node-details h3") == "<b>x</b>"
        search(page, "<b>")
        page.get_by_text("<b>x</b> (two)").click()
        settle(page)
        assert (page.input_value("#graph"), page.inner_text("#node-details h3")) == ("two", "<b>x</b>")
        page.select_option("#graph", index=0)
        settle(page)
        assert page.locator("body b, body img").count() == 0


def test_a_hundred_thousand_nodes_fit_and_each_can_be_found(browser, tmp_path):
    output = plant_output(
        tmp_path, [f"n{node:06}" for node in range(100_000)], generate_drifting_labels(100_000, 1000, 26)
    )
    with show(browser, output) as page:
        assert (output / "report.html").stat().st_size < 10_000_000
        assert page.locator("body *").count() < 10_000
        assert tiles(page)["nodes"] == "100,000"
        assert "25 largest groups" in page.inner_text("#lanes-note")
        search(page, "n099999")
        rows = pd.read_parquet(output / "memberships", filters=[("node", "==", "n099999")])
        assert cells(page, "node-details")[0][0] == f"Group {rows['cluster'].iloc[-1]}"


def test_a_run_leaves_a_report_with_its_counts_time_zone_and_watched_nodes(browser, tmp_path):
    rows = [
        {"time": f"2024-03-{day:02}T12:00:00Z", "source": f"{team}{one}", "target": f"{team}{other}"}
        for day in range(4, 25)
        for team in "ab"
        for one in range(5)
        for other in range(one)
    ]
    rows += [{**rows[0], "target": rows[0]["source"]}] * 2 + [{**rows[0], "time": "never"}]
    pd.DataFrame(rows).to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "watch.csv").write_text("node\na0\n")
    options = ["--timezone", "Asia/Tokyo", "--max-rejected", "1", "--watch", str(tmp_path / "watch.csv")]
    assert main(["run", str(tmp_path / "log.csv"), "--output", str(tmp_path / "out"), *options]) == 0
    with open_report(browser, tmp_path / "out" / "report.html") as page:
        counts = {
            "events": 420,
            "nodes": 10,
            "windows": 3,
            "rows read": 423,
            "duplicates": 0,
            "skipped": 2,
            "rejected": 1,
            "late": 0,
        }
        assert tiles(page) == {label: str(number) for label, number in counts.items()}
        assert page.locator("#window option").all_inner_texts() == ["2024-03-04", "2024-03-11", "2024-03-18"]
        assert page.locator("#communities .members a").all_inner_texts() == [f"a{node}" for node in range(5)]
        assert page.inner_text("#changes") == "The groups never changed."


def test_a_window_without_events_claims_no_bound(browser, tmp_path):
    events = simulate_log()
    run_command(write_csv(tmp_path / "log.csv", events.drop(select_weeks(events, 3).index)), tmp_path / "out")
    with show(browser, tmp_path / "out") as page:
        page.select_option("#window", index=3)
        settle(page)
        assert page.inner_text("#news").startswith("There were no events")
        assert (page.get_attribute("#verdict", "class"), page.inner_text("#bound")) == ("low", "")


def test_outputs_without_groups_or_without_windows_say_so(browser, tmp_path):
    with show(browser, plant_output(tmp_path / "flat", ["a", "b"], [[-1, -1]])) as page:
        assert page.inner_text("#news").startswith("There are no groups")
        assert (cells(page, "groups"), page.inner_text("#groups h3")) == ([], "In no group: 2")

    (tmp_path / "log.csv").write_text(f"time,source,target\n{pd.Timestamp.now('UTC').isoformat()},a,b\n")
    assert (
        main(["run", str(tmp_path / "log.csv"), "--output", str(tmp_path / "open"), "--window", "52w"]) == 0
    )
    with open_report(browser, tmp_path / "open" / "report.html") as page:
        assert "No window has closed yet" in page.inner_text("#notes")
        assert tiles(page)["rows read"] == "1"


def test_a_group_whose_nodes_have_expired_is_drawn_without_their_names(browser, tmp_path):
    pairs = [
        (f"{team}{a}", f"{team}{b}") for team in ("former", "x", "y") for a in range(5) for b in range(a)
    ]
    rows = [
        (MONDAY + week * WEEK, *pair) for week in range(4) for pair in (pairs[10:] if week > 1 else pairs)
    ]
    log = write_csv(tmp_path / "log.csv", pd.DataFrame(rows, columns=["time", "source", "target"]))
    run_command(log, tmp_path / "out", "--retention=2w")
    with show(browser, tmp_path / "out") as page:
        assert page.locator("#matrix .ytick").all_text_contents().count("(expired)") == 5
        assert "former" not in page.inner_text("body")
