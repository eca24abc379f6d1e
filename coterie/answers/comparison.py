"""The working groups against an attribute, such as the official department."""

from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from coterie.answers.tables import GroupNames
from coterie.errors import CoterieError
from coterie.events.columns import find_matching_columns
from coterie.events.values import combine_chunks
from coterie.tracking.attributes import NodeAttributes


class Comparison(NamedTuple):
    """Nodes without a group or without a value are left out.

    Attributes:
        groups: A row for each `value` and group (`cluster`, `group`) that share `members`, with their
            `share_of_group` and `share_of_value`.
        outsiders: The nodes (`node`, `name`, `value`, `cluster`, `group`) whose group has another value more
            often, while most nodes with their value are in another group, `usual_group`.
    """

    groups: pd.DataFrame
    outsiders: pd.DataFrame


def compare_groups(
    memberships: pa.Table, names: GroupNames, attributes: NodeAttributes, attribute: str
) -> Comparison:
    """Compare one window's `memberships` with `attribute`. Raises `CoterieError` if there is no such one."""
    if not (found := find_matching_columns(attribute, attributes.names)):
        listed = ", ".join(map(repr, attributes.names)) or "none, since no `nodes` were given"
        raise CoterieError(f"there is no attribute {attribute!r}; there are {listed}")
    values = attributes.get_values(combine_chunks(memberships["node"]), attributes.names[found[0]])
    rows = memberships.select(["node", "cluster"]).append_column("value", values).drop_null().to_pandas()
    groups = rows.groupby(["value", "cluster"]).size().rename("members").reset_index()
    groups = groups.sort_values(["value", "members"], ascending=[True, False], ignore_index=True)
    groups.insert(2, "group", groups["cluster"].map(names))
    by_group, by_value = (groups.groupby(key)["members"] for key in ("cluster", "value"))
    is_minority = (groups["members"] < by_group.transform("max")) & (
        groups["members"] < by_value.transform("max")
    )
    minorities = groups.assign(usual_group=groups.groupby("value")["group"].transform("first"))[is_minority]
    outsiders = rows.merge(minorities, on=["value", "cluster"]).sort_values(
        ["value", "members", "node"], ignore_index=True
    )
    outsiders["name"] = attributes.get_labels(outsiders["node"].tolist())
    return Comparison(
        groups.assign(
            share_of_group=groups["members"] / by_group.transform("sum"),
            share_of_value=groups["members"] / by_value.transform("sum"),
        ),
        outsiders[["node", "name", "value", "cluster", "group", "usual_group"]],
    )
