"""A fitted model that can be kept and applied to another log."""

import json
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from coterie.arrays import Floats
from coterie.errors import CoterieError
from coterie.model.distributions import Distributions

FORMAT = 2
_RELATIONS = ("inside", "across")
_PARAMETERS = tuple(each.name for each in fields(Distributions))


@dataclass(frozen=True)
class SavedModel:
    """The distributions inside and across groups, in that order. It holds nothing about any node."""

    model: str
    labels: tuple[str, ...]
    rate: tuple[float, ...]  # these four are flattened from `Distributions`
    heterogeneity: tuple[float, ...]
    persistence: tuple[float, ...]
    label_shares: tuple[float, ...]
    # The JSON that it was read from, by which an output recognizes a model of any format.
    source: str | bytes | None = field(default=None, compare=False, repr=False)

    @classmethod
    def from_distributions(cls, model: str, labels: tuple[str, ...], fitted: Distributions) -> SavedModel:
        rate, heterogeneity, persistence, shares = (
            tuple(getattr(fitted, name).ravel().tolist()) for name in _PARAMETERS
        )
        return cls(model, labels, rate, heterogeneity, persistence, shares)

    @property
    def distributions(self) -> Distributions:
        shares = np.reshape(self.label_shares, (2, len(self.labels) + 1, len(self.labels)))
        return Distributions(
            np.array(self.rate), np.array(self.heterogeneity), np.array(self.persistence), shares
        )

    def select_labels(self, labels: tuple[str, ...]) -> Distributions:
        """The distributions over another log's labels. One that the model lacks says only that two met."""
        if not set(labels) & set(self.labels):
            raise CoterieError(
                f"the saved model knows the labels {', '.join(self.labels)}, but the log has "
                f"{', '.join(labels)}: use the label and weight columns that it was fitted with"
            )
        index = np.array([self.labels.index(name) if name in self.labels else -1 for name in labels])
        fitted = self.distributions
        shares = np.pad(fitted.label_shares, ((0, 0), (0, 1), (0, 1)), constant_values=1 / len(labels))
        shares = shares[:, np.r_[0, index + (index >= 0)]][:, :, index]
        return Distributions(fitted.rate, fitted.heterogeneity, fitted.persistence, shares)

    def to_json(self) -> str:
        fitted = self.distributions
        document: dict[str, Any] = {"format": FORMAT, "model": self.model, "labels": self.labels}
        for row, relation in enumerate(_RELATIONS):
            document[relation] = {name: getattr(fitted, name)[row].tolist() for name in _PARAMETERS}
        return json.dumps(document, indent=2) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> SavedModel:
        """Read any released format.

        Raises:
            CoterieError: If `text` is not a saved model, or is of a later format.
        """
        try:
            document = json.loads(text)
            if document["format"] not in (1, FORMAT):
                raise ValueError(f"its format is {document['format']}, and this version reads 1 and {FORMAT}")
            labels = tuple(map(str, document["labels"]))
            read = _migrate_format_1 if document["format"] == 1 else _read_distributions
            model = cls.from_distributions(str(document["model"]), labels, read(document, len(labels)))
            return replace(model, source=text)
        except (KeyError, TypeError, ValueError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
            raise CoterieError(f"not a saved Coterie model: {cause}") from None


def _read_parameter(document: dict[str, Any], name: str, shape: tuple[int, ...] = ()) -> Floats:
    values = np.array([document[relation][name] for relation in _RELATIONS], np.float64)
    if values.shape != (2, *shape):
        raise ValueError("its tables do not match its labels")
    if not np.all(np.isfinite(values) & ((values > 0) | (name == "persistence"))):
        raise ValueError("its rates and probabilities must be positive numbers")
    return values


def _read_distributions(document: dict[str, Any], label_count: int) -> Distributions:
    shapes = {"label_shares": (label_count + 1, label_count)}
    return Distributions(*(_read_parameter(document, name, shapes.get(name, ())) for name in _PARAMETERS))


def _migrate_format_1(document: dict[str, Any], label_count: int) -> Distributions:
    """Format 1 holds the rates of meeting at all and of starting again, and the steps from a label."""
    at_all, again = _read_parameter(document, "rates", (2,)).T
    start = _read_parameter(document, "start", (label_count,))
    leave = _read_parameter(document, "leave", (label_count, label_count + 1))
    if document["model"] != "markov":  # which have no steps, and one rate
        shares = np.repeat(start[:, None], label_count + 1, axis=1)
        return Distributions(at_all, np.full(2, 0.01), np.zeros(2), shares)
    ends = (start * leave[:, :, 0]).sum(axis=1).clip(0.01, 0.99)
    restarts = -np.expm1(-again.clip(max=4))
    # About half of the chain's log odds ratio remains once the pair's own frequency is given.
    persistence = np.log((1 - ends) / ends * (1 - restarts) / restarts) / 2
    # A contact lasts 1 / ends windows. Only the ratios of the rates and of the heterogeneities are applied.
    heterogeneity = np.maximum.accumulate(((1 - ends) / ends)[::-1])[::-1]
    steps = leave[:, :, 1:] / leave[:, :, 1:].sum(axis=2, keepdims=True)
    return Distributions(
        at_all / ends, heterogeneity, persistence, np.concatenate([start[:, None], steps], axis=1)
    )
