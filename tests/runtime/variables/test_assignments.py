"""An assignment takes effect where it appears to, or raises, and threads lose none."""

import contextlib
import importlib.util
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import jacana as jc


@pytest.mark.parametrize(
    "statement",
    [
        "x[0][1] = 5",
        "x[0][1] += 5",
        "x[:1][:] = 5",
        "x.T[0] = 5",
        "jc.reshape(x, -1)[0] = 5",
        "v[0] = 5",
        "v[0] += 5",
        "v[0][1] = 5",
        "v.value()[0] = 5",
        "v.grad[0] = 5",
        "v.grad[0] *= 5",
        "v.jac[...] = 5",
    ],
)
def test_an_assignment_to_a_copy_raises(statement):
    v = jc.Variable(jc.ones((2, 2)))
    v.grad, v.jac = jc.ones((2, 2)), jc.ones((1, 2, 2))
    with pytest.raises(jc.TypeError, match=r"would be lost|scatter_update"):
        exec(statement, {"jc": jc, "v": v, "x": jc.ones((2, 2))})


def test_an_assignment_to_a_tensor_that_is_held_takes_effect():
    x, nest, v = jc.zeros(2), {"a": [jc.zeros(2)]}, jc.Variable(jc.zeros(2))
    x[0] += 1
    nest["a"][0][1] = 2
    v.grad = x
    v.grad += nest["a"][0]
    assert v.grad.tolist() == [1, 2]


TRACED = {
    "cond": lambda f: jc.cond(jc.asarray(False), f, lambda v: v, 1.0),
    "scan": lambda f: jc.scan(lambda c, _: (f(c), None), 1.0, length=0)[0],
    "while_loop": lambda f: jc.while_loop(lambda c: c < 0, f, 1.0),
    "vmap": lambda f: jc.vmap(f)(jc.ones(1))[0],
    "jit": lambda f: jc.jit(f)(1.0),
    "checkpoint": lambda f: jc.checkpoint(f)(1.0),
}


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("name", TRACED)
def test_a_traced_function_assigns_only_to_its_own_tensors(name, compiled):
    def run():
        outer = jc.zeros(2)

        def to_outer(v):
            outer[0] = 7.0
            return v

        def to_copy(v):
            own = jc.asarray(outer)
            own[0] = v
            return own[0]

        with pytest.raises(jc.ValueError, match="made outside"):
            TRACED[name](to_outer)
        outer[1] = TRACED[name](to_copy)
        return outer

    assert (jc.jit(run) if compiled else run)().tolist() == [0, 1]


def in_threads(*jobs, times):
    start = threading.Barrier(len(jobs))

    def repeat(job):
        start.wait()
        for _ in range(times):
            job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(repeat, jobs))


def test_threads_lose_no_change():
    v, other = jc.Variable(jc.zeros(50_000)), jc.Variable(0.0)
    optimizer = jc.optim.SGD([v], lr=1.0)
    v.grad = -jc.ones(50_000)
    in_threads(
        lambda: v.assign_add(1.0),
        lambda: v.scatter_sub([0], -1.0),
        jc.jit(lambda: (v.assign(v + 1), other.assign_add(1))),
        jc.jit(lambda: (other.assign_add(1), v.assign_sub(-1))),
        optimizer.step,
        times=100,
    )
    assert (v[0].item(), v[1].item(), other.item()) == (500, 400, 200)


def test_threads_lose_no_gradient():
    v = jc.Variable(jc.ones(50_000))

    def add_jacobian():
        with jc.Tape() as tape:
            loss = jc.sum(v)
        jc.jd.backward(tape, [loss], [v])

    @jc.jit
    def add_gradient():
        v.grad = jc.ones(v.shape) + (0 if v.grad is None else v.grad)

    in_threads(add_jacobian, add_jacobian, add_gradient, add_gradient, add_gradient, times=30)
    assert (v.jac[0, 0].item(), v.grad[0].item()) == (60, 90)


