"""Finding and opening input files, local or on any of Beam's file systems."""

import codecs
import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, NamedTuple, cast
from urllib.parse import unquote

import pyarrow as pa

from coterie.errors import CoterieError
from coterie.readers.archives import (
    DECOMPRESSION_ERRORS,
    MAGIC_BYTES,
    decompress,
    detect_compression,
    is_data_file,
)
from coterie.readers.options import TextPosition
from coterie.readers.remote import RemoteFile, access_storage


class FileHead(NamedTuple):
    """Describes the first bytes of a file's content, which a log keeps while it grows."""

    digest: str
    size: int
    can_grow: bool  # it is uncompressed text


class InputFile(NamedTuple):
    path: str
    size: int
    modified: float  # Unix seconds
    head: FileHead | None = None  # if given, reading verifies that the file has not been replaced
    is_live: bool = False  # a writer may be appending to it
    resume_at: TextPosition | None = None  # the rows before it have been counted
    known_rejected: int = 0  # invalid rows that an earlier run has accepted


def match_files(patterns: Iterable[str | Path]) -> list[InputFile]:
    """List the distinct files that paths, globs and directories name, sorted by path.

    In a directory, documentation and names that start with `.` or `_` are skipped.

    Raises:
        CoterieError: If a pattern matches nothing, or matches a pipe or device.
    """
    found: dict[str, InputFile] = {}
    for pattern in map(str, patterns):
        files = _match_remote(pattern) if "://" in pattern else _match_local(pattern)
        if not files:
            problem = "no file matches this pattern" if re.search(r"[*?[]", pattern) else "no such file"
            raise CoterieError(
                f"{pattern}: {'the directory has no files' if os.path.isdir(pattern) else problem}"
            )
        for file in files:
            found.setdefault(file.path if "://" in pattern else os.path.realpath(file.path), file)
    return sorted(found.values())


def stat_file(path: str) -> InputFile | None:
    """The present size and time of a file; None if it is gone."""
    if "://" in path:
        return next((file for file in _match_remote(glob.escape(path)) if file.path == path), None)
    return next(iter(_match_local(path)), None) if os.path.isfile(path) else None


@contextmanager
def open_raw(path: str) -> Iterator[IO[bytes]]:
    """The file's bytes as they are stored."""
    try:
        with RemoteFile(path) if "://" in path else open(path, "rb") as stream:
            yield cast(IO[bytes], stream)
    except OSError as error:
        raise CoterieError(f"{path}: cannot be read: {error.strerror or error}") from error


@contextmanager
def open_binary(path: str, encoding: str = "utf-8") -> Iterator[IO[bytes]]:
    """The file's content, decompressed and recoded to UTF-8. It is seekable if it needed neither."""
    with open_raw(path) as stream, ExitStack() as stack:
        compression = detect_compression(stream.read(MAGIC_BYTES))
        stream.seek(0)
        try:
            if compression:
                stream = stack.enter_context(decompress(stream, compression, path))
            if codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
                stream = pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf-8")
            yield stream
        except UnicodeError as error:
            raise CoterieError(f"{path}: this is not {encoding} text ({error}); check `encoding`") from None
        except DECOMPRESSION_ERRORS as error:
            if compression is None:
                raise
            raise CoterieError(
                f"{path}: the {compression} archive is truncated or damaged ({error})"
            ) from None


def parse_partition(path: str) -> dict[str, str]:
    """The columns that Hive and Spark store only in the names of directories, such as `site=north`."""
    found = re.findall(r"(?<=/)([^/=]+)=([^/]*)(?=/)", path)
    return {unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in found}


def _match_local(pattern: str) -> list[InputFile]:
    pattern = os.path.expanduser(pattern)
    paths = []
    for path in map(Path, [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)):
        if path.is_dir():
            below = (file for file in path.rglob("*") if is_data_file(str(file.relative_to(path))))
            paths += [file for file in below if file.is_file()]
        elif path.is_file():
            paths.append(path)
        elif path.exists():
            raise CoterieError(f"{path}: a pipe or device cannot be read twice; save it to a file first")
    return [InputFile(os.path.abspath(path), path.stat().st_size, path.stat().st_mtime) for path in paths]


def _match_remote(pattern: str) -> list[InputFile]:
    directory = pattern.rstrip("/") + "/"
    try:
        with access_storage(pattern) as storage:
            found = [] if pattern == directory else storage.match([pattern])[0].metadata_list
            if not found:
                below = storage.match([directory + "**"])[0].metadata_list
                found = [file for file in below if is_data_file(file.path.removeprefix(directory))]
    except OSError as error:
        raise CoterieError(error.strerror) from None
    files = (file for file in found if not file.path.endswith("/"))
    return [InputFile(file.path, file.size_in_bytes, file.last_updated_in_seconds) for file in files]
