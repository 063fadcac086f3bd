"""Derives the constants of the gamma function and its relatives, and writes gamma.hpp."""

from fractions import Fraction

import mpmath as mp
from header import PRECISIONS, Header, hexadecimal
from minimax import Function, rounded

ASYMPTOTIC_START = 8
# The degrees that |eta| <= 0.36 and a >= 100 need.
UNIFORM_TERMS = (15, 13, 11, 9, 7, 5, 3)


def small_arguments(header: Header) -> None:
    interval = (0, ASYMPTOTIC_START)
    root = mp.findroot(mp.digamma, 1.46)
    header.constant("digamma_root", "The positive root of digamma.", root, 2)
    header.fit_ratio(
        "log_factorial",
        f"log(x!) = x (x - 1) R(x) for x in [0, {ASYMPTOTIC_START}].",
        lambda x: mp.loggamma(1 + x) / (x * (x - 1)),
        interval,
        (5, 10),
    )
    header.fit_ratio(
        "digamma",
        "digamma(x) = (x - root) R(x) / x over the same range.",
        lambda x: x * mp.digamma(x) / (x - root),
        interval,
        (5, 9),
    )
    header.fit_ratio(
        "trigamma",
        "trigamma(x) = 1 / x^2 + R(x) over the same range.",
        lambda x: mp.psi(1, x + 1),
        interval,
        (5, 9),
    )
    header.fit(
        "inverse_factorial",
        "1 / f! = 1 + f (1 - f) P(f) for f in [0, 1].",
        lambda f: (mp.rgamma(1 + f) - 1) / (f * (1 - f)),
        lambda f: f * (1 - f),
        (0, 1),
        (7, 14),
    )


def large_arguments(header: Header) -> None:
    header.constant("log_two_pi", "log(2 pi).", mp.log(2 * mp.pi), 2)

    def stirling(x: mp.mpf) -> mp.mpf:
        return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)

    def digamma(x: mp.mpf) -> mp.mpf:
        return x**2 * (mp.log(x) - 1 / (2 * x) - mp.digamma(x))

    def trigamma(x: mp.mpf) -> mp.mpf:
        return x**3 * (mp.psi(1, x) - 1 / x - 1 / (2 * x**2))

    def fit(name: str, meaning: str, function: Function, weight: Function) -> None:
        interval = (0, mp.mpf(ASYMPTOTIC_START) ** -2)
        meaning = f"{meaning} for x >= {ASYMPTOTIC_START}."
        header.fit(name, meaning, lambda z: function(1 / mp.sqrt(z)), weight, interval, (2, 6))

    fit("stirling", "gammaln(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x", stirling, mp.sqrt)
    fit("digamma_far", "digamma(x) = log(x) - 1 / (2 x) - P(1 / x^2) / x^2", digamma, lambda z: z)
    fit("trigamma_far", "trigamma(x) = 1 / x + 1 / (2 x^2) + P(1 / x^2) / x^3", trigamma, lambda z: z)


def euler_maclaurin(header: Header) -> None:
    lists = [
        [rounded(mp.bernoulli(2 * k) / mp.factorial(2 * k), bits) for k in range(1, count + 1)]
        for bits, count in zip(PRECISIONS.values(), (5, 12), strict=True)
    ]
    header.numbers("euler_maclaurin", "The Bernoulli numbers B(2 k) over (2 k)!, from k = 1.", lists)


def uniform_expansion(header: Header) -> None:
    """Temme's C_k(eta), where eta^2 / 2 = d - log(1 + d) and d = x / a - 1."""
    size = UNIFORM_TERMS[0] + 2 * len(UNIFORM_TERMS)
    # d as a series in eta, from d d' = eta (1 + d).
    d = [Fraction(0), Fraction(1)]
    for n in range(2, size + 2):
        d.append(d[n - 1] / (n + 1) - sum((d[i] * d[n + 1 - i] for i in range(2, n)), Fraction(0)) / 2)
    eta_over_d = [Fraction(1)]
    for n in range(1, size + 1):
        eta_over_d.append(-sum((d[i + 1] * eta_over_d[n - i] for i in range(1, n + 1)), Fraction(0)))

    # C_0 = 1 / d - 1 / eta, and C_k = C_(k-1)' / eta plus the multiple of 1 / d that removes the pole.
    first = series = eta_over_d[1:]
    for k, count in enumerate(UNIFORM_TERMS):
        header.comment(f"C_{k}(eta) of the uniform expansion of the incomplete gamma function, for float64.")
        header.array("double", f"uniform_{k}", [hexadecimal(float(c)) for c in series[:count]])
        series = [(n + 2) * series[n + 2] - series[1] * first[n] for n in range(len(series) - 2)]
    header.comment("All of them.")
    header.array("std::span<const double>", "uniform", [f"uniform_{k}" for k in range(len(UNIFORM_TERMS))])


def main() -> None:
    mp.mp.dps = 80
    header = Header(__file__)
    for family in (small_arguments, large_arguments, euler_maclaurin, uniform_expansion):
        family(header)
    header.write()


if __name__ == "__main__":
    main()