def test_threads_lose_no_jacobian_to_an_aggregation():
    v = jc.Variable(jc.ones(50_000))

    def add_jacobian():
        with jc.Tape() as tape:
            loss = jc.sum(v)
        jc.jd.backward(tape, [loss], [v])

    def aggregate():
        with contextlib.suppress(jc.ValueError):
            jc.jd.jac_to_grad([v], jc.jd.Sum())

    in_threads(add_jacobian, add_jacobian, aggregate, aggregate, times=200)
    aggregate()
    assert v.grad[0].item() == 400


def test_threads_that_would_wait_for_each_other_do_not_hang():
    a, b, meeting = jc.Variable(1.0), jc.Variable(1.0), threading.Barrier(2)

    def aggregate(first, second):
        def weigh(matrix):
            first.assign_add(1.0)
            meeting.wait()
            second.assign_add(1.0)
            return jc.ones(1)

        return jc.jd.WeightedAggregator(weigh)(jc.ones((1, 1)))

    with ThreadPoolExecutor(2) as pool:
        errors = [job.exception() for job in [pool.submit(aggregate, a, b), pool.submit(aggregate, b, a)]]
    assert sorted("different orders" in str(error) for error in errors) == [False, True]
    assert (a.item(), b.item()) == (2, 2)


def run_script(script):
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path}\n{script}"], check=True, timeout=60
    )


def test_a_forked_child_waits_for_no_thread_of_its_parent():
    run_script("""import os, threading, jacana as jc
v, taken, forked = jc.Variable(0.0), threading.Event(), threading.Event()
def weigh(matrix):
    v.assign_add(1.0); taken.set(); forked.wait()
    return jc.ones(1)
threading.Thread(target=jc.jd.WeightedAggregator(weigh), args=[jc.ones((1, 1))]).start()
taken.wait()
if os.fork() == 0:
    os._exit(int(v.assign_add(1.0).item()))
forked.set()
assert os.waitstatus_to_exitcode(os.wait()[1]) == 2""")


def test_a_process_that_has_made_a_sub_interpreter():
    module = next(filter(importlib.util.find_spec, ("_interpreters", "_xxsubinterpreters")))
    run_script(f"""import {module} as interpreters, jacana as jc, numpy as np
interpreters.destroy(interpreters.create())
rule = jc.custom_vjp(lambda x: (x * x, x), lambda x, dy: (2 * np.asarray(x) * dy,), batchable=False)
f = jc.jit(jc.grad(lambda x: jc.sum(rule(x))))
for _ in range(3):
    assert f(jc.from_dlpack(np.ones(2)) + 0).tolist() == [2, 2]
    assert jc.Variable(jc.from_dlpack(np.ones(2)) + 1).assign_add(1).tolist() == [3, 3]""")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name, ufunc", [("mul", np.multiply), ("div", np.divide), ("add", np.add)])
def test_duplicates_apply_one_at_a_time(name, ufunc, dtype):
    rng, huge = np.random.default_rng(1), np.finfo(dtype).max ** 0.7
    wanted, indices = rng.normal(size=6).astype(dtype), [*rng.integers(-4, 0, size=12), 0, 0, 1, 1]
    updates = rng.uniform(0.5, 2, size=16).astype(dtype)
    if name == "add":
        wanted[0], updates[-4:-2] = -np.finfo(dtype).max, 0.75 * np.finfo(dtype).max
    else:
        wanted[:2], updates[-4:] = (1 / huge, 0), huge if name == "mul" else 1 / huge
    v = getattr(jc.Variable(wanted), f"scatter_{name}")(indices, updates)
    ufunc.at(wanted, indices, updates)
    assert np.isfinite(wanted).all()
    np.testing.assert_array_equal(v, wanted)


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("change", ["row[0] = 0", "row -= 1", "row -= jc.mean(row); row[0] = row[1]"])
def test_a_loop_that_changes_rows_in_vain_raises(change, count):
    scope = {"jc": jc, "x": jc.ones((count, 2))}
    loops = ["for row in x", "for i, row in enumerate(x)", "for row, _ in zip(x, x)"]
    for loop in loops[: 3 if count > 1 else 1]:
        with pytest.raises(jc.TypeError, match="never used"):
            exec(f"{loop}:\n {change}", scope)


