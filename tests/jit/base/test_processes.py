"""Threads and forks of the Python process."""

import multiprocessing
import sys
import threading
import time

import numpy as np
import pytest

import jacana as jc


def waves(x):
    return jc.sum(jc.sin(x) ** 2 + jc.cos(x) ** 2)


def long_loop(x):
    return jc.scan(lambda c, _: (jc.cos(c), None), x, length=200_000)[0]


COMPILED = jc.jit(long_loop)
READS = {
    "eval": lambda x: jc.eval(long_loop(x)),
    "item": lambda x: long_loop(x).item(),
    "asarray": lambda x: np.asarray(long_loop(x)),
    "jit": COMPILED,
}


@pytest.mark.parametrize("read", READS)
def test_other_threads_run_while_one_computes(read):
    computing, seen = False, threading.Event()
    done = threading.Event()

    def watch():
        while not done.is_set():
            if computing:
                seen.set()
            time.sleep(0.0002)

    # With so long an interval, the watcher runs only when this thread lets go of the GIL by itself.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        for _ in range(200):
            computing = True
            READS[read](jc.asarray(0.5))
            computing = False
            if seen.is_set():
                break
    finally:
        done.set()
        watcher.join()
        sys.setswitchinterval(interval)
    assert seen.is_set()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_computes_while_the_parent_does(method):
    x = jc.linspace(0, 1, 300_000)
    assert waves(x).item() == pytest.approx(x.size)
    done = threading.Event()

    def keep_busy():
        while not done.is_set():
            waves(x).item()

    busy = threading.Thread(target=keep_busy)
    busy.start()
    try:
        with multiprocessing.get_context(method).Pool(2, maxtasksperchild=1) as pool:
            totals = pool.map_async(jc.jit(jc.sum), [x + 1] * (10 if method == "fork" else 2), 1).get(120)
    finally:
        done.set()
        busy.join()
    assert [total.item() for total in totals] == pytest.approx([1.5 * x.size] * len(totals))
