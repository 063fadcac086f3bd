"""The chain rule where an infinite slope meets a zero one. A derivative is true, or it is not finite."""

import random

import gmpy2
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jacana as jc

PATHS = {
    "forward": lambda f: jc.jacobian(f, mode="forward"),
    "reverse": lambda f: jc.jacobian(f, mode="reverse"),
    "jit": lambda f: jc.jit(jc.jacobian(f)),
    "vmap": lambda f: lambda x: jc.jacobian(lambda y: jc.vmap(f)(jc.stack([y, y + 1]))[0], mode="reverse")(x),
}
DOSES = np.array([0.0, 2.0])


def square_in_a_loop(x):
    return jc.scan(lambda c, _: (c * c, None), x, length=1)[0]


def root_then_square(c, _):
    return (jc.sqrt(c[0]), c[0] ** 2), None


def matern(s):
    return (1 + s) * jc.exp(-s)


def signed_root(u, exponent):
    return jc.sign(u) * jc.abs(u) ** exponent


def distances(points):
    return jc.sqrt(jc.sum(jc.square(points[:, None] - points[None]), axis=-1))


def springs_and_charges(points):
    r = distances(points)
    return jc.sum(r**2) + jc.sum(jc.where(r > 0, 1 / r, 0.0))


ROOT_JVP = jc.custom_jvp(jc.sqrt, lambda p, d: (jc.sqrt(p[0]), d[0] / (2 * jc.sqrt(p[0]))))
ROOT_VJP = jc.custom_vjp(lambda x: (jc.sqrt(x), jc.sqrt(x)), lambda root, dy: (dy / (2 * root),))
SQUARE_JVP = jc.custom_jvp(jc.square, lambda p, d: (p[0] ** 2, 2 * p[0] * d[0]))
SQUARE_VJP = jc.custom_vjp(lambda x: (x**2, x), lambda x, dy: (2 * x * dy,))

