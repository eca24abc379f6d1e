"""The stages of the job as Beam transforms, and what it takes to apply them.

    FindNewFiles | ReadEvents | StoreEvents | BuildSnapshots | UpdateStore | CountTransitions
    | CloseWindows | WriteTables | WriteSinks

`ClusterWindows` chains the five stages in the middle.

Names load on first use, so that `transforms.io` can be imported without Beam.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "FindNewFiles": "transforms.find_new_files",
    "ReadEvents": "transforms.read_events",
    "StoreEvents": "transforms.store_events",
    "BuildSnapshots": "transforms.build_snapshots",
    "UpdateStore": "transforms.update_store",
    "CountTransitions": "transforms.count_transitions",
    "EstimateDistributions": "transforms.estimate_distributions",
    "ComputeWeights": "transforms.compute_weights",
    "CloseWindows": "transforms.close_windows",
    "ClusterWindows": "transforms.cluster_windows",
    "WriteTables": "transforms.write_tables",
    "WriteSinks": "transforms.write_sinks",
    "ReadStream": "transforms.read_stream",
    "ClusterStream": "transforms.cluster_stream",
    "Run": "transforms.io.store.run",
    "read_table": "transforms.io.output",
    "ReadOptions": "coterie.readers.options",
    "Settings": "schemas.settings",
    "SinkTargets": "schemas.sinks",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'transforms' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
