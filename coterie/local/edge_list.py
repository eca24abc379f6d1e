"""Convert an edge list with node names to an adjacency matrix, and names to row indices."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from coterie.errors import CoterieError
from coterie.events.ids import id_text


def build_adjacency(
    edges: pa.Table, others: pa.ChunkedArray | None = None
) -> tuple[sparse.csr_array, pa.Array]:
    """Build an undirected adjacency matrix. Repeated pairs add their weights, or are one edge if unweighted.

    Args:
        edges: Columns `source`, `target` and, optionally, `weight`.
        others: Names of further nodes, which may be isolated.

    Returns:
        The (n, n) matrix, and the sorted names of its rows.
    """
    columns = [edges["source"], edges["target"], *([] if others is None else [others])]
    encoded = pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string())
    encoded = encoded.dictionary_encode().combine_chunks()
    name_order = pc.sort_indices(encoded.dictionary).to_numpy()
    rows = np.argsort(name_order).astype(np.int32)[encoded.indices.to_numpy()]
    weighted = "weight" in edges.column_names
    weights = edges["weight"].to_numpy() if weighted else np.ones(len(edges))
    one_way = sparse.csr_array((weights, rows[: 2 * len(edges)].reshape(2, -1)), shape=(len(name_order),) * 2)
    adjacency = one_way + one_way.T
    return adjacency if weighted else adjacency.sign(), encoded.dictionary.take(name_order)


def find_node_indices(nodes: Sequence[str], names: pa.Array, source_name: str) -> list[int]:
    """Return the index of each of `nodes` in `names`.

    Raises:
        CoterieError: A node is not in `names`. The message refers to the graph as `source_name`.
    """
    rows: list[int] = pc.index_in(pa.array(map(id_text, nodes), pa.string()), names).to_pylist()
    for node, row in zip(nodes, rows, strict=True):
        if row is None:
            examples = ", ".join(map(repr, names[:3].to_pylist()))
            raise CoterieError(
                f"{source_name} has no node {node!r}" + (examples and f"; its nodes include {examples}")
            )
    return rows
