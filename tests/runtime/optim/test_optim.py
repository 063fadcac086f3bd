import itertools

import numpy as np
import pytest

import jacana as jc

GRADIENTS = np.random.default_rng(0).normal(size=(12, 5))
START = np.linspace(-1, 1, 5)


def sgd_reference(lr, momentum=0.0, weight_decay=0.0, nesterov=False):
    x, velocity = START, 0
    for g in GRADIENTS:
        slope = g + weight_decay * x
        velocity = momentum * velocity + slope
        x = x - lr * (slope + momentum * velocity if nesterov else velocity)
    return x


def adam_reference(lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.0, decoupled=False):
    x, m, v = START, 0, 0
    for t, g in enumerate(GRADIENTS, start=1):
        slope = g if decoupled else g + weight_decay * x
        x = x * (1 - lr * weight_decay) if decoupled else x
        m, v = betas[0] * m + (1 - betas[0]) * slope, betas[1] * v + (1 - betas[1]) * slope**2
        x = x - lr * m / (1 - betas[0] ** t) / (np.sqrt(v / (1 - betas[1] ** t)) + eps)
    return x


def adamw_reference(lr, weight_decay=0.01):
    return adam_reference(lr, weight_decay=weight_decay, decoupled=True)


def snapshot(*objects):
    return [
        o.value().tolist()
        if isinstance(o, jc.Variable)
        else {k: t.tolist() for k, t in o.state_dict().items()}
        for o in objects
    ]


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("kind", "reference", "options"),
    [
        (jc.optim.SGD, sgd_reference, {}),
        (jc.optim.SGD, sgd_reference, {"momentum": 0.8, "weight_decay": 0.1, "nesterov": True}),
        (jc.optim.Adam, adam_reference, {}),
        (jc.optim.Adam, adam_reference, {"betas": (0.0, 0.5), "eps": 0.1, "weight_decay": 0.2}),
        (jc.optim.AdamW, adamw_reference, {}),
    ],
)
def test_the_formulas(kind, reference, options, compiled):
    v, idle = jc.Variable(START), jc.Variable(START)
    optimizer = kind(itertools.chain([v, idle], [v]), lr=0.05, **options)
    step = jc.jit(optimizer.step) if compiled else optimizer.step
    for gradient in GRADIENTS:
        v.grad = gradient
        assert step()
    np.testing.assert_allclose(v.value(), reference(0.05, **options), rtol=1e-13)
    assert idle.value().tolist() == START.tolist()


def test_a_complex_variable_is_two_real_ones():
    v = jc.Variable(START * (1 - 1j))
    optimizer = jc.optim.Adam([v], lr=0.05)
    for gradient in GRADIENTS:
        v.grad = gradient * (1 - 1j)
        optimizer.step()
    np.testing.assert_allclose(v.value(), adam_reference(0.05) * (1 - 1j), rtol=1e-13)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_gradient_that_is_not_finite_changes_nothing(bad):
    a, b = jc.Variable(START), jc.Variable(np.float16([1, 2]))
    optimizer = jc.optim.AdamW([a, b], lr=0.1)
    a.grad, b.grad = START, np.float16([1, 1])
    optimizer.step()
    before = snapshot(a, b, optimizer)
    b.grad = np.float16([1, bad])
    assert not optimizer.step()
    assert snapshot(a, b, optimizer) == before


def test_an_update_is_one_pass_after_the_check():
    v = jc.Variable(jc.ones(1000))
    optimizer = jc.optim.Adam([v])
    v.grad = jc.ones(1000)
    jc.reset_stats()
    optimizer.step()
    assert jc.stats()["peak_bytes"] < 3.2 * 8000  # The value and both moments, and no intermediate.


