"""Sums of weights that do not depend on the order of the terms.

A weight is held in fixed point, as four digits in base 2**32 with the point in the middle. Digits are
added as integers, so the only rounding is that of a single weight to a multiple of 2**-64.
"""

import numpy as np

from coterie.arrays import Floats, Ints

_DIGIT_VALUES = (2.0**32, 1.0, 2.0**-32, 2.0**-64)
DIGITS = len(_DIGIT_VALUES)
SHARE_BITS = 24  # a recipient's share of a message is in fixed point too, with one digit


def to_digits(weights: Floats) -> Ints:
    """Shape (rows,) to (rows, DIGITS), for weights from 0 to below 2**64."""
    digits = np.zeros((len(weights), DIGITS), np.int64)
    rest = weights
    for index, value in enumerate(_DIGIT_VALUES):
        digit = np.floor(rest / value)
        digits[:, index] = digit
        rest = rest - digit * value
    return digits


def from_digits(digits: Ints) -> Floats:
    """Convert (rows, DIGITS) sums of digits to (rows,) floats."""
    total = np.zeros(len(digits))
    for index in reversed(range(DIGITS)):
        total += digits[:, index] * _DIGIT_VALUES[index]
    return total
