import pandas as pd
import pytest

from coterie import CoterieError
from tests.pipeline.runs import run_command, write_csv
from transforms.io.output import read_table, read_timezone


def test_chosen_rows_are_those_of_the_whole_table(tmp_path):
    days = pd.to_datetime(["1969-12-20", "1970-01-02", "1970-01-25"])  # in three files for each graph
    events = pd.DataFrame([(day, "a", "b", site) for day in days for site in "xyz"])
    log = write_csv(tmp_path / "log.csv", events.set_axis(["time", "source", "target", "site"], axis=1))
    run_command(
        log, tmp_path / "out", "--graph-column=site", "--window=18h", "--timezone=Asia/Tokyo", "--history=1"
    )
    whole = pd.read_parquet(tmp_path / "out" / "windows")
    starts = whole["window_start"].drop_duplicates().sort_values().tolist()
    for graphs, windows in [(["y"], starts[::7]), (["x", "absent"], starts[-1:]), (["z"], []), ([], starts)]:
        found = read_table(tmp_path / "out", "windows", columns=["events"], graphs=graphs, windows=windows)
        chosen = whole[whole["graph"].isin(graphs) & whole["window_start"].isin(windows)]
        assert found.to_pydict() == {"events": chosen["events"].tolist()}
    assert read_timezone(tmp_path / "out") == "Asia/Tokyo"


def test_a_directory_that_is_no_output(tmp_path):
    with pytest.raises(CoterieError, match="holds no output"):
        read_table(tmp_path, "windows")
