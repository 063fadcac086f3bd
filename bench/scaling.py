"""Checks that CPU time and peak memory grow no faster than the job, from its usual size to ten times that.

Each measurement is a first call in a fresh process, so it includes tracing and compiling. Arguments pick the
jobs whose names contain them. The exit status is 1 if a job grows too fast.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from isolation import in_own_process, picked
from resident import kibibytes

import jacana as jc

GROWTH = 10
# A sort's logarithm and the processor's caches cost something. A quadratic job would grow a hundredfold.
MOST_GROWTH = 2.5 * GROWTH
# Smaller readings are mostly noise, and count as these.
LEAST_SECONDS = 0.005
LEAST_MEGABYTES = 2.0

Work = Callable[[], Any]
Graph = Callable[[Any, int], Any]


def chain(x: Any, n: int) -> Any:
    for _ in range(n):
        x = x * 0.99 + 0.01 * x * x
    return x


def diamonds(x: Any, n: int) -> Any:
    for _ in range(n):
        x = (x * 0.5 + jc.flip(x) * 0.25) * (1 - x * 0.01)
    return x


def normalised_loop(x: Any, n: int) -> Any:
    """An unrolled loop with a reduction and a matrix product in each step."""
    matrix = jc.asarray(np.eye(x.shape[0]))
    for _ in range(n // 4):
        x = matrix @ x / jc.sum(x * x)
    return x


def branches(x: Any, n: int) -> list[Any]:
    return [x * x + i for i in range(n)]


def element_by_element(x: Any, n: int) -> Any:
    long = jc.tile(x, (n // x.shape[0] + 1,))
    return jc.stack([long[i] * long[i + 1] for i in range(n)])[-x.shape[0] :]


GRAPHS: dict[str, Graph] = {
    "chain": chain,
    "diamonds": diamonds,
    "unrolled loop": normalised_loop,
    "wide sum": lambda x, n: sum(branches(x, n)),
    "concat": lambda x, n: jc.sum(jc.reshape(jc.concat(branches(x, n)), (n, -1)), axis=0),
    "stack": lambda x, n: jc.sum(jc.stack(branches(x, n)), axis=0),
    "repeats": lambda x, n: jc.sum(jc.stack([x] * n), axis=0),
    "constants": lambda x, n: x * jc.sum(jc.concat([jc.full(32, float(i)) for i in range(n)])),
    "elements": element_by_element,
}
TRANSFORMS: dict[str, Callable[[Any], Any]] = {
    "eager": lambda f: f,
    "jit": jc.jit,
    "grad": lambda f: jc.grad(lambda x: jc.sum(f(x))),
    "jit of grad": lambda f: jc.jit(jc.grad(lambda x: jc.sum(f(x)))),
    "jacobian": jc.jacobian,
    "vmap": lambda f: lambda x: jc.vmap(f)(jc.stack([x, x / 2])),
}


def numbers(*shape: int) -> Any:
    return jc.asarray(np.random.default_rng(0).uniform(0.1, 0.9, shape), copy=True)


def on_graph(graph: Graph, transform: Callable[[Any], Any], n: int) -> Work:
    return partial(transform(lambda x: graph(x, n)), numbers(32))


def on_inputs(f: Callable[[Any], Any], n: int) -> Work:
    return partial(f, [numbers(32) for _ in range(n)])


def squares(xs: list[Any]) -> Any:
    return sum(jc.sum(x * x) for x in xs)


def variables(n: int) -> list[Any]:
    return [jc.Variable(numbers(32)) for _ in range(n)]


def training(transform: Callable[[Any], Any], n: int) -> Work:
    params = variables(n)
    optimizer = jc.optim.Adam(params)

    def step() -> Any:
        with jc.Tape() as tape:
            loss = squares(params)
        for param, gradient in zip(params, tape.gradient(loss, params), strict=True):
            param.grad = gradient
        return optimizer.step()

    work: Work = transform(step)
    return work


def descent(losses: int, count: int, width: int) -> Work:
    params = [jc.Variable(numbers(width)) for _ in range(count)]
    targets = numbers(losses, 1)

    def step() -> Any:
        with jc.Tape() as tape:
            errors = jc.sum((sum(params) - targets) ** 2, axis=1)
        jc.jd.backward(tape, errors)
        jc.jd.jac_to_grad(params, jc.jd.UPGrad())
        return [param.grad for param in params]

    return step


def table(rows: int, columns: int) -> Work:
    header = ",".join(f"c{i}" for i in range(columns))
    Path("table.csv").write_text(header + ("\n" + ",".join(["0.125"] * columns)) * rows)
    return partial(jc.load_csv, "table.csv")


def round_trip(path: str, contents: Any) -> Work:
    def work() -> Any:
        jc.save(path, contents)
        return jc.load(path)

    return work


def named(items: list[Any]) -> dict[str, Any]:
    return {f"item{i}": item for i, item in enumerate(items)}


def checkpoint(n: int) -> Work:
    params = variables(n)
    state = named([*params, jc.optim.Adam(params)])

    def work() -> None:
        jc.save_checkpoint("state.safetensors", state)
        jc.load_checkpoint("state.safetensors", state)

    return work


def residuals(x: Any) -> Any:
    return jc.concat([10 * (x[1:] - x[:-1] ** 2), 1 - x])


def dense_jacobian(n: int) -> Work:
    matrix = numbers(n, 100)
    return partial(jc.jacobian(lambda x: jc.tanh(matrix @ jc.sin(x))), numbers(100))


def batch_jacobian(n: int) -> Work:
    x = numbers(n, 12)

    def work() -> Any:
        with jc.Tape() as tape:
            tape.watch(x)
            y = jc.nn.softmax(x)
        return tape.batch_jacobian(y, x)

    return work


def sparse(transform: Callable[[Any], Any], f: Callable[[Any], Any], n: int) -> Work:
    x = numbers(n)
    return lambda: transform(f)(x).data


def dense_fit(n: int) -> Work:
    t = numbers(n)
    return lambda: jc.least_squares(lambda p: p[0] * jc.exp(p[1] * t) - jc.exp(t), jc.zeros(2) + 0.5).x


def sparse_fit(n: int) -> Work:
    return lambda: jc.least_squares(residuals, jc.full(n, 0.9), sparse=True, max_iterations=5).x


# Each with its usual size, and what prepares it for a size.
JOBS: dict[str, tuple[int, Callable[[int], Work]]] = {
    **{
        f"graph: {name}, {how}": (1000, partial(on_graph, graph, transform))
        for name, graph in GRAPHS.items()
        for how, transform in TRANSFORMS.items()
    },
    "inputs: eager": (1000, partial(on_inputs, squares)),
    "inputs: jit": (1000, partial(on_inputs, jc.jit(squares))),
    "inputs: grad": (1000, partial(on_inputs, jc.grad(squares))),
    "inputs: jacobian": (300, partial(on_inputs, jc.jacobian(lambda xs: sum(x * x for x in xs)))),
    "inputs: vmap": (1000, partial(on_inputs, jc.vmap(squares))),
    "inputs: concat": (1000, partial(on_inputs, jc.concat)),
    "inputs: stack": (1000, partial(on_inputs, partial(jc.stack, axis=1))),
    "inputs: scan": (
        300,
        partial(on_inputs, lambda xs: jc.scan(lambda c, _: (c[::-1], None), xs, length=3)[0]),
    ),
    **{
        f"outputs: {how}": (300 if how == "jacobian" else 1000, partial(on_graph, branches, TRANSFORMS[how]))
        for how in ("eager", "jit", "jacobian", "vmap")
    },
    "outputs: unstack": (1000, lambda n: partial(jc.unstack, numbers(n, 32) * 2)),
    "Variables: eager": (300, partial(training, TRANSFORMS["eager"])),
    "Variables: jit": (300, partial(training, jc.jit)),
    "file: CSV rows": (100_000, lambda n: table(n, 5)),
    "file: CSV columns": (2000, lambda n: table(20, n)),
    "file: npy": (2_000_000, lambda n: round_trip("x.npy", numbers(n))),
    **{
        f"file: {kind}": (
            2000,
            partial(lambda path, n: round_trip(path, named([numbers(32)] * n)), f"x.{kind}"),
        )
        for kind in ("npz", "safetensors")
    },
    "file: checkpoint": (1000, checkpoint),
    "Jacobian: dense": (20_000, dense_jacobian),
    "Jacobian: batch": (20_000, batch_jacobian),
    "Jacobian: sparse": (100_000, partial(sparse, jc.sparse_jacobian, residuals)),
    "Jacobian: arrowhead": (50_000, partial(sparse, jc.sparse_hessian, lambda x: jc.sum((x[0] * x) ** 2))),
    "Jacobian: dense fit": (200_000, dense_fit),
    "Jacobian: sparse fit": (20_000, sparse_fit),
    "Jacobian: descent, wide": (100_000, partial(descent, 8, 2)),
    "Jacobian: descent, Variables": (200, lambda n: descent(8, n, 32)),
}


def measure(name: str, size: int) -> tuple[float, float]:
    """CPU seconds, and megabytes above what was resident before."""
    jc.config.threads = 1
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        work = JOBS[name][1](size)
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        resident, start = kibibytes("VmRSS"), time.process_time()
        result = work()
        if result is not None:
            jc.eval(result)
        return time.process_time() - start, (kibibytes("VmHWM") - resident) / 1024


def main(picks: list[str]) -> int:
    print(f"{'job':34}{'size':>9}{'CPU seconds':>18}{'growth':>8}{'peak MiB':>18}{'growth':>8}")
    too_fast = []
    for name in picked(JOBS, picks):
        size = JOBS[name][0]
        seconds, peak = in_own_process(measure, name, size)
        more_seconds, higher_peak = in_own_process(measure, name, GROWTH * size)
        slower = more_seconds / max(seconds, LEAST_SECONDS)
        larger = higher_peak / max(peak, LEAST_MEGABYTES)
        times = f"{seconds:9.3f}{more_seconds:9.3f}{slower:8.1f}"
        print(f"{name:34}{size:9}{times}{peak:9.1f}{higher_peak:9.1f}{larger:8.1f}", flush=True)
        if max(slower, larger) > MOST_GROWTH:
            too_fast.append(name)
    if too_fast:
        print("These grow faster than the job:", "; ".join(too_fast))
    return 1 if too_fast else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
