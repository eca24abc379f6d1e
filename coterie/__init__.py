"""Find groups in interaction logs. Names load on first use, so that importing the package is quick."""

from importlib import import_module
from typing import Any

_MODULES = {
    "cluster": "coterie.clustering",
    "load": "transforms.io.loading",  # the store's reader, which needs no Beam either
    "diagnose": "coterie.model.diagnostics",
    "Constraints": "coterie.model.constraints",
    "KnownGroups": "coterie.model.known",
    "SavedModel": "coterie.model.saved",
    "evaluate": "coterie.evaluation",
    "local_community": "coterie.local.community",
    "simulate": "coterie.simulation.log",
    "partials_from_frame": "coterie.events.frames",
    "Calendar": "coterie.events.calendar",
    "EventColumns": "coterie.events.columns",
    "ClusterOptions": "coterie.closing.options",
    "CoterieError": "coterie.errors",
    "PairWeights": "coterie.convex.weights",
    "Solution": "coterie.convex.solve",
    "solve": "coterie.convex.solve",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'coterie' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
