"""A change to a few rows of a large Variable costs those rows, and nobody can tell it from a dense one."""

import threading

import numpy as np
import pytest

import jacana as jc

ROWS, WIDTH = 20_000, 8
START = np.random.default_rng(0).normal(size=(ROWS, WIDTH)).astype(np.float32)
START[1] = -0.0
START[2, :3] = np.inf, np.nan, 1e-45
PICKS = np.array([[7, -1, 7, 300], [ROWS - 1, 7, 12_345, 0]])
WEIGHTS = np.random.default_rng(1).normal(size=(*PICKS.shape, WIDTH)).astype(np.float32)
PLAIN_OR_COMPILED = pytest.mark.parametrize("compile_", [lambda f: f, jc.jit], ids=["eager", "jit"])


def gradient(table, lookup=lambda table, picks: jc.take(table, picks, axis=0), picks=PICKS):
    with jc.Tape() as tape:
        loss = jc.sum(jc.sin(lookup(table, picks)) * WEIGHTS)
    return tape.gradient(loss, table)


def bits(x):
    return np.asarray(jc.astype(x, jc.float32)).view(np.uint32)


def bytes_for(step):
    step()
    jc.reset_stats()
    step()
    return jc.stats()["bytes_allocated"]


def sgd(table, lookup=None, dense=False):
    optimizer = jc.optim.SGD([table], lr=0.3)

    def step():
        optimizer.zero_grad()
        found = gradient(table, lookup) if lookup else gradient(table)
        table.grad = np.array(found.astype(jc.float32), np.float32) if dense else found
        del found
        optimizer.step()

    return step


def under_autocast(table, picks):
    with jc.autocast(jc.bfloat16):
        return table[picks]


