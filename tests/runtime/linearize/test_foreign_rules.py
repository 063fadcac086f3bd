"""A function with a custom rule, and the rule, may hand their arguments to other libraries."""

import math

import numpy as np
import pytest
import scipy.linalg
import scipy.special

import jacana as jc

SINES = {
    "math": (math.sin, math.cos),
    "ufunc": (np.sin, np.cos),
    "array": (lambda x: np.sin(np.asarray(x)), lambda x: np.cos(np.asarray(x))),
    "list": (lambda x: np.sin(np.array([2 * x, x]))[1], lambda x: np.cos(np.array([2 * x, x]))[1]),
    "DLPack": (lambda x: np.sin(np.from_dlpack(x)), lambda x: np.cos(np.from_dlpack(x))),
    "SciPy": (lambda x: scipy.special.sindg(np.degrees(x)), lambda x: scipy.special.cosdg(np.degrees(x))),
}
RULES = {
    "jvp": lambda f, slope: jc.custom_jvp(f, lambda x, d: (f(x[0]), d[0] * slope(x[0]))),
    "vjp": lambda f, slope: jc.custom_vjp(lambda x: (f(x), x), lambda x, dy: (dy * slope(x),)),
    "saved slope": lambda f, slope: jc.custom_vjp(lambda x: (f(x), slope(x)), lambda s, dy: (dy * s,)),
    "unbatchable": lambda f, slope: jc.custom_vjp(
        lambda x: (f(x), x), lambda x, dy: (float(dy) * slope(x),), batchable=False
    ),
}


def taped(f, inside=False, persistent=False):
    def slope(x):
        x = jc.asarray(x)
        with jc.Tape(persistent=persistent) as tape:
            tape.watch(x)
            y = f(x)
            if inside:
                return tape.gradient(y, x)
        return tape.gradient(y, x)

    return slope


WAYS = {
    "grad": jc.grad,
    "tape": taped,
    "in the block": lambda f: taped(f, inside=True),
    "persistent": lambda f: taped(f, inside=True, persistent=True),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("sine", SINES)
def test_the_rule_gives_the_derivative(sine, rule, way):
    f = RULES[rule](*SINES[sine])
    assert WAYS[way](lambda x: 3 * f(2 * x))(0.25).item() == pytest.approx(6 * math.cos(0.5))


@pytest.mark.parametrize("way", ["grad", "tape"])
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("sine", SINES)
def test_a_second_derivative_is_true_or_refused(sine, rule, way):
    f = RULES[rule](*SINES[sine])
    second = WAYS[way](WAYS[way](lambda x: x * f(x)))
    if sine == "ufunc" and rule in ("jvp", "vjp"):
        assert second(0.5).item() == pytest.approx(2 * math.cos(0.5) - 0.5 * math.sin(0.5))
    else:
        with pytest.raises(jc.TypeError, match="derivative"):
            second(0.5)


def test_a_foreign_function_with_a_native_rule_has_a_second_derivative():
    sine = RULES["vjp"](math.sin, jc.cos)
    assert jc.grad(jc.grad(sine))(0.5).item() == pytest.approx(-math.sin(0.5))
    exp = jc.custom_jvp(math.exp, lambda x, d: (exp(x[0]), exp(x[0]) * d[0]))
    assert jc.grad(jc.grad(exp))(0.5).item() == pytest.approx(math.exp(0.5))


@pytest.mark.parametrize("batchable", [True, False])
@pytest.mark.parametrize("way", WAYS)
def test_a_matrix_exponential(way, batchable):
    def backward(a, dy):
        if batchable:
            basis = np.eye(4).reshape(4, 2, 2)
            slopes = np.stack([scipy.linalg.expm_frechet(a, e)[1] for e in basis]).reshape(4, 4)
            return (jc.reshape(slopes @ jc.reshape(dy, -1), (2, 2)),)
        return (scipy.linalg.expm_frechet(np.asarray(a).T, np.asarray(dy))[1],)

    expm = jc.custom_vjp(lambda a: (scipy.linalg.expm(a), a), backward, batchable=batchable)
    a = np.array([[0.3, 1.0], [-0.5, 0.2]])
    found = WAYS[way](lambda a: jc.linalg.trace(expm(a)))(a)
    np.testing.assert_allclose(found, scipy.linalg.expm(a).T, rtol=1e-12)


def test_numpy_gives_arrays_to_the_function():
    seen = []
    f = RULES["vjp"](lambda x: seen.append(np.zeros_like(x)) or x, lambda x: 1.0)
    jc.grad(f)(1.0)
    assert type(seen[0]) is np.ndarray


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("convert", [float, lambda x: np.asarray(x)])
def test_what_the_function_closes_over_cannot_leave(convert, rule, way):
    for body in (lambda gain, x: convert(gain) * x, lambda gain, x: convert(gain * x)):
        with pytest.raises(jc.TypeError, match="as an argument"):
            WAYS[way](lambda gain, body=body: RULES[rule](lambda x: body(gain, x), jc.ones_like)(gain))(2.0)


def test_what_the_function_closes_over_may_meet_a_foreign_result():
    def f(gain, x):
        return RULES["vjp"](lambda x: gain * math.sin(x), lambda x: gain * math.cos(x))(x)

    slopes = jc.grad(f, argnums=(0, 1))(2.0, 0.5)
    assert [slope.item() for slope in slopes] == pytest.approx([math.sin(0.5), 2 * math.cos(0.5)])
    with pytest.raises(jc.TypeError, match="second derivative"):
        jc.grad(lambda x: jc.grad(f)(2.0, x))(0.5)


def test_a_derivative_inside_the_function_is_still_guarded():
    f = RULES["vjp"](jc.grad(math.sin), jc.ones_like)
    with pytest.raises(jc.TypeError, match="would drop it"):
        jc.grad(f)(1.0)
