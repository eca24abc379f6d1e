"""Agreement scores between found and true groups."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import gammaln

from coterie.arrays import Ints
from coterie.errors import CoterieError
from coterie.events.frames import to_arrow
from coterie.events.ids import normalize_ids
from coterie.events.values import as_text, combine_chunks


class Agreement(NamedTuple):
    """Each score is 1 for equal partitions. The adjusted ones are 0, on average, for unrelated partitions."""

    adjusted_rand: float
    adjusted_mutual_information: float  # normalised by the mean of the two entropies
    pair_accuracy: float  # fraction of the pairs on which the partitions agree: the Rand index


def agreement(truth: ArrayLike, found: ArrayLike) -> Agreement:
    """Compare two labellings of the same nodes. A null label is a singleton.

    Args:
        truth: (n,) true group of each node.
        found: (n,) found group of each node.

    Returns:
        The three scores.

    Raises:
        CoterieError: The lengths differ, or are 0.
    """
    # Measured against scikit-learn 1.10. At a million nodes in 10,000 groups, this function takes 0.2 s, and
    # its adjusted_mutual_info_score over 120 s. Its two Rand scores would replace a few lines, but add 1.1 s
    # there, 5 ms (five times this function) to every 40-node window, and 0.8 s of import to `coterie demo`.
    true_codes, found_codes = _encode_labels(truth), _encode_labels(found)
    if len(true_codes) != len(found_codes) or not len(true_codes):
        raise CoterieError(
            f"truth and found must have the same nonzero length; got {len(true_codes)} and {len(found_codes)}"
        )
    true_sizes, found_sizes = np.bincount(true_codes), np.bincount(found_codes)
    overlaps = np.unique(true_codes * len(found_sizes) + found_codes, return_counts=True)[1]
    if len(overlaps) == len(true_sizes) == len(found_sizes):
        return Agreement(1.0, 1.0, 1.0)

    pair_count = len(true_codes) * (len(true_codes) - 1) // 2
    true_pairs, found_pairs, shared_pairs = map(_count_pairs, (true_sizes, found_sizes, overlaps))
    expected_pairs = true_pairs * found_pairs / pair_count
    mean_entropy = (_compute_entropy(true_sizes) + _compute_entropy(found_sizes)) / 2
    information = 2 * mean_entropy - _compute_entropy(overlaps)
    expected = _compute_expected_information(true_sizes, found_sizes)
    return Agreement(
        (shared_pairs - expected_pairs) / ((true_pairs + found_pairs) / 2 - expected_pairs),
        (information - expected) / (mean_entropy - expected),
        1 - (true_pairs + found_pairs - 2 * shared_pairs) / pair_count,
    )


def evaluate(memberships: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """Score each window of each graph on the nodes whose true group is known.

    Args:
        memberships: The `memberships` table of a run.
        truth: Columns `node` and `group`, and `graph` or `window_start` if the groups differ by those.

    Returns:
        Columns `graph`, `window_start`, `nodes` (the count scored) and the fields of `Agreement`.

    Raises:
        CoterieError: `truth` lacks a column, gives a node two groups, or matches no row of `memberships`.
    """
    if missing := {"node", "group"} - set(truth):
        raise CoterieError(f"truth has no column {min(missing)!r}; it has {', '.join(map(str, truth))}")
    keys = [key for key in ("graph", "window_start", "node") if key in truth]
    known = truth[[*keys, "group"]].dropna()
    ids = {key: as_text(to_arrow(known[key].infer_objects())) for key in keys if key != "window_start"}
    ids["node"] = normalize_ids(combine_chunks(ids["node"]))
    known = known.assign(**{key: text.to_pandas().set_axis(known.index) for key, text in ids.items()})
    if "window_start" in keys:
        known["window_start"] = pd.to_datetime(known["window_start"], utc=True, format="ISO8601")
    known = known.drop_duplicates()
    if (repeated := known.duplicated(keys)).any():
        raise CoterieError(f"truth puts node {known['node'][repeated].iloc[0]!r} in more than one group")
    scored = memberships[["graph", "window_start", "node", "cluster"]].merge(known, on=keys)
    if scored.empty:
        raise CoterieError(f"no row of truth has the same {' and '.join(keys)} as a row of memberships")
    rows = [
        (*window, len(nodes), *agreement(nodes["group"], nodes["cluster"]))
        for window, nodes in scored.groupby(["graph", "window_start"], observed=True)
    ]
    return pd.DataFrame(rows, columns=["graph", "window_start", "nodes", *Agreement._fields])


def _encode_labels(labels: ArrayLike) -> Ints:
    codes, names = pd.factorize(pd.Series(labels))
    is_null = codes < 0
    codes[is_null] = len(names) + np.arange(is_null.sum())
    return codes


def _count_pairs(sizes: Ints) -> int:
    return int(sizes @ (sizes - 1)) // 2


def _compute_entropy(sizes: Ints) -> float:
    probabilities = sizes / sizes.sum()
    return float(-probabilities @ np.log(probabilities))


def _compute_expected_information(true_sizes: Ints, found_sizes: Ints) -> float:
    """Return the mean mutual information, in nats, of random partitions with these group sizes.

    Overlaps are hypergeometric. Equal sizes give equal terms, and n nodes have under sqrt(2n) distinct sizes.
    """
    n = int(true_sizes.sum())
    log_factorial = gammaln(np.arange(1, n + 2))

    def compute_log_binomial(total: Ints | int, chosen: Ints | int) -> np.ndarray:
        return log_factorial[total] - log_factorial[chosen] - log_factorial[total - chosen]

    sizes, multiplicities = np.unique(found_sizes, return_counts=True)
    expected = 0.0
    for a, a_multiplicity in zip(*np.unique(true_sizes, return_counts=True), strict=True):
        min_overlap = np.maximum(1, a + sizes - n)
        term_counts = np.minimum(a, sizes) - min_overlap + 1
        b = np.repeat(sizes, term_counts)
        overlap = np.arange(term_counts.sum()) + np.repeat(
            min_overlap - (np.cumsum(term_counts) - term_counts), term_counts
        )
        probability = np.exp(
            compute_log_binomial(a, overlap)
            + compute_log_binomial(n - a, b - overlap)
            - compute_log_binomial(n, b)
        )
        information = overlap / n * np.log(n * overlap / (a * b))
        expected += a_multiplicity * float(
            np.repeat(multiplicities, term_counts) @ (probability * information)
        )
    return float(expected)
