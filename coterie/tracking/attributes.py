"""What the user says of the nodes: display names, and attributes such as the department."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from coterie.errors import CoterieError
from coterie.events.columns import find_matching_columns

if TYPE_CHECKING:
    import pandas as pd

NO_NODES = pa.table(dict.fromkeys(("node", "name"), pa.array([], pa.string())))

_ID_NAMES = ("node", "id", "node id", "user id", "employee id", "user", "username", "email", "e-mail", "mail")
_DISPLAY_NAMES = ("display name", "full name", "name")
_NAME_PARTS = (("first name", "given name"), ("last name", "surname", "family name"))


@dataclass(frozen=True)
class NodeAttributes:
    """The table `nodes`: the text columns `node`, `name` and one for each attribute, sorted by `node`."""

    table: pa.Table = field(default_factory=lambda: NO_NODES)

    @classmethod
    def from_columns(cls, nodes: pa.Array, others: pa.Table, location: str) -> NodeAttributes:
        """Build the table from normalized ids and the `others` text columns, whose empty cells are unknown.

        Raises:
            CoterieError: Naming `location`, if a column name repeats or two rows of a node differ.
        """
        headings = others.column_names
        columns = [pc.if_else(pc.equal(column, ""), None, column) for column in others.columns]
        parts = [_find_column(names, headings) for names in _NAME_PARTS]
        used = [index] if (index := _find_column(_DISPLAY_NAMES, headings)) is not None else parts
        name = pa.nulls(len(nodes), pa.string())
        if None not in used:
            joined = pc.binary_join_element_wise(*(others.column(index) for index in used), " ")
            name = pc.if_else(pc.equal(joined := pc.utf8_trim_whitespace(joined), ""), None, joined)
        kept = [at for at, heading in enumerate(headings) if heading and (None in used or at not in used)]
        names = ["node", "name", *(headings[at] for at in kept)]
        if len({each.casefold() for each in names}) < len(names):
            raise CoterieError(f"{location}: two of the columns {', '.join(map(repr, names))} have one name")
        table = pa.table([nodes, name, *(columns[at] for at in kept)], names)
        table = table.group_by(names, use_threads=False).aggregate([]).sort_by("node").combine_chunks()
        for node in table["node"][1:].filter(pc.equal(table["node"][1:], table["node"][:-1]))[:1]:
            raise CoterieError(f"{location}: the node {node.as_py()!r} has two rows that differ")
        return cls(table)

    @property
    def names(self) -> list[str]:
        """Those of the attributes."""
        return list(self.table.column_names[2:])

    def get_values(self, nodes: pa.Array | Sequence[str], column: str) -> pa.Array:
        """The `column` of each of `nodes`; null where it is unknown."""
        if not len(self.table):
            return pa.nulls(len(nodes), pa.string())
        rows = self._index.get_indexer(pa.array(nodes, pa.string()).to_pandas())
        return self.table[column].take(pa.array(rows, mask=rows < 0)).combine_chunks()

    def get_labels(self, nodes: pa.Array | Sequence[str]) -> list[str]:
        """The display name of each of `nodes`, or else its id."""
        return list(pc.coalesce(self.get_values(nodes, "name"), pa.array(nodes, pa.string())).to_pylist())

    @cached_property
    def _index(self) -> pd.Index:
        import pandas as pd

        return pd.Index(self.table["node"].to_pandas())


def find_id_column(headings: Sequence[str]) -> int:
    """The index of the column that holds the ids: one with such a name, or else the first."""
    return _find_column(_ID_NAMES, headings) or 0


def _find_column(names: Sequence[str], headings: Sequence[str]) -> int | None:
    return next((index for name in names for index in find_matching_columns(name, headings)), None)
