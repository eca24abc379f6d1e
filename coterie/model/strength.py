"""How many independent encounters the events of one pair in one window amount to."""

import numpy as np

from coterie.arrays import Floats, Ints
from coterie.convex.kernels import kernel
from coterie.model.history import History
from coterie.model.pairs import count_common_bits, pack_bits
from coterie.model.rows import ContactRows

EXPONENTS = np.array([1.0, 0.75, 0.5, 0.25])
DEFAULT_EXPONENT = 0.5  # until a pair has been observed twice
MAX_DISPERSION = 1.25  # Poisson counts give 1; the rest allows for windows of unequal volume
SAMPLE_PAIRS = 4096


def compute_strengths(history: History) -> Floats:
    """Each contact's event count to the largest power at which a pair's windows vary as Poisson counts do.

    Independent events count in full. Bursts, such as a sensor's rows during one conversation, count less.
    A power keeps the product form of the rates, which a logarithm would not.
    A share of one event stays as it is.

    Returns:
        (entries,) float32, aligned with `history.rows`.
    """
    statistics, degrees_of_freedom = _measure_dispersion(
        history.rows, pack_bits(history.presence), 1 + len(history.rows.source) // SAMPLE_PAIRS
    )
    fitting = EXPONENTS[statistics <= MAX_DISPERSION * degrees_of_freedom]
    exponent = fitting.max(initial=EXPONENTS.min()) if degrees_of_freedom else DEFAULT_EXPONENT
    counts = history.rows.event_count
    if exponent == 1:
        return counts
    strengths = counts ** float(exponent)
    return np.minimum(strengths, counts, out=strengths)


@kernel
def _measure_dispersion(rows: ContactRows, presence_bits: Ints, stride: int) -> tuple[Floats, int]:
    """Pearson's statistic of each pair's windows around its own mean, summed, for each of `EXPONENTS`."""
    statistics, degrees_of_freedom = np.zeros(len(EXPONENTS)), 0
    sums = np.empty((len(EXPONENTS), 2))
    for pair in range(0, len(rows.source), stride):
        shared_count = count_common_bits(presence_bits, rows.source[pair], rows.target[pair])
        sums[:] = 0.0
        for entry in range(rows.row_starts[pair], rows.row_starts[pair + 1]):
            count = np.float64(rows.event_count[entry])
            fourth_root = power = np.sqrt(np.sqrt(count))
            for index in range(len(EXPONENTS) - 1, -1, -1):
                strength = min(power, count)
                sums[index, 0] += strength
                sums[index, 1] += strength * strength
                power *= fourth_root
        for index in range(len(EXPONENTS)):
            statistics[index] += shared_count * sums[index, 1] / sums[index, 0] - sums[index, 0]
        degrees_of_freedom += shared_count - 1
    return statistics, degrees_of_freedom
