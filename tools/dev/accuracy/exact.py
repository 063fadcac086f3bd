"""The functions of one argument, with their exact values from MPFR."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

import gmpy2 as mp

import jacana as jc

Real = Any
PRECISION = 256
NEGLIGIBLE = 2.0**-100


def erfcx(x: Real) -> Real:
    # From 9 on the asymptotic series gets below NEGLIGIBLE, and is far quicker than MPFR's erfc.
    if x < 9:
        return mp.erfc(x) * mp.exp(x * x)
    return hypergeometric_sum(lambda k: (0.5 - k) / (x * x)) / (x * mp.sqrt(mp.const_pi()))


def hypergeometric_sum(ratio: Callable[[int], Real]) -> Real:
    """1 + ratio(1) + ratio(1) ratio(2) + ..."""
    total = term = mp.mpfr(1)
    k = 0
    while abs(term) > NEGLIGIBLE * abs(total):
        k += 1
        term *= ratio(k)
        total += term
    return total


def ndtr(x: Real) -> Real:
    return mp.erfc(-x / mp.sqrt(2)) / 2


def log_ndtr(x: Real) -> Real:
    return mp.log(erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2 if x < 0 else mp.log1p(-ndtr(-x))


def erfcinv(tail: Real) -> Real:
    """Newton's method on log(erfc), for a tail in (0, 1]."""
    x = mp.sqrt(-mp.log(tail))
    for _ in range(9):
        scaled = erfcx(x)
        x += (mp.log(scaled / tail) - x * x) * scaled * mp.sqrt(mp.const_pi()) / 2
    return x


def erfinv(y: Real) -> Real:
    if abs(y) < 1e-15:
        return y * mp.sqrt(mp.const_pi()) / 2
    return mp.copy_sign(erfcinv(1 - abs(y)), y)


def ndtri(p: Real) -> Real:
    return mp.copy_sign(mp.sqrt(2) * erfcinv(2 * min(p, 1 - p)), p - 0.5)


def trigamma(x: Real) -> Real:
    if x < 0:
        return (mp.const_pi() / mp.sin(mp.const_pi() * x)) ** 2 - trigamma(1 - x)
    step = x * NEGLIGIBLE
    return (mp.digamma(x + step) - mp.digamma(x - step)) / (2 * step)


def scaled_bessel(order: int, x: Real) -> Real:
    size = abs(x)
    if size < 50:
        series = hypergeometric_sum(lambda k: x * x / (4 * k * (k + order)))
        return (x / 2) ** order * series * mp.exp(-size)
    series = hypergeometric_sum(lambda k: ((2 * k - 1) ** 2 - 4 * order) / (8 * k * size))
    return (x / size) ** order * series / mp.sqrt(2 * mp.const_pi() * size)


def expit(x: Real) -> Real:
    return 1 / (1 + mp.exp(-x))


@dataclass(frozen=True)
class Function:
    name: str
    ours: Callable[[Any], Any]
    exact: Callable[[Real], Real]
    # Where float64 is sampled: outside, the value is NaN, has overflowed or underflowed, or is at a pole.
    low: float = -inf
    high: float = inf
    # Left of zero these have roots at no float, so errors there count in the last place of at least 1.
    has_negative_roots: bool = False


FUNCTIONS = [
    Function("sqrt", jc.sqrt, mp.sqrt, 0),
    Function("exp", jc.exp, mp.exp, -746, 710),
    Function("expm1", jc.expm1, mp.expm1, -746, 710),
    Function("log", jc.log, mp.log, 0),
    Function("log1p", jc.log1p, mp.log1p, -1),
    Function("log2", jc.log2, mp.log2, 0),
    Function("log10", jc.log10, mp.log10, 0),
    Function("sin", jc.sin, mp.sin),
    Function("cos", jc.cos, mp.cos),
    Function("tan", jc.tan, mp.tan),
    Function("asin", jc.asin, mp.asin, -1, 1),
    Function("acos", jc.acos, mp.acos, -1, 1),
    Function("atan", jc.atan, mp.atan),
    Function("sinh", jc.sinh, mp.sinh, -711, 711),
    Function("cosh", jc.cosh, mp.cosh, -711, 711),
    Function("tanh", jc.tanh, mp.tanh),
    Function("asinh", jc.asinh, mp.asinh),
    Function("acosh", jc.acosh, mp.acosh, 1),
    Function("atanh", jc.atanh, mp.atanh, -1, 1),
    Function("gamma", jc.special.gamma, mp.gamma, -190, 172),
    Function("gammaln", jc.special.gammaln, lambda x: mp.lgamma(x)[0], -1e12, has_negative_roots=True),
    Function("digamma", jc.special.digamma, mp.digamma, -1e9, has_negative_roots=True),
    Function("trigamma", lambda x: jc.special.polygamma(1, x), trigamma, -1e9),
    Function("zeta", jc.special.zeta, mp.zeta, -270, 100),
    Function("erf", jc.special.erf, mp.erf),
    Function("erfc", jc.special.erfc, mp.erfc, -28, 28),
    Function("erfcx", jc.special.erfcx, erfcx, -27),
    Function("erfinv", jc.special.erfinv, erfinv, -1, 1),
    Function("ndtr", jc.special.ndtr, ndtr, -39, 39),
    Function("log_ndtr", jc.special.log_ndtr, log_ndtr, -1e155, 39),
    Function("ndtri", jc.special.ndtri, ndtri, 0, 1),
    Function("expit", jc.special.expit, expit, -746, 746),
    Function("logit", jc.special.logit, lambda p: mp.log(p / (1 - p)), 0, 1),
    Function("i0", jc.special.i0, lambda x: scaled_bessel(0, x) * mp.exp(abs(x)), -715, 715),
    Function("i1", jc.special.i1, lambda x: scaled_bessel(1, x) * mp.exp(abs(x)), -715, 715),
    Function("i0e", jc.special.i0e, lambda x: scaled_bessel(0, x)),
    Function("i1e", jc.special.i1e, lambda x: scaled_bessel(1, x)),
    Function("gelu", jc.nn.gelu, lambda x: x * ndtr(x), -39),
    Function("silu", jc.nn.silu, lambda x: x * expit(x), -753),
    Function("softplus", jc.nn.softplus, lambda x: max(x, 0) + mp.log1p(mp.exp(-abs(x))), -746),
]
