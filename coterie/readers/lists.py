"""Lists of nodes: known groups, constraints, truth, attributes, and nodes to watch or exclude."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from coterie.errors import CoterieError
from coterie.events.calendar import Calendar
from coterie.events.columns import Column
from coterie.model.constraints import Constraints
from coterie.model.known import KnownGroups
from coterie.readers.options import TextOptions
from coterie.readers.small_tables import (
    DIFFERENT,
    SAME,
    find_named_column,
    inspect_files,
    read_column_sample,
    read_small_table,
)
from coterie.readers.splits import FileSplit
from coterie.tracking.attributes import NodeAttributes, find_id_column

_NODE = ("node", "id", "subject", "user", "person", "member")
_GROUP = ("group", "cluster", "community", "label", "class", "department", "dept", "team")


def read_known_groups(path: str | Path, encoding: str = "utf-8", id_format: str | None = None) -> KnownGroups:
    """Rows of `node,group`, or of `node,node,same` and `node,node,different`."""
    splits = inspect_files(path, {"node": 1, "group": 2}, TextOptions(encoding))
    if not _holds_pairs(splits[0]):
        table = _read_groups(splits, path, None, id_format)
        return KnownGroups(
            groups=dict(zip(table["node"].to_pylist(), table["group"].to_pylist(), strict=True))
        )
    relations: dict[tuple[str, str], bool] = {}
    for one, other, same in _read_pairs(path, splits, encoding, id_format):
        if relations.setdefault((min(one, other), max(one, other)), same) != same or (
            one == other and not same
        ):
            raise CoterieError(
                f"{path}: {one!r} and {other!r} are both in the same group and in different ones"
            )
    return KnownGroups(pairs=tuple((*pair, same) for pair, same in relations.items() if pair[0] != pair[1]))


def read_constraints(path: str | Path, encoding: str = "utf-8", id_format: str | None = None) -> Constraints:
    """Read rows of `node,node,same` and `node,node,different`.

    Raises:
        CoterieError: If the file has another layout, or its rows contradict each other.
    """
    splits = inspect_files(path, {"node": 1, "group": 2}, TextOptions(encoding))
    if len(splits[0].names) < 3:
        raise CoterieError(f"{path}: each constraint needs three columns: two nodes, and same or different")
    pairs = _read_pairs(path, splits, encoding, id_format)
    try:
        return Constraints(pairs)
    except CoterieError as error:
        raise CoterieError(f"{path}: {error}") from None


def read_truth(
    path: str | Path,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    timezone: str = "UTC",
    id_format: str | None = None,
) -> pa.Table:
    """`node` and `group`, and `window_start` and `graph` if the header has them."""
    splits = inspect_files(path, {"node": 1, "group": 2}, TextOptions(encoding, delimiter))
    return _read_groups(splits, path, Calendar(timezone=timezone), id_format)


def read_node_list(
    path: str | Path, encoding: str = "utf-8", id_format: str | None = None
) -> tuple[str, ...]:
    """A node on each line, or the `node` column of a table."""
    splits = inspect_files(path, {"node": "node"}, TextOptions(encoding))
    table = read_small_table(
        splits, lambda split: {"node": find_named_column(split, _NODE) or 1}, None, id_format
    )
    return tuple(dict.fromkeys(table["node"].to_pylist()))


def read_attributes(
    path: str | Path, encoding: str = "utf-8", id_format: str | None = None
) -> NodeAttributes:
    """A table with a header, a row for each node, and any columns."""
    splits = inspect_files(path, {"node": 1, "group": 2}, TextOptions(encoding, header=True))
    names = splits[0].names
    index = find_id_column(names)
    if re.search(r"@|^\W*\d|\d\d", names[index]):
        raise CoterieError(f"{splits[0].path}, line 1: {names[index]!r} looks like an id; add a header")

    def select_columns(split: FileSplit) -> dict[str, Column]:
        if split.names != names:
            raise CoterieError(f"{split.path}: the files read with this one have other columns")
        return {"node" if at == index else f"attribute {at}": at + 1 for at in range(len(names))}

    table = read_small_table(splits, select_columns, None, id_format)
    others = table.drop_columns("node").rename_columns([*names[:index], *names[index + 1 :]])
    return NodeAttributes.from_columns(table["node"], others, str(path))


def _read_pairs(
    path: str | Path, splits: list[FileSplit], encoding: str, id_format: str | None
) -> tuple[tuple[str, str, bool], ...]:
    if _has_same_header(splits[0]):
        splits = inspect_files(path, {"node": 1, "group": 2}, TextOptions(encoding, header=True))
    table = read_small_table(splits, lambda split: {"source": 1, "target": 2, "same": 3}, None, id_format)
    return tuple(zip(*table.to_pydict().values(), strict=True))


def _holds_pairs(split: FileSplit) -> bool:
    if len(split.names) < 3 or find_named_column(split, _GROUP) in (1, 2):
        return False
    third = set(read_column_sample(split, 3))
    if find_named_column(split, ["same"]) == 3 or third & {"same", "different"}:
        return True
    yes_or_no = bool(third) and third <= {*SAME, *DIFFERENT}
    if yes_or_no and not split.has_names:
        raise CoterieError(
            f"{split.path}: the rows could be pairs, or groups with a further column; "
            "add the header source,target,same or node,group,other"
        )
    return yes_or_no and (find_named_column(split, _GROUP) is None or find_named_column(split, _NODE) is None)


def _has_same_header(split: FileSplit) -> bool:
    """In `u,v,same` above `1,2,yes`, "same" is a heading and no verdict."""
    first, *others = read_column_sample(split, 3) or [""]
    return first == "same" and bool(others) and not {"same", "different"} & set(others)


def _read_groups(
    splits: list[FileSplit], path: str | Path, calendar: Calendar | None, id_format: str | None
) -> pa.Table:
    """Nodes with an empty group are left out: theirs is unknown. With a calendar, groups may vary."""

    def select_columns(split: FileSplit) -> dict[str, Column]:
        optional = {role: find_named_column(split, [role]) for role in ("window_start", "graph") if calendar}
        node, group = find_named_column(split, _NODE), find_named_column(split, _GROUP)
        taken = {node, group, *optional.values()} - {None}
        if split.has_names and not group and len(split.names) - len(taken) > (1 if node else 2):
            raise CoterieError(
                f"{split.path}: which of the columns {', '.join(map(repr, split.names))} holds the groups? "
                "Call it 'group'"
            )
        free = (index for index in range(1, 6) if index not in taken)
        chosen: dict[str, Column] = {"node": node or next(free), "group": group or next(free)}
        return chosen | {role: column for role, column in optional.items() if column}

    table = read_small_table(splits, select_columns, calendar, id_format)
    table = table.filter(pc.not_equal(table["group"], ""))
    keys = [name for name in table.column_names if name != "group"]
    merged = table.group_by(keys, use_threads=False).aggregate([("group", "min"), ("group", "max")])
    for conflict in merged.filter(pc.not_equal(merged["group_min"], merged["group_max"]))[:1].to_pylist():
        raise CoterieError(
            "{}: node {node!r} is in two groups, {group_min!r} and {group_max!r}".format(path, **conflict)
        )
    return merged.append_column("group", merged["group_min"]).select(table.column_names)
