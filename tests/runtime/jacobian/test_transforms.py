"""Nests, caching and threads, as the binding handles them. The C++ tests cover the mathematics."""

import gc
import os
import subprocess
import sys
import weakref
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import jacana as jc

Pair = namedtuple("Pair", "left right")


def plain(nest):
    if isinstance(nest, dict):
        return {key: plain(item) for key, item in nest.items()}
    if isinstance(nest, list | tuple):
        return getattr(nest, "_make", type(nest))([plain(item) for item in nest])
    return nest.tolist() if isinstance(nest, jc.Tensor) else nest


def test_a_gradient_has_the_nest_of_its_argument():
    def f(p, scale):
        return scale * jc.sum(p["w"][0] * p["pair"].left) * p["pair"].right, {"note": "kept"}

    p = {"w": [np.array([1.0, 2.0]), None], "pair": Pair(jc.asarray([3.0, 4.0]), 0.5)}
    (value, aux), gradient = jc.value_and_grad(f, has_aux=True)(p, scale=2)
    assert (value.item(), aux) == (11, {"note": "kept"})
    assert plain(gradient) == {"w": [[3, 4], None], "pair": ([1, 2], 22)}
    assert type(gradient["pair"]) is Pair


def test_jacobian_blocks_nest_results_outside_arguments():
    def f(a, b):
        return {"product": a * b, "square": a * a}

    assert plain(jc.jacobian(f, argnums=(1, 0))(2.0, 5.0)) == {"product": (2, 5), "square": (0, 4)}
    assert plain(jc.hessian(lambda p: p[0] * p[0] * p[1])([2.0, 5.0])) == [[10, 4], [4, 0]]


def test_jvp_vjp_and_linearize():
    def f(p):
        return [p["a"] * p["b"]]

    p = {"a": 2.0, "b": 5.0}
    assert plain(jc.jvp(f, (p,), ({"b": 1.0, "a": 10.0},))) == ([10], [52])
    assert plain(jc.vjp(f, p)[1]([3.0])) == ({"a": 15, "b": 6},)
    assert plain(jc.linearize(f, p)[1]({"a": 1.0, "b": 0.0})) == [5]
    with pytest.raises(jc.ValueError, match="lacks the key 'b'"):
        jc.jvp(f, (p,), ({"a": 1.0, "c": 1.0},))


def test_vmap_and_scan_over_nests():
    m = np.arange(6.0).reshape(2, 3)
    mapped = jc.vmap(lambda p: (p["m"] * p["k"], p["m"]), in_axes=({"m": 1, "k": None},), out_axes=(1, 0))
    assert plain(mapped({"m": m, "k": 2})) == ((2 * m).tolist(), m.T.tolist())
    result = jc.scan(lambda c, x: ({"total": c["total"] + x[0]}, [c["total"]]), {"total": 0.0}, (m[1],))
    assert plain(result) == ({"total": 12}, [[0, 3, 7]])


def test_jit_traces_once_for_each_signature():
    traces = []

    @jc.jit
    def f(x, k=1.0, mode="scale"):
        traces.append(mode)
        return x * k if mode == "scale" else x + k

    x = jc.ones(2, jc.float32)
    assert [f(x, 2.0).tolist(), f(x, 3.0).tolist(), f(x + 1, 3.0).tolist()] == [[2, 2], [3, 3], [6, 6]]
    assert (f(x, 2.0).dtype, len(traces), f.__name__) == (jc.float32, 1, "f")
    for _ in range(2):
        assert [f(x, 2)[0], f(x, 3)[0], f(x, 2.0, mode="shift")[0], f(jc.ones(3), 2.0)[0]] == [2, 3, 3, 2]
    assert len(traces) == 5


