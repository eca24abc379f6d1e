"""Read and write an output's manifest."""

from coterie.errors import CoterieError
from schemas.layout import MANIFEST, STORE
from schemas.manifest import Manifest
from transforms.io.directory import Directory


def load_manifest(directory: Directory) -> Manifest:
    """The directory's manifest; an empty one for an empty directory.

    Raises:
        CoterieError: If the directory holds other files, or the manifest is damaged or of a later format.
    """
    if directory.exists(MANIFEST):
        return Manifest.from_json(directory.read(MANIFEST), directory.get_path(MANIFEST))
    ignored = (STORE, "lost+found")
    if others := sorted(name for name in directory.list_entries() if name not in ignored and name[0] != "."):
        raise CoterieError(
            f"{directory.root} is not an output of Coterie and is not empty (it holds {others[0]}); "
            "give `output` a new or empty directory"
        )
    return Manifest()


def save_manifest(directory: Directory, manifest: Manifest) -> None:
    """Replace the manifest atomically, which commits it."""
    directory.put(MANIFEST, manifest.to_json())
