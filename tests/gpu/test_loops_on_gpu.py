"""A loop is one launch on a GPU too: in one block, or with a thread for each member of a batch."""

import numpy as np
import pytest
from loop_bodies import BODIES, rolled, start, unrolled

import jacana as jc

ON_HOST = {"product", "large solve"}


def launched(f, x):
    f, x = jc.jit(f), jc.asarray(x, device="cuda")
    jc.eval(f(x))
    jc.reset_stats()
    jc.eval(result := f(x))
    launches = jc.stats()["kernel_launches"]
    return np.asarray(result.to_device("cpu")), launches


@pytest.mark.parametrize("body", BODIES)
def test_a_loop(body):
    shape, step = BODIES[body]
    result, launches = launched(rolled(step, 8), start(*shape))
    np.testing.assert_allclose(result, unrolled(step, 8, start(*shape)), rtol=1e-11)
    assert launches <= 3 or body in ON_HOST


@pytest.mark.parametrize("body", ["lookup", "branch", "while", "update"])
def test_a_batch_of_loops(body):
    shape, step = BODIES[body]
    members = start(300, *shape)
    result, launches = launched(jc.vmap(rolled(step, 8)), members)
    np.testing.assert_allclose(result, [unrolled(step, 8, member) for member in members], rtol=1e-11)
    assert launches <= 3


def test_independent_steps_take_a_block_each():
    rows = start(20, 100)
    result, launches = launched(lambda x: jc.scan(lambda _, row: (None, row / jc.sum(row)), None, x)[1], rows)
    np.testing.assert_allclose(result, rows / rows.sum(axis=1, keepdims=True), rtol=1e-13)
    assert launches == 1
