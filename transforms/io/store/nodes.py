"""The published table `nodes`. An output keeps it until a run is given another."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from coterie.digests import compute_digest
from coterie.tracking.attributes import NO_NODES
from schemas.index import IndexEntry
from schemas.layout import NODES_FILE, create_data_name
from transforms.io.directory import Directory
from transforms.io.store.index import load_counts
from transforms.io.store.parts import open_published
from transforms.io.store.segments import SegmentReader


def read_nodes(directory: Directory) -> pa.Table:
    if not directory.exists(NODES_FILE):
        return NO_NODES
    with open_published(directory, NODES_FILE) as file:
        return file.read()


def get_nodes_version(nodes: pa.Table) -> str:
    """Changes with the table's content; "" if it has no rows."""
    return compute_digest(_serialize_nodes(nodes)) if len(nodes) else ""


def stage_nodes(directory: Directory, nodes: pa.Table) -> dict[str, str]:
    """The addition to `Manifest.staged` that publishes `nodes`; empty if they are published."""
    if directory.exists(NODES_FILE) and read_nodes(directory).equals(nodes):
        return {}
    directory.put(name := create_data_name("staged", "parquet"), _serialize_nodes(nodes))
    return {name: NODES_FILE}


def select_stored_nodes(directory: Directory, nodes: pa.Table, snapshots: Iterable[IndexEntry]) -> pa.Table:
    """The rows of the nodes that have an event in `snapshots`. Retention keeps no others."""
    is_stored = pa.repeat(False, len(nodes))
    with SegmentReader(directory) as segments:
        for counts in filter(None, (load_counts(segments, [entry]) for entry in snapshots if len(nodes))):
            is_stored = pc.or_(is_stored, pc.is_in(nodes["node"], counts.nodes))
    return nodes.filter(is_stored)


def _serialize_nodes(nodes: pa.Table) -> bytes:
    pq.write_table(nodes.combine_chunks(), sink := pa.BufferOutputStream())
    return bytes(sink.getvalue())
