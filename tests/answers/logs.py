"""Three departments, of which Sales splits in week 6. Node 0 is listed in Legal, and works in Sales."""

from functools import cache

import numpy as np
import pandas as pd

from tests.pipeline.runs import MONDAY, WEEK

NODE_COUNT, WEEK_COUNT, SPLIT_WEEK = 60, 10, 6
BRIDGE, DRIFTER = 45, 55
NAMES = ["Łukasz Nowak", "Søren O\N{RIGHT SINGLE QUOTATION MARK}Neil", "=cmd|<b>x</b>"]
PEOPLE = pd.DataFrame(
    {
        "Employee ID": range(NODE_COUNT),
        "Name": [*NAMES, *(f"Person {node}" for node in range(len(NAMES), NODE_COUNT))],
        "Shift": ["early", "late"] * (NODE_COUNT // 2),
        "Department": ["Legal", *["Sales"] * 23, *["Support"] * 24, *["Legal"] * 12],
    }
)


@cache
def generate_events():
    """The bridge meets Legal too, and in the last four weeks the drifter meets some of Support."""
    generator, weeks = np.random.default_rng(0), []
    source, target = np.triu_indices(NODE_COUNT, 1)
    for week in range(WEEK_COUNT):
        team = np.repeat([0, 3 * (week >= SPLIT_WEEK), 1, 2], [14, 10, 24, 12])
        chance = np.where(team[source] == team[target], 0.6, 0.01)
        chance[(source == BRIDGE) & (team[target] == 2)] = 0.4
        chance[(target == DRIFTER) & (team[source] == 1)] = 0.25 if week >= WEEK_COUNT - 4 else 0
        is_met = generator.random(len(chance)) < chance
        weeks.append(
            pd.DataFrame({"time": MONDAY + week * WEEK, "source": source[is_met], "target": target[is_met]})
        )
    return pd.concat(weeks, ignore_index=True)
