"""No part of a derivative is dropped: by a custom rule, between the rows of a batch, or by rounding."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jacana as jc


def scaled_square(gain, rule):
    if rule == "jvp":
        return jc.custom_jvp(lambda x: gain * x**2, lambda p, d: (gain * p[0] ** 2, 2 * gain * p[0] * d[0]))
    return jc.custom_vjp(lambda x: (gain * x**2, (gain, x)), lambda s, dy: (2 * s[0] * s[1] * dy,))


@pytest.mark.parametrize("rule", ["jvp", "vjp"])
class TestClosedOverByACustomRule:
    def test_it_gets_its_derivative(self, rule):
        def f(gain):
            return scaled_square(jc.sin(gain), rule)(jc.asarray(3.0))

        for slope in (jc.grad(f), jc.jit(jc.grad(f)), jc.grad(jc.jit(f)), jc.jacobian(f, mode="forward")):
            assert slope(jc.asarray(2.0)).item() == pytest.approx(9 * np.cos(2))

    def test_where_it_is_the_argument_too(self, rule):
        def f(gain):
            return scaled_square(gain, rule)(gain)

        assert jc.grad(f)(2.0).item() == 12
        assert jc.grad(jc.grad(f))(2.0).item() == 12

    def test_under_vmap(self, rule):
        def f(gain):
            return jc.sum(jc.vmap(scaled_square(gain, rule))(jc.asarray([1.0, 2.0])))

        assert jc.grad(f)(2.0).item() == 5

    def test_a_variable(self, rule):
        gain = jc.Variable(2.0)
        with jc.Tape() as tape:
            y = scaled_square(gain, rule)(jc.asarray(3.0))
        assert tape.gradient(y, gain).item() == 9


def test_the_rule_alone_speaks_for_the_arguments():
    def f(gain, x):
        return jc.custom_vjp(lambda y: (gain * jc.round(y), None), lambda _, dy: (7 * dy,))(x)

    assert [slope.item() for slope in jc.grad(f, argnums=(0, 1))(2.0, 3.2)] == [3, 7]


ROWS = np.random.default_rng(0).normal(size=(5, 3))
SQUARE = np.random.default_rng(1).normal(size=(5, 5))


def recur(x):
    return jc.scan(lambda c, w: (jc.tanh(c @ w), None), x, jc.asarray(SQUARE[:2, :3, None] * np.eye(3)))[0]


APART = {
    "layers": lambda x: jc.nn.softmax(jc.nn.layer_norm(jc.tanh(x @ SQUARE[:3]))),
    "merged axes": lambda x: jc.reshape(jc.sin(jc.reshape(x, (-1,))), (5, 3))[:, 1:],
    "transposed": lambda x: (SQUARE[:2, :3] @ x.T).T,
    "convolution": lambda x: jc.nn.conv2d(x[:, None, None], jc.ones((2, 1, 1, 2))),
    "solve": lambda x: jc.linalg.solve(x[:, :, None] * x[:, None] + jc.eye(3), x[:, :, None]),
    "loop over time": recur,
    "loop over rows": lambda x: jc.scan(lambda c, row: (c, jc.cos(row)), 0.0, x)[1],
    "row by row": lambda x: jc.stack([jc.sum(row**2) for row in x]),
    "picked": lambda x: x[jc.arange(5), jc.asarray([0, 2, 1, 1, 0])] ** 2,
    "reverse rule": jc.custom_vjp(lambda x: (jc.sin(x), x), lambda x, dy: (dy * jc.cos(x),)),
}
MIXED = {
    "batch statistics": lambda x: (x - jc.mean(x, axis=0)) / jc.std(x, axis=0),
    "attention": lambda x: jc.nn.softmax(x @ x.T) @ x,
    "from the left": lambda x: SQUARE @ x,
    "wide": lambda x: SQUARE @ x @ SQUARE[:3],
    "reversed": lambda x: jc.flip(x, axis=0) * x,
    "rolled": lambda x: jc.roll(x, 1, axis=0),
    "shuffled": lambda x: x[jc.asarray([1, 0, 2, 4, 3])],
    "reshaped": lambda x: jc.reshape(x, (3, 5)).T,
    "running sum": lambda x: jc.cumulative_sum(x, axis=0) ** 2,
    "sorted": lambda x: jc.sort(x, axis=0),
    "carried": lambda x: jc.scan(lambda c, row: (c + row, c * row), jc.ones(3), x)[1],
    "solved together": lambda x: jc.linalg.solve(jc.asarray(SQUARE), x),
    "one number a row": lambda x: jc.sum(x, axis=1) / jc.sum(x),
}


def blocks_of(f, x, **options):
    with jc.Tape() as tape:
        tape.watch(x)
        y = f(x)
    return tape.batch_jacobian(y, x, **options)


@pytest.mark.parametrize("options", [{}, {"vectorize": False}, {"chunk_size": 4}], ids=str)
@pytest.mark.parametrize("case", APART | MIXED)
def test_batch_jacobian_is_each_row_by_itself(case, options):
    f = (APART | MIXED)[case]
    steps = 1e-6 * np.eye(ROWS.size).reshape(5, 3, 5, 3)
    true = [
        np.stack([np.asarray(f(jc.asarray(ROWS + h)) - f(jc.asarray(ROWS - h)))[b] / 2e-6 for h in row], -1)
        for b, row in enumerate(steps)
    ]
    assert_allclose(np.asarray(blocks_of(f, jc.asarray(ROWS), **options)), true, atol=1e-7)
    if not options:
        assert_allclose(np.asarray(jc.jit(lambda x: blocks_of(f, x))(jc.asarray(ROWS))), true, atol=1e-7)


@pytest.mark.parametrize("case", APART)
def test_rows_that_are_apart_share_their_passes(case):
    x = jc.asarray(ROWS)
    passes = APART[case](x).size // 5
    assert f"batch_jacobian: {passes} passes" in jc.explain(blocks_of(APART[case], x, chunk_size=100))


def in_python(w, ones):
    return jc.sum(jc.stack([w * x for x in ones]))


def closed_over(w, ones):
    return jc.sum(jc.scan(lambda c, x: (c, w * x), 0.0, ones)[1])


def handed_on(w, ones):
    return jc.sum(jc.scan(lambda c, x: (c, c * x), w, ones)[1])


@pytest.mark.parametrize("dtype", [jc.bfloat16, jc.float16])
@pytest.mark.parametrize(("total", "count"), [(in_python, 512), (closed_over, 4096), (handed_on, 4096)])
def test_a_gradient_in_half_precision_does_not_stall(total, count, dtype):
    got = jc.grad(total)(jc.asarray(1.0, dtype), jc.ones(count, dtype))
    assert (got.dtype, got.item()) == (dtype, count)


def test_nor_does_one_in_single_precision():
    count = 2**24 + 2**22
    assert jc.grad(closed_over)(jc.asarray(1.0, jc.float32), jc.ones(count, jc.float32)).item() == count