# name: (function, point, the derivative from inside the domain)
UNTOLD = {
    "square of a root": (lambda x: jc.sqrt(x) ** 2, 0.0, 1.0),
    "product of two roots": (lambda x: jc.sqrt(x) * jc.sqrt(4 * x), 0.0, 2.0),
    "inner product of roots": (lambda x: jc.sqrt(x) @ jc.sqrt(x), [0.0, 4.0], [1, 1]),
    "powers": (lambda x: (x**0.3) ** (1 / 0.3), 0.0, 1.0),
    "cotangents that cancel": (lambda x: matern(jc.sqrt(x)), 0.0, -0.5),
    "the same with a scale": (lambda p: matern(jc.sqrt(p[0]) / p[1]), [0.0, 2.0], [-0.125, 0]),
    "the same by a broadcast": (lambda x: jc.sum(jc.exp(jc.sqrt(x) * jc.asarray([1.0, -1.0]))), 0.0, 1.0),
    "logistic of a logit": (lambda p: jc.special.expit(jc.special.logit(p)), 0.0, 1.0),
    "normal of a quantile": (lambda p: jc.special.ndtr(jc.special.ndtri(p)), 1.0, 1.0),
    "reciprocal gamma": (lambda x: 1 / jc.special.gamma(x), 0.0, 1.0),
    "sine of an arcsine": (lambda x: jc.sin(jc.asin(x)), 1.0, 1.0),
    "softmax of logarithms": (lambda w: jc.nn.softmax(jc.log(w))[1], [1.0, 0.0], [0, 1]),
    "logaddexp": (lambda x: jc.logaddexp(jc.log(x), 0.0), 0.0, 1.0),
    "product along an axis": (lambda x: jc.prod(jc.sqrt(jc.stack([x, x]))), 0.0, 1.0),
    "through a matrix": (lambda x: jc.sum((jc.eye(2) @ jc.sqrt(x)) ** 2), [0.0, 4.0], [1, 1]),
    "through a lookup": (lambda x: jc.sqrt(x)[jc.asarray([1])] ** 2, [4.0, 0.0], [[0, 1]]),
    "through a running sum": (lambda x: jc.cumulative_sum(jc.sqrt(x))[0] ** 2, [0.0, 4.0], [1, 0]),
    "determinant": (lambda x: jc.linalg.det(jc.sqrt(x) * jc.eye(2)), 0.0, 1.0),
    "log-determinant": (lambda x: jc.exp(jc.linalg.slogdet(jc.reshape(x, (1, 1)))[1]), 0.0, 1.0),
    "square of a norm": (lambda x: jc.linalg.vector_norm(jc.sqrt(x)) ** 2, [0.0, 0.0], [1, 1]),
    "complex": (lambda x: jc.real(jc.sqrt(x + 0j) ** 2), 0.0, 1.0),
    "cube root of a cube": (lambda x: (x**3) ** (1 / 3), 0.0, 1.0),
    "tangents that cancel": (lambda x: (x - jc.sin(x)) ** (1 / 3), 0.0, 6 ** (-1 / 3)),
    "signed cube root of a cube": (lambda x: signed_root(x**3, 1 / 3), 0.0, 1.0),
    "signed square root": (lambda x: signed_root(x, 0.5), 0.0, np.inf),
    "the same by copysign": (lambda x: jc.copysign(jc.sqrt(jc.abs(x)), x), 0.0, np.inf),
    "reciprocal of a cube": (lambda x: 1 / x**3, 0.0, -np.inf),
    "cotangents that cancel after a choice": (lambda x: matern(jc.where(x < 9, jc.sqrt(x), x)), 0.0, -0.5),
    "squares that cancel": (lambda x: jc.sum(jc.sqrt(jc.stack([x**2 - 1]) * DOSES)) ** 2, 1.0, 4.0),
    "the same in a sum": (
        lambda x: jc.sum(jc.sqrt(x**2 @ jc.asarray([[4.0], [-1.0]])) + DOSES - 1) ** 2,
        [1.0, 2.0],
        [32, -16],
    ),
    "a weight of zero on a square": (
        lambda x: jc.sum(jc.sqrt(x[0] * x[1] ** 2) * DOSES) ** 2,
        [0.0, 1.0],
        [4, 0],
    ),
    "a signed root in a sum": (lambda x: jc.sum(signed_root(x, 1 / 3) * DOSES) ** 3, 0.0, 8.0),
    "into a loop": (lambda x: square_in_a_loop(jc.sqrt(x)), 0.0, 1.0),
    "as a sequence": (lambda x: jc.scan(lambda c, y: (c + y**2, None), 0.0, jc.sqrt(x))[0], [0.0], [1]),
    "out of a loop": (lambda x: jc.scan(lambda c, y: (c, jc.sqrt(y)), 0.0, x)[1] ** 2, [0.0], [[1]]),
    "from step to step": (lambda x: jc.scan(root_then_square, (x, x), length=2)[0][1], 0.0, 1.0),
    "out of a checkpoint": (lambda x: jc.checkpoint(jc.sqrt)(x) ** 2, 0.0, 1.0),
    "into a branch": (lambda x: jc.cond(x < 9, jc.square, jc.sin, jc.sqrt(x)), 0.0, 1.0),
    "out of a branch": (lambda x: jc.cond(x < 9, jc.sqrt, jc.sin, x) ** 2, 0.0, 1.0),
    "out of a forward rule": (lambda x: ROOT_JVP(x) ** 2, 0.0, 1.0),
    "into a forward rule": (lambda x: SQUARE_JVP(jc.sqrt(x)), 0.0, 1.0),
}

