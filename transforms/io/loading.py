"""An output directory as the Python API's result. `coterie.load` is its public name."""

from collections.abc import Mapping
from functools import partial
from itertools import batched
from typing import Any

from coterie.answers.clustering import Clustering
from coterie.answers.tables import Tables
from coterie.closing.grouping import Grouping
from coterie.closing.sequence import refit_window
from coterie.configuration import build_cluster_options, load_nodes
from coterie.errors import CoterieError
from coterie.model.pair_transitions import SPAN_WINDOWS, count_transitions
from coterie.model.saved import SavedModel
from coterie.options import LIST_OPTIONS, Options
from schemas.manifest import FORMAT_VERSION, Manifest
from schemas.settings import build_closing_record, describe_differences
from schemas.tables import LATE, LOCAL_COMMUNITIES, REJECTED, TABLES
from transforms.io.directory import open_directory
from transforms.io.output import Location, read_table, require_manifest
from transforms.io.store.index import group_entries, load_checkpoint, load_counts, read_index
from transforms.io.store.records import locate_records
from transforms.io.store.resume import GraphIndex, resume_graph
from transforms.io.store.segments import SegmentReader


def load(output: Location, *, saved_model: SavedModel | None = None, **keywords: Any) -> Clustering:
    """Read the output of `coterie run` into the object that `coterie.cluster` returns.

    Args:
        output: A directory, local or in object storage.
        saved_model: That which the run was given, if any. Only `explain` and `to_networkx` need it.
        **keywords: Likewise its `labels` and `exclude`, as `coterie.cluster` takes them.

    Raises:
        CoterieError: If `output` holds no output.
    """
    tables = open_tables(output, saved_model, **keywords)
    frames = {name: tables.read(name).to_pandas() for name in TABLES.keys() - {LATE.name, REJECTED.name}}
    for name, rows in frames.items():
        if "window_start" in rows.columns[:2]:
            frames[name] = rows.sort_values(["graph", "window_start"], kind="stable", ignore_index=True)
    if frames[LOCAL_COMMUNITIES.name].empty:
        del frames[LOCAL_COMMUNITIES.name]
    return Clustering(**frames, models=_load_models(output), _tables=tables)


def open_tables(output: Location, saved_model: SavedModel | None = None, **keywords: Any) -> Tables:
    """As `load`, but each table is read only when it is needed."""
    directory = open_directory(output)
    manifest = require_manifest(directory)
    refit = partial(_refit_window, directory.root, saved_model, keywords)
    return Tables(partial(read_table, directory.root), manifest.calendar, manifest.id_format, refit)


def get_stored_options(manifest: Manifest) -> dict[str, Any]:
    """The options with which the output's windows were closed, but for those that name files."""
    stored = {
        flag[2:].replace("-", "_"): value
        for flag, value in (manifest.snapshot_options | manifest.closing_options).items()
    }
    # Nothing is read, so any column will do.
    return {
        name: name if value is True else value
        for name, value in stored.items()
        if name not in (*LIST_OPTIONS, "load_model") and value is not None
    }


def _refit_window(
    output: str, saved_model: SavedModel | None, keywords: Mapping[str, Any], graph: str, window: int
) -> Grouping | None:
    directory = open_directory(output)
    manifest = require_manifest(directory)
    if manifest.format_version < FORMAT_VERSION:
        raise CoterieError(
            f"{output} was written by an earlier release; `coterie run` has to migrate it first"
        )
    options = Options(**get_stored_options(manifest), **keywords)
    cluster_options, exclude = (
        build_cluster_options(options, saved_model),
        load_nodes(options.exclude, options),
    )
    given, flags = build_closing_record(cluster_options, exclude), ("--labels", "--load-model", "--exclude")
    if conflict := describe_differences(
        *({flag: record.get(flag) for flag in flags} for record in (manifest.closing_options, given))
    ):
        raise CoterieError(f"give the files with which the windows were closed: {conflict}")
    with SegmentReader(directory) as segments:
        index = _load_indexes(output).get(graph, GraphIndex(graph, {}, {}))
        closing_range, entries = resume_graph(segments, index, range(window, window + 1))
        snapshots = filter(None, (load_counts(segments, each) for each in entries.values()))
        spans = (count_transitions(span, exclude) for span in batched(snapshots, SPAN_WINDOWS, strict=False))
        return refit_window(spans, closing_range, cluster_options)


def _load_indexes(output: Location) -> dict[str, GraphIndex]:
    """What batch runs have committed, and a stream's records."""
    directory = open_directory(output)
    manifest, records = require_manifest(directory), list(locate_records(directory))
    snapshots, checkpoints = (
        group_entries([*read_index(directory, name), *(record[at] for record in records)])
        for at, name in enumerate((manifest.snapshots, manifest.checkpoints))
    )
    return {graph: GraphIndex(graph, snapshots.get(graph, {}), own) for graph, own in checkpoints.items()}


def _load_models(output: Location) -> dict[str, SavedModel]:
    models = {}
    with SegmentReader(open_directory(output)) as segments:
        for graph, index in _load_indexes(output).items():
            for text in load_checkpoint(segments, index.checkpoints[max(index.checkpoints)][0]).get(
                "model", ()
            ):
                models[graph] = SavedModel.from_json(text.as_py())
    return models
