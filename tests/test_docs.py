"""The manual's commands run, page by page, and its links lead somewhere."""

import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def find_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def parametrize_pages(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if find_blocks(page, language)], ids=lambda page: page.name
    )


@pytest.mark.integration
@parametrize_pages("sh")
def test_commands(page, tmp_path):
    run_script("\n".join(find_blocks(page, "sh")), tmp_path)


@pytest.mark.integration
def test_the_reality_mining_command(data, tmp_path):
    _, command = find_blocks(ROOT / "docs" / "reality-mining.md", "console")
    (tmp_path / "mit").mkdir()
    log = gzip.decompress((data / "reality-mining" / "out.mit.gz").read_bytes())
    (tmp_path / "mit" / "out.mit").write_bytes(log)
    run_script(command, tmp_path)
    windows = pd.read_parquet(tmp_path / "reality-mining" / "windows")
    assert (len(windows), windows["events"].sum()) == (34, 1_086_404)


def run_script(script, directory):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=directory,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@parametrize_pages("python")
def test_python_prints_what_its_comments_say(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(find_blocks(page, "python"))
    exec(code, {})
    printed = capsys.readouterr().out.splitlines()
    assert [
        said for said in re.findall(r"^print\(.*\)  # (.*)$", code, re.MULTILINE) if said not in printed
    ] == []


def test_ci_runs_the_test_command_of_the_readme():
    [command] = [block.strip() for block in find_blocks(ROOT / "README.md", "console") if "pytest" in block]
    assert command in (ROOT / ".ci" / "run").read_text()


def test_documented_commands_select_the_tested_flink():
    pom = (ROOT / ".ci" / "install" / "flink.pom.xml").read_text()
    [version] = re.findall(r"beam-runners-flink-([\d.]+)", pom)
    commands = "".join(block for page in PAGES for block in find_blocks(page, "console"))
    assert set(re.findall(r"--runner FlinkRunner(.*)", commands)) == {f" --flink_version {version}"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)$", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
