"""Pairs of nodes that the user requires to be in one group, or in different ones."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from coterie.errors import CoterieError
from coterie.events.ids import id_text


@dataclass(frozen=True)
class Constraints:
    """Hard constraints, each as (node, node, whether they must share a group).

    Raises:
        CoterieError: If two nodes must be apart, but a chain of must-link pairs joins them.
    """

    pairs: tuple[tuple[str, str, bool], ...]

    def __post_init__(self) -> None:
        pairs = {(*sorted((id_text(one), id_text(other))), bool(same)) for one, other, same in self.pairs}
        object.__setattr__(self, "pairs", tuple(sorted(pairs)))
        for one, other, same in self.pairs:
            if not same and self.blocks[one] == self.blocks[other]:
                parents, chain = self._search_links(other), [one]
                while chain[-1] != other:
                    chain.append(parents[chain[-1]])
                raise CoterieError(
                    f"the constraints contradict each other: {one!r} and {other!r} must be in different "
                    f"groups, but {' = '.join(map(repr, chain))} must be in the same one"
                )

    @cached_property
    def blocks(self) -> dict[str, int]:
        """A number for each named node, equal for those that must-link pairs join, directly or not."""
        blocks: dict[str, int] = {}
        for one, other, _ in self.pairs:
            for node in (one, other):
                if node not in blocks:
                    blocks |= dict.fromkeys(self._search_links(node), len(blocks))
        return blocks

    @cached_property
    def _links(self) -> dict[str, list[str]]:
        links = defaultdict(list)
        for one, other, same in self.pairs:
            if same:
                links[one].append(other)
                links[other].append(one)
        return links

    def _search_links(self, root: str) -> dict[str, str]:
        """Each node that is linked to `root`, with its parent in a breadth-first search."""
        parents, queue = {root: root}, [root]
        for node in queue:
            for other in self._links.get(node, ()):
                if other not in parents:
                    parents[other] = node
                    queue.append(other)
        return parents
