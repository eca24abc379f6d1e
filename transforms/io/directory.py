"""A directory on a local disk or in object storage, with only the operations that are safe on both."""

import glob
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from coterie.errors import CoterieError
from coterie.readers.remote import RemoteFile, access_storage, delete_objects

TEMPORARY_SUFFIX = ".coterie-draft"  # ends the name of a file that `put` has not finished


def open_directory(path: str | os.PathLike[str]) -> Directory:
    path = os.fspath(path)
    if "://" not in path:
        return LocalDirectory(os.path.abspath(os.path.expanduser(path)))
    if set(path) & set("*?["):  # Beam would take it for a pattern, also when it deletes
        raise CoterieError(f"{path}: the name of a directory in object storage cannot hold *, ? or [")
    return RemoteDirectory(path.rstrip("/"))


@dataclass(frozen=True)
class LocalDirectory:
    """Files are named by their paths below the root, with `/` between the parts."""

    root: str

    def get_path(self, name: str) -> str:
        return os.path.join(self.root, name)

    def exists(self, name: str) -> bool:
        return os.path.exists(self.get_path(name))

    def list(self, subdirectory: str = "") -> dict[str, float]:
        """Every file below a subdirectory, with the time in seconds at which it was written."""
        found = {}
        for parent, _, files in os.walk(self.get_path(subdirectory)):
            prefix = os.path.relpath(parent, self.root)
            for file in files:
                with suppress(FileNotFoundError):
                    written = os.stat(os.path.join(parent, file)).st_mtime
                    found[file if prefix == "." else f"{prefix}/{file}"] = written
        return found

    def list_prefix(self, prefix: str) -> set[str]:
        """The files of one directory whose names start with `prefix`, which holds no wildcard."""
        return set(glob.glob(f"{prefix}*", root_dir=self.root))

    def list_entries(self) -> set[str]:
        """The names directly in the directory."""
        return set(os.listdir(self.root)) if os.path.lexists(self.root) else set()

    def open(self, name: str) -> Any:
        return pa.OSFile(self.get_path(name))

    def read(self, name: str) -> bytes:
        return Path(self.get_path(name)).read_bytes()

    @contextmanager
    def create(self, name: str, durable: bool = True) -> Iterator[BinaryIO]:
        """Write a file that nobody reads yet: after a failure it may be incomplete."""
        Path(self.get_path(name)).parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(self.get_path(name), "wb") as file:
                yield file
                file.flush()
                if durable:
                    os.fsync(file.fileno())
        except OSError as error:
            if error.errno and not error.filename:
                error.filename = self.get_path(name)
            raise

    def put(self, name: str, content: bytes) -> None:
        """Write or replace a file in one step."""
        # Readers of a Parquet directory ignore names that start with a dot.
        temporary = os.path.join(os.path.dirname(name), f".{uuid.uuid4().hex}{TEMPORARY_SUFFIX}")
        try:
            with self.create(temporary) as file:
                file.write(content)
            self.move({temporary: name})
        finally:
            self.delete([temporary])

    def move(self, targets: dict[str, str]) -> None:
        """Replace each target in one step."""
        parents = {os.path.dirname(self.get_path(target)) for target in targets.values()}
        for parent in parents:
            os.makedirs(parent, exist_ok=True)
        for name, target in targets.items():
            os.replace(self.get_path(name), self.get_path(target))
        for parent in parents:
            descriptor = os.open(parent, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            Path(self.get_path(name)).unlink(missing_ok=True)


@dataclass(frozen=True)
class RemoteDirectory:
    """The same on one of Beam's object stores, where an object appears whole or not at all."""

    root: str

    def get_path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def exists(self, name: str) -> bool:
        with access_storage(self.root) as files:
            return bool(files.exists(self.get_path(name)))

    def list(self, subdirectory: str = "") -> dict[str, float]:
        return self._match(f"{subdirectory}/**" if subdirectory else "**")

    def list_prefix(self, prefix: str) -> set[str]:
        return set(self._match(f"{prefix}*"))

    def _match(self, pattern: str) -> dict[str, float]:
        with access_storage(self.root) as files:
            [match] = files.match([self.get_path(pattern)])
        return {
            file.path[len(self.root) + 1 :]: file.last_updated_in_seconds
            for file in match.metadata_list
            if not file.path.endswith("/")
        }

    def open(self, name: str) -> Any:
        return RemoteFile(self.get_path(name))

    def list_entries(self) -> set[str]:
        return {name.partition("/")[0] for name in self.list()}

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return bytes(file.read())

    def create(self, name: str, durable: bool = True) -> Any:
        mime_type = "text/html" if name.endswith(".html") else "application/octet-stream"
        return RemoteFile(self.get_path(name), mime_type)

    def put(self, name: str, content: bytes) -> None:
        # No `with`: closing after a failed write would publish the part that was uploaded.
        file = self.create(name)
        file.write(content)
        file.close()

    def move(self, targets: dict[str, str]) -> None:
        """A copy, which is atomic, and then a deletion: after a failure both names may exist."""
        if targets:
            with access_storage(self.root) as files:
                files.rename([*map(self.get_path, targets)], [*map(self.get_path, targets.values())])

    def delete(self, names: Iterable[str]) -> None:
        if paths := [*map(self.get_path, names)]:
            delete_objects(paths)


Directory = LocalDirectory | RemoteDirectory
