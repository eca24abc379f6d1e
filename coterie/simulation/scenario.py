"""The settings of a simulated log, and their presets."""

from dataclasses import dataclass, field, replace
from typing import Any

from coterie.errors import CoterieError


def _define_setting(
    default: Any, description: str, minimum: float | None = None, maximum: float | None = None
) -> Any:
    return field(default=default, metadata={"help": description, "minimum": minimum, "maximum": maximum})


@dataclass(frozen=True)
class Scenario:
    """Each node has ties, mostly in its group. A Markov chain decides in which windows a tie is in contact.

    Raises:
        CoterieError: A setting is out of range, or inconsistent with another.
    """

    nodes: int = _define_setting(300, "nodes in each graph", 2, 2**31 - 1)
    groups: int = _define_setting(6, "groups at the start; 0 for none", 0)
    windows: int = _define_setting(26, "windows in the log", 1, 50_000)
    window: str = _define_setting("1w", "length of a window, such as 1w, 1d or 6h")
    graphs: int = _define_setting(1, "independent graphs; more than 1 adds the column 'graph'", 1)
    events: int = _define_setting(0, "events in the whole log; 0 for three per contact", 0)
    ties: float = _define_setting(30.0, "mean potential contacts per node, if its group is large enough", 0)
    mixing: float = _define_setting(0.3, "fraction of the ties that are drawn without regard to groups", 0, 1)
    contact: float = _define_setting(0.3, "fraction of the ties that are in contact in a window", 0, 1)
    persistence: float = _define_setting(
        0.65, "probability that a contact inside a group lasts another window", 0, 1
    )
    persistence_across: float = _define_setting(0.35, "the same for a contact across groups", 0, 1)
    unevenness: float = _define_setting(0.6, "standard deviation of the logarithm of a node's activity", 0, 5)
    absence: float = _define_setting(0.1, "fraction of the nodes that are absent in a window", 0, 0.5)
    size_skew: float = _define_setting(
        0.4, "the k-th group's size falls as k to this power; 0 for equal sizes", 0
    )
    split_at: tuple[int, ...] = _define_setting((8,), "windows, from 0, at which the largest group splits", 1)
    merge_at: tuple[int, ...] = _define_setting((14,), "windows at which two small groups merge", 1)
    shuffle_at: tuple[int, ...] = _define_setting((), "windows at which nodes swap groups at random", 1)
    shuffle_share: float = _define_setting(1.0, "fraction of the nodes that take part in a shuffle", 0, 1)
    numeric_ids: bool = _define_setting(False, "name nodes by integers instead of text")
    seed: int = _define_setting(0, "the same seed gives the same log", 0)

    def __post_init__(self) -> None:
        for name, setting in self.__dataclass_fields__.items():
            minimum, maximum = setting.metadata["minimum"], setting.metadata["maximum"]
            given = getattr(self, name)
            for value in given if isinstance(given, tuple | list) else [given]:
                if minimum is not None and not value >= minimum:
                    raise CoterieError(f"{name} must be at least {minimum}; got {value}")
                if maximum is not None and not value <= maximum:
                    raise CoterieError(f"{name} must be at most {maximum}; got {value}")
        if 2 * self.groups > self.nodes:
            raise CoterieError(
                f"groups={self.groups} requires nodes of at least {2 * self.groups}; got {self.nodes}"
            )
        if self.contact * (2 - min(self.persistence, self.persistence_across)) > 1:
            raise CoterieError(
                f"contact={self.contact} requires persistence and persistence_across "
                f"of at least {2 - 1 / self.contact:.3g}"
            )


_STEADY = Scenario(split_at=(), merge_at=())
_EVEN = replace(_STEADY, unevenness=0.0, absence=0.0, size_skew=0.0)

SHAPES = {
    "lifelike": Scenario(),
    "steady": _STEADY,
    "change": replace(_STEADY, windows=40, shuffle_at=(20,)),
    "durations": replace(
        _EVEN, nodes=120, groups=4, ties=120, mixing=1, contact=0.2, persistence=0.8, persistence_across=0.2
    ),
    "structureless": replace(_STEADY, groups=0, mixing=1),
    "heavy-tailed": replace(_STEADY, nodes=2_000, groups=20, unevenness=1.5),
    "giant": replace(_STEADY, nodes=5_000, groups=10, size_skew=3.5),
    "tiny-groups": replace(_STEADY, nodes=10_000, groups=2_000, ties=5, mixing=0.2, size_skew=0),
    "many-graphs": replace(_STEADY, nodes=40, groups=3, ties=12, graphs=1_000, windows=8),
    "many-windows": replace(_STEADY, nodes=100, groups=4, ties=20, windows=1_000, window="1d"),
    "large": replace(
        _EVEN, nodes=10_000, groups=100, events=10**7, ties=80, mixing=0.2, contact=0.55, persistence=0.75
    ),
    "huge": replace(_STEADY, nodes=10**6, groups=10_000, windows=14, events=10**8, ties=20, size_skew=0),
}


def build_scenario(shape: str, **settings: Any) -> Scenario:
    """Return the preset `shape` with the fields in `settings` replaced.

    Raises:
        CoterieError: `shape` is unknown, or a setting is out of range.
    """
    if shape not in SHAPES:
        raise CoterieError(f"shape must be one of {', '.join(SHAPES)}; got {shape!r}")
    return replace(SHAPES[shape], **settings)