TOLD = {
    "other elements": (lambda x: jc.cos(jc.sqrt(x))[1], [0.0, 4.0], [0, -np.sin(2) / 4]),
    "other directions": (lambda x: jc.exp(jc.sqrt(x[0]) + x[1]), [0.0, 0.0], [np.inf, 1]),
    "a smooth factor": (lambda x: x * jc.sqrt(x), 0.0, 0.0),
    "a smooth numerator": (lambda x: x / (1 + jc.sqrt(x)), 0.0, 1.0),
    "branch not taken": (lambda x: jc.where(x > 0, jc.cos(jc.sqrt(x)), x), 0.0, 1.0),
    "constant mask": (lambda x: jc.sum(DOSES * jc.sqrt(x)) ** 2, [0.0, 4.0], [0, 4]),
    "mask that is computed": (lambda x: jc.nn.relu(x[0]) * jc.sqrt(x[1]), [-1.0, 0.0], [0, 0]),
    "loser of a maximum": (lambda x: jc.cos(jc.maximum(jc.log(x), 0.0)), 0.0, 0.0),
    "overflow": (lambda x: 1 / (1 + jc.exp(-x)), -1000.0, 0.0),
    "overflow in gamma": (lambda x: 1 / jc.special.gamma(x), 200.0, 0.0),
    "dose of zero in a logarithm": (
        lambda p: 1 / (1 + jc.exp(-p[1] * jc.log(DOSES / p[0]))),
        [2.0, 1.0],
        [[0, 0], [-0.125, 0]],
    ),
    "dose of zero in a power": (
        lambda p: jc.exp(-((DOSES / p[0]) ** p[1])),
        [2.0, 0.25],
        [[0, 0], [np.exp(-1) / 8, 0]],
    ),
    "distances with a diagonal": (
        lambda x: jc.sum(jc.exp(-distances(x))),
        [[0.0], [2.0]],
        2 * np.exp(-2) * np.array([[1], [-1]]),
    ),
    "the same with a mask": (springs_and_charges, [[0.0], [2.0]], [[-7.5], [7.5]]),
    "a fourth root of fourth powers": (lambda x: jc.sum(x**4) ** 0.25, [0.0, 0.0], [0, 0]),
    "stationary point": (lambda x: (jc.sqrt(x) - 1) ** 2, 1.0, 0.0),
    "masked logit": (lambda x: jc.nn.softmax(x + jc.log(DOSES))[1], [1.0, 2.0], [0, 0]),
}


def assert_true_or_not_finite(got, true):
    got = np.asarray(got)
    assert np.all(~np.isfinite(got) | np.isclose(got, true)), (got, true)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("case", UNTOLD)
def test_a_zero_at_one_point_hides_no_pole(case, path):
    f, x, true = UNTOLD[case]
    assert_true_or_not_finite(PATHS[path](f)(jc.asarray(x)), true)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("case", TOLD)
def test_a_zero_that_holds_nearby_wins(case, path):
    f, x, true = TOLD[case]
    assert_allclose(np.asarray(PATHS[path](f)(jc.asarray(x))), true, atol=1e-15)


@pytest.mark.parametrize("case", UNTOLD)
def test_away_from_the_pole_nothing_changes(case):
    f, x, _ = UNTOLD[case]
    x = np.asarray(x) * 0.5 + 0.2
    step = 1e-6 * np.ones_like(x)
    true = np.asarray(f(jc.asarray(x + step)) - f(jc.asarray(x - step))) / 2e-6
    for mode in ["forward", "reverse"]:
        got = np.asarray(jc.jacobian(f, mode=mode)(jc.asarray(x)))
        assert_allclose(got.sum(axis=-1) if x.ndim else got, true, atol=1e-6)


@pytest.mark.parametrize("dtype", [jc.float16, jc.bfloat16, jc.float32])
def test_in_narrow_dtypes(dtype):
    got = jc.grad(lambda x: jc.sum(jc.cos(jc.sqrt(x))))(jc.asarray([0.0, 4.0], dtype))
    assert got.dtype == dtype
    assert not jc.isfinite(got[0])
    assert got[1].item() == pytest.approx(-np.sin(2) / 4, rel=1e-2)


@pytest.mark.parametrize("f", [lambda x: ROOT_VJP(x) ** 2, lambda x: SQUARE_VJP(jc.sqrt(x))])
def test_through_a_reverse_rule(f):
    got = np.asarray(jc.grad(lambda x: jc.sum(f(x)))(jc.asarray([0.0, 4.0])))
    assert_true_or_not_finite(got, 1.0)
    assert got[1] == 1


