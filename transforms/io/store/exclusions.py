"""The events that an output no longer takes: those of erased nodes and of expired windows."""

import csv
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.arrays import Bools
from coterie.events.identity import find_members, hash_texts
from coterie.events.ids import id_text
from coterie.options import ID_FORMATS
from schemas.manifest import Manifest

REDACTED_REASON = "the row has been deleted by an erasure or by retention"


@dataclass(frozen=True)
class Exclusions:
    """The first three attributes are as in `Manifest`."""

    salt: str = ""
    erased: tuple[int, ...] = ()
    expired_before: int | None = None
    nodes: tuple[str, ...] = ()  # those of `erased` that are being erased now, and so are known in clear

    @classmethod
    def from_manifest(cls, manifest: Manifest, new_salt: str = "", nodes: tuple[str, ...] = ()) -> Exclusions:
        """Those of a store, with `nodes` to erase. `new_salt` is for a store that has no salt yet."""
        salt = manifest.salt or new_salt
        erased = {*manifest.erased, *(hash_texts(pa.array(nodes), salt).tolist() if nodes else ())}
        return cls(salt, tuple(sorted(erased)), manifest.expired_before, nodes)

    def find_erased(self, nodes: pa.Array | pa.ChunkedArray) -> Bools:
        if not self.erased:
            return np.zeros(len(nodes), bool)
        nodes = nodes.fill_null("") if nodes.null_count else nodes
        return find_members(hash_texts(nodes, self.salt), np.array(self.erased, np.uint64))

    def select_events(self, events: pa.Table) -> Bools:
        """Which rows of a table with `time`, `source` and `target` may be kept."""
        is_kept = ~(self.find_erased(events["source"]) | self.find_erased(events["target"]))
        if self.expired_before is not None:
            is_kept &= events["time"].cast(pa.int64()).to_numpy() >= self.expired_before
        return is_kept

    def filter_events(self, events: pa.Table) -> pa.Table:
        is_kept = self.select_events(events)
        return events if is_kept.all() else events.filter(is_kept)

    def filter_attributes(self, nodes: pa.Table) -> pa.Table:
        """The table `nodes` without the erased ones, also where an attribute, say the manager, names one."""
        rows = nodes.filter(~self.find_erased(nodes["node"]))
        return pa.table(
            [pc.if_else(self.find_erased(each), None, each) for each in rows.columns], rows.column_names
        )

    def redact_rejected(self, rows: pa.Table) -> pa.Table:
        """Blank the rows of the table `rejected` that name an erased node."""
        if not self.erased:
            return rows
        # Format 1 kept whole lines, in which an id with spaces or punctuation is no token.
        whole_id = re.compile("|".join(rf"(?<!\w){re.escape(node)}(?!\w)" for node in self.nodes) or "(?!)")

        def names_erased_node(row: dict[str, str | None]) -> bool:
            text = f"{row['text'] or ''}\n{row['reason']}"
            cells = [cell.strip() for cells in csv.reader(text.splitlines()) for cell in cells]
            words = {*cells, *re.split(r"""[\s,;|"'<>]+""", text)}
            words |= {part for cell in cells for part in re.split(r"[,;|]", cell)}
            tokens = pa.array([*words, *(id_text(word, form) for word in words for form in ID_FORMATS)])
            return bool(whole_id.search(text) or self.find_erased(tokens).any())

        return redact_rows(rows, np.array([*map(names_erased_node, rows.to_pylist())], bool))


def redact_rows(rejected: pa.Table, mask: Bools) -> pa.Table:
    """Delete the content of the marked rows of `rejected`. The rows stay, so that the counts add up."""
    for name, value in (("reason", REDACTED_REASON), ("text", None)):
        column = pc.if_else(mask, pa.scalar(value, pa.string()), rejected[name])
        rejected = rejected.set_column(rejected.column_names.index(name), name, column)
    return rejected
