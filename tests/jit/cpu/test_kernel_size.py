"""Kernels stay short, and run on a small stack however many values they spill."""

import re
import subprocess
import sys

import numpy as np

import jacana as jc


def longest_kernel(x):
    return max(map(int, re.findall(r"kernel [\d.]+: (\d+) instructions", jc.explain(x))))


def test_nested_short_sums_do_not_multiply_the_length_of_a_kernel():
    values = np.random.default_rng(0).normal(size=(17, 16, 16, 16, 16))
    total = jc.asarray(values)
    for _ in range(4):
        total = jc.sum(jc.tanh(total), axis=-1)
        values = np.tanh(values).sum(axis=-1)
    assert longest_kernel(total) < 60_000
    np.testing.assert_allclose(total, values, atol=1e-11)


def test_a_costly_function_is_not_unrolled_hundreds_of_times():
    a, x = jc.asarray(np.linspace(1, 2, 16)), jc.asarray(np.linspace(0.1, 0.9, 20))
    result = jc.special.betainc(a[:, None, None], a[:, None], x)
    assert longest_kernel(result) < 60_000
    np.testing.assert_allclose(result[0, 0], x, rtol=1e-13)


def test_a_kernel_that_spills_more_than_the_stack_holds():
    program = f"""import sys, threading
sys.path[:] = {sys.path}
import jacana as jc

@jc.jit
def there_and_back(x):
    multiples = [x]
    for _ in range(2999):
        multiples.append(multiples[-1] + x)
    return sum(reversed(multiples))

x = jc.asarray([1.0] * 64)
jc.eval(there_and_back(x))
threading.stack_size(64 * 1024)
thread = threading.Thread(target=lambda: print(there_and_back(x)[0].item()))
thread.start()
thread.join()"""
    assert float(subprocess.check_output([sys.executable, "-c", program])) == 3000 * 3001 / 2
