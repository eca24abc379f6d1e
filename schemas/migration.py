"""What differs in store format 1, as pure functions. `transforms.io.store.migration` applies them."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.events.codes import encode_jointly
from coterie.events.group_by import sum_by_key
from coterie.events.ids import normalize_ids
from coterie.events.pair_counts import PairCounts, select_rows
from coterie.events.values import combine_chunks
from schemas.tables import CHANGES, CLUSTERS, LATE, MEMBERSHIPS, TABLES, WINDOWS

RENAMED_FIELDS = {"pack": "segment", "packs": "segments", "closes": "checkpoints"}  # in indexes and manifest
CHANGED_TABLES = (CHANGES.name, CLUSTERS.name, LATE.name, MEMBERSHIPS.name, WINDOWS.name)


def upgrade_manifest(stored: dict[str, Any]) -> dict[str, Any]:
    """Convert the JSON of a manifest of format 1, but for its version number."""
    fields = {RENAMED_FIELDS.get(name, name): value for name, value in stored.items()}
    return fields | {
        "snapshot_options": fields["snapshot_options"]
        | dict.fromkeys(("--id-column", "--item-column", "--id-format")),
        "closing_options": fields["closing_options"]
        | dict.fromkeys(("--level", "--constraints", "--exclude")),
        "sources": [
            {name: value for name, value in source.items() if name not in ("events", "bulk")}
            | {"is_legacy": True}
            for source in fields["sources"]
        ],
        "totals": sum((Counter(source["counts"]) for source in fields["sources"]), Counter()),
    }


def upgrade_ids(nodes: pa.Array) -> pa.Array:
    """The present spelling of ids that format 1 only trimmed. One that would vanish stays as it is."""
    names = normalize_ids(nodes)
    return pc.if_else(pc.equal(names, ""), nodes, names)


def upgrade_counts(counts: PairCounts) -> PairCounts:
    """Add up the pairs of the nodes that `upgrade_ids` joins. Returns `counts` itself if no id changes."""
    if (names := upgrade_ids(counts.nodes)).equals(counts.nodes):
        return counts
    nodes, (code,) = encode_jointly([names])
    one, other = code[counts.source], code[counts.target]
    keys = [np.minimum(one, other), np.maximum(one, other), *([] if counts.kind is None else [counts.kind])]
    sizes = [len(nodes), len(nodes), len(counts.kinds)][: len(keys)]
    (source, target, *kind), count, (digits,) = sum_by_key(keys, sizes, counts.count, counts.digits)
    joined = replace(
        counts,
        nodes=nodes,
        source=source,
        target=target,
        kind=next(iter(kind), None),
        count=count,
        digits=digits,
        self_events=counts.self_events + int(count[source == target].sum()),
    )
    return select_rows(joined, np.flatnonzero(source != target))


def upgrade_messages(rows: pa.Table) -> pa.Table:
    """Convert rows of `late` or of a stream's inbox."""
    upgraded = LATE.conform(rows)
    for name in ("source", "target"):
        upgraded = upgraded.set_column(
            upgraded.column_names.index(name), name, upgrade_ids(combine_chunks(rows[name]))
        )
    for name in rows.column_names:
        upgraded = upgraded if name in LATE.schema.names else upgraded.append_column(name, rows[name])
    return upgraded


def upgrade_rows(table: str, rows: pa.Table) -> pa.Table:
    """Convert `rows` of the published `table` from format 1."""
    if table == LATE.name:
        return upgrade_messages(rows)
    rows = TABLES[table].conform(rows)
    if table != WINDOWS.name:
        return rows
    # Format 1 called a window without structure or events certified, though nothing was proved.
    has_bound = pc.and_(rows["structure"], pc.greater(rows["events"], 0))
    for name, value in (("upper_bound", None), ("gap", None), ("certified", False)):
        rows = rows.set_column(rows.column_names.index(name), name, pc.if_else(has_bound, rows[name], value))
    return rows
