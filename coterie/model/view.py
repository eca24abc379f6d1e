"""The part of a history that counts as evidence for the present groups."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from coterie.arrays import Bools, Floats, Ints
from coterie.model.history import History
from coterie.model.pairs import pack_bits
from coterie.model.strength import compute_strengths


@dataclass(frozen=True)
class HistoryView:
    """A pair is observed in the windows in which both of its nodes are."""

    history: History
    strength: Floats  # of each entry of `history.rows`
    is_observed: Bools  # (nodes, windows)

    @classmethod
    def from_history(cls, history: History) -> HistoryView:
        return cls(history, compute_strengths(history), history.presence)

    def restrict(self, is_allowed: Bools) -> HistoryView:
        """Hide more: `is_allowed` broadcasts to (nodes, windows)."""
        if is_allowed.all():
            return self  # with its cached properties
        return replace(self, is_observed=self.is_observed & is_allowed)

    def restrict_to_memberships(self, member_since: Ints) -> HistoryView:
        """Hide each node's windows before the calendar index in `member_since`."""
        return self.restrict(self.history.windows >= member_since[:, None])

    def restrict_to_last(self, window_count: int) -> HistoryView:
        is_observed = self.is_observed.copy()
        is_observed[:, :-window_count] = False
        return replace(self, is_observed=is_observed)

    @cached_property
    def observed_bits(self) -> Ints:
        """`is_observed`, as `pack_bits` returns it."""
        return pack_bits(self.is_observed)

    @cached_property
    def observed_windows(self) -> Ints:
        """The indices of the windows in which any node is observed."""
        return np.flatnonzero(
            _unpack_bits(np.bitwise_or.reduce(self.observed_bits), len(self.history.windows))
        )

    @property
    def span(self) -> int:
        """The number of windows from the first in which any node is observed."""
        return len(self.history.windows) - int(self.observed_windows.min(initial=len(self.history.windows)))

    @cached_property
    def continued_bits(self) -> Ints:
        """Observed in this window and in the calendar's previous one, as `pack_bits` returns it."""
        bits, windows = self.observed_bits, self.history.windows
        previous = bits << 1
        previous[:, 1:] |= bits[:, :-1] >> 63
        is_adjacent = np.zeros((1, len(windows)), bool)
        is_adjacent[0, 1:] = windows[1:] == windows[:-1] + 1
        return bits & previous & pack_bits(is_adjacent)

    @cached_property
    def is_continued(self) -> Bools:
        """(nodes, windows): `continued_bits`, unpacked."""
        return _unpack_bits(self.continued_bits, len(self.history.windows))


def _unpack_bits(bits: Ints, count: int) -> Bools:
    return np.unpackbits(bits.astype("<u8").view(np.uint8), axis=-1, count=count, bitorder="little").view(
        bool
    )
