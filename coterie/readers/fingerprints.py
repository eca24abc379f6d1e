"""Recognise a file by its bytes: from one run to the next, and between listing and reading it."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from coterie.digests import compute_digest
from coterie.errors import CoterieError
from coterie.readers.archives import detect_compression, is_workbook
from coterie.readers.files import (
    FileHead,
    InputFile,
    open_binary,
    open_raw,
    stat_file,
)

HEAD_BYTES = 8192
REPLACED_MESSAGE = "the file was replaced while the run read it; run the command again"
_CHUNK_BYTES = 1 << 20


def read_head(file: InputFile) -> tuple[bytes, FileHead]:
    """The first `HEAD_BYTES` of the content, or of the `file.size` bytes that were listed."""
    with open_raw(file.path) as stream:
        head = bytes(stream.read(min(HEAD_BYTES, file.size)))
    if is_compressed := detect_compression(head) is not None:
        with open_binary(file.path) as stream:
            head = bytes(stream.read(HEAD_BYTES))
    if is_binary := head.startswith(b"PAR1") or is_workbook(head):  # the first bytes say little of the rows
        head = (file.size.to_bytes(8) + head)[:HEAD_BYTES]
    return head, FileHead(compute_digest(head), len(head), not (is_compressed or is_binary))


def compute_checksums(file: InputFile, lengths: Collection[int]) -> dict[int, str]:
    """The digests of the content's prefixes that have `lengths`, as far as it reaches, and of all of it."""
    checksums, digest, offset = {}, hashlib.sha256(), 0
    end = file.size if file.head and file.head.can_grow else 2**63
    with verify_unchanged(file), open_binary(file.path) as stream:
        for stop in sorted({*(length for length in lengths if length < end), end}):
            while offset < stop and (chunk := stream.read(min(_CHUNK_BYTES, stop - offset))):
                digest.update(chunk)
                offset += len(chunk)
            checksums[offset] = digest.hexdigest()[:32]
    return checksums


@contextmanager
def verify_unchanged(file: InputFile) -> Iterator[None]:
    """Raise `CoterieError`, in place of the block's own, if `file` has changed other than by growing."""
    try:
        yield
    except CoterieError:
        _require_unchanged(file)
        raise
    _require_unchanged(file)


def _require_unchanged(file: InputFile) -> None:
    if file.head is None:
        return
    current = stat_file(file.path)
    if current is None or not _has_same_or_more_bytes(file, current) or read_head(file)[1] != file.head:
        raise CoterieError(f"{file.path}: {REPLACED_MESSAGE}") from None


def _has_same_or_more_bytes(file: InputFile, current: InputFile) -> bool:
    if current.size == file.size:  # an object's time is less precise in its metadata than in a listing
        return abs(current.modified - file.modified) <= (1 if "://" in file.path else 0)
    return file.head is not None and file.head.can_grow and current.size > file.size
