"""The real logs with known groups, each with the options that read it."""

import itertools
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from coterie.model.known import KnownGroups
from coterie.readers.lists import read_truth

WEEK = 7 * 86_400


@dataclass(frozen=True)
class RealLog:
    events: str
    columns: tuple[int, int, int]  # of time, source and target, from 1
    truth: str
    options: dict[str, Any]

    def read(self, data: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The events and the known groups."""
        path = data / self.events
        rows = pd.read_csv(path) if path.suffix == ".csv" else pd.read_csv(path, sep=r"\s+", header=None)
        events = rows.iloc[:, [column - 1 for column in self.columns]]
        truth = read_truth(str(data / self.truth)).to_pandas()
        return events.set_axis(["time", "source", "target"], axis=1), truth

    @staticmethod
    def label_pairs(truth: pd.DataFrame, share: float, seed: int) -> KnownGroups:
        """Same or different, for a random share of the pairs."""
        pairs = list(itertools.combinations(zip(truth.node, truth.group, strict=True), 2))
        chosen = random.Random(seed).sample(pairs, round(share * len(pairs)))
        return KnownGroups(
            pairs=tuple((one, other, ours == theirs) for (one, ours), (other, theirs) in chosen)
        )


_DAILY = {"window": "1d"}
REAL_LOGS = {
    "Reality Mining, autumn": RealLog(
        "reality-mining/weekly-proximity.csv",
        (1, 2, 3),
        "reality-mining/subjects.csv",
        {"week_start": "sunday", "since": "2004-09-12", "until": "2004-12-19"},
    ),
    "Workplace 2013": RealLog(
        "workplace-2013/workplace_InVS_tij.dat.zip",
        (1, 2, 3),
        "workplace-2013/workplace_InVS_metadata.txt",
        _DAILY,
    ),
    "Workplace 2015": RealLog(
        "workplace-2015/workplace_InVS15_tij.dat.gz",
        (1, 2, 3),
        "workplace-2015/workplace_InVS15_metadata.txt",
        _DAILY,
    ),
    "High school 2012": RealLog(
        "highschool-2012/highschool_2012.csv.gz",
        (1, 2, 3),
        "highschool-2012/highschool_2012_metadata.txt",
        _DAILY,
    ),
    # Its clock starts at 0, which is a Thursday.
    "email-Eu": RealLog(
        "email-eu/email-Eu-core-temporal.txt.gz",
        (3, 1, 2),
        "email-eu/departments.csv",
        {"week_start": "thursday", "until": 75 * WEEK},
    ),
}
