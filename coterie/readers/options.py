"""How to read the input."""

from dataclasses import dataclass, field
from typing import NamedTuple

from coterie.errors import CoterieError
from coterie.events.calendar import Calendar
from coterie.events.columns import EventColumns

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}


class TextPosition(NamedTuple):
    """The start of a record in a text file."""

    offset: int  # in the content, decompressed and recoded
    line: int


@dataclass(frozen=True)
class TextOptions:
    """How a text file is written. None means that its first lines are to tell."""

    encoding: str = "utf-8"
    delimiter: str | None = None  # " " stands for any run of spaces and tabs
    header: bool | None = None
    sheet: str | None = None  # of a workbook

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except LookupError, UnicodeError:
            raise CoterieError(
                f"`encoding` must be a name such as utf-8, cp1252 or utf-16; got {self.encoding!r}"
            ) from None
        if self.delimiter is not None:
            delimiter = _DELIMITER_NAMES.get(self.delimiter, self.delimiter)
            if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
                raise CoterieError(f"`delimiter` must be one character, tab or space; got {delimiter!r}")
            object.__setattr__(self, "delimiter", delimiter)


@dataclass(frozen=True, kw_only=True)
class ReadOptions(TextOptions):
    """Everything that decides which events a file holds, and in which windows."""

    columns: EventColumns = field(default_factory=EventColumns)
    calendar: Calendar = field(default_factory=Calendar)
    since: int | None = None  # UTC microseconds
    until: int | None = None  # exclusive
    max_rejected: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_rejected < 0:
            raise CoterieError(f"`max_rejected` cannot be negative; got {self.max_rejected}")
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise CoterieError("`since` must be earlier than `until`")
