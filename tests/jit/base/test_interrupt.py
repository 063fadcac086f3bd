"""Ctrl-C during work that would take minutes. It goes to a child, so that a failure cannot hang the tests."""

import os
import subprocess
import sys

import numpy as np
import pytest

import jacana as jc

PRELUDE = """
import os, signal, threading
import jacana as jc

signal.signal(signal.SIGINT, signal.default_int_handler)

def ctrl_c_soon():
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()

def long_scan(x, length=10**13):
    return jc.scan(lambda x, _: (jc.cos(x), None), x, None, length=length)[0]

def endless(x):
    return jc.while_loop(lambda x: jc.all(x > 0), lambda x: x + 1, x)
"""


def run(script):
    environment = dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path))
    command = [sys.executable, "-c", PRELUDE + script]
    result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.split()


@pytest.mark.parametrize(
    "work",
    [
        "jc.config.threads = 1; jc.eval(jc.sum(jc.sin(t[:, None] * t[:100_000]), axis=1))",
        "jc.eval(jc.sum(jc.sin(t[:, None] * t[:100_000]), axis=1))",
        "float(long_scan(jc.asarray(1.0)))",
        "jc.eval(long_scan(t))",
        "jc.eval(jc.scan(lambda x, _: (jc.cos(x @ x), None), jc.ones((40, 40)), None, length=10**12)[0])",
        "print(endless(jc.ones(1)))",
        # One member never ends, and either the caller or a worker has it.
        "jc.eval(jc.vmap(endless)(jc.where(t[:100_000] == t[0], 1.0, -1.0)))",
        "jc.eval(jc.vmap(endless)(jc.where(t[:100_000] == t[50_000], 1.0, -1.0)))",
        "jc.eval(jc.vmap(endless)(jc.where(t[:100_000] == t[99_999], 1.0, -1.0)))",
        "jc.eval(jc.scan(lambda x, _: (long_scan(x, 50), None), t[1], None, length=10**12)[0])",
        "jc.eval(jc.scan(lambda _, x: (None, endless(x)), None, t[1:1000])[1])",
        "jc.jit(lambda: (v.assign_add(1), endless(v.value())))()",
        "v.assign(endless(v.value()))",
        "v.grad = jc.asarray(1.0); v.grad = endless(v.grad); optimizer.step()",
        "jc.least_squares(lambda x: long_scan(x) - 2, 1.0)",
        "jc.eval(jc.jd.SDMGradWeighting(n_iter=2**40)(jc.eye(2)))",
        "jc.eval(jc.jd.MGDAWeighting(epsilon=1e-300, max_iters=2**40)([[2.0, 0, 2], [0, 2, 2], [2, 2, 4]]))",
    ],
)
def test_ctrl_c_stops_the_work_and_changes_nothing(work):
    script = f"""
t, v = jc.linspace(0, 1, 3_000_000), jc.Variable(1.0)
optimizer = jc.optim.Adam([v])
before = str(optimizer.state_dict())
ctrl_c_soon()
try:
    {work}
except KeyboardInterrupt:
    print(float(v.value()), str(optimizer.state_dict()) == before, int(jc.sum(t > 2)))
"""
    assert run(script) == ["1.0", "True", "0"]


def test_interrupted_work_can_be_done_later_and_other_threads_go_on():
    script = """
limit = 3e7 if jc.config.isa != "portable" else 3e5
def count():
    jc.eval(jc.while_loop(lambda x: x < limit, lambda x: x + 1, jc.asarray(0.0)))
    print("finished")
other = threading.Thread(target=count)
other.start()
ctrl_c_soon()
try:
    jc.eval(kept := jc.arange(3) + 1, endless(jc.ones(1)))
except KeyboardInterrupt:
    other.join()
    print(*kept.tolist())
"""
    assert run(script) == ["finished", "1", "2", "3"]


def test_a_handler_of_the_users_decides_for_itself():
    script = """
seen = []
signal.signal(signal.SIGINT, lambda *_: seen.append(1))
ctrl_c_soon()
while not seen:
    x = float(long_scan(jc.asarray(1.0), 10**7 if jc.config.isa != "portable" else 10**4))
print(round(x, 6))
"""
    assert run(script) == ["0.739085"]


@pytest.mark.skipif(jc.config.isa == "portable", reason="the interpreter would take minutes")
def test_a_scan_that_polls_takes_each_step_once_and_in_order():
    length = 3_000_017
    xs = np.random.default_rng(0).uniform(size=length)

    def scanned(xs):
        def step(total, x):
            # Heavy, so that the loop counts as long.
            for _ in range(8):
                x = jc.log(jc.exp(x))
            return total + x, total

        return jc.scan(step, jc.asarray(0.0), xs)

    jc.reset_stats()
    total, sums = scanned(jc.asarray(xs))
    jc.eval(total, sums)
    assert jc.stats()["kernel_launches"] == 1
    np.testing.assert_allclose(np.append(sums, total)[1:], np.cumsum(xs), rtol=1e-12)
    slopes = jc.grad(lambda xs: jc.sum(scanned(xs)[1]))(jc.asarray(xs))
    np.testing.assert_allclose(slopes, np.arange(length)[::-1], rtol=1e-12)
