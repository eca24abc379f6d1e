"""Logs with known groups in every window, the peers' results on them, and the scores."""

import json
import random
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import coterie

NONE = -1
MIN_SCORED_NODES = 10
MAX_DELAY = 14
START, WEEK = pd.Timestamp("2001-01-01", tz="UTC"), pd.Timedelta(weeks=1)


def run_igraph(method, node_count, edges, weights):
    import igraph

    graph = igraph.Graph(node_count, edges)
    if method == "Leiden":
        return graph.community_leiden("modularity", weights).membership
    return graph.community_infomap(weights, trials=3).membership


@dataclass(frozen=True)
class LabelledLog:
    events: pd.DataFrame  # integer columns window, source and target
    truth: np.ndarray  # (windows, nodes); NONE where unlabelled

    @classmethod
    def read(cls, directory: Path):
        """From `events.csv.gz`, `truth.csv.gz` and the `suggested_window` of `about.json`."""
        window = json.loads((directory / "about.json").read_text())["suggested_window"]
        origin = pd.Timestamp("1970-01-05" if window.endswith("w") else "1970-01-01", tz="UTC")
        rows, labels = (
            pd.read_csv(directory / f"{name}.csv.gz", dtype=str, keep_default_na=False)
            for name in ("events", "truth")
        )

        def index_windows(times):
            return ((pd.to_datetime(times, utc=True) - origin) // pd.Timedelta(window.upper())).to_numpy()

        nodes, windows = pd.Index(np.union1d(rows.source, rows.target)), index_windows(rows.time)
        ends = {end: nodes.get_indexer(rows[end]) for end in ("source", "target")}
        events = pd.DataFrame({"window": windows - windows.min(), **ends})
        truth = np.full((events.window.max() + 1, len(nodes)), NONE)
        labels = labels[labels.node.isin(nodes)]
        when = index_windows(labels.window_start) - windows.min() if "window_start" in labels else slice(None)
        truth[when, nodes.get_indexer(labels.node)] = pd.factorize(labels.cluster)[0]
        return cls(events.query("source != target"), truth)

    @classmethod
    def simulate(cls, shape, **settings):
        events, rows = coterie.simulate(shape, numeric_ids=True, **settings)
        first = rows.window_start.min()
        truth = rows.pivot(index="window_start", columns="node", values="group").to_numpy()
        return cls(events.assign(window=(events.time - first) // WEEK).drop(columns="time"), truth)

    @property
    def has_fixed_groups(self):
        return bool((self.truth == self.truth[0]).all())

    @property
    def is_scored(self):
        """(windows, nodes): active and labelled."""
        is_active = np.zeros(self.truth.shape, bool)
        for end in ("source", "target"):
            is_active[self.events.window, self.events[end]] = True
        return is_active & (self.truth != NONE)

    def reorganize(self, seed):
        """After 60% of the non-empty windows, 30% of the labelled nodes pass their contacts on in a ring."""
        windows = np.unique(self.events.window)
        onset = windows[int(0.6 * len(windows))]
        labelled = np.flatnonzero(self.truth[onset] != NONE)
        ring = np.random.default_rng(seed).choice(labelled, int(0.3 * len(labelled)), replace=False)
        heir = np.arange(self.truth.shape[1])
        heir[ring] = np.roll(ring, 1)
        truth = self.truth.copy()
        truth[onset:, heir] = self.truth[onset:]
        is_early = self.events.window < onset
        ends = {end: self.events[end].where(is_early, heir[self.events[end]]) for end in ("source", "target")}
        return LabelledLog(self.events.assign(**ends), truth)

    def cluster(self, **options):
        """Coterie's `memberships` and `changes`, each with an integer `window` and `node`."""
        found = coterie.cluster(self.events.assign(time=START + self.events.window * WEEK), **options)
        return (
            rows.assign(
                window=(rows.window_start - START) // WEEK,
                node=rows.node.astype(float).fillna(NONE).astype(int),
            )
            for rows in (found.memberships.dropna(subset="cluster"), found.changes)
        )

    def to_labels(self, memberships):
        labels = np.full(self.truth.shape, NONE)
        labels[memberships.window, memberships.node] = memberships.cluster
        return labels

    def run_peer(self, method, history):
        """At each close, igraph's Leiden or Infomap on the last windows' pairs, weighted by contacts."""
        random.seed(0)
        low, high = np.sort(self.events[["source", "target"]].to_numpy(), axis=1).T
        contacts = self.events.assign(source=low, target=high).drop_duplicates()
        labels = np.full(self.truth.shape, NONE)
        for window in np.unique(contacts.window):
            pairs = (
                contacts[contacts.window.between(window - history + 1, window)]
                .groupby(["source", "target"])
                .size()
            )
            labels[window] = run_igraph(method, labels.shape[1], pairs.index.tolist(), pairs.tolist())
        return labels

    def find_placed(self, labels):
        """(windows, nodes): whether most of the other scored members of the node's group share its truth."""
        window, node = np.nonzero(self.is_scored & (labels != NONE))
        rows = pd.DataFrame(
            {"window": window, "label": labels[window, node], "truth": self.truth[window, node]}
        )
        size, agreeing = (
            rows.groupby(keys).truth.transform("size") - 1 for keys in (["window", "label"], [*rows])
        )
        is_placed = np.zeros(labels.shape, bool)
        is_placed[window, node] = 2 * agreeing > size
        return is_placed

    def score(self, labels):
        """The mean adjusted Rand index from the third window, the median delay and the false moves."""
        is_scored, is_placed = self.is_scored, self.find_placed(labels)
        windows = np.flatnonzero(is_scored.sum(axis=1) >= MIN_SCORED_NODES)
        labels = np.where(labels == NONE, -1 - np.arange(labels.shape[1]), labels)
        indices = [
            adjusted_rand_score(self.truth[w, is_scored[w]], labels[w, is_scored[w]]) for w in windows[2:]
        ]
        delays = []
        for node in range(labels.shape[1]):
            seen = windows[is_scored[windows, node]]
            for onset in np.flatnonzero(np.diff(self.truth[seen, node])) + 1:
                delays.append(np.append(is_placed[seen[onset:][:MAX_DELAY], node], True).argmax())
        move_count = stay_count = 0
        for before, after in pairwise(windows[2:]):
            stayed = is_scored[before] & is_scored[after] & (self.truth[before] == self.truth[after])
            flows = pd.DataFrame({"old": labels[before, stayed], "new": labels[after, stayed]}).value_counts()
            move_count += stayed.sum() - flows.groupby("old").max().sum()
            stay_count += stayed.sum()
        return np.mean(indices), np.median(delays) if delays else np.nan, move_count / max(stay_count, 1)
