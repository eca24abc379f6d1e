"""Events from the JSON messages of a stream, held to the same checks as the rows of a file."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from coterie.readers.events import parse_rows
from coterie.readers.json_rows import read_objects
from coterie.readers.options import ReadOptions


def parse_messages(
    payloads: Sequence[bytes], options: ReadOptions, source: str = "stream"
) -> tuple[pa.Table, pa.Table]:
    """The events, as `aggregate` takes them, and the rejected messages, whose `line` counts from 1."""
    rows = read_objects(payloads, options.columns.roles, range(1, len(payloads) + 1), source)
    # No stream counts its seconds from 1970, so 20240131 is a date.
    columns = replace(options.columns, has_compact_dates=options.columns.time_unit is None)
    parsed = parse_rows(rows, replace(options, columns=columns))
    is_skipped = np.bincount(parsed.events["row"], minlength=len(payloads)) == 0
    if parsed.placeholders:
        rows.errors.add(is_skipped, "it has a placeholder, such as 'unknown', in place of a participant")
    return parsed.events, rows.build_rejected_table(is_skipped & rows.errors.get_mask(len(payloads)))
