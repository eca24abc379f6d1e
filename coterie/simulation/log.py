"""Generate a scenario's events and true groups, in batches or all at once."""

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.arrays import Ints
from coterie.errors import CoterieError
from coterie.events.calendar import Calendar
from coterie.simulation.population import PopulationModel
from coterie.simulation.scenario import Scenario, build_scenario

if TYPE_CHECKING:
    import pandas as pd

MAX_BATCH_EVENTS = 1_000_000
_EVENTS_PER_CONTACT = 3
_SECOND = 10**6
_DEFAULT_START, _LATEST_END = np.array(["2024-01-01", "2025-01-01"], "datetime64[us]").astype(np.int64)
_TIME = pa.timestamp("us", "UTC")


class Simulation(NamedTuple):
    """The result of `simulate`."""

    events: pd.DataFrame  # time, source, target; graph if there are several
    truth: pd.DataFrame  # window_start, node, group; graph if there are several


def simulate(shape: str = "lifelike", **settings: Any) -> Simulation:
    """Simulate an interaction log, with its true groups in every window.

    Args:
        shape: Name of a preset in `SHAPES`.
        **settings: Fields of `Scenario` that override the preset's.

    Returns:
        The events, ordered by time (UTC) within each graph, and the true groups.

    Raises:
        CoterieError: `shape` is unknown, or a setting is out of range.
    """
    batches: dict[str, list[pa.Table]] = {name: [] for name in Simulation._fields}
    for name, table in simulate_batches(build_scenario(shape, **settings)):
        batches[name].append(table)
    return Simulation(*(pa.concat_tables(tables).to_pandas() for tables in batches.values()))


def simulate_batches(scenario: Scenario) -> Iterator[tuple[str, pa.Table]]:
    """Yield ("truth", table) and then one or more ("events", table), for each window of each graph.

    Raises:
        CoterieError: The windows do not fit between 1970 and 2025.
    """
    boundaries = _compute_window_boundaries(scenario)
    names = (
        pa.array(np.arange(scenario.nodes)) if scenario.numeric_ids else _generate_names("n", scenario.nodes)
    )
    for graph_index, graph in enumerate(_generate_names("g", scenario.graphs)):
        rng = np.random.default_rng([scenario.seed, graph_index])
        population = PopulationModel(scenario, rng)
        for window, (start, end) in enumerate(pairwise(boundaries)):
            if window:
                population.advance(window)
            starts = pa.array(np.full(scenario.nodes, start), _TIME)
            truth = pa.table({"window_start": starts, "node": names, "group": population.groups.copy()})
            yield "truth", _add_graph_column(truth, graph, scenario)
            low, high = population.get_contacts()
            count = _count_events(scenario, graph_index * scenario.windows + window, len(low))
            for times, contact in _generate_events(count, len(low), start, end, rng):
                flip = rng.random(len(contact)) < 0.5
                ends = low[contact], high[contact]
                source, target = names.take(np.where(flip, *ends)), names.take(np.where(~flip, *ends))
                events = pa.table({"time": pa.array(times, _TIME), "source": source, "target": target})
                yield "events", _add_graph_column(events, graph, scenario)


def _compute_window_boundaries(scenario: Scenario) -> list[int]:
    """Return epoch microseconds from 2024, or earlier for a long log: a run closes only past windows."""
    calendar = Calendar(scenario.window)
    default_first, latest = calendar.index(np.array([_DEFAULT_START, _LATEST_END])).tolist()
    first = min(default_first, latest - scenario.windows)
    if first < calendar.index(np.zeros(1, np.int64))[0]:
        raise CoterieError(
            f"windows={scenario.windows} of window={scenario.window!r} do not fit between 1970 and 2025"
        )
    return [int(calendar.start(first + window)) for window in range(scenario.windows + 1)]


def _count_events(scenario: Scenario, window_index: int, contact_count: int) -> int:
    if not (scenario.events and contact_count):
        return _EVENTS_PER_CONTACT * contact_count
    per_window, remainder = divmod(scenario.events, scenario.windows * scenario.graphs)
    return per_window + (window_index < remainder)


def _generate_events(
    event_count: int, contact_count: int, start: int, end: int, rng: np.random.Generator
) -> Iterator[tuple[Ints, Ints]]:
    """Yield sorted times in epoch microseconds, and each one's contact. Covers all contacts if possible."""
    batch_count = event_count // MAX_BATCH_EVENTS + 1
    required_batches = np.array_split(rng.permutation(contact_count)[:event_count], batch_count)
    seconds = np.linspace(start // _SECOND, end // _SECOND, batch_count + 1)
    for batch, required in enumerate(required_batches):
        size = event_count // batch_count + (batch < event_count % batch_count)
        contact = np.concatenate([required, rng.integers(max(contact_count, 1), size=size - len(required))])
        offsets = np.sort(rng.random(size)) * (seconds[batch + 1] - seconds[batch])
        times = np.minimum((seconds[batch] + offsets).astype(np.int64), end // _SECOND - 1)
        yield times * _SECOND, rng.permutation(contact)


def _generate_names(prefix: str, count: int) -> pa.Array:
    digits = pc.utf8_lpad(pa.array(np.arange(count)).cast(pa.string()), len(str(count - 1)), "0")
    return pc.binary_join_element_wise(prefix, digits, "")


def _add_graph_column(table: pa.Table, graph: pa.Scalar, scenario: Scenario) -> pa.Table:
    return table.append_column("graph", pa.repeat(graph, len(table))) if scenario.graphs > 1 else table
