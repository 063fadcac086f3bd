"""Reverse mode of while_loop, against closed forms, forward mode and loops that Python runs."""

import jacana as jc
import numpy as np
import pytest


def repeated(step, n, x):
    return jc.while_loop(lambda s: s[0] < n, lambda s: (s[0] + 1, step(s[1], s[0])), (0, x))[1]


def swing(x, w, n):
    """Each step differs from the others, so undoing them in a wrong order shows."""
    return jc.sum(repeated(lambda s, i: s + 0.01 * jc.sin(w * jc.roll(s, 1) + i), n, x) ** 2)


X = jc.asarray([0.3, -0.8, 1.1])
W = jc.asarray([1.0, 0.7, -0.4])


def assert_close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("memory_limit", [1, 1000, 1 << 30])
def test_any_number_of_steps_on_a_stack_of_any_size(memory_limit, monkeypatch):
    expected = jc.jit(lambda n: jc.jacobian(swing, argnums=(0, 1), mode="forward")(X, W, n))
    expected(jc.asarray(1))
    monkeypatch.setattr(jc.config, "memory_limit", memory_limit)
    gradient = jc.jit(lambda n: jc.grad(swing, argnums=(0, 1))(X, W, n))
    for n in map(jc.asarray, [*range(40), 255, 256, 257, 258, 3000]):
        assert_close(gradient(n), expected(n))


def power(x, n):
    return repeated(lambda y, _: y * x, n, 1.0)


def test_the_derivatives_of_a_power():
    assert jc.grad(power)(1.5, 5).item() == 5 * 1.5**4
    assert jc.grad(jc.grad(power))(1.5, 5).item() == 20 * 1.5**3
    assert jc.grad(lambda x: jc.jvp(lambda x: power(x, 5), (x,), (1.0,))[1])(1.5).item() == 20 * 1.5**3
    assert jc.hessian(power)(1.5, 5).item() == 20 * 1.5**3


def first_power_past_ten(x):
    return jc.while_loop(lambda y: y < 10, lambda y: y * x, x)


def summed(f):
    return lambda x: jc.sum(f(x))


@pytest.mark.parametrize("compiled", [lambda f: f, jc.jit], ids=["eager", "jit"])
def test_members_that_stop_at_different_steps(compiled):
    x = np.array([20.0, 4.0, 2.0, 1.5, 1.005])
    n = np.ceil(np.log(10) / np.log(x))
    f = first_power_past_ten
    for first in jc.vmap(jc.grad(f)), jc.grad(summed(jc.vmap(f))):
        assert_close(compiled(first)(x), n * x ** (n - 1))
        assert_close(compiled(jc.grad(summed(first)))(x), n * (n - 1) * x ** (n - 2))
    grid = np.stack([x, x[::-1]])
    twice = [jc.vmap(jc.vmap(jc.grad(f))), jc.vmap(jc.grad(summed(jc.vmap(f))))]
    for first in [*twice, jc.grad(summed(jc.vmap(jc.vmap(f))))]:
        assert_close(compiled(first)(grid)[1], (n * x ** (n - 1))[::-1])
    assert compiled(jc.vmap(jc.grad(f)))(jc.zeros(0)).shape == (0,)


def test_a_member_that_has_stopped_raises_nothing_and_gets_no_nan():
    def f(x, start):
        step = lambda s: (s[0] + 1, s[1] + x[s[0]] * jc.log(3.0 - s[0]))
        return jc.while_loop(lambda s: s[0] < 3, step, (start, 0.0))[1]

    starts = jc.asarray([0, 1, 3, 7])
    expected = (np.arange(3) >= np.asarray(starts)[:, None]) * np.log([3, 2, 1])
    assert_close(jc.vmap(jc.grad(f), in_axes=(None, 0))(X, starts), expected)
    assert_close(jc.grad(lambda x: jc.sum(jc.vmap(f, in_axes=(None, 0))(x, starts)))(X), expected.sum(0))


NESTS = {
    "scan": lambda x: jc.scan(lambda c, n: (c * power(x, n), None), 1.0, jc.asarray([3, 0, 2, 1]))[0],
    "cond": lambda x: jc.cond(x > 0, lambda: power(x, 6), lambda: x**6),
    "while": lambda x: repeated(lambda c, i: c * power(x, i), 4, 1.0),
}


@pytest.mark.parametrize("nest", NESTS)
def test_inside_other_control_flow(nest):
    assert_close(jc.jit(jc.vmap(jc.grad(NESTS[nest])))(X), 6 * X**5)
    assert_close(jc.grad(summed(jc.vmap(NESTS[nest])))(X), 6 * X**5)
    assert_close(jc.hessian(NESTS[nest])(X[0]), 30 * X[0] ** 4)


def test_a_body_with_a_reverse_rule_alone():
    double = jc.custom_vjp(lambda x: (2 * x, None), lambda _, dy: (3 * dy,))
    assert jc.grad(lambda x: repeated(lambda y, _: double(y), 4, x))(1.0).item() == 81


def test_a_long_sum_in_float32_does_not_stall():
    n = 1_000_000
    x = jc.asarray(1.0, dtype=jc.float32)
    gradient = jc.grad(lambda x: repeated(lambda y, _: y + 0.1 * x, n, 0 * x))(x)
    assert gradient.dtype == jc.float32
    assert gradient.item() == pytest.approx(0.1 * n, rel=1e-6)


def measured(f, *arguments):
    f = jc.jit(f)
    jc.eval(f(*arguments))
    jc.reset_stats()
    jc.eval(f(*arguments))
    return jc.stats()


def test_memory_keeps_to_the_limit_and_a_small_state_takes_little(monkeypatch):
    assert measured(jc.grad(swing), X, W, jc.asarray(5))["peak_bytes"] < 128 << 10
    monkeypatch.setattr(jc.config, "memory_limit", 4 << 20)
    x = jc.linspace(0, 1, 10_000)
    assert measured(jc.grad(swing), x, x, jc.asarray(200))["peak_bytes"] < 4 << 20  # 16 MB of history


def test_launches_do_not_grow_with_the_steps():
    few, many = (measured(jc.grad(swing), X, W, jc.asarray(n))["kernel_launches"] for n in (10, 1000))
    assert many == few


def test_auto_prefers_forward_mode_unless_the_columns_are_many():
    def reason(size):
        return jc.explain(jc.jacobian(lambda x: swing(x, 1.0, 3))(jc.linspace(0, 1, size)))

    assert "forward mode" in reason(3)
    assert "reverse mode" in reason(30)


def test_a_rule_whose_loop_ends_by_its_tangent_is_refused():
    def rule(primals, tangents):
        return primals[0], jc.while_loop(lambda d: d > 1, lambda d: d / 2, tangents[0])

    with pytest.raises(jc.TypeError, match="condition depends on a tangent"):
        jc.grad(jc.custom_jvp(lambda x: x, rule))(1.0)
