"""Compressed files, and archives that hold one file of data."""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Sequence
from typing import IO, cast

import pyarrow as pa

from coterie.errors import CoterieError

MAGIC_BYTES = 262
DECOMPRESSION_ERRORS = (OSError, EOFError, zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError)

_COMPRESSIONS = {
    rb"\x1f\x8b": "gzip",
    rb"BZh[1-9](1AY&SY|\x17rE8P)": "bz2",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "zstd",  # pzstd starts with a skippable frame
    rb"\x04\x22\x4d\x18": "lz4",
    rb"\xfd7zXZ": "xz",
    rb"PK(\x03\x04|\x05\x06)": "zip",
    rb"(?s).{257}ustar": "tar",
}
_AUXILIARY = re.compile(
    r"(^|/)([._]|~\$)"  # hidden files, Spark's markers, and the lock files of Office
    r"|(^|/)(readme([._ -][^/]*)?|(licen[cs]e|copying|citation|changelog|notice)(\.(txt|rst|cff|html))?)$"
    r"|(^|/)(thumbs\.db|desktop\.ini)$|\.(md|pdf|docx?)$",
    re.IGNORECASE,
)


def is_data_file(relative_path: str) -> bool:
    """Whether a file of a directory is neither hidden nor documentation."""
    return not _AUXILIARY.search(relative_path)


def detect_compression(start: bytes) -> str | None:
    """The name of the compression of a file that begins with the `MAGIC_BYTES` of `start`."""
    return next((name for magic, name in _COMPRESSIONS.items() if re.match(magic, start)), None)


def is_workbook(start: bytes) -> bool:
    """For the first bytes of a content that has been decompressed."""
    return start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def can_seek(stream: IO[bytes]) -> bool:
    """Whether a stream from `open_binary` can go to an offset without reading all before it."""
    return not isinstance(stream, pa.NativeFile | zipfile.ZipExtFile | lzma.LZMAFile | tarfile.ExFileObject)


def decompress(stream: IO[bytes], compression: str, path: str) -> IO[bytes]:
    """The content of `stream`. That of a workbook, which is a zip archive, is the workbook."""
    if compression == "zip":
        return _open_zip_member(stream, path)
    if tarfile.is_tarfile(stream):
        archive = tarfile.open(fileobj=stream)  # noqa: SIM115 (the caller closes `stream`)
        names = [member.name for member in archive if member.isfile()]
        return cast(IO[bytes], archive.extractfile(_select_member(names, path)))
    stream.seek(0)
    if compression == "tar":
        return stream
    if compression == "xz":
        return lzma.LZMAFile(stream)
    return pa.CompressedInputStream(pa.PythonFile(stream, "r"), compression)


def _open_zip_member(stream: IO[bytes], path: str) -> IO[bytes]:
    archive = zipfile.ZipFile(stream)
    names = [member.filename for member in archive.infolist() if not member.is_dir()]
    if {"xl/workbook.xml", "xl/workbook.bin", "mimetype"} & set(names):
        stream.seek(0)
        return stream
    try:
        return archive.open(_select_member(names, path))
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise CoterieError(f"{path}: {error}; unpack it") from None


def _select_member(names: Sequence[str], path: str) -> str:
    # KONECT describes each `out.NAME` in a `meta.NAME`.
    descriptions = {
        re.sub(r"(^|/)out\.(?=[^/]*$)", r"\1meta.", name) for name in names if re.search(r"(^|/)out\.", name)
    }
    found = [name for name in names if is_data_file(name.removeprefix("./")) and name not in descriptions]
    if len(found := found if len(names) > 1 else [*names]) != 1:
        raise CoterieError(
            f"{path}: an archive must hold one file besides its documentation, and this holds {len(found)}"
            f"{': ' if found else ''}{', '.join(map(repr, found[:3]))}; unpack it"
        )
    return found[0]
