"""Derives the constants of the elementary functions and writes elementary.hpp."""

import mpmath as mp
from header import Header
from minimax import Function


def exponential(header: Header) -> None:
    header.constant("ln2", "log(2).", mp.log(2), 2)
    reach = mp.log(2) / 2 + mp.mpf("0.0001")

    def remainder(r: mp.mpf) -> mp.mpf:
        return (mp.expm1(r) - r) / r**2

    interval = (-reach, reach)
    meaning = "exp(r) = 1 + r + r^2 P(r) for |r| <= log(2) / 2."
    header.fit("exp", meaning, remainder, lambda r: r**2 / mp.exp(r), interval, (5, 10))
    meaning = "The same, for the relative error of exp(r) - 1."
    header.fit("expm1", meaning, remainder, lambda r: r**2 / mp.expm1(r), interval, (5, 11))


def logarithm(header: Header) -> None:
    header.constant("log2_e", "1 / log(2).", 1 / mp.log(2), 2)
    header.constant("log10_e", "1 / log(10).", 1 / mp.log(10), 2)
    header.constant("log10_2", "log(2) / log(10), in positive parts.", mp.log10(2), 2, "f")
    header.constant("twelfth", "1 / 12.", mp.mpf(1) / 12, 2)
    low, high = mp.sqrt(0.5) - 1, mp.sqrt(2) - 1
    header.fit(
        "log_direct",
        "log(1 + f) = f + f^2 P(f) for 1 + f within a factor sqrt(2) of 1.",
        lambda f: (mp.log1p(f) - f) / f**2,
        lambda f: f**2 / mp.log1p(f),
        (low, high),
        (8, 20),
    )
    reach = high / (2 + high)
    header.fit(
        "log_quotient",
        "log(1 + f) = 2 s + s^3 P(s^2) over the same range, with s = f / (2 + f).",
        lambda z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z / 2,
        (0, reach**2),
        (3, 7),
    )
    header.fit(
        "log_extended",
        "log(1 + f) = u + u^3 / 12 + u^5 P(u^2), with u = 2 s. The error is magnified 1024 times.",
        lambda z: (2 * mp.atanh(mp.sqrt(z) / 2) / mp.sqrt(z) - 1 - z / 12) / z**2,
        lambda z: 1024 * z**2,
        (0, 4 * reach**2),
        (3, 8),
    )


def trigonometric(header: Header) -> None:
    header.constant("half_pi", "pi / 2, in positive parts.", mp.pi / 2, 3, "f")
    for width, count in ((32, 8), (64, 32)):
        with mp.workprec(width * (count + 1)):
            bits = int(mp.ldexp(2 / mp.pi, width * (count - 1)))
        words = [(bits >> (width * i)) % 2**width for i in reversed(range(count))]
        header.comment(f"2 / pi in {width}-bit words; the binary point follows the first.")
        header.array("std::uint64_t", f"two_over_pi_{width}", [hex(word) for word in words])

    # The rounding of 2 / pi lets a reduced angle pass pi / 4 a little.
    intervals = {"f32": (0, (mp.pi / 4 + 0.006) ** 2), "f64": (0, (mp.pi / 4 + 0.0001) ** 2)}
    header.fit(
        "sin",
        "sin(r) = r + r^3 P(r^2) for |r| <= pi / 4.",
        lambda z: (mp.sinc(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.sinc(mp.sqrt(z)),
        intervals,
        (3, 6),
    )
    header.fit(
        "cos",
        "cos(r) = 1 + r^2 P(r^2) for |r| <= pi / 4.",
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.cos(mp.sqrt(z)),
        intervals,
        (4, 7),
    )


def inverse_trigonometric(header: Header) -> None:
    def fit(name: str, function: Function, reach: float, terms: tuple[int, int]) -> None:
        header.fit(
            name,
            f"{name}(t) = t + t^3 P(t^2) for |t| <= {reach}.",
            lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
            lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
            (0, reach**2),
            terms,
        )

    fit("atan", mp.atan, 1, (8, 20))
    fit("asin", mp.asin, 0.5, (5, 12))


def main() -> None:
    mp.mp.dps = 80
    header = Header(__file__)
    for family in (exponential, logarithm, trigonometric, inverse_trigonometric):
        family(header)
    header.write()


if __name__ == "__main__":
    main()
