"""A batch of validated events: what every reader produces."""

from dataclasses import dataclass

import pyarrow as pa

from coterie.arrays import Ints
from coterie.events.calendar import Calendar


@dataclass(frozen=True)
class EventBatch:
    """The valid events among consecutive rows of one input.

    Attributes:
        events: `row` (an index into `lines`), `time` (int64 UTC microseconds), `source` and `target`, and
            those of `weight`, `label`, `graph` and `id` (a uint64 hash) that the input has. A row with a list
            gives an event for each recipient, with their `recipient_count`. The `target` of an attendance is
            its item, after `ITEM_PREFIX`.
        file: The input's name.
        lines: The number of each input row, for error messages.
        calendar: That with which the times were read.
        unit: What `lines` counts.
        is_provisional: The row is a file's last line and has no line end, so the file's writer may extend it.
        placeholders: Ids such as `unknown`, whose events have been skipped.
    """

    events: pa.Table
    file: str
    lines: Ints | range
    calendar: Calendar
    unit: str = "line"
    is_provisional: bool = False
    placeholders: tuple[str, ...] = ()

    def locate_row(self, row: int) -> str:
        return f"{self.file}, {self.unit} {self.lines[row]}"
