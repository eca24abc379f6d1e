"""Group labels supplied by the user."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from coterie.errors import CoterieError
from coterie.events.ids import id_text


@dataclass(frozen=True)
class KnownGroups:
    """Labelled nodes and pairs, from which the distributions are estimated. Ids are converted to text."""

    groups: Mapping[str, str] = field(default_factory=dict)  # node -> its group
    pairs: tuple[tuple[str, str, bool], ...] = ()  # (node, node, whether they share a group)

    def __post_init__(self) -> None:
        groups = {id_text(node): id_text(group) for node, group in self.groups.items()}
        pairs = tuple(
            (id_text(source), id_text(target), bool(is_same)) for source, target, is_same in self.pairs
        )
        object.__setattr__(self, "groups", groups)
        object.__setattr__(self, "pairs", pairs)

    def check_both_relations(self) -> None:
        """Raise `CoterieError` unless one pair is inside a group and one across, to fit mu and nu."""
        sizes = Counter(self.groups.values())
        relations = {is_same for source, target, is_same in self.pairs if source != target}
        if True not in relations and max(sizes.values(), default=0) < 2:
            raise CoterieError(
                "labels put no two nodes in the same group; at least one such pair is required"
            )
        if False not in relations and len(sizes) < 2:
            raise CoterieError(
                "labels put no two nodes in different groups; at least one such pair is required"
            )
