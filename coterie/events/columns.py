"""The mapping from roles (time, source and so on) to input columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from coterie.errors import CoterieError
from coterie.options import ID_FORMATS, TIME_UNITS

ROLES = ("time", "source", "target", "weight", "label", "graph", "id", "item")
REPEATABLE_ROLES = ("time", "target")
RFC_2822 = "rfc2822"

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "newline": "\n", "\\n": "\n"}

Column = str | int  # a name in the header, or a position from 1


@dataclass(frozen=True)
class EventColumns:
    """Which columns hold the parts of an event, and how their values are written.

    Attributes:
        time: Several columns, such as a date and a time of day, are joined with a space.
        target: Each of several columns holds recipients. With `item`, they are further participants.
        time_unit: Of numeric times. None is seconds, unless the numbers look like dates or step numbers.
        time_format: strptime codes or `rfc2822`, for times that are neither numbers nor ISO 8601.
        item: The meeting, file or bill in which `source` took part.
        id_format: `email` or `text`. None is `text`, but refuses what looks like lists or mailboxes.
        list_separator: Separates the ids in one cell.
        recipient_count: Of the event's message, in a table whose ids have been parsed before, as `late`.
        has_compact_dates: Numbers such as 20240131 are dates. `inspect_times` sets it for each file.
    """

    time: Column | Sequence[Column] = "time"
    source: Column = "source"
    target: Column | Sequence[Column] = "target"
    weight: Column | None = None
    label: Column | None = None
    graph: Column | None = None
    time_unit: str | None = None
    time_format: str | None = None
    id: Column | None = None
    item: Column | None = None
    id_format: str | None = None
    list_separator: str | None = None
    recipient_count: Column | None = None
    has_compact_dates: bool = False

    def __post_init__(self) -> None:
        for name, choices in (("time_unit", TIME_UNITS), ("id_format", ID_FORMATS)):
            if (value := getattr(self, name)) not in (None, *choices):
                raise CoterieError(f"`{name}` must be one of {', '.join(choices)}; got {value!r}")
        if self.time_format not in (None, RFC_2822) and "%" not in str(self.time_format):
            raise CoterieError(
                f"`time_format` takes {RFC_2822}, or codes such as '%d/%m/%Y %H:%M'; got {self.time_format!r}"
            )
        if self.list_separator is not None:
            separator = _SEPARATOR_NAMES.get(self.list_separator, self.list_separator)
            if len(separator := separator.strip() or separator) != 1 or separator == '"':
                raise CoterieError(
                    f"`list_separator` must be one character, space, tab or newline; got {separator!r}"
                )
            object.__setattr__(self, "list_separator", separator)
        for role in REPEATABLE_ROLES:
            if not isinstance(given := getattr(self, role), Column):
                if not len(given):
                    raise CoterieError(f"`{role}_column` needs at least one column")
                object.__setattr__(self, role, tuple(given) if len(given) > 1 else given[0])
        for role, column in self.roles.items():
            if (index := parse_position(column)) is not None and index < 0:
                raise CoterieError(f"`{get_base_role(role)}_column` counts from 1; got {column}")

    @property
    def roles(self) -> dict[str, Column]:
        """The columns in use. The further ones of a role have a number, as in `target 2`."""
        roles = {}
        for role in (*ROLES, "recipient_count"):
            if (given := getattr(self, role)) is not None:
                for number, column in enumerate(given if isinstance(given, tuple) else [given], 1):
                    roles[role if number == 1 else f"{role} {number}"] = column
        if self.item is not None and self.target == EventColumns.target:
            del roles["target"]
        return roles


def get_base_role(role: str) -> str:
    """`target` for `target 2`."""
    return role.partition(" ")[0]


def may_hold_lists(role: str, roles: Collection[str]) -> bool:
    """Whether a cell of `role` may list several nodes, in a log with `roles`."""
    return get_base_role(role) == "target" or (role == "source" and "item" in roles)


def select_role[T](cells: Mapping[str, T], role: str) -> list[T]:
    """The values of all columns of `role`."""
    return [value for name, value in cells.items() if get_base_role(name) == role]


def parse_position(column: Column) -> int | None:
    """The column's zero-based index, or None if it is given by name."""
    return int(column) - 1 if isinstance(column, int) or column.isdecimal() else None


def normalize_name(name: str) -> str:
    """Remove differences of case, spacing and underscores."""
    return " ".join(name.replace("_", " ").split()).casefold()


def find_columns(requested: Mapping[str, Column], names: Sequence[str], location: str) -> dict[str, int]:
    """Resolve each role's column to its index in `names`.

    Args:
        requested: The name or one-based position of each role's column.
        names: The input's column names.
        location: The input's name, for error messages.

    Raises:
        CoterieError: If a column is missing or ambiguous, or that of the source has a second role.
    """
    indices = {}
    for role, column in requested.items():
        found = find_matching_columns(column, names)
        if len(found) != 1:
            problem = "several columns are called" if found else "there is no column"
            listed = ", ".join(repr(name[:40]) for name in names[:40])
            base_role = get_base_role(role)
            advice = f". Give `{base_role}_column` a name, or a position from 1" if base_role in ROLES else ""
            raise CoterieError(f"{location}: {problem} {column!r}; the columns are {listed}{advice}")
        indices[role] = found[0]
    for role in ("target", "item"):
        if indices.get("source") in select_role(indices, role):
            raise CoterieError(f"{location}: `source_column` and `{role}_column` are the same column")
    return indices


def find_matching_columns(column: Column, names: Sequence[str]) -> list[int]:
    """The indices in `names` that `column` matches; an exact name has priority."""
    if (index := parse_position(column)) is not None:
        return [index] if index < len(names) else []
    exact = [index for index, name in enumerate(names) if name == column]
    return exact or [
        index for index, name in enumerate(names) if normalize_name(name) == normalize_name(str(column))
    ]
