"""Make the published files agree with a committed manifest. Each step may be repeated or interrupted."""

from dataclasses import replace

from schemas.layout import DATA, get_placeholder_name
from schemas.manifest import Manifest
from schemas.tables import TABLES
from transforms.io.directory import TEMPORARY_SUFFIX, Directory
from transforms.io.store.manifest import save_manifest
from transforms.io.store.parts import serialize_parquet


def add_placeholders(directory: Directory, manifest: Manifest) -> Manifest:
    """Give each table without a published file one without rows, and keep what is published from deletion."""
    staged, published = dict(manifest.staged), set(manifest.published)
    for table in sorted(TABLES.keys() - {name.partition("/")[0] for name in published}):
        published.add(name := get_placeholder_name(table))
        if name not in manifest.obsolete:
            # Two attempts at a commit may overlap, and then each must keep what the other writes.
            staged[file := f"{DATA}/empty-{table}-{manifest.commit}.parquet"] = name
            directory.put(file, serialize_parquet(table))
    obsolete = [name for name in manifest.obsolete if name not in published]
    return replace(manifest, staged=staged, published=sorted(published), obsolete=obsolete)


def finish_publishing(directory: Directory, manifest: Manifest) -> Manifest:
    """Perform the moves and deletions that `manifest` lists, and return it without them."""
    if not manifest.staged and not manifest.obsolete:
        return manifest
    data_files = directory.list(DATA)
    moves = {staged: name for staged, name in manifest.staged.items() if staged in data_files}
    # Deletion comes first, so that a reader may miss a window for a moment but never sees one twice.
    directory.delete(manifest.obsolete)
    # `windows` comes last, so that the other tables have every window that it lists.
    directory.move(dict(sorted(moves.items(), key=lambda move: move[1].startswith("windows/"))))
    finished = replace(manifest, staged={}, obsolete=[])
    save_manifest(directory, finished)
    return finished


def collect_garbage(directory: Directory, manifest: Manifest) -> None:
    """Delete what was superseded, and what failed attempts wrote. Only the holder of the lock may."""
    needed = manifest.data_files
    directory.delete(
        name
        for name in directory.list()
        if name.endswith(TEMPORARY_SUFFIX) or (name.startswith(f"{DATA}/") and name not in needed)
    )
