"""Tell half a line at the end of a live log from a finished file's last row that lacks a line end."""

import re

from coterie.readers.files import open_binary
from coterie.readers.rows import Rows
from coterie.readers.splits import BLOCK_BYTES, FileSplit

# A prefix of a weight or of an event's id is often a value in its own right.
_CHECKED_ROLES = ("time", "source", "target", "label", "graph")


def looks_truncated(split: FileSplit, rows: Rows) -> bool:
    """Whether the last field of the one row in `rows` is a prefix of earlier fields, and equals none."""
    layout, indices = split.layout, split.indices or {}
    if layout is None or rows.next_position is None or not split.seekable:
        return False
    role = next((role for role in _CHECKED_ROLES if indices.get(role) == layout.width - 1), None)
    if role is None:
        return False
    end = rows.next_position.offset
    with open_binary(split.path) as stream:
        start = stream.seek(max(end - BLOCK_BYTES, 0))
        earlier = b"\n" + stream.read(end - start)
    value, separators = (
        re.escape(rows.get_cell(role, 0).strip().encode()),
        re.escape(layout.delimiter.encode()),
    )
    # With the literal first, the search skips ahead quickly.
    field = rb'%s(?<=[\s"%s]%s)' % (value, separators, value)
    is_whole = re.search(rb'%s *["\r\n\t%s]' % (field, separators), earlier) is not None
    return not is_whole and re.search(field, earlier) is not None
