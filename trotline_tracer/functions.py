"""Elementary functions of a `Value`, from plain arithmetic, to about float32's rounding. A NaN gives a NaN."""

import math
from collections.abc import Sequence

from trotline_tracer.symbols import Real, Value, Whole, clip, real, rounded, sqrt, where

_LN2_HIGH = 0.693359375  # has so few bits that its product with an exponent is exact
_LEAST_EXPONENT, _MOST_EXPONENT = -80.0, 88.72  # below the first, denormal numbers would soon slow the processor
_ROOT_HALF_BITS = 0x3F3504F3  # of the float32 nearest to √½


def sin_cos(angle: Real) -> tuple[Real, Real]:
    """By Taylor's series for half the angle, which is within float32's rounding over a half turn."""
    if not isinstance(angle, Value):
        return math.sin(angle), math.cos(angle)
    half = 0.5 * (angle - math.tau * rounded(angle / math.tau))
    sine = half * _polynomial(half * half, [(-1) ** k / math.factorial(2 * k + 1) for k in range(7)])
    cosine = _polynomial(half * half, [(-1) ** k / math.factorial(2 * k) for k in range(7)])
    return 2 * sine * cosine, 1 - 2 * sine * sine


def exp(x: Value) -> Value:
    """As 2ᵏ eʳ, with a whole k and a small r."""
    k = rounded(clip(x, _LEAST_EXPONENT, 88.0) / math.log(2))
    rest = x - k * _LN2_HIGH - k * (math.log(2) - _LN2_HIGH)
    bits = k.apply("to_whole", Whole, k + 127.0) << 23
    result = _polynomial(rest, [1 / math.factorial(n) for n in range(9)]) * bits.apply("from_bits", Value, bits)
    return where(x < _LEAST_EXPONENT, 0.0, where(x > _MOST_EXPONENT, math.inf, result))


def log(x: Value) -> Value:
    """As k ln 2 + ln m, with m between √½ and √2, where the series of artanh converges fast."""
    shifted = x.apply("to_bits", Whole, x) + (0x3F800000 - _ROOT_HALF_BITS)
    m = x.apply("from_bits", Value, (shifted & 0x007FFFFF) + _ROOT_HALF_BITS)
    ratio = (m - 1) / (m + 1)
    result = (real(shifted >> 23) - 127) * math.log(2) + ratio * _polynomial(
        ratio * ratio, [2, 2 / 3, 2 / 5, 2 / 7, 2 / 9]
    )
    return where(x > 0, where(x < math.inf, result, x), where(x == 0, -math.inf, math.nan))


def tanh(x: Value) -> Value:
    series = x * _polynomial(x * x, [1, -1 / 3, 2 / 15, -17 / 315])
    return where(abs(x) < 0.15, series, 1 - 2 / (exp(2 * x) + 1))


def arctan2(y: Real, x: Real) -> Value:
    """By Taylor's series, once symmetries have brought the angle within 22.5° of zero."""
    is_steep = abs(y) > abs(x)
    small, large = where(is_steep, abs(x), abs(y)), where(is_steep, abs(y), abs(x))
    is_far = small > math.tan(math.pi / 8) * large
    t = where(is_far, small - large, small) / where(is_far, small + large, where(large == 0, 1.0, large))
    angle = t * _polynomial(t * t, [(-1) ** k / (2 * k + 1) for k in range(8)]) + where(is_far, math.pi / 4, 0.0)
    angle = where(is_steep, math.pi / 2 - angle, angle)
    for is_negative, mirror in ((x < 0, math.pi), (y < 0, 0.0)):
        if isinstance(is_negative, bool):
            angle = mirror - angle if is_negative else angle
        else:
            angle = where(is_negative, mirror - angle, angle)
    return angle


def power(base: Real, exponent: Real) -> Real:
    if isinstance(exponent, Value):
        return where(exponent == 0, 1.0, exp(exponent * (log(base) if isinstance(base, Value) else math.log(base))))
    if exponent == 0.5:
        return sqrt(base)
    if exponent != round(exponent):
        return exp(exponent * log(base))
    if exponent <= 0:
        return 1 / power(base, -exponent) if exponent else 1.0
    half = power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def _polynomial(x: Real, coefficients: Sequence[float]) -> Real:
    """From the lowest power up."""
    result: Real = 0.0
    for coefficient in reversed(coefficients):
        result = result * x + coefficient
    return result
