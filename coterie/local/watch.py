"""The local communities of a watch list, as a table."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from coterie.local.community import local_community

SCHEMA = pa.schema(
    {"seed": pa.string(), "node": pa.string(), "conductance": pa.float64(), "sigma": pa.float64()}
)


def find_watched_communities(adjacency: sparse.csr_array, nodes: pa.Array, watch: Sequence[str]) -> pa.Table:
    """Find the local community of each watched node.

    Args:
        adjacency: (n, n) symmetric non-negative weights.
        nodes: (n,) name of each row.
        watch: Names of the seeds. Those not in `nodes` are skipped.

    Returns:
        A table of `SCHEMA`, with a row for each member of each community.
    """
    tables = [SCHEMA.empty_table()]
    for seed in pc.indices_nonzero(pc.is_in(nodes, pa.array(watch, pa.string()))).to_pylist():
        members, conductance, sigma = local_community(adjacency, seed)
        size = len(members)
        columns = [nodes.take([seed] * size), nodes.take(members), [conductance] * size, [sigma] * size]
        tables.append(pa.table(columns, schema=SCHEMA))
    return pa.concat_tables(tables).combine_chunks()
