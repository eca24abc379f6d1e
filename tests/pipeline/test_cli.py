import subprocess
import sys
import time
from pathlib import Path

import pytest

import coterie
from coterie.options import DECLARATIONS, Mode, describe_option
from pipeline import progress as display
from pipeline.cli import COMMANDS, main
from pipeline.flags import format_flag, show_flags
from pipeline.options import parse_options
from tests.pipeline.runs import build_arguments, simulate_log, write_csv
from transforms.progress import report_progress


def test_help_loads_nothing_heavy():
    script = f"""
import contextlib, sys
from pipeline.cli import main
for command in [[], *([name] for name in {list(COMMANDS)})]:
    with contextlib.suppress(SystemExit):
        main([*command, "--help"])
print(sorted({{"apache_beam", "numba", "numpy", "pandas", "pyarrow", "scipy"}} & set(sys.modules)))
"""
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "--history" in shown
    assert shown.endswith("[]\n")


def test_the_manual_lists_every_option():
    assert format_option_table() in (Path(__file__).parents[2] / "docs" / "command.md").read_text(), (
        f"docs/command.md should say:\n\n{format_option_table()}"
    )


def format_option_table():
    rows = ["| Option | Meaning | Only for |", "|---|---|---|"]
    for name, declaration in DECLARATIONS.items():
        if declaration.group != "required":
            value = declaration.metavar or "\\|".join(declaration.choices or ())
            modes = [mode.value for mode in declaration.modes if mode not in (Mode.FRAME, Mode.PATHS)]
            usage, scope = (
                f"{format_flag(name)} {value}".strip(),
                " or ".join(modes) if len(modes) < 3 else "",
            )
            rows.append(f"| `{usage}` | {describe_option(name)} | {scope} |")
    return "\n".join(rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--histroy", "3"], "unknown option --histroy; did you mean --history?"),
        (["--time_column=when"], "did you mean --time-column?"),
        (["--direct_num_worker=2"], "did you mean --direct_num_workers?"),
        (["--direct_num_workers=many"], "--direct_num_workers: invalid int value"),
        (["--runner=Fast"], "--runner Fast is not one of Beam's"),
        (["other.csv"], "unexpected argument 'other.csv'"),
        (["--window=weekly"], "--window must be"),
        (["--labels=absent.csv"], "absent.csv"),
        (["--output=nowhere://bucket/out"], "nowhere://bucket/out cannot be reached"),
        (["--allowed-lateness=5m"], "--allowed-lateness is for a Pub/Sub subscription or a Kafka topic"),
        (["--postgres-schema=groups"], "--postgres-schema has no effect without --postgres"),
        (["--pair-shards=0"], "--pair-shards must be at least 1"),
        (["--no-wait"], "needs --output in object storage"),
        (["--graph-column=source", "--save-model=model.json"], "--save-model needs a log of one graph"),
        (["--time-column=when"], "there is no column 'when'"),  # raised inside the graph
        (["--runner=FlinkRunner", "--time_column", "when"], "did you mean --time-column?"),
        (["--runner=FlinkRunner", "--colour"], "unknown option --colour"),
        (["--number_of_execution_retries=3"], "unknown option --number_of_execution_retries"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, capfd, options, message):
    assert (
        main(build_arguments(write_csv(tmp_path / "log.csv", simulate_log()), tmp_path / "out", *options))
        == 1
    )
    shown = capfd.readouterr()
    [line] = (shown.out + shown.err).splitlines()
    assert message in line
    assert "while running" not in line
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("argv", [["run", "log.csv"], ["run", "a", "--output=b", "--history=0.5"], ["walk"]])
def test_a_malformed_command_gets_one_line(argv, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(argv)
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_beam_options_are_handed_on():
    options = parse_options(["--project", "example", "--experiments=a", "--label=team=b"]).get_all_options()
    assert (options["project"], options["experiments"], options["labels"]) == ("example", ["a"], ["team=b"])


def test_an_option_that_only_a_job_server_may_know_is_handed_on_with_a_warning(caplog):
    parse_options(["--runner=FlinkRunner", "--number_of_execution_retries", "3"])
    assert "--number_of_execution_retries is not Coterie's or Beam's" in caplog.text


def test_the_summary(tmp_path, capsys):
    log, rows = write_csv(tmp_path / "log.csv", simulate_log()), len(simulate_log())
    log.write_text(log.read_text() + "2024-01-02,a,a\n")
    for _ in range(2):
        assert main(build_arguments(log, tmp_path / "out", "--no-report")) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == (
        f"Read {rows + 1:,} rows from 1 file: "
        f"{rows:,} new, 0 duplicates, 1 skipped (1 from a node to itself), 0 rejected."
    )
    assert lines[1] == "Closed 5 windows."
    assert lines[2].startswith("Latest window, from 2024-01-29: 2 groups among")
    assert lines[3] == "No group changed in the week of 2024-01-29."
    assert lines[6:8] == ["No new or changed input. 1 file had been counted before.", "Closed 0 windows."]


def test_progress_is_shown_while_the_work_goes_on(capsys, monkeypatch):
    monkeypatch.setattr(display, "_LOG_SECONDS", 0.01)
    with display.show_progress():
        report_progress("windows closed", total=34)
        report_progress("windows closed", done=2)
        for _ in range(1000):
            if "2 of 34 windows closed" in capsys.readouterr().err:
                break
            time.sleep(0.01)
        else:
            pytest.fail("no progress was shown")


def test_a_library_error_names_parameters_and_the_command_flags():
    with pytest.raises(coterie.CoterieError, match="`time_unit` must be") as error:
        coterie.cluster(simulate_log(), time_unit="days")
    assert show_flags(str(error.value)).startswith("--time-unit must be")
    with pytest.raises(coterie.CoterieError, match=r"`forget` is for files, .* with coterie\.cluster"):
        coterie.cluster(simulate_log(), forget="old.csv")


def test_a_log_whose_rows_are_all_rejected_gets_the_cause(tmp_path, capsys):
    (log := tmp_path / "log.csv").write_text("time,source,target\n31/01/2024,a,b\n")
    assert main(build_arguments(log, tmp_path / "out", "--max-rejected=5")) == 1
    assert "log.csv, line 2: the time '31/01/2024'" in capsys.readouterr().err


def test_the_windows_of_a_truth_start_in_the_time_zone_of_the_run(tmp_path, capsys):
    log, truth = write_csv(tmp_path / "log.csv", simulate_log()), tmp_path / "truth.csv"
    assert (
        main(build_arguments(log, tmp_path / "out", "--quiet", "--no-report", "--timezone=Asia/Tokyo")) == 0
    )
    truth.write_text(f"window_start|node|group\n2024-01-22|{simulate_log()['source'][0]}|red\n")
    assert main(["evaluate", str(tmp_path / "out"), f"--truth={truth}", "--delimiter=|"]) == 0
    assert "2024-01-21 15:00" in capsys.readouterr().out
