import re
import subprocess
from pathlib import Path

import pytest

import coterie
from tests.image import DOCKERFILE, ROOT, build_image_environment


def test_the_base_images_have_the_pinned_python_and_beam():
    [pinned] = re.findall(r"^apache.beam==(\S+)$", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    python = (ROOT / ".python-version").read_text().strip()
    assert f"FROM python:{python}-" in DOCKERFILE
    assert f"/python{python.replace('.', '')}-template-launcher-base:" in DOCKERFILE
    assert f"FROM apache/beam_python{python}_sdk:{pinned} " in DOCKERFILE


@pytest.mark.integration
def test_a_job_in_the_image_compiles_nothing(tmp_path):
    events, truth = coterie.simulate("heavy-tailed", nodes=2500, groups=25, windows=3, seed=1)
    events["seconds"] = events.index % 60 + 1
    events.to_parquet(tmp_path / "events.parquet")
    truth[["node"]].head(2).to_csv(tmp_path / "watch.csv", index=False)
    environment = build_image_environment() | {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}
    launcher = Path(environment["PYTHONPATH"]).with_name(
        Path(environment["FLEX_TEMPLATE_PYTHON_PY_FILE"]).name
    )
    parameters = ["--input=events.parquet", "--output=out", "--weight_column=seconds", "--watch=watch.csv"]

    done = subprocess.run(
        ["python", launcher, *parameters], cwd=tmp_path, env=environment, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert "data loaded from" in done.stdout
    assert re.findall(r"data saved to .*/(.*)\.nbc", done.stdout) == []
