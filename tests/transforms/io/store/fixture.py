"""Store an output in the current format, for later releases to open.

Run `python -m tests.transforms.io.store.fixture` once for each new format version, and never remake the
fixture of a released one.
"""

import shutil
import tempfile
from pathlib import Path
from unittest import mock

import pandas as pd

import coterie
from coterie.events.columns import EventColumns
from coterie.readers.options import ReadOptions
from schemas.manifest import FORMAT_VERSION
from schemas.settings import Settings
from tests.pipeline.runs import MONDAY, WEEK, select_weeks, write_csv
from tests.transforms.io.store.steps import run_batch, run_stream
from transforms.io.store.run import Run

FIXTURES = Path(__file__).parent / "fixtures"
SETTINGS = Settings(ReadOptions(columns=EventColumns(weight="seconds", label="kind")))


def create_fixture(directory):
    """A batch run has closed weeks 0 to 2 and holds week 4; a stream has closed week 3. Week 5 is unseen."""
    events = coterie.simulate("steady", nodes=40, groups=2, windows=6, mixing=0.02).events
    events = events.assign(
        seconds=1.5, kind=["call", "mail"] * (len(events) // 2) + ["call"] * (len(events) % 2)
    )
    directory.mkdir(parents=True)
    events.to_parquet(directory / "events.parquet", index=False)
    with tempfile.TemporaryDirectory() as scratch:
        log = write_csv(
            Path(scratch, "log.csv"), pd.concat([select_weeks(events, 0, 3), select_weeks(events, 4)])
        )
        with mock.patch.object(Run, "read_clock", lambda _: (MONDAY + 3 * WEEK).value // 1000):
            run_batch(log, Path(scratch, "out"), settings=SETTINGS)
        run_stream(Path(scratch, "out"), select_weeks(events, 3), SETTINGS)
        shutil.copytree(Path(scratch, "out"), directory / "out")


if __name__ == "__main__":
    create_fixture(FIXTURES / f"version-{FORMAT_VERSION}")
