"""Object storage through Beam's file systems, with every client's errors as `OSError`."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


@contextmanager
def access_storage(path: str) -> Iterator[Any]:
    """Yield Beam's `FileSystems`, for requests about `path`."""
    from apache_beam.io.filesystems import FileSystems

    try:
        yield FileSystems
    except Exception as error:  # Beam's, Google's and Amazon's have no common base
        if isinstance(error, FileNotFoundError):
            raise
        raise OSError(errno.EIO, f"{path} cannot be reached: {' '.join(str(error).split())}") from error


class RemoteFile:
    """A file object of Beam's, whose methods raise only `OSError`.

    Raises:
        FileNotFoundError: If the object to read does not exist.
    """

    def __init__(self, path: str, mime_type: str | None = None) -> None:
        """With `mime_type` the object is written, and otherwise it is read."""
        self._path, self._is_read = path, mime_type is None
        with self._access() as files:
            if mime_type:
                self._file = files.create(path, mime_type, compression_type="uncompressed")
            else:
                self._file = files.open(path, compression_type="uncompressed")

    def __getattr__(self, name: str) -> Any:
        if not callable(attribute := getattr(self._file, name)):
            return attribute

        def call_method(*arguments: Any) -> Any:
            with self._access():
                return attribute(*arguments)

        return call_method

    def __enter__(self) -> RemoteFile:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _access(self) -> Iterator[Any]:
        with access_storage(self._path) as files:
            try:
                yield files
            except Exception as error:  # Cloud Storage misses an object only when it is read
                if self._is_read and not files.exists(self._path):
                    raise FileNotFoundError(errno.ENOENT, "No such object", self._path) from error
                raise


def delete_objects(paths: Sequence[str]) -> None:
    """Delete objects of one store in batches. One that does not exist is no error."""
    with access_storage(paths[0]) as files:
        if not paths[0].startswith("gs://"):
            files.delete(paths)
            return
        # Beam's file system would make three requests for each object, one after another.
        from apache_beam.io.gcp.gcsio import GcsIO

        if failures := [f"{path}: HTTP {status}" for path, status in GcsIO().delete_batch(paths) if status]:
            raise OSError(f"{len(failures):,} objects were not deleted, such as {failures[0]}")
