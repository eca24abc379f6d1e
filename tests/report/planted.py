"""Outputs with planted groups, at sizes that would take a real run too long for a test."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse as sp

from coterie.convex.weights import PairWeights
from coterie.tracking.changes import NO_CHANGES, describe_changes
from coterie.tracking.ids import assign_ids
from coterie.tracking.links import compute_bridging, compute_degrees, summarize_links
from coterie.tracking.matrix import summarise_weights
from coterie.tracking.summary import summarise_clusters
from schemas.manifest import Manifest
from schemas.settings import Settings
from schemas.tables import TABLES
from transforms.io.directory import open_directory
from transforms.io.store.manifest import save_manifest

START, WEEK = datetime(2024, 1, 1, tzinfo=UTC), timedelta(weeks=1)


def plant_output(directory, names, labels, graphs=("",), levels=None):
    """Write an output in which each graph has the sorted `names`, grouped in window w by `labels[w]`.

    `levels` has the groups of the levels `coarse` and `fine`, in all windows.
    """
    rows = defaultdict(list)
    for graph in graphs:
        for window, tables in enumerate(_generate_tables(pa.array(names), labels)):
            for level, ids in (levels or {}).items():
                column = pa.array(ids, mask=np.less(ids, 0))
                tables["memberships"] = tables["memberships"].append_column(f"{level}_cluster", column)
            for name, table in tables.items():
                table = table.append_column("graph", pa.repeat(graph, len(table)))
                start = pa.repeat(pa.scalar(START + window * WEEK), len(table))
                rows[name].append(table.append_column("window_start", start))
    for name, parts in rows.items():
        (directory / name).mkdir(parents=True)
        whole = pa.concat_tables([TABLES[name].schema.empty_table(), *parts], promote_options="permissive")
        pq.write_table(TABLES[name].conform(whole), directory / name / "planted.parquet")
    save_manifest(open_directory(directory), Manifest("planted", Settings().build_snapshot_record()))
    return directory


def generate_drifting_labels(nodes, groups, windows, moving=0.01):
    random = np.random.default_rng(0)
    labels = [random.integers(0, groups, nodes)]
    for _ in range(windows - 1):
        labels.append(np.where(random.random(nodes) < moving, random.integers(0, groups, nodes), labels[-1]))
    return labels


def _generate_tables(nodes, labels):
    random, size = np.random.default_rng(0), len(nodes)
    ids, next_id = np.full(size, -1), 0
    for window, partition in enumerate(labels):
        before, first_new_id = ids, next_id
        ids, next_id = assign_ids(before, next_id, np.array(partition))
        evidence = np.ones(size), np.full(size, window)
        changes = (
            describe_changes(nodes, before, ids, first_new_id, *evidence) if first_new_id else NO_CHANGES
        )
        order = np.lexsort((random.random(size), ids))
        source, target = order[:-1], order[1:]  # a path that visits the groups in turn
        met = sp.coo_array((np.ones(size - 1), (source, target)), (size, size))
        weights = PairWeights((met + met.T).tocsr(), random.random((size, 1)), np.array([-1 / size]))
        active = random.random(size) < 0.8
        ends, activity = (source.astype(np.uint32), target.astype(np.uint32)), np.ones(size - 1)
        degrees = compute_degrees(ids, *ends, activity)
        clusters = summarise_clusters(nodes, ids, active, degrees)
        summary = {
            "window_end": START + (window + 1) * WEEK,
            "events": size - 1,
            "nodes": size,
            "active_nodes": int(active.sum()),
            "clusters": len(clusters),
            "structure": len(clusters) > 0,
            "gap": 0.012 * (window % 2) if len(clusters) else None,
            "certified": len(clusters) > 0 and window % 2 == 0,
        }
        steps = {
            "relation": ["inside", "across"],
            "from_label": ["contact"] * 2,
            "to_label": ["contact"] * 2,
            "count": [60, 1],
            "probability": [0.6, 0.05],
        }
        members = {"cluster": pa.array(ids, mask=ids < 0), "active": active, "margin": random.random(size)}
        members |= {"bridging": compute_bridging(degrees), "broadcaster": np.zeros(size, bool)}
        yield {
            "windows": pa.Table.from_pylist([summary]),
            "memberships": pa.table({"node": nodes, **members}),
            "clusters": clusters,
            "cluster_links": summarize_links(ids, *ends, activity, np.ones((size, 1))),
            "changes": changes.append_column(
                "onset_start", pa.repeat(pa.scalar(START + window * WEEK), len(changes))
            ),
            "transitions": pa.table(steps),
            "weight_matrix": summarise_weights(nodes, ids, weights),
        }