def test_a_pole_before_a_reverse_rule_spoils_no_other_element():
    got = jc.grad(lambda x: jc.sum(SQUARE_VJP(jc.sqrt(x) - 1)))(jc.asarray([0.0, 1.0, 4.0]))
    assert got.tolist() == [-np.inf, 0, 0.5]


METRIC = np.array([[2.0, 0.5], [0.5, 1.0]])
SAFE_ROOT = jc.custom_jvp(
    jc.sqrt, lambda p, d: (jc.sqrt(p[0]), jc.where(p[0] > 0, d[0] / (2 * jc.sqrt(p[0])), 0.0))
)
LENGTHS = {
    "squares": lambda d: jc.sqrt(jc.sum(d * d, axis=-1)),
    "inner product": lambda d: jc.sqrt(jc.vecdot(d, d)),
    "weights": lambda d: jc.sqrt(jc.sum(METRIC[0] * d * d, axis=-1)),
    "weights by a product": lambda d: jc.sqrt(d**2 @ METRIC[0]),
    "metric": lambda d: jc.sqrt(jc.vecdot(d @ METRIC, d)),
    "clipped": lambda d: jc.sqrt(jc.clip(jc.sum(d * d, axis=-1), 0.0, None)),
    "power": lambda d: jc.sum(jc.abs(d) ** 0.7, axis=-1),
    "checkpoint": lambda d: jc.checkpoint(jc.sqrt)(jc.sum(d * d, axis=-1)),
    "custom rule": lambda d: SAFE_ROOT(jc.sum(d * d, axis=-1)),
}


def process_likelihood(length):
    """Of a Gaussian process, by its two length scales and its variance."""

    def f(p):
        points = jc.asarray([[0.0, 1.0], [2.0, 0.5], [1.0, 1.7]]) / p[:2]
        factor = jc.linalg.cholesky(p[2] * matern(length(points[:, None] - points[None])) + jc.eye(3))
        whitened = jc.linalg.solve(factor, jc.asarray([1.0, 0.0, 2.0]))
        return whitened @ whitened / 2 + jc.sum(jc.log(jc.linalg.diagonal(factor)))

    return f


def central_differences(f, x):
    return np.array(
        [np.asarray(f(jc.asarray(x + h)) - f(jc.asarray(x - h))) / 2e-6 for h in 1e-6 * np.eye(x.size)]
    )


@pytest.mark.parametrize("path", ["forward", "reverse"])
@pytest.mark.parametrize("length", LENGTHS)
def test_a_diagonal_of_distances_spoils_no_factorisation(length, path):
    f, p = process_likelihood(LENGTHS[length]), np.array([2.0, 3.0, 1.5])
    assert_allclose(np.asarray(PATHS[path](f)(jc.asarray(p))), central_differences(f, p), atol=1e-8)


def test_nor_its_second_derivatives():
    f, p = process_likelihood(LENGTHS["squares"]), np.array([2.0, 3.0, 1.5])
    assert_allclose(np.asarray(jc.hessian(f)(jc.asarray(p))), central_differences(jc.grad(f), p), atol=1e-8)


@pytest.mark.parametrize(
    ("f", "curvature"),
    [
        (lambda x: jc.cos(distances(jc.stack([x, 0 * x]))[0, 1]), -1),
        (lambda x: matern(jc.sqrt(x @ x) * (1 + x[0])), -1),
        (lambda x: jc.sqrt(jc.sum(DOSES[1] * x * x)) ** 2, 4),
        (lambda x: 1 / jc.sum(jc.stack([x @ x] * 2) ** jc.asarray([-1.0, -1.0])), 1),
    ],
)
def test_a_root_of_squares_hides_no_curvature(f, curvature):
    assert_true_or_not_finite(jc.hessian(f)(jc.zeros(2)), curvature * np.eye(2))