@PLAIN_OR_COMPILED
@pytest.mark.parametrize(
    "lookup",
    [
        None,
        lambda table, picks: table[picks],
        lambda table, picks: jc.nn.embedding(picks % ROWS, table, padding_idx=300),
        lambda table, picks: table[picks] * table[picks[::-1] // 2 + 5],
        under_autocast,
    ],
    ids=["take", "index", "embedding", "twice", "autocast"],
)
def test_a_step_has_the_bits_of_the_dense_one(lookup, compile_):
    table, reference = (jc.Variable(START, autocast=True) for _ in range(2))
    assert bytes_for(compile_(sgd(table, lookup))) < START.nbytes / 10
    dense_step = sgd(reference, lookup, dense=True)
    dense_step(), dense_step()
    np.testing.assert_array_equal(bits(table), bits(reference))
    np.testing.assert_array_equal(np.asarray(table.grad), np.asarray(reference.grad))
    np.testing.assert_array_equal(np.asarray(jc.jit(lambda: 1 * table.grad)()), np.asarray(reference.grad))


@PLAIN_OR_COMPILED
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_clipping_and_loss_scaling_keep_the_rows(dtype, compile_):
    table, bias = jc.Variable(START.astype(dtype)), jc.Variable(np.ones(2, dtype))
    optimizer, scale = jc.optim.SGD([table, bias], lr=0.5), jc.optim.LossScale(4)

    def step():
        table.grad, bias.grad = 4 * gradient(table, lambda t, picks: t[picks]), 4 * jc.ones(2, dtype)
        scale.unscale([table, bias])
        norm = jc.optim.clip_grad_norm([table, bias], 0.1)
        scale.step(optimizer)
        return norm

    step = compile_(step)
    assert bytes_for(step) < START.nbytes / 10
    before, expected = np.array(table), np.zeros(START.shape)
    np.add.at(expected, PICKS, np.cos(before[PICKS]) * WEIGHTS)
    norm = np.sqrt(np.sum(expected**2) + 2)
    assert step().item() == pytest.approx(norm, rel=1e-6)
    np.testing.assert_allclose(np.asarray(table), before - 0.05 * expected / norm, rtol=1e-5)


@PLAIN_OR_COMPILED
@pytest.mark.parametrize("rate", [0.5, -0.5, np.inf])
@pytest.mark.parametrize("method", ["assign_sub", "assign_add"])
def test_an_update_that_changes_the_other_rows_does(method, rate, compile_):
    """inf * 0 is NaN, and -0 + 0 is 0."""
    table = jc.Variable(START)
    with np.errstate(invalid="ignore"):
        change = np.float32(rate) * np.asarray(gradient(table))
        expected = START - change if method == "assign_sub" else START + change
    compile_(lambda rate: getattr(table, method)(rate * gradient(table)))(rate)
    known = ~np.isnan(expected)
    np.testing.assert_array_equal(np.isnan(table), ~known)
    np.testing.assert_array_equal(bits(table)[known], bits(expected)[known])


@PLAIN_OR_COMPILED
def test_the_scatters_of_a_variable_work_in_place(compile_):
    table, expected = jc.Variable(START), START.copy()
    assert bytes_for(compile_(lambda: table.scatter_add(PICKS, WEIGHTS).scatter_update(5, 2.0))) < 10_000
    for _ in range(2):
        np.add.at(expected, PICKS, WEIGHTS)
    expected[5] = 2
    np.testing.assert_array_equal(np.asarray(table), expected)


@PLAIN_OR_COMPILED
@pytest.mark.parametrize(
    "hold",
    [
        lambda table: table.value(),
        lambda table: table * 1,
        np.asarray,
        np.from_dlpack,
        jc.Variable,
        lambda table: jc.jit(lambda: table.value())(),
    ],
)
def test_what_was_read_earlier_never_changes(hold, compile_):
    table = jc.Variable(START)
    step = compile_(sgd(table))
    step()
    held, expected = hold(table), np.array(table)
    step(), step()
    np.testing.assert_array_equal(np.asarray(held), expected)
    assert table[7, 0].item() != expected[7, 0]


def test_a_loss_that_is_read_after_the_step_is_that_of_the_old_rows_and_forces_no_copy():
    table = jc.Variable(START)
    optimizer, losses = jc.optim.SGD([table], lr=0.5), []

    def step():
        with jc.Tape() as tape:
            losses.append(jc.sum(table[[9, 8]] ** 2) / 2)
        table.grad = held = tape.gradient(losses[-1], table)
        optimizer.step()
        losses.append(held[9, 0])

    assert bytes_for(step) < START.nbytes / 10
    first = np.sum(START[8:10] ** 2) / 2
    assert [x.item() for x in losses] == pytest.approx([first, START[9, 0], first / 4, START[9, 0] / 2])


@PLAIN_OR_COMPILED
def test_a_step_that_fails_or_is_skipped_changes_nothing(compile_):
    table = jc.Variable(START)
    optimizer = jc.optim.SGD([table], lr=0.3)

    def step(picks):
        table.grad = gradient(table, picks=picks)
        return optimizer.step()

    step = compile_(step)
    with pytest.raises(IndexError):
        step(PICKS + 1)
    assert not step(np.where(PICKS == 0, 2, PICKS))  # That row holds an infinity.
    np.testing.assert_array_equal(bits(table), bits(START))
    assert step(PICKS)


def test_a_call_that_fails_later_takes_the_rows_back():
    table, x = jc.Variable(START), jc.Variable(1.0)
    x.jac = jc.ones(2)

    def aggregator(_matrix):
        table.scatter_add(3, 1.0).scatter_add(4, 1.0)
        raise KeyError

    with pytest.raises(KeyError):
        jc.jd.jac_to_grad([x], aggregator)
    np.testing.assert_array_equal(bits(table), bits(START))


def test_another_thread_never_sees_half_a_step():
    table, rows = jc.Variable(jc.zeros((ROWS, WIDTH))), jc.arange(0, ROWS, 5)
    step = jc.jit(lambda: table.scatter_add(rows, 1.0))
    writer = threading.Thread(target=lambda: [step() for _ in range(200)])
    writer.start()
    while writer.is_alive():
        seen = np.array(table[::5])
        assert seen.min() == seen.max()
    assert table[5, 0].item() == 200


@pytest.mark.parametrize("seed", range(12))
def test_random_work_on_scatters_matches_the_dense_work(seed):
    rng = np.random.default_rng(seed)
    shape = [(70_000,), (9_000, 8), (3_000, 4, 6)][seed % 3]
    dtype = [jc.float32, jc.float64, jc.float16, jc.int32][seed % 4]
    shape = (2 * shape[0], *shape[1:])

    def values(count):
        return jc.asarray(rng.normal(size=(count, *shape[1:])) * 9, dtype)

    updates = [(rng.integers(-9, 9, count), values(count)) for count in rng.integers(1, 40, 3)]
    start = values(shape[0])

    def change():
        a, b, c = (jc.scatter_add(jc.zeros(shape, dtype), *update) for update in updates)
        return jc.where(a > 0, a * 2, jc.abs(b)) + c * c

    table, dense = jc.Variable(start), np.asarray(change())

    @jc.jit
    def step():
        found = change()
        table.assign_sub(found)
        return found.max(), found.min(), (found.astype(jc.float64) + 1).sum()

    expected = dense.max(), dense.min(), dense.sum(dtype=float) + dense.size
    assert [x.item() for x in step()] == pytest.approx(expected, rel=1e-12)
    np.testing.assert_array_equal(np.asarray(table), np.asarray(start) - dense)
    assert bytes_for(step) < start.nbytes / 4
