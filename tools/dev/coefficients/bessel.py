"""Derives the constants of the modified Bessel functions and writes bessel.hpp."""

import mpmath as mp
from header import Header
from minimax import Function

ASYMPTOTIC_START = 10


def near_zero(header: Header, order: int, meaning: str) -> None:
    def reduced(z: mp.mpf) -> mp.mpf:
        return mp.besseli(order, mp.sqrt(z)) / mp.sqrt(z) ** order

    header.fit(
        f"i{order}",
        f"{meaning} for |x| <= {ASYMPTOTIC_START}.",
        lambda z: (reduced(z) - 0.5**order) / z,
        lambda z: z / reduced(z),
        (0, ASYMPTOTIC_START**2),
        (11, 16),
    )


def far(header: Header, name: str, meaning: str, function: Function, terms: tuple[int, int]) -> None:
    def scaled(t: mp.mpf) -> mp.mpf:
        return function(1 / t) * mp.exp(-1 / t) / mp.sqrt(t)

    interval = (0, mp.mpf(1) / ASYMPTOTIC_START)
    meaning = f"{meaning} = P(1 / x) / sqrt(x) for x >= {ASYMPTOTIC_START}."
    header.fit(name, meaning, scaled, lambda t: 1 / scaled(t), interval, terms)


def main() -> None:
    mp.mp.dps = 80
    header = Header(__file__)
    near_zero(header, 0, "i0(x) = 1 + x^2 P(x^2)")
    near_zero(header, 1, "i1(x) = x (1/2 + x^2 P(x^2))")
    far(header, "i0_far", "i0e(x)", lambda x: mp.besseli(0, x), (5, 21))
    far(header, "i1_far", "i1e(x)", lambda x: mp.besseli(1, x), (5, 21))
    far(header, "i0e_slope_far", "x i0e'(x)", lambda x: x * (mp.besseli(1, x) - mp.besseli(0, x)), (6, 25))
    header.write()


if __name__ == "__main__":
    main()