@pytest.mark.parametrize("outer", ["forward", "reverse"])
@pytest.mark.parametrize("inner", ["forward", "reverse"])
@pytest.mark.parametrize(
    "f", [lambda x: abs(x) ** 1.5, lambda x: jc.sqrt(abs(x)) * abs(x), lambda x: abs(jc.sin(2 * x)) ** 1.5]
)
def test_a_kink_hides_no_infinite_curvature(f, inner, outer):
    def curvature(x):
        return np.asarray(jc.jacobian(jc.jacobian(lambda x: jc.sum(f(x)), mode=inner), mode=outer)(x))

    assert not np.isfinite(curvature(jc.asarray(0.0)))
    both = curvature(jc.asarray([0.0, 0.25]))
    assert not np.isfinite(both[0, 0])
    assert_allclose(both[1, 1], curvature(jc.asarray(0.25)), rtol=1e-12)


def test_out_of_a_forward_rule_for_foreign_code():
    root = jc.custom_jvp(
        lambda x: jc.asarray(np.sqrt(x.tolist())), lambda p, d: (jc.sqrt(p[0]), d[0] / (2 * jc.sqrt(p[0])))
    )
    got = np.asarray(jc.grad(lambda x: jc.sum(root(x) ** 2))(jc.asarray([0.0, 4.0])))
    assert_true_or_not_finite(got, 1.0)
    assert got[1] == 1


def roots_in_a_while_loop(x, steps):
    return jc.while_loop(lambda s: s[0] < steps, lambda s: (s[0] + 1, jc.sqrt(s[1]), s[1] ** 2), (0, x, x))


@pytest.mark.parametrize(
    "f",
    [
        lambda x: roots_in_a_while_loop(x, 2)[2],
        lambda x: roots_in_a_while_loop(x, 1)[1] ** 2,
        lambda x: jc.checkpoint(lambda y: roots_in_a_while_loop(y, 1)[1])(x) ** 2,
    ],
)
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_through_a_while_loop(f, mode):
    got = np.asarray(jc.jacobian(f, mode=mode)(jc.asarray([0.0, 4.0])))
    assert_true_or_not_finite(got, np.eye(2))
    assert got[1].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("f", "curvature"),
    [
        (lambda x: jc.linalg.vector_norm(x) ** 2, 2),
        (lambda x: jc.sum(jc.abs(x) ** 2), 2),
        (lambda x: jc.hypot(x[0], x[1]) ** 2, 2),
        (lambda x: (lambda r: r * r)(jc.linalg.vector_norm(x)), 2),
        (lambda x: (lambda r: r * (-r / 2))(jc.hypot(x[0], x[1])), -1),
        (lambda x: jc.exp(-((3 * jc.linalg.vector_norm(x) / 2) ** 2)), -4.5),
        (lambda x: (lambda r: 0.5 * 3 * r * r)(jc.linalg.vector_norm(x)), 3),
        (lambda x: jc.linalg.vector_norm(x) * -jc.linalg.vector_norm(x) / 2, -1),
        (lambda x: jc.sum(jc.asarray([1.0, 2.0]) * jc.linalg.vector_norm(x) * jc.linalg.vector_norm(x)), 6),
        (lambda x: jc.sum(jc.abs(x) * jc.abs(x)), 2),
        (lambda x: (jc.linalg.vector_norm(x) - 0.0) ** 2, 2),
        (lambda x: jc.linalg.matrix_norm(x[None]) ** 2, 2),
        (lambda x: jc.abs(x[0] + 1j * x[1]) ** 2, 2),
    ],
)
def test_the_square_of_a_length_is_smooth(f, curvature):
    assert_allclose(np.asarray(jc.hessian(f)(jc.zeros(2))), curvature * np.eye(2))


def test_the_square_of_a_scaled_length_has_all_its_slopes():
    x = np.array([3.0, 4.0, 2.0])
    got = jc.hessian(lambda p: (jc.linalg.vector_norm(p[:2]) * p[2]) ** 2)(jc.asarray(x))
    assert_allclose(np.asarray(got), [[8, 0, 24], [0, 8, 32], [24, 32, 50]])


