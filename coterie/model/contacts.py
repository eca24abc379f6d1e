"""One label for each pair that met in a window."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from coterie.arrays import Floats, Ints
from coterie.events.group_by import find_run_starts
from coterie.events.snapshot import Snapshot
from coterie.model.attendance import project_items
from coterie.model.broadcasts import discount_broadcasts

CONTACT = "contact"
LEVELS = ("low", "medium", "high")


@dataclass(frozen=True)
class Contacts:
    """Unique pairs in order, as indices into `nodes`."""

    nodes: pa.Array
    source: Ints
    target: Ints
    label: Ints  # indices into `names`
    event_count: Floats  # an event of more than two, or a broadcast, counts only a share
    names: tuple[str, ...]


def label_contacts(snapshot: Snapshot) -> Contacts:
    """Label each pair with its kind of interaction, its level of weight, both, or just `contact`."""
    snapshot = _merge_kinds(snapshot)
    if snapshot.item_count:
        snapshot = _merge_kinds(project_items(snapshot))
    label = np.zeros(len(snapshot.source), np.int32) if snapshot.kind is None else snapshot.kind
    kinds = snapshot.kinds
    names = kinds or (CONTACT,)
    if snapshot.amount is not None:
        label = label * len(LEVELS) + _rank_amounts(snapshot.amount)
        names = tuple(f"{kind}:{level}" for kind in kinds for level in LEVELS) if kinds else LEVELS
    source, target = snapshot.source.astype(np.uint32), snapshot.target.astype(np.uint32)
    event_count = discount_broadcasts(
        source, target, _get_evidence(snapshot).astype(np.float32), len(snapshot.nodes)
    )
    return Contacts(snapshot.nodes, source, target, label, event_count, names)


def _get_evidence(snapshot: Snapshot) -> np.ndarray:
    return snapshot.count if snapshot.share is None else snapshot.share


def _merge_kinds(snapshot: Snapshot) -> Snapshot:
    """One row for each pair."""
    if snapshot.kind is None or not len(snapshot.kind):
        return snapshot
    firsts = find_run_starts(snapshot.source, snapshot.target)
    pair = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(snapshot.kind)))
    return replace(
        snapshot,
        source=snapshot.source[firsts],
        target=snapshot.target[firsts],
        kind=_select_kinds(snapshot.kind, _get_evidence(snapshot), pair, firsts),
        count=np.add.reduceat(snapshot.count, firsts),
        amount=None if snapshot.amount is None else np.add.reduceat(snapshot.amount, firsts),
        share=None if snapshot.share is None else np.add.reduceat(snapshot.share, firsts),
    )


def _select_kinds(kind: Ints, count: Ints, pair: Ints, firsts: Ints) -> Ints:
    """Each pair's kind is the one of which it has the largest share, so that a rare kind is not drowned."""
    share = count / np.bincount(kind, count)[kind]
    return kind[np.lexsort((-share, pair))[firsts]]


def _rank_amounts(amount: Floats) -> Ints:
    """Thirds of the window's pairs by rank, which needs no unit. Equal amounts share a level."""
    _, value, ties = np.unique(amount, return_inverse=True, return_counts=True)
    middle_rank = np.cumsum(ties) - ties / 2
    return (len(LEVELS) * middle_rank / len(amount)).astype(np.int32)[value]
