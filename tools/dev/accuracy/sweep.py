"""Prints the worst errors of the functions of one argument, as the table in docs/accuracy.md.

Every finite float32 is compared with the float64 version of its function, and MPFR then measures the error at
the worst. The float64 versions are themselves sampled against MPFR.
"""

import argparse
from math import inf, isnan
from typing import Any

import gmpy2 as mp
import numpy as np
from exact import FUNCTIONS, PRECISION, Function

import jacana as jc

BINADE = 2**23
OVERFLOW = 2.0**128
Worst = tuple[float, float]  # An error in ULP, and its argument.


def exact_error(function: Function, x: float, value: float, dtype: Any) -> float:
    info = np.finfo(dtype)
    exact = function.exact(mp.mpfr(x))
    if isnan(value) or mp.is_nan(exact):
        return 0.0 if isnan(value) and mp.is_nan(exact) else inf
    # An infinity stands for the first power of two that does not fit.
    top = mp.mpfr(2) ** info.maxexp
    computed, exact = (max(-top, min(top, number)) for number in (mp.mpfr(value), exact))
    floor = 1.0 if function.has_negative_roots and x < 0 else float(info.smallest_normal)
    exponent = min(mp.get_exp(max(abs(exact), mp.mpfr(floor))), info.maxexp)
    return float(abs(computed - exact) * mp.mpfr(2) ** (info.nmant + 1 - exponent))


def worst_exact_error(function: Function, points: Any) -> Worst:
    values = np.asarray(function.ours(jc.asarray(points)))
    pairs = zip(points.tolist(), values.tolist(), strict=True)
    return max((exact_error(function, x, value, points.dtype), x) for x, value in pairs)


def sweep_float32(function: Function, stride: int) -> Worst:
    steps = jc.astype(jc.arange(0, BINADE, stride), jc.float32)

    def errors(first: float, spacing: float) -> Any:
        x = (steps + first) * spacing
        value = jc.astype(function.ours(x), jc.float64)
        wide = function.ours(jc.astype(x, jc.float64))
        size = jc.minimum(jc.abs(wide), 0.75 * OVERFLOW)
        if function.has_negative_roots:
            size = jc.where(x < 0, jc.maximum(size, 1.0), size)
        # The factor keeps what is just below a power of two from rounding up to it.
        narrow = jc.astype(size * (1 - 2.0**-25), jc.float32)
        unit = jc.astype(jc.nextafter(narrow, inf) - narrow, jc.float64)
        error = jc.abs(jc.clip(value, -OVERFLOW, OVERFLOW) - jc.clip(wide, -OVERFLOW, OVERFLOW))
        error = jc.where(jc.isnan(value) == jc.isnan(wide), error / unit, inf)
        return jc.where(jc.isnan(error), 0.0, error)

    largest = jc.jit(lambda first, spacing: jc.max(errors(first, spacing)))
    binades = [(0.0, 2.0**-149)] + [(float(BINADE), 2.0**exponent) for exponent in range(-149, 105)]
    binades += [(first, -spacing) for first, spacing in binades]
    first, spacing = max(binades, key=lambda binade: float(largest(*binade).item()))
    position = jc.argmax(errors(first, spacing)).item() * stride
    return worst_exact_error(function, np.array([(first + position) * spacing], np.float32))


def sample_float64(function: Function, count: int) -> Worst:
    """Equal shares at every magnitude and evenly within four distances of zero."""
    rng = np.random.default_rng(0)
    low, high = function.low, function.high
    share = count // 5
    shares = [rng.uniform(max(low, -reach), min(high, reach), share) for reach in (2, 10, 40, 800)]
    magnitudes = np.exp2(rng.uniform(-1074, 1024, 8 * share)) * rng.choice([-1, 1], 8 * share)
    shares.append(magnitudes[(magnitudes > low) & (magnitudes < high)][:share])
    return worst_exact_error(function, np.concatenate(shares))


def main() -> None:
    names = [function.name for function in FUNCTIONS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", metavar="function", help="by default, all")
    parser.add_argument("--stride", type=int, default=1, help="take every n-th float32 (default: 1)")
    parser.add_argument("--samples", type=int, default=100_000, help="float64 points (default: 100000)")
    options = parser.parse_args()
    if unknown := set(options.functions) - set(names):
        parser.error(f"no function is called {min(unknown)}; choose from {', '.join(names)}")
    if options.stride < 1 or options.samples < 5:
        parser.error("--stride must be at least 1, and --samples at least 5")

    mp.get_context().precision = PRECISION
    print("| function | float32 ULP | at | float64 ULP | at |\n|---|--:|--:|--:|--:|")
    for function in FUNCTIONS:
        if function.name in (options.functions or names):
            narrow, narrow_at = sweep_float32(function, options.stride)
            wide, wide_at = sample_float64(function, options.samples)
            row = f"`{function.name}` | {narrow:.2f} | {narrow_at:.9g} | {wide:.2f} | {wide_at:.9g}"
            print(f"| {row} |", flush=True)


if __name__ == "__main__":
    main()
