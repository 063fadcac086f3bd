"""Derives the constants of the error function and its inverse, and writes error_function.hpp."""

import mpmath as mp
from header import Header

CENTRAL_REACH = 6.25


def erfcx(x: mp.mpf) -> mp.mpf:
    return mp.erfc(x) * mp.exp(x**2)


def inverse_of_log_erfc(value: mp.mpf) -> mp.mpf:
    return mp.findroot(lambda x: mp.log(mp.erfc(x)) - value, mp.sqrt(-value) * 0.9)


def inverse_over_argument(w: mp.mpf) -> mp.mpf:
    """erfinv(y) / y, where w = -log(1 - y^2)."""
    y = mp.sqrt(-mp.expm1(-w))
    return inverse_of_log_erfc(-w - mp.log1p(y)) / y


def forward(header: Header) -> None:
    header.fit(
        "erf",
        "erf(x) = x + x P(x^2) for |x| <= 1.",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
        (0, 1),
        (7, 12),
    )

    def scaled(u: mp.mpf) -> mp.mpf:
        x = 2.5 * (1 + u) / (1 - u)
        return (x + 2.5) * erfcx(x)

    meaning = "erfcx(x) = P((x - 2.5) / (x + 2.5)) / (x + 2.5) for x >= 0."
    header.fit("erfcx", meaning, scaled, lambda u: 1 / scaled(u), (-1, 1), (11, 26))


def inverse(header: Header) -> None:
    meaning = f"erfinv(y) = y R(w) for w = -log(1 - y^2) up to {CENTRAL_REACH}."
    header.fit_ratio("erfinv", meaning, inverse_over_argument, (0, CENTRAL_REACH), (5, 9))
    start = mp.sqrt(CENTRAL_REACH)
    header.fit_ratio(
        "erfinv_tail",
        f"erfinv(y) = s R(s - {start}) beyond, with s^2 = -log(1 - y), as far as 1 - y can be subnormal.",
        lambda t: inverse_of_log_erfc(-((t + start) ** 2)) / (t + start),
        (0, 25),
        (5, 10),
    )


def main() -> None:
    mp.mp.dps = 80
    header = Header(__file__)
    forward(header)
    inverse(header)
    header.write()


if __name__ == "__main__":
    main()
