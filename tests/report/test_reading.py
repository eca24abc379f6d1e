"""What a manager does with the report, at desktop and phone widths."""

import csv
import io
from pathlib import Path

import pytest

import coterie
from pipeline.report.page import write_report
from tests.answers.logs import DRIFTER, NAMES, NODE_COUNT, PEOPLE, generate_events
from tests.pipeline.runs import run_command, write_csv
from tests.report.browser import open_report, search, settle
from tests.report.planted import plant_output

pytestmark = [pytest.mark.integration, pytest.mark.loopback]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    log, people = (
        write_csv(directory / "log.csv", generate_events()),
        write_csv(directory / "people.csv", PEOPLE),
    )
    run_command(log, directory / "out", "--nodes", people)
    return Path(write_report(directory / "out"))


def click(locator):
    locator.click()
    settle(locator.page)


def list_texts(page, selector):
    return page.locator(selector).all_inner_texts()


def download(locator):
    with locator.page.expect_download() as started:
        locator.click()
    return started.value.path().read_bytes()


@pytest.mark.parametrize("width", [1280, 390])
def test_following_a_split_to_a_person_and_back(browser, report, width):
    result = coterie.load(report.parent)
    with open_report(browser, report, width) as page:
        assert [*list_texts(page, "#news li"), page.inner_text("#verdict")] == result.summarize().sentences
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert list_texts(page, "#drifting td:first-child") == [f"Person {DRIFTER}"]
        assert sorted(page.locator("#network .textpoint").all_text_contents())[:2] == ["Legal", "Sales"]
        page.select_option("#attribute", "Department")
        assert list_texts(page, "#outsiders td") == [NAMES[0], "Legal", "Sales"]

        members = page.locator("#groups .members").first
        members.locator(".more").click()
        assert members.locator("a").nth(14).evaluate("link => link === document.activeElement")
        for choose in (lambda link: link.press("Enter"), lambda link: link.click()):
            choose(link := members.locator("a").last)
            settle(page)
            assert page.inner_text("#node-details h3") == link.inner_text()
            assert link.evaluate("link => link === document.activeElement")
            assert 0 < link.bounding_box()["x"] < width - link.bounding_box()["width"]
            assert members.locator("a").count() == 24
            page.keyboard.press("Escape")
            settle(page)

        click(page.locator("#changes").get_by_text("split", exact=True))
        assert list_texts(page, "#group-details .members a") == [f"Person {node}" for node in range(14, 24)]
        click(page.locator("#group-details p .group"))
        click(page.locator("#earlier"))
        click(page.locator("#group-details").get_by_text("Person 20", exact=True))
        expected = page.input_value("#window"), page.inner_text("#panel")
        page.reload()
        settle(page)
        assert (page.input_value("#window"), page.inner_text("#panel")) == expected
        page.go_back()
        settle(page)
        assert (page.input_value("#window"), list_texts(page, "#panel h3")) == (
            expected[0],
            [result.clusters["name"].iloc[-1]],
        )

        for query, name in [("lukasz", NAMES[0]), ("o'neil, soren", NAMES[1])]:
            search(page, query)
            assert page.inner_text("#node-details h3") == name


def test_copying_saving_and_printing(browser, report):
    with open_report(browser, report) as page:
        page.context.grant_permissions(["clipboard-read"])
        members = page.locator("#groups tr", has_text=NAMES[0]).locator(".members")
        names = members.locator("a").all_inner_texts()
        members.locator("ul").select_text()
        assert page.evaluate("getSelection().toString()").strip().split("\n") == names
        members.get_by_text("Copy").click()
        assert page.evaluate("navigator.clipboard.readText()").split("\n") == [
            f"'{each}" if each[0] == "=" else each for each in names
        ]

        content = download(page.get_by_label("Download groups as CSV"))
        rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
        assert len(rows) == NODE_COUNT
        assert [(row["name"], row["Department"]) for row in rows if row["node"] in ("0", "2")] == [
            (NAMES[0], "Legal"),
            (f"'{NAMES[2]}", "Sales"),
        ]
        for button in page.get_by_text("Save image").all():
            assert download(button).startswith(b"\x89PNG")
        assert page.pdf().startswith(b"%PDF")
        assert page.locator(".more:visible").count() == 0


def test_levels_and_single_nodes(browser, tmp_path):
    output = plant_output(
        tmp_path,
        list("abcdefg"),
        [[0, 0, 0, 0, 1, 1, 2]] * 2,
        levels={"coarse": [0] * 7, "fine": [0, 0, 1, 1, -1, -1, -1]},
    )
    with open_report(browser, Path(write_report(output))) as page:
        assert (list_texts(page, "#groups .group"), page.inner_text("#groups h3")) == (
            ["Group 0", "Group 1"],
            "In no group: 1",
        )
        for level, expected in [
            ("coarse", ["Group 0 + Group 1 + Group 2"]),
            ("fine", ["Group 0, team 0", "Group 0, team 1", "Group 1"]),
        ]:
            page.select_option("#level", level)
            settle(page)
            assert list_texts(page, "#groups .group") == expected
            assert len(page.evaluate("document.getElementById('alluvial').data.at(-2).y")) == 2 * (
                len(expected) + (level == "fine")
            )
