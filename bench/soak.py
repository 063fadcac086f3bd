"""Checks that resident memory and the number of mappings stay flat in long runs.

Caches fill during the first half of a run. The exit status is 1 if its last quarter is above that half's peak
by more than the slack. Arguments pick the runs whose names contain them.
"""

import itertools
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from isolation import in_own_process, picked
from resident import kibibytes, mappings

import jacana as jc

READINGS = 20
# In a run of a million steps, this catches a leak of 5 bytes a step, where a cache is not what fills memory.
SLACK_KIBIBYTES = 2048
SLACK_SHARE = 0.02
SLACK_MAPPINGS = 100

# Yields how much of the run is done.
Run = Iterator[int]


def training(transform: Callable[[Any], Any]) -> Run:
    """A network of two layers, with a new rate and penalty at each step, and one of 100 batch sizes."""
    rng = np.random.default_rng(0)
    params = [jc.Variable(rng.normal(size=shape) / 3) for shape in [(4, 8), (8,), (8,)]]
    optimizer = jc.optim.Adam(params)
    inputs = rng.normal(size=(200, 4))
    targets = np.sin(inputs[:, 0])

    def step(x: Any, y: Any, penalty: float) -> Any:
        with jc.Tape() as tape:
            weights, bias, head = params
            loss = jc.mean(jc.square(jc.tanh(x @ weights + bias) @ head - y)) + penalty * jc.sum(head * head)
        for param, gradient in zip(params, tape.gradient(loss, params), strict=True):
            param.grad = gradient
        optimizer.step()
        optimizer.zero_grad()
        return loss

    run = transform(step)
    for count in itertools.count(1):
        batch = 20 + count * 37 % 100
        optimizer.lr = 0.01 / (1 + count / 1000)
        loss = run(jc.asarray(inputs[:batch]), jc.asarray(targets[:batch]), 1e-3 / count)
        if count % 10_000 == 0 and not loss.item() < 0.01:
            raise RuntimeError(f"The loss is {loss.item()} after {count} steps.")
        yield count


def kernels() -> Run:
    """The digits of a count choose the operations."""
    x = jc.asarray(np.linspace(1, 2, 100))
    operations = [jc.add, jc.subtract, jc.multiply, jc.divide, jc.maximum, jc.minimum, jc.copysign]
    for chosen in itertools.product(operations, repeat=7):
        y = jc.sqrt(x)
        for operation in chosen:
            y = operation(y, x)
        jc.eval(y)
        yield jc.stats()["kernels_compiled"]


def shapes(f: Callable[[Any], Any]) -> Run:
    """No shape comes twice. Their sizes come in no order, so that the tensors themselves do not grow."""
    data = np.linspace(1, 2, 200 * 200)
    for count, number in enumerate(np.random.default_rng(0).permutation(180 * 180).tolist(), start=1):
        rows, columns = 20 + number // 180, 20 + number % 180
        jc.eval(f(jc.asarray(data[: rows * columns].reshape(rows, columns))))
        yield count


def fresh_functions() -> Run:
    x = jc.asarray([1.0, 2.0, 3.0])
    for count in itertools.count(1):
        scale = jc.Variable(float(count))
        jc.eval(jc.jit(jc.grad(lambda x, scale=scale: jc.sum(x * x * scale)))(x))
        yield count


def neighbours(x: Any) -> Any:
    return x[1:] * x[:-1]


# Each with its length.
RUNS: dict[str, tuple[int, Callable[[], Run]]] = {
    "training steps, eager": (1_000_000, partial(training, lambda step: step)),
    "training steps, jit": (1_000_000, partial(training, jc.jit)),
    "distinct kernels": (50_000, kernels),
    "new functions and Variables": (20_000, fresh_functions),
    "shapes: jit signatures": (10_000, partial(shapes, jc.jit(neighbours))),
    "shapes: products": (12_000, partial(shapes, lambda x: jc.einsum("ij,kj,kl->il", x, x[:24], x[:24]))),
    "shapes: Fourier plans": (
        12_000,
        partial(shapes, lambda x: jc.fft.fft(jc.reshape(x, -1)[: x.size // 8])),
    ),
    "shapes: cost estimates": (32_000, partial(shapes, jc.jacobian(lambda x: jc.sum(x * x, axis=1)[:20]))),
    "shapes: sparsity plans": (32_000, partial(shapes, lambda x: jc.sparse_jacobian(neighbours)(x).data)),
}


def is_flat(name: str) -> bool:
    jc.config.threads = 1
    length, start = RUNS[name]
    run = start()
    resident, mapped = [], []
    for reading in range(1, READINGS + 1):
        while next(run) < length * reading // READINGS:
            pass
        resident.append(kibibytes("VmRSS"))
        mapped.append(mappings())

    def rise(readings: list[int]) -> int:
        return max(readings[-READINGS // 4 :]) - max(readings[: READINGS // 2])

    flat = (
        rise(resident) <= max(SLACK_KIBIBYTES, SLACK_SHARE * resident[-1]) and rise(mapped) <= SLACK_MAPPINGS
    )
    compiled = jc.stats()["kernels_compiled"]
    print(f"{name}: {length}, {compiled} kernels, {time.process_time():.0f} CPU seconds")
    print("  resident MiB:", *(f"{size / 1024:.1f}" for size in resident))
    print("  mappings:", *mapped)
    print("  flat" if flat else "  GROWS", flush=True)
    return flat


def main(picks: list[str]) -> int:
    flat = [in_own_process(is_flat, name) for name in picked(RUNS, picks)]
    return 0 if all(flat) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
