"""What a close needs to know besides the events."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Literal

from coterie.errors import CoterieError
from coterie.events.calendar import Calendar
from coterie.model.constraints import Constraints
from coterie.model.known import KnownGroups
from coterie.model.saved import SavedModel
from coterie.options import LEVEL_CHOICES, MODELS
from coterie.tracking.attributes import NodeAttributes

# The non-empty windows that `history="auto"` can reach: a year of weeks. It bounds time and memory, and must
# not exceed the 64 bits in which the change points keep a node's windows.
MAX_AUTO_WINDOWS = 52

type HistoryLength = int | Literal["auto", "all"]


@dataclass(frozen=True)
class ClusterOptions:
    calendar: Calendar = field(default_factory=Calendar)
    # The windows that each close looks back on. None is "auto", except that an existing output keeps its own.
    history: HistoryLength | None = None
    model: str = "markov"
    clusters: int | None = None
    known: KnownGroups | None = None
    saved_model: SavedModel | None = None
    watch: tuple[str, ...] = ()  # nodes whose local community each close reports
    level: str = "auto"
    constraints: Constraints | None = None
    attributes: NodeAttributes | None = None  # they name the groups; None keeps those of an existing output

    def __post_init__(self) -> None:
        if not (self.history in (None, "auto", "all") or _is_count(self.history)):
            raise CoterieError(
                f"`history` must be a whole number from 1, 'auto' or 'all'; got {self.history!r}"
            )
        if self.model not in MODELS:
            raise CoterieError(f"`model` must be one of {', '.join(MODELS)}; got {self.model!r}")
        if self.level not in LEVEL_CHOICES:
            raise CoterieError(f"`level` must be one of {', '.join(LEVEL_CHOICES)}; got {self.level!r}")
        if not (self.clusters is None or _is_count(self.clusters)):
            raise CoterieError(f"`clusters` must be a whole number from 1; got {self.clusters!r}")
        if self.level != "auto" and (self.clusters or self.saved_model):
            raise CoterieError(
                f"`level` {self.level} cannot be combined with `clusters` or a saved model, which set it"
            )
        if self.known and self.saved_model:
            raise CoterieError("give labels or a saved model, not both: each of them sets the distributions")
        if self.known:
            self.known.check_both_relations()
        if self.saved_model and self.saved_model.model != self.model:
            saved = self.saved_model.model
            raise CoterieError(f"the saved model is of kind {saved}, not {self.model}: choose model {saved}")

    @property
    def infers_history(self) -> bool:
        return self.history in (None, "auto")

    def get_first_window(self, nonempty_windows: Sequence[int], window: int) -> int:
        """The calendar index at which the history of the close of `window` begins.

        `nonempty_windows` is sorted, and holds at least those that the history can reach.
        """
        if not isinstance(self.history, str | None):
            return window - self.history + 1
        stop = bisect_right(nonempty_windows, window)
        if not stop:
            return window
        return nonempty_windows[0 if self.history == "all" else max(0, stop - MAX_AUTO_WINDOWS)]


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and int(value) >= 1
