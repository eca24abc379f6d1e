import pandas as pd
import pytest

import coterie
from coterie.simulation import log
from pipeline.cli import main


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_files_hold_what_the_function_returns(tmp_path, suffix):
    options = [
        "--shape",
        "change",
        "--nodes",
        "40",
        "--graphs",
        "2",
        "--shuffle-at",
        "1",
        "2",
        "--windows",
        "3",
    ]
    assert main(["simulate", "--output", str(tmp_path), "--format", suffix, *options]) == 0
    expected = coterie.simulate("change", nodes=40, graphs=2, shuffle_at=(1, 2), windows=3)
    for name, rows in expected._asdict().items():
        path = tmp_path / f"{name}.{suffix}"
        written = pd.read_csv(path, parse_dates=[0]) if suffix == "csv" else pd.read_parquet(path)
        assert written.to_dict("list") == rows.to_dict("list")
    assert len(list(tmp_path.iterdir())) == 2


def test_no_file_is_overwritten(tmp_path, capsys):
    (tmp_path / "truth.csv").write_text("mine")
    assert main(["simulate", "--output", str(tmp_path)]) == 1
    assert "truth.csv exists already" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_interruption_leaves_no_partial_log(tmp_path, monkeypatch):
    def interrupt(society, window):
        raise KeyboardInterrupt

    monkeypatch.setattr(log.PopulationModel, "advance", interrupt)
    assert main(["simulate", "--output", str(tmp_path)]) == 130
    assert not list(tmp_path.iterdir())


def test_a_url_is_not_taken_for_a_local_folder(capsys):
    with pytest.raises(SystemExit):
        main(["simulate", "--output", "gs://bucket/log"])
    assert "must be a local directory" in capsys.readouterr().err