def test_so_has_a_length_times_its_multiple():
    def f(p):
        r = jc.linalg.vector_norm(p[:2])
        return jc.sum(-(p[2] * DOSES) * r / p[3] * r)

    true = [[-4, 0, -6, 6], [0, -4, -8, 8], [-6, -8, 0, 12.5], [6, 8, 12.5, -25]]
    got = jc.hessian(f)(jc.asarray([3.0, 4.0, 2.0, 2.0]))
    assert_allclose(np.asarray(got), true, atol=1e-14)


@pytest.mark.parametrize(
    "f",
    [
        lambda p: p[2] * jc.abs(p[0]) * (jc.abs(p[0]) / p[1]),
        lambda p: jc.abs(p[0]) * jc.abs(p[1]) + jc.hypot(p[0], p[1]) * jc.hypot(p[0], p[2]),
        lambda p: jc.linalg.vector_norm(p) * jc.linalg.vector_norm(p, ord=3),
        lambda p: jc.sum(jc.reshape(p[2] * jc.abs(p), (3, 1)) ** 2 + (jc.abs(p) - 1) ** 2),
    ],
)
def test_products_of_lengths_away_from_zero(f):
    x = np.array([-0.7, 1.3, 2.1])
    true = [(f(jc.asarray(x + h)) - f(jc.asarray(x - h))).item() / 2e-6 for h in 1e-6 * np.eye(3)]
    for mode in ["forward", "reverse"]:
        assert_allclose(jc.jacobian(f, mode=mode)(jc.asarray(x)).tolist(), true, rtol=1e-7)


def test_a_scaled_length_in_half_precision_keeps_its_range():
    got = jc.grad(lambda x: (jc.abs(x) * 1024) ** 2)(jc.asarray(2.0**-10, jc.float16))
    assert got.item() == 2048


def test_a_length_may_be_a_source_itself():
    x = jc.asarray([3.0, 4.0])
    with jc.Tape() as tape:
        tape.watch(x)
        r = jc.linalg.vector_norm(x)
        y = r**2
    by_x, by_r = tape.gradient(y, [x, r])
    assert_allclose(by_x.tolist(), [6, 8])
    assert by_r.item() == 10


def test_a_discarded_pole_leaves_second_derivatives_alone():
    def f(x):
        return jc.sum(jc.where(x > 0, jc.sin(jc.sqrt(x) @ jc.eye(1)), x) ** 2)

    true = -np.sin(4) / 32 + np.cos(4) / 8
    got = np.asarray(jc.hessian(f)(jc.asarray([[0.0], [4.0]]))).reshape(2, 2)
    assert_allclose(got, [[2, 0], [0, true]], atol=1e-15)


def test_a_program_that_cannot_meet_a_pole_has_no_guard():
    def f(x):
        return jc.sum(jc.tanh(x / jc.sqrt(jc.mean(x * x) + 1e-5)) / (1 + jc.exp(-x)))

    assert "_slope" not in jc.explain(jc.grad(f)(jc.ones(100)), "graph")
    assert "_slope" in jc.explain(jc.grad(lambda x: jc.sum(jc.cos(jc.sqrt(x))))(jc.ones(100)), "graph")


