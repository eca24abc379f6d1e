"""Why a node is in its group, or two nodes are together: their contacts against what is expected."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from coterie.answers.news import format_share
from coterie.answers.overview import Answer
from coterie.answers.tables import Tables, Window, describe_period
from coterie.arrays import Floats, Ints
from coterie.changepoints.cells import number_groups
from coterie.errors import CoterieError
from coterie.events.ids import id_text
from coterie.events.times import Instant
from coterie.events.values import combine_chunks
from coterie.model.estimate import Estimate
from coterie.model.nodes import find_indices
from coterie.model.weights import compute_sparse_terms
from coterie.tracking.overlap import NO_GROUP

_REASONS = ("contacts", "order of contacts", "kinds of contact", "expected contacts")
_REMAINDER = "history that has been deleted, or closed by an earlier release"


@dataclass(frozen=True, repr=False)
class Explanation(Answer):
    """Sentences, and the numbers behind them.

    Attributes:
        weight: Two nodes' `weight` as in `pairs`, or one node's `margin` as in `memberships`.
        parts: A `weight` for each `reason`. They add up to `weight`.
        windows: For each window and whom it is `with`: the `contacts`, those expected inside a group and
            across, and the window's `weight` for being together.
    """

    weight: float
    parts: pd.DataFrame
    windows: pd.DataFrame


class _Evidence(NamedTuple):
    """Of one node with a set of others."""

    parts: Floats  # for each of `_REASONS`
    windows: pd.DataFrame


def explain(
    tables: Tables, node: object, other: object = None, at: Instant | None = None, graph: str | None = None
) -> Explanation:
    """Explain the window that holds `at`, or the latest; for one without events, the last with any.

    Raises:
        CoterieError: If there is no such window or node, or the window has no groups.
    """
    nodes = [_resolve_node(tables, each) for each in (node, other) if each is not None]
    if len(set(nodes)) < len(nodes):
        raise CoterieError(f"give two different nodes; got {nodes[0]!r} twice")
    if graph is None and len(tables.list_graphs()) > 1:
        rows = tables.read("memberships", columns=["graph", "node"]).filter(pc.field("node") == nodes[0])
        graph = graphs[0] if len(graphs := rows["graph"].unique().to_pylist()) == 1 else None
    window = tables.select_window(at, graph)
    earlier = (pc.field("graph") == window.graph) & (pc.field("window_start") <= window.start)
    window = Window(
        tables,
        (tables.windows.filter(earlier & (pc.field("events") > 0))[-1:].to_pylist() or [window.row])[0],
    )
    period, memberships = describe_period(window.start, tables.calendar), window.read("memberships")
    found = find_indices(pa.array(nodes), combine_chunks(memberships["node"]))
    if (found < 0).any():
        raise CoterieError(f"there is no node {nodes[found.argmin()]!r} in the history of {period}")
    if not window.row["clusters"] or (grouping := tables.refit(window.graph, window.index)) is None:
        raise CoterieError(f"there are no groups to explain in {period}")
    history = grouping.fit.observed.view.history
    indices = find_indices(pa.array(nodes), history.nodes)
    if (indices < 0).any():
        raise CoterieError(f"the events of {nodes[indices.argmin()]!r} up to {period} have been deleted")
    rows = memberships.take(found).to_pylist()
    if len(nodes) == 2:
        return _explain_pair(window, grouping.fit, rows, indices)
    ids = np.append(memberships["cluster"].fill_null(NO_GROUP), NO_GROUP)
    return _explain_node(
        window,
        grouping.fit,
        rows[0],
        int(indices[0]),
        ids[find_indices(history.nodes, combine_chunks(memberships["node"]))],
    )


def _resolve_node(tables: Tables, given: object) -> str:
    """An id, or a display name that one node has."""
    node, listed = id_text(given, tables.id_format), tables.attributes.table
    named = listed["node"].filter(pc.equal(listed["name"], str(given).strip())).to_pylist()
    if node in listed["node"].to_pylist() or not named:
        return node
    if len(named) > 1:
        raise CoterieError(
            f"several nodes are called {given!r}; give one of the ids {', '.join(map(repr, named))}"
        )
    return str(named[0])


def _explain_pair(window: Window, fit: Estimate, rows: list[dict], indices: Ints) -> Explanation:
    one, other = window.tables.attributes.get_labels([row["node"] for row in rows])
    own, theirs = (row["cluster"] for row in rows)
    names, evidence = (
        window.group_names,
        _collect_evidence(window, fit, int(indices[0]), indices[1:], other, 1),
    )
    source, target = sorted((row["node"] for row in rows), key=str.encode)
    published = window.read("pairs", ["source", "target", "weight"]).filter(
        (pc.field("source") == source) & (pc.field("target") == target)
    )
    weight = published["weight"][0].as_py() if len(published) else float(evidence.parts.sum())
    is_together = own is not None and own == theirs
    state = (
        f"{one} and {other} are both in {names[own]}"
        if is_together
        else f"{one} is in {names[own]} and {other} in {names[theirs]}"
    )
    verdict = f"Their weight of {weight:.3g} speaks {'for' if weight > 0 else 'against'} one group"
    sentences = [
        f"In {describe_period(window.start, window.tables.calendar)}, {state}.",
        _describe_contacts("They have", evidence),
        verdict + ("." if is_together == (weight > 0) else ", but their contacts with others outweigh it."),
    ]
    return _build_explanation(sentences, weight, dict(zip(_REASONS, evidence.parts, strict=True)), [evidence])


def _explain_node(window: Window, fit: Estimate, row: dict, node: int, ids: Ints) -> Explanation:
    weights, groups, scale = fit.weights, number_groups(ids), fit.observed.snapshot_count
    pulls = weights.sparse[[node]].toarray()[0] + weights.factor @ (weights.scale * weights.factor[node])
    pulls[node] = 0
    # The margin's alternative is the best other group or lone node that it has met, or else to stand alone.
    totals, met = (
        np.bincount(groups, pulls),
        np.setdiff1d(groups[weights.sparse[[node]].indices], groups[node]),
    )
    rivals = [group for group in met[np.argsort(-totals[met])[:1]] if totals[group] > 0]
    runner_up = groups[ids == row["runner_up_cluster"]][:1].tolist()
    [label] = window.tables.attributes.get_labels([row["node"]])
    names, period = window.group_names, describe_period(window.start, window.tables.calendar)
    sure = f", and that is {format_share(row['probability'])} sure" if row["probability"] is not None else ""
    sentences, found = [f"In {period}, {label} is in {names[row['cluster']]}{sure}."], []
    parts: dict[str, float] = {}
    for group in dict.fromkeys([groups[node], *rivals, *runner_up]):
        if not len(members := np.flatnonzero((groups == group) & (np.arange(len(groups)) != node))):
            continue
        lone = window.tables.attributes.get_labels(fit.observed.view.history.nodes.take(members[:1]))[0]
        name = lone if ids[members[0]] == NO_GROUP else names[int(ids[members[0]])]
        found.append(evidence := _collect_evidence(window, fit, node, members, name, scale))
        role = " the runner-up," if group in runner_up else ""
        sentences.append(_describe_contacts(f"With {name},{role} {label} has", evidence))
        if sign := (group == groups[node]) * 1 - (group in rivals) if row["cluster"] is not None else 0:
            parts |= {
                f"{reason}: {name}": sign * part
                for reason, part in zip(_REASONS, evidence.parts, strict=True)
            }
    if row["cluster"] is not None:
        alternative = "the next best group" if rivals else "standing alone, which beats any other group"
        sentences.append(f"The margin of {row['margin']:.3g} is the log-likelihood ratio over {alternative}.")
    return _build_explanation(sentences, row["margin"], parts, found)


def _collect_evidence(
    window: Window, fit: Estimate, node: int, others: Ints, name: str, scale: float
) -> _Evidence:
    """The weights between `node` and `others`, times `scale`.

    A pair's weight for its contacts is spread over its windows by their strength, and that for the expected
    ones evenly over the windows in which it was observed.
    """
    observed, activity = fit.observed, fit.activity
    view, pairs, rows = observed.view, observed.pairs, observed.view.history.rows
    is_shared = view.is_observed[others] & view.is_observed[node]
    products = activity[node] * activity[others]
    absences = (
        fit.ratios.scale * products * (observed.exposure_factor[others] @ observed.exposure_factor[node])
    )
    is_unshared = ~is_shared.any(axis=1)  # older windows share a column of the low-rank term
    is_spread = np.where(
        is_unshared[:, None], view.is_observed[node] | ~view.is_observed[node].any(), is_shared
    )
    weights = absences / is_spread.sum(axis=1) @ is_spread

    selected = np.flatnonzero((pairs.source == node) | (pairs.target == node))
    selected = selected[np.isin(pairs.source[selected] + pairs.target[selected] - node, others)]
    terms = np.array([term[selected] for term in compute_sparse_terms(observed, fit.contrast, activity)])
    terms = np.pad(terms, ((0, len(_REASONS) - 1 - len(terms)), (0, 0))) / observed.snapshot_count
    contacts = np.zeros(len(weights))
    for pair, term in zip(selected, terms.sum(axis=0), strict=True):
        entries = slice(rows.row_starts[pairs.row[pair]], rows.row_starts[pairs.row[pair] + 1])
        strengths = np.bincount(rows.window[entries], view.strength[entries], len(weights))
        strengths *= view.is_observed[pairs.source[pair]] & view.is_observed[pairs.target[pair]]
        contacts, weights = contacts + strengths, weights + term * strengths / strengths.sum()

    inside, across = (
        fit.contrast.rate[:, None]
        * (products @ is_shared)
        * observed.snapshot_count
        / len(view.observed_windows)
    )
    starts = pd.to_datetime([*map(window.tables.calendar.start, view.history.windows)], unit="us", utc=True)
    table = pd.DataFrame(
        {
            "window_start": starts.tz_convert(window.tables.calendar.timezone),
            "with": name,
            "contacts": contacts,
            "expected_inside": inside,
            "expected_across": across,
            "weight": scale * weights,
        }
    )
    return _Evidence(scale * np.append(terms.sum(axis=1), absences.sum()), table[view.is_observed[node]])


def _describe_contacts(subject: str, evidence: _Evidence) -> str:
    contacts, inside, across = evidence.windows[["contacts", "expected_inside", "expected_across"]].sum()
    expected = f"{inside:.1f} are expected inside a group and {across:.1f} across"
    return f"{subject} {contacts:.1f} contacts, where {expected}."


def _build_explanation(
    sentences: list[str], weight: float, parts: dict[str, float], found: list[_Evidence]
) -> Explanation:
    if not np.isclose(remainder := weight - sum(parts.values()), 0, atol=1e-6 * (1 + abs(weight))):
        parts[_REMAINDER] = remainder
    reasons = pd.DataFrame([item for item in parts.items() if item[1]], columns=["reason", "weight"])
    windows = pd.concat([each.windows for each in found] or [pd.DataFrame()], ignore_index=True)
    tables = {title: rows for title, rows in (("Parts", reasons), ("Windows", windows)) if len(rows)}
    return Explanation(sentences, tables, weight, reasons, windows)
