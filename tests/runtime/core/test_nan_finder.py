import math

import pytest

import jacana as jc

X = jc.asarray([4.0, -1.0])


@pytest.fixture(autouse=True)
def finder(monkeypatch):
    monkeypatch.setattr(jc.config, "check_nans", True)


def chain(x):
    return jc.sum(jc.exp(jc.log(x * 2)))


@pytest.mark.parametrize(
    "run",
    [
        chain,
        jc.jit(chain),
        jc.vmap(chain),
        jc.grad(chain),
        jc.jit(jc.hessian(chain)),
        jc.checkpoint(chain),
        lambda xs: jc.scan(lambda total, x: (total + chain(x), None), 0.0, xs)[0],
        lambda x: jc.cond(x[0] > 0, chain, jc.sum, x),
        lambda x: jc.while_loop(lambda v: v > -5, lambda v: v - 3 + 0 * chain(v), x[0]),
    ],
)
def test_the_first_operation_is_named_under_every_transform(run):
    with pytest.raises(ValueError, match=r"^log: it made the first NaN"):
        jc.eval(run(X))


@pytest.mark.parametrize("vectorize", [True, False])
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_nan_in_a_derivative_is_traced_to_its_rule(mode, vectorize):
    def f(x):
        return jc.sqrt(x) - jc.sqrt(2 * x)  # At 0 the slope is inf - inf.

    with pytest.raises(ValueError, match="its derivative made the first NaN"):
        jc.eval(jc.jit(jc.jacobian(f, mode=mode, vectorize=vectorize))(jc.zeros(2)))


def test_a_nan_that_the_library_discards_or_was_given_is_no_error():
    impossible = jc.asarray([-math.inf, -math.inf])
    assert jc.grad(jc.special.logsumexp)(impossible).tolist() == [0, 0]
    assert jc.vmap(lambda x: jc.cond(x > 0, jc.sqrt, jc.abs, x))(X).tolist() == [2, 1]
    assert math.isnan(jc.sum(jc.asarray([math.nan]) + 1).item())


def test_a_step_that_makes_a_nan_changes_no_variable():
    v = jc.Variable(X)
    with pytest.raises(ValueError, match=r"^sqrt"):
        jc.jit(lambda: v.assign(jc.sqrt(v.assign_add(0.5))))()
    assert v.value().tolist() == [4, -1]
