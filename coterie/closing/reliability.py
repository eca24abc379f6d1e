"""How far one window's data can be trusted, whatever the solver's gap."""

import numpy as np

from coterie.arrays import Ints
from coterie.events.snapshot import WindowSummary

USUAL_WINDOWS = 13  # those with events, whose median is the usual
TOLERANCE = 0.8  # of the usual events or nodes, down to which a window is complete
MAX_SURGE = 3.0  # times the usual events, up to which likewise
CONTACTS_FOR_ABSENCE = 10.0  # of the average node, from which finding no groups says that there are none
RELIABLE, DOUBTFUL = 0.7, 0.4  # the least values that are called so


def append_volume(volumes: Ints, summary: WindowSummary) -> Ints:
    """(windows, 2): the events and the active nodes of the latest windows that have any."""
    if not summary.events:
        return volumes
    return np.append(volumes, [[summary.events, summary.node_count]], axis=0)[-USUAL_WINDOWS:]


def assess_window(summary: WindowSummary, volumes: Ints, evidence: float) -> dict[str, float | None]:
    """The columns of `windows` on reliability, which is the least of volume, coverage and `evidence`.

    Args:
        summary: Of the window.
        volumes: From `append_volume`, for the windows before it.
        evidence: From 0 to 1, how well the history supports what is published.
    """
    if not len(volumes):
        return {"reliability": evidence if summary.events else 0.0}
    events, nodes = np.median(volumes, axis=0).tolist()
    volume, coverage = summary.events / events, summary.node_count / nodes
    reliability = min(volume / TOLERANCE, coverage / TOLERANCE, MAX_SURGE / max(volume, MAX_SURGE), evidence)
    return {"reliability": reliability, "usual_events": events, "usual_active_nodes": nodes}
