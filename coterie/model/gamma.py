"""The log rising factorial and its derivatives, without branches or calls, so that loops vectorize."""

import numpy as np

from coterie.convex.kernels import inline_kernel

_SHIFT = 2  # of the argument of the gamma function; Stirling's series is then exact to about 1e-5
_SQRT_HALF_BITS = np.float64(np.sqrt(0.5)).view(np.uint64)
_EXPONENT_OFFSET = np.float64(1).view(np.uint64) - _SQRT_HALF_BITS
_MANTISSA_BITS, _MANTISSA_MASK = np.uint64(52), np.uint64(2**52 - 1)
_LOG_2 = np.log(2)


@inline_kernel
def _compute_log(value: float) -> float:
    """Of a positive normal number, to 1e-10. numba's own `log` is a scalar call."""
    bits = np.uint64(np.float64(value).view(np.uint64) + _EXPONENT_OFFSET)
    mantissa = np.uint64((bits & _MANTISSA_MASK) + _SQRT_HALF_BITS).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    z = ratio * ratio
    series = 2 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * (2 / 9 + z * (2 / 11)))))
    return float(ratio * series + (np.float64(np.int32(bits >> _MANTISSA_BITS)) - 1023) * _LOG_2)


@inline_kernel
def compute_log_rising(shape: float, count: float) -> float:
    """`lgamma(shape + count) - lgamma(shape)`. A count below 1 is the probability of a count of 1."""
    share, count = min(count, 1.0), max(count, 1.0)
    total = shape + count
    low, high = 1 / (shape + _SHIFT), 1 / (total + _SHIFT)
    low_2, high_2 = low * low, high * high
    return share * (
        (shape + _SHIFT - 0.5) * _compute_log(low * (total + _SHIFT))
        - count * (_compute_log(high) + 1)
        + _compute_log(shape * (shape + 1) / (total * (total + 1)))
        + high * (1 / 12 - high_2 * (1 / 360 - high_2 * (1 / 1260)))
        - low * (1 / 12 - low_2 * (1 / 360 - low_2 * (1 / 1260)))
    )


@inline_kernel
def differentiate_log_rising(shape: float, count: float) -> tuple[float, float]:
    """The first two derivatives of `compute_log_rising` in `log(shape)`."""
    share, count = min(count, 1.0), max(count, 1.0)
    low_first, low_second = _sum_series(shape)
    high_first, high_second = _sum_series(shape + count)
    first = shape * (_compute_log((shape + count + _SHIFT) / (shape + _SHIFT)) + high_first - low_first)
    return share * first, share * (first + shape * shape * (high_second - low_second))


@inline_kernel
def _sum_series(x: float) -> tuple[float, float]:
    """`digamma(x) - log(x + _SHIFT)` and `trigamma(x)`."""
    inverse = 1 / (x * (x + 1) * (x + 2))
    first, second, shifted = inverse * (x + 1) * (x + 2), inverse * x * (x + 2), inverse * x * (x + 1)
    square = shifted * shifted
    digamma = -first - second - shifted / 2 - square * (1 / 12 - square * (1 / 120))
    trigamma = (
        first * first + second * second + square / 2 + shifted * (1 + square * (1 / 6 - square * (1 / 30)))
    )
    return digamma, trigamma