@pytest.mark.parametrize("count", [1, 3])
def test_changed_rows_may_be_used_or_kept(count):
    x, kept, total = jc.ones((count, 2)), [], 0
    for row in x:
        row[0] = 0
        kept.append(row)
    for row in x:
        row *= 2
        total += row
    first, second = jc.ones((2, 2))
    first[0] = 3
    assert jc.stack(kept).tolist() == [[0, 1]] * count
    assert (total.tolist(), first.tolist(), second.tolist()) == ([2 * count] * 2, [3, 1], [1, 1])


@pytest.mark.parametrize("symbol", ["+", "-", "*", "/", "//", "%", "**", "@", "&", "|", "^", "<<", ">>"])
def test_no_operator_rebinds_a_variable(symbol):
    with pytest.raises(jc.TypeError, match="assign"):
        exec(f"v {symbol}= v", {"v": jc.Variable([[2]])})


LOST_UPDATES = [
    "for p in items: p -= 1",
    "for _ in range(2):\n for p, g in zip(items, items):\n  p -= 0.5 * jc.sin(g) * p",
    "def step():\n for p in items:\n  if True: p *= 2\n for p in items: print(p)\nstep()",
    "def add(total):\n for i in range(2):\n  total += jc.ones(2) * i\n  total /= 2\nadd(items[0])",
    "def add(a, x): a += x\ndef f(x):\n a = np.zeros(2); add(a, x); return a @ x\njc.grad(f)(items[0])",
]
KEPT_UPDATES = [
    "for p in items:\n p -= 1\n found = p",
    "for p in items: p -= 1\nfound = p",
    "def show(): return p\nfor p in items:\n p -= 1\n found = show()",
    "def f(p):\n for _ in range(2): p -= 0.5\n return p\nfound = f(items[0])",
    "def f(p, q):\n p -= 2\n q += p\n return q\nfound = f(*items)",
    "def f(p):\n p -= 1\n return (lambda: p)()\nfound = f(items[0])",
    "def f(p):\n p -= 1\n p[0] += 0\n yield p\nfound = next(f(items[0]))",
    "found = items[0]\nfound -= 1",
]


@pytest.mark.parametrize("source", LOST_UPDATES)
def test_an_update_that_reaches_nothing_raises(source):
    with pytest.raises(jc.TypeError, match="not used again"):
        exec(source, {"jc": jc, "np": np, "items": [jc.ones(2), jc.ones(2)]})


@pytest.mark.parametrize("source", KEPT_UPDATES)
def test_an_update_that_is_used_leaves_other_names_alone(source):
    scope = {"items": [jc.ones(2), jc.ones(2)]}
    exec(source, scope)
    assert [x.tolist() for x in (scope["found"], *scope["items"])] == [[0, 0], [1, 1], [1, 1]]


@pytest.mark.parametrize("extent", [1, 7, 5000, 5_000_000])
def test_many_duplicates_keep_their_order(extent):
    rng = np.random.default_rng(extent)
    indices = rng.choice(rng.integers(-extent, extent, size=300), size=3000)
    updates = rng.uniform(0.9, 1.1, size=3000).astype(np.float32)
    for name, ufunc in {"mul": np.multiply, "div": np.divide, "min": np.minimum, "max": np.maximum}.items():
        wanted = np.ones(extent, np.float32)
        v = getattr(jc.Variable(wanted), f"scatter_{name}")(indices, updates)
        ufunc.at(wanted, indices, updates)
        assert np.array_equal(v, wanted)
