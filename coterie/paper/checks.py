"""Validation of labels and probabilities. Each function raises `CoterieError` for the parameter `name`."""

import numpy as np
from numpy.typing import ArrayLike

from coterie.arrays import Bools, Floats, Ints
from coterie.errors import CoterieError

UNOBSERVED = -1


def parse_floats(values: ArrayLike, name: str) -> Floats:
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise CoterieError(f"{name} must be a dense array of numbers: {error}") from error


def parse_pair_array(values: ArrayLike, name: str, *, sequence: bool = False) -> Floats:
    """Return a symmetric (n, n) array, or with `sequence` a (T, n, n) one, with NaN on the diagonal."""
    array = parse_floats(values, name)
    if (
        array.ndim not in ((2, 3) if sequence else (2,))
        or array.shape[-1] != array.shape[-2]
        or not array.size
    ):
        shapes = "(n, n) or (T, n, n)" if sequence else "(n, n)"
        raise CoterieError(f"{name} must have shape {shapes}; got {array.shape}")
    nodes = np.arange(array.shape[-1])
    array[..., nodes, nodes] = np.nan
    transposed = array.swapaxes(-1, -2)
    reject_entries(
        (array != transposed) & ~(np.isnan(array) & np.isnan(transposed)), array, name, "must be symmetric"
    )
    return array[None] if sequence and array.ndim == 2 else array


def encode_labels(labels: Floats, label_count: int, name: str) -> Ints:
    """Return `labels` as integers below `label_count`, with `UNOBSERVED` for NaN."""
    missing = np.isnan(labels)
    valid = (labels >= 0) & (labels < label_count) & (labels == np.floor(labels))
    reject_entries(
        ~(valid | missing), labels, name, f"must contain integers from 0 to {label_count - 1}, or NaN"
    )
    return np.where(missing, UNOBSERVED, labels).astype(np.int32)


def parse_probabilities(values: ArrayLike, name: str) -> Floats:
    array = parse_floats(values, name)
    reject_entries(~((array >= 0) & (array <= 1)), array, name, "must be from 0 to 1")
    return array


def parse_distributions(values: ArrayLike, name: str, shape: tuple[int, ...]) -> Floats:
    """Return probabilities of `shape` that sum to 1 along the last axis."""
    array = parse_probabilities(values, name)
    if array.shape != shape:
        raise CoterieError(f"{name} must have shape {shape}, an entry for each label; got {array.shape}")
    totals = array.sum(axis=-1)
    reject_entries(np.abs(totals - 1) > 1e-6, totals, f"the sum of {name}", "must be 1")
    return array


def reject_entries(is_invalid: Bools, values: Floats, name: str, requirement: str) -> None:
    """Raise with the first entry of `values` where `is_invalid` is true, if there is one."""
    if is_invalid.any():
        index = np.unravel_index(np.argmax(is_invalid), is_invalid.shape)
        location = f" at [{', '.join(map(str, index))}]" if index else ""
        raise CoterieError(f"{name} {requirement}; found {values[index]:g}{location}")