def test_jit_refuses_what_it_cannot_key_on():
    with pytest.raises(jc.TypeError, match="static_argnums"):
        jc.jit(lambda options: 1.0)(object())
    with pytest.raises(jc.TypeError, match="not hashable"):
        jc.jit(lambda options: 1.0, static_argnums=0)({1, 2})
    with pytest.raises(jc.Error, match="cond"):
        jc.jit(lambda x: x if x > 0 else -x)(1.0)


def test_transforms_pass_fresh_handles():
    def f(x):
        x[0] = 0.0
        return jc.sum(x)

    x = jc.ones(2)
    assert (jc.jit(f)(x).item(), jc.grad(f)(x).tolist(), x.tolist()) == (1, [0, 1], [1, 1])


@pytest.mark.parametrize("transform", [jc.jit, jc.grad, jc.jacobian, jc.vmap])
def test_a_users_exception_passes_through(transform):
    with pytest.raises(ZeroDivisionError):
        transform(lambda x: 1 / 0)(jc.ones(2))
    assert jc.grad(jc.square)(3.0).item() == 6


def test_a_variable_stays_live_under_jit():
    v = jc.Variable([1.0, 2.0])
    step = jc.jit(lambda w: w.assign(2 * w))
    assert step(v) is v
    assert step(v).assign_add(1.0).value().tolist() == [5, 9]
    with pytest.raises(jc.TypeError, match="assign_add"):
        v += 1


def test_a_tape_over_nests():
    v, x, idle = jc.Variable(3.0), jc.asarray([1.0, 2.0]), jc.ones(1)
    with jc.Tape(persistent=True) as tape:
        tape.watch({"x": x, "idle": idle})
        y = v * x
    assert plain(tape.jacobian(y, {"v": v, "rest": (x, idle)})) == {
        "v": [1, 2],
        "rest": ([[3, 0], [0, 3]], None),
    }
    assert tape.gradient([y, y], v, output_gradients=[None, np.array([10.0, 0.0])]).item() == 13


def test_an_object_that_compiles_its_own_method_is_freed():
    class Model:
        def __init__(self):
            self.step = jc.jit(self.double)

        def double(self, x):
            return 2 * x

    model = Model()
    assert model.step(1.5).item() == 3
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


def test_threads_share_compiled_functions_and_callbacks():
    triple = jc.custom_vjp(lambda x: (3 * x, ()), lambda _, dy: (3 * np.asarray(dy),), batchable=False)
    offset = jc.sum(jc.ones(1000))
    functions = [
        jc.jit(jc.grad(lambda x: jc.sum(triple(x) * offset))),
        jc.grad(lambda x: jc.sum(triple(x) * offset)),
    ]

    def work(k):
        return functions[k % 2](jc.ones(1 + k % 5)).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(400))) == [[3000] * (1 + k % 5) for k in range(400)]


@pytest.mark.parametrize(
    "work", ["jc.eval(x * 2)", "jc.grad(lambda x: jc.sum(x) + sum(1 for _ in range(9999)))(x)"]
)
def test_a_busy_daemon_thread_does_not_spoil_the_exit(work):
    code = f"""
import threading, jacana as jc
x, started = jc.arange(1e4), threading.Event()
def spin():
    while True:
        {work}
        started.set()
threading.Thread(target=spin, daemon=True).start()
started.wait()
"""
    environment = dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path))
    assert subprocess.run([sys.executable, "-c", code], env=environment, timeout=60).returncode == 0


def test_least_squares_on_loaded_columns(tmp_path):
    (tmp_path / "line.csv").write_text("x;y\n0;1,0\n1;3\n2;2\n3;5\n4;4\n")
    fit = jc.least_squares(
        lambda p, d: p[0] + p[1] * d["x"] - d["y"], [0, 0], args=(jc.load_csv(tmp_path / "line.csv"),)
    )
    assert fit.converged
    np.testing.assert_allclose(
        [*fit.x, fit.cost, *fit.stderr], [1.4, 0.8, 1.8, 0.72**0.5, 0.12**0.5], rtol=1e-14
    )