def test_the_loss_scale_halves_and_doubles():
    v = jc.Variable(np.float32([1]))
    optimizer, scale = jc.optim.SGD([v], lr=1), jc.optim.LossScale(initial=8, growth_interval=2)
    seen = []
    for gradient, row in [(8, 8), (8, 8), (np.inf, 8), (8, np.nan), (4, 8), (4, 8)]:
        v.grad, v.jac = np.float32([gradient]), np.float32([[row]])
        scale.unscale([v, v])
        seen.append((bool(scale.step(optimizer)), scale.value.item(), v.value().item()))
    assert seen == [
        (True, 8, 0),
        (True, 16, -1),
        (False, 8, -1),
        (False, 4, -1),
        (True, 4, -2),
        (True, 8, -3),
    ]
    assert v.jac.tolist() == [[2]]
    assert scale.scale(jc.asarray(60000, dtype=jc.float16)).item() == 480000


def test_bad_settings_are_refused():
    v = jc.Variable(START)
    optimizer = jc.optim.SGD([v], lr=0.5)
    for call in [
        lambda: jc.optim.SGD([]),
        lambda: jc.optim.SGD([jc.ones(2)]),
        lambda: jc.optim.SGD([jc.Variable(1)]),
        lambda: jc.optim.SGD([v], lr=-1),
        lambda: jc.optim.Adam([v], betas=(0.9, 1)),
        lambda: jc.optim.LossScale(initial=0),
        lambda: setattr(optimizer, "lr", float("nan")),
        lambda: optimizer.load_state_dict({"lr": 0.25, "0.momentum": START}),
        lambda: optimizer.load_state_dict({}),
    ]:
        with pytest.raises(jc.Error):
            call()
    assert optimizer.lr.item() == 0.5


@pytest.mark.parametrize("kind", [jc.optim.Adam, jc.optim.AdamW])
@pytest.mark.parametrize(
    ("dtype", "scales", "eps"),
    [
        ("float32", [1, 1e21, 1e30, 3e38], 1e-8),
        ("float32", [1, 1e-20, 1e-25, 1e-32], 0.0),
        ("float64", [1, 1e160, 1e300, 1.7e308], 1e-8),
        ("float64", [1, 1e-160, 1e-200, 1e-290], 1e-320),
    ],
)
def test_adam_follows_its_formula_where_the_square_of_a_gradient_is_out_of_range(dtype, scales, eps, kind):
    gradients = np.array([scales, np.negative(scales), *np.ones((80, 4)), scales], dtype)
    v = jc.Variable(np.zeros(4, dtype))
    options = {"lr": 0.1, "betas": (0.25, 0.5), "eps": eps, "weight_decay": 0}
    optimizer = kind([v], **options)
    x, mean, square = np.zeros((3, 4), np.longdouble)
    for t, g in enumerate(gradients.astype(np.longdouble), start=1):
        if t == 2:
            state, optimizer = optimizer.state_dict(), kind([v], **options)
            optimizer.load_state_dict(state)
        v.grad = g.astype(dtype)
        assert optimizer.step()
        mean, square = 0.25 * mean + 0.75 * g, (square + g * g) / 2
        x -= 0.1 * mean / (1 - 0.25**t) / (np.sqrt(square / (1 - 0.5**t)) + eps)
        np.testing.assert_allclose(v.value(), x.astype(dtype), rtol=200 * np.finfo(dtype).eps)
    np.testing.assert_allclose(optimizer.state_dict()["0.exp_avg_sq"][0], float(square[0]), rtol=1e-6)


@pytest.mark.parametrize("rate", [np.nan, -0.1, np.inf])
def test_a_bad_rate_never_steps(rate):
    v = jc.Variable(START)
    v.grad = START
    optimizer = jc.optim.SGD([v], lr=0.5)

    @jc.jit
    def step(lr):
        optimizer.lr = lr
        optimizer.step()

    for given in (rate, jc.asarray(rate, jc.float32)):
        with pytest.raises(jc.ValueError, match="rate"):
            step(given)
    assert optimizer.lr.item() == 0.5
    optimizer.load_state_dict({"lr": rate})
    with pytest.raises(jc.ValueError, match="lr"):
        optimizer.step()
    assert not jc.jit(optimizer.step)()
    assert v.tolist() == START.tolist()
    step(0.25)
    assert v.tolist() == (START - 0.25 * START).tolist()
