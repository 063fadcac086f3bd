"""Minimax polynomials and ratios with floating-point coefficients, by the Remez exchange on a fine grid."""

from collections.abc import Callable
from itertools import groupby

import mpmath as mp

Function = Callable[[mp.mpf], mp.mpf]
GRID_POINTS_PER_TERM = 24
EXCHANGES = 5
# Rounding a later coefficient moves the polynomial too little to be worth another fit.
REFITTED_TERMS = 3


def rounded(value: mp.mpf, bits: int, direction: str = "n") -> mp.mpf:
    """`value` with `bits` significant bits: to nearest ("n") or downwards ("f")."""
    return mp.fadd(value, 0, prec=bits, rounding=direction)


def horner(coefficients: list[mp.mpf], x: mp.mpf) -> mp.mpf:
    total = mp.mpf(0)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def alternating_peaks(errors: list[mp.mpf], count: int) -> list[int]:
    """The positions of at most `count` large errors of alternating sign."""
    runs = groupby(range(len(errors)), key=lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def chebyshev_grid(low: mp.mpf, high: mp.mpf, terms: int) -> list[mp.mpf]:
    size = GRID_POINTS_PER_TERM * terms
    return [(low + high) / 2 - (high - low) / 2 * mp.cospi((i + mp.mpf(0.5)) / size) for i in range(size)]


def even_nodes(size: int, count: int) -> list[int]:
    return [(2 * i + 1) * size // (2 * count) for i in range(count)]


def remez(grid: list[mp.mpf], values: list[mp.mpf], weights: list[mp.mpf], terms: int) -> list[mp.mpf]:
    """The polynomial that minimises the largest weighted error over the grid."""
    nodes = even_nodes(len(grid), terms + 1)
    for _ in range(EXCHANGES):
        rows = [
            [grid[node] ** power for power in range(terms)] + [(-1) ** i / weights[node]]
            for i, node in enumerate(nodes)
        ]
        coefficients = list(mp.lu_solve(mp.matrix(rows), mp.matrix([values[node] for node in nodes])))[:terms]
        errors = [w * (v - horner(coefficients, x)) for x, v, w in zip(grid, values, weights, strict=True)]
        nodes = alternating_peaks(errors, terms + 1)
        if len(nodes) <= terms:
            raise ArithmeticError("minimax: the error does not alternate; raise the working precision")
    return coefficients


def minimax(
    function: Function, weight: Function, interval: tuple[mp.mpf, mp.mpf], terms: int, bits: int
) -> tuple[list[mp.mpf], mp.mpf]:
    """Coefficients of `bits` bits, lowest power first, and the largest weighted error that they leave."""
    low, high = map(mp.mpf, interval)
    grid = chebyshev_grid(low, high, terms)
    values = [function(x) for x in grid]
    weights = [abs(weight(x)) for x in grid]

    # Each of the first coefficients is rounded in turn, and the later ones are fitted again to make up for
    # it. That needs powers of x that keep their sign over the interval.
    fixed: list[mp.mpf] = []
    rest = remez(grid, values, weights, terms)
    while low >= 0 and len(fixed) < min(REFITTED_TERMS, terms - 2):
        fixed.append(rounded(rest[0], bits))
        power = len(fixed)
        left_over = [(v - horner(fixed, x)) / x**power for x, v in zip(grid, values, strict=True)]
        scaled = [w * x**power for x, w in zip(grid, weights, strict=True)]
        rest = remez(grid, left_over, scaled, terms - power)

    coefficients = fixed + [rounded(coefficient, bits) for coefficient in rest]
    error = max(w * abs(v - horner(coefficients, x)) for x, v, w in zip(grid, values, weights, strict=True))
    return coefficients, error


def minimax_ratio(
    function: Function, interval: tuple[mp.mpf, mp.mpf], terms: int, bits: int
) -> tuple[list[mp.mpf], list[mp.mpf], mp.mpf]:
    """A numerator and a denominator of `terms` coefficients each, and the relative error that they leave."""
    # The functions vary fastest at the low end, so the grid is spaced by the logarithm.
    grid = [mp.expm1(t) for t in chebyshev_grid(mp.log1p(interval[0]), mp.log1p(interval[1]), 2 * terms)]
    values = [function(x) for x in grid]

    def errors(top: list[mp.mpf], bottom: list[mp.mpf]) -> list[mp.mpf]:
        return [horner(top, x) / horner(bottom, x) / v - 1 for x, v in zip(grid, values, strict=True)]

    nodes = even_nodes(len(grid), 2 * terms)
    denominator = [mp.mpf(1)]
    for _ in range(EXCHANGES):
        # The levelled error multiplies the denominator; taking the last one keeps the equations linear.
        for _ in range(3):
            rows = [
                [grid[node] ** power / values[node] for power in range(terms)]
                + [-(grid[node] ** power) for power in range(1, terms)]
                + [(-1) ** i * horner(denominator, grid[node])]
                for i, node in enumerate(nodes)
            ]
            solution = list(mp.lu_solve(mp.matrix(rows), mp.ones(len(rows), 1)))
            numerator, denominator = solution[:terms], [mp.mpf(1), *solution[terms:-1]]
        nodes = alternating_peaks(errors(numerator, denominator), 2 * terms)
        if len(nodes) < 2 * terms:
            raise ArithmeticError("minimax_ratio: the error does not alternate; try another degree")

    numerator, denominator = ([rounded(c, bits) for c in part] for part in (numerator, denominator))
    return numerator, denominator, max(map(abs, errors(numerator, denominator)))