# name: (with Jacana, with MPFR)
UNARY = {
    "sqrt": (jc.sqrt, gmpy2.sqrt),
    "log": (jc.log, gmpy2.log),
    "exp": (jc.exp, gmpy2.exp),
    "cos": (jc.cos, gmpy2.cos),
    "sin": (jc.sin, gmpy2.sin),
    "tanh": (jc.tanh, gmpy2.tanh),
    "atan": (jc.atan, gmpy2.atan),
    "acosh": (jc.acosh, gmpy2.acosh),
    "square": (jc.square, lambda a: a * a),
    "cube": (lambda a: a**3, lambda a: a**3),
    "reciprocal": (lambda a: 1 / a, lambda a: 1 / a),
    "one more": (lambda a: 1 + a, lambda a: 1 + a),
    "one less": (lambda a: a - 1, lambda a: a - 1),
    "negative": (lambda a: -a, lambda a: -a),
    "three halves": (lambda a: a**1.5, lambda a: a**1.5),
    "abs": (jc.abs, abs),
}
BINARY = {
    "add": (lambda a, b: a + b,) * 2,
    "subtract": (lambda a, b: a - b,) * 2,
    "multiply": (lambda a, b: a * b,) * 2,
    "divide": (lambda a, b: a / b,) * 2,
    "maximum": (jc.maximum, lambda a, b: gmpy2.nan() if gmpy2.is_nan(a) or gmpy2.is_nan(b) else max(a, b)),
}


def draw_steps(rng):
    """Each step is a name and its operands, which are the two variables or earlier steps."""
    steps = []
    for count in range(2, rng.randint(4, 7)):
        name = rng.choice([*UNARY, *BINARY, *BINARY, "sqrt", "sqrt", "log", "square"])
        operands = [count - 1] if name in UNARY else rng.sample([count - 1, rng.randrange(count)], 2)
        steps.append((name, operands))
    return steps


def values_of(steps, x, library):
    values = list(x)
    for name, operands in steps:
        values.append((UNARY | BINARY)[name][library](*(values[i] for i in operands)))
    return values


def one_sided_slopes(steps, point, axis):
    """For each value, its slopes on the sides where it is defined and continuous."""

    def at(step):
        return values_of(steps, [gmpy2.mpfr(x) + (step if i == axis else 0) for i, x in enumerate(point)], 1)

    here = at(0)
    slopes = [[] for _ in here]
    for step in (gmpy2.exp2(-400), -gmpy2.exp2(-400)):
        for found, value, moved, closer in zip(slopes, here, at(step), at(step**3), strict=True):
            if gmpy2.is_finite(value) and abs(moved - value) < 1e-2:
                coarse, fine = (moved - value) / step, (closer - value) / step**3
                # That of x / log(x) falls to 0 only as a logarithm does.
                found.append(0.0 if abs(fine) < abs(coarse) / 1.2 else float(fine))
    return here, slopes


def kinks_among(steps, values, slopes):
    """How many steps are at a kink, where the slope is a convention."""
    count = 0
    for name, operands in steps:
        x = [values[i] for i in operands]
        is_least = x[0] == (1 if name == "acosh" else 0) and all(abs(s) < 1e-9 for s in slopes[operands[0]])
        count += (name in ("sqrt", "acosh") and is_least) or (name == "abs" and x[0] == 0)
        count += name == "maximum" and x[0] == x[1]
    return count


@pytest.mark.parametrize("seed", range(6))
def test_random_compositions_at_poles_zeros_and_ties(seed):
    rng = random.Random(seed)
    judged = untold = 0
    with gmpy2.context(precision=6000):
        for _ in range(150):
            steps, point = draw_steps(rng), [rng.choice([0.0, 0.0, 1.0, 1.0, -1.0]) for _ in range(2)]

            def f(x, steps=steps):
                return values_of(steps, [x[0], x[1]], 0)[-1]

            got = [jc.jacobian(f, mode=mode)(jc.asarray(point)).tolist() for mode in ("forward", "reverse")]
            for axis in range(2):
                values, slopes = one_sided_slopes(steps, point, axis)
                true, kinks = slopes[-1], kinks_among(steps, values, slopes)
                # At one kink the slope lies between those of the two sides. Conventions do not compose.
                if len(true) <= kinks or kinks > 1:
                    continue
                for slope in (got[0][axis], got[1][axis]):
                    judged += 1
                    untold += not np.isfinite(slope)
                    margin = 1e-9 * (1 + abs(slope))
                    is_true = min(true) - margin <= slope <= max(true) + margin
                    assert is_true or not np.isfinite(slope), (steps, point, axis, got, true)
    assert 0 < untold < judged / 4
