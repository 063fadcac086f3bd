"""Times large Jacobians on one single-threaded rank and on two. Arguments are passed on to mpirun."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import jacana as jc

ROUNDS = 3
CALLS = 3


def network() -> tuple[Callable[[Any], Any], Any]:
    """1536 x 1536, float32: 16 dense layers."""
    rng = np.random.default_rng(0)
    layers = [jc.asarray(rng.standard_normal((1536, 1536), np.float32) / 39) for _ in range(16)]

    def f(x: Any) -> Any:
        for layer in layers:
            x = jc.tanh(layer @ x)
        return x

    return f, jc.asarray(rng.standard_normal(1536, np.float32))


def pendulums() -> tuple[Callable[[Any], Any], Any]:
    """1000 x 1000, float64: a ring of coupled phases through 400 steps."""

    def step(x: Any, _: None) -> tuple[Any, None]:
        return x + 0.01 * (jc.sin(jc.roll(x, 1) - x) + jc.sin(jc.roll(x, -1) - x)), None

    return lambda x: jc.scan(step, x, None, length=400)[0], jc.linspace(0, 30, 1000)


def measure() -> None:
    seconds = {}
    for workload in [network, pendulums]:
        f, x = workload()
        jacobian = jc.jit(jc.distribute.jacobian(f))
        times = []
        for _ in range(1 + CALLS):
            jc.distribute.all_reduce(0)
            start = time.perf_counter()
            jacobian(x)
            times.append(jc.distribute.all_reduce(time.perf_counter() - start, "max").item())
        seconds[workload.__name__] = min(times[1:])
    if jc.distribute.rank() == 0:
        print(json.dumps(seconds))


def launch(ranks: int) -> dict[str, float]:
    command = ["mpirun", *sys.argv[1:], "-n", str(ranks), sys.executable, __file__, "--measure"]
    output = subprocess.check_output(command, env=os.environ | {"JACANA_THREADS": "1"})
    return dict(json.loads(output))


def main() -> None:
    rounds = [(launch(1), launch(2)) for _ in range(ROUNDS)]
    for name in rounds[0][0]:
        one, two = (min(pair[i][name] for pair in rounds) for i in range(2))
        print(f"{name:10} one rank {one * 1e3:6.0f} ms   two ranks {two * 1e3:6.0f} ms   {one / two:.2f}x")


if __name__ == "__main__":
    if sys.argv[1:] == ["--measure"]:
        measure()
    else:
        main()
