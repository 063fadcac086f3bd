import copy
import pickle

import numpy as np
import pytest

import jacana as jc

UPDATES = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "update": lambda old, new: new,
}


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("name", UPDATES)
def test_scatters_apply_every_duplicate(name, compiled):
    rng = np.random.default_rng(0)
    wanted, indices = rng.normal(size=(7, 3)), rng.integers(-6, 6, size=(5, 9))
    updates = rng.uniform(0.5, 2, size=(5, 9, 3))
    v = jc.Variable(wanted)
    method = getattr(v, "scatter_" + name)
    scatter = jc.jit(method) if compiled else method
    assert scatter(jc.asarray(indices), jc.asarray(updates)) is v
    for index, update in zip(indices.ravel(), updates.reshape(-1, 3), strict=True):
        wanted[index] = UPDATES[name](wanted[index], update)
    with pytest.raises(IndexError, match="scatter_" + name):
        scatter(jc.asarray([0, 7]), jc.ones((2, 3)))
    np.testing.assert_allclose(v.value(), wanted, rtol=1e-14)


def test_an_autocast_variable_is_read_narrow_and_stored_wide():
    fine = 1 + 2.0**-20
    v = jc.Variable(np.float32([fine]), autocast=True)
    step = jc.jit(lambda: v.assign_add(v * 2) * 1)
    with jc.autocast(jc.float16):
        assert (v.dtype, v.true_dtype, step().dtype) == (jc.float16, jc.float32, jc.float16)
        with jc.Tape() as tape:
            y = v * v
        assert tape.gradient(y, v).dtype == jc.float32
    assert v.value().item() == 2 + fine
    assert step().dtype == jc.float32
    with pytest.raises(TypeError):
        jc.autocast(jc.int8)
    with pytest.raises(TypeError):
        jc.Variable([1], autocast=True)


@pytest.mark.parametrize("nested", [False, True])
def test_jit_follows_the_presence_and_shape_of_grad_and_jac(nested):
    v, traces = jc.Variable([1.0, 2.0]), []

    def accumulate():
        traces.append(None)
        rows = 1.0 if v.jac is None else jc.sum(v.jac, axis=0)
        v.grad = rows if v.grad is None else v.grad + rows
        v.jac = None

    inner = jc.jit(accumulate)
    step = jc.jit(lambda: (inner(), inner())) if nested else lambda: (inner(), inner())
    for _ in range(3):
        v.grad = None
        step()
        assert v.grad.tolist() == [2, 2]
        for rows in (2, 3):
            v.jac = jc.ones((rows, 2))
            step()
        assert (v.grad.tolist(), v.jac) == ([9, 9], None)
    assert len(traces) == 4


def test_grad_and_jac_must_fit():
    v = jc.Variable([1.0, 2.0])
    for name, value in [("grad", jc.ones(3)), ("grad", jc.ones(2) * 1j), ("jac", jc.ones(2))]:
        with pytest.raises(jc.Error, match=name):
            setattr(v, name, value)
    assert (v.grad, v.jac) == (None, None)


def test_a_variable_that_is_local_to_a_jit_starts_afresh_in_each_call():
    def descend(target):
        w = jc.Variable(0.0)
        optimizer = jc.optim.SGD([w], lr=0.5, momentum=0.5)
        for _ in range(2):
            w.grad = w - target
            optimizer.step()
        return w.value()

    compiled = jc.jit(descend)
    nested = jc.jit(lambda target: compiled(target) + compiled(target))
    assert [compiled(target).item() for target in (4.0, 4.0, 8.0)] == [4, 4, 8]
    assert [nested(4.0).item() for _ in range(2)] == [8, 8]


def test_a_variable_that_a_jit_makes_and_keeps_stays_live():
    kept = []

    @jc.jit
    def count():
        if not kept:
            kept.append(jc.Variable(0))
        return kept[0].assign_add(1).value()

    assert [count().item() for _ in range(3)] == [1, 2, 3]


@pytest.mark.parametrize("dtype", [jc.float16, jc.float32, jc.complex64])
def test_lists_of_numbers_take_the_dtype_of_the_variable(dtype):
    v = jc.Variable([0, 0], dtype=dtype)
    v.assign([0.5, 1]).assign_add([1.0, 2.0]).scatter_sub([0, 0], [0.25, 0.25])
    v.grad, v.jac = [0.5, 2], [[1.5, 0]]
    assert (v.value().tolist(), v.grad.tolist(), v.jac.tolist()) == ([1, 3], [0.5, 2], [[1.5, 0]])
    assert v.grad.dtype == v.jac.dtype == dtype


def test_lists_of_numbers_lose_nothing_to_the_variable():
    small, real = jc.Variable([1, 2], dtype=jc.int8), jc.Variable([1.0, 2.0], dtype=jc.float32)
    for v, value in [(small, [1.5, 2]), (small, [300, 2]), (real, [1j, 2]), (real, [jc.ones(()), 2.0])]:
        with pytest.raises(jc.Error, match="assign"):
            v.assign(value)
        assert v.value().tolist() == [1, 2]
    assert small.assign([3, 4]).value().tolist() == [3, 4]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda nest: pickle.loads(pickle.dumps(nest))])
def test_a_copy_of_a_variable_is_whole_and_apart(duplicate):
    fine = 1 + 2.0**-20
    v = jc.Variable(np.float32([fine]), trainable=False, autocast=True)
    v.grad = [fine]
    with jc.autocast(jc.float16):
        w, again = duplicate([v, v])
    v.assign(0)
    assert w is again
    assert (w.value().tolist(), w.grad.tolist(), w.jac) == ([fine], [fine], None)
    assert (w.true_dtype, w.trainable, w.autocast) == (jc.float32, False, True)


@pytest.mark.parametrize("transform", [jc.grad, jc.jacobian, lambda f: jc.jit(jc.grad(f))])
def test_a_derivative_by_an_autocast_argument_has_its_true_dtype(transform):
    v = jc.Variable(np.float32([1, 2]), autocast=True)

    def loss(parameters):
        assert parameters["w"].dtype == jc.float16
        return jc.sum(parameters["w"] * parameters["w"])

    with jc.autocast(jc.float16):
        gradient = transform(loss)({"absent": None, "gain": 2.0, "w": v})["w"]
    assert (gradient.dtype, gradient.tolist()) == (jc.float32, [2, 4])
