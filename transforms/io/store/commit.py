"""The last step of a batch run: commit, publish, expire windows and collect garbage. It may be repeated."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from coterie.errors import CoterieError
from coterie.model.saved import SavedModel
from schemas.index import IndexEntry
from schemas.layout import DATA
from schemas.manifest import Manifest
from transforms.io.directory import open_directory
from transforms.io.store.index import list_segments, write_index
from transforms.io.store.manifest import load_manifest, save_manifest
from transforms.io.store.plan import Plan
from transforms.io.store.publish import add_placeholders, collect_garbage, finish_publishing
from transforms.io.store.retention import expire_windows
from transforms.io.store.run import Run


def commit_run(
    run: Run,
    plan: Plan,
    checkpoints: Sequence[IndexEntry],
    staged: Mapping[str, str],
    model: SavedModel | None = None,
) -> Manifest:
    """Commit `plan` with the outcome of its closes.

    Args:
        run: Its lock is claimed.
        plan: From `make_plan`.
        checkpoints: The stored checkpoint of each close.
        staged: The new data files, with the published name that each is to take.
        model: The latest fitted, for `run.save_model`.

    Raises:
        CoterieError: If another run has committed or has deleted a file, or there is no model to save.
    """
    run.lock.claim()
    manifest = load_manifest(run.directory)
    if manifest.commit != plan.manifest.commit:
        run.require_base(manifest, plan.base)
        manifest = _complete_manifest(run, plan, [*plan.checkpoints, *checkpoints], staged)
        if missing := manifest.data_files - run.directory.list(DATA).keys():
            raise CoterieError(
                f"{run.directory.get_path(min(missing))} is missing, so nothing was published; "
                "was another run writing to the same output?"
            )
        save_manifest(run.directory, manifest)
    manifest = finish_publishing(run.directory, manifest)
    if run.retention:
        manifest = expire_windows(run.directory, manifest, run.retention)
    collect_garbage(run.directory, manifest)
    if path := run.save_model:
        if model is None:
            raise CoterieError(
                f"the tables are published, but {path} is not written: no model could be fitted"
            )
        open_directory(os.path.dirname(path)).put(os.path.basename(path), model.to_json().encode())
    return manifest


def _complete_manifest(
    run: Run, plan: Plan, checkpoints: Sequence[IndexEntry], staged: Mapping[str, str]
) -> Manifest:
    # Two attempts at this step may overlap, and then each must keep what the other writes.
    index = write_index(run.directory, checkpoints, f"{DATA}/index-{plan.manifest.commit}.parquet")
    manifest = replace(
        plan.manifest,
        checkpoints=index,
        segments=sorted({*plan.manifest.segments, *list_segments(checkpoints)}),
        published=sorted({*plan.manifest.published, *staged.values()}),
        staged={**plan.manifest.staged, **staged},
    )
    return add_placeholders(run.directory, manifest)
