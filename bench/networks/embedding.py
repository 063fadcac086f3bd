"""A step of SGD on a large embedding, beside PyTorch with sparse gradients.

PYTHONPATH=build/python python bench/networks/embedding.py [ROWS [WIDTH [BATCH]]], with PyTorch installed
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import jacana as jc

Step = Callable[[Any], Any]
RATE = 0.5


def ours(start: Any, target: Any, clips: bool) -> tuple[Step, Any]:
    table, wanted = jc.Variable(start), jc.asarray(target)
    optimizer = jc.optim.SGD([table], lr=RATE)

    def step(rows: Any) -> Any:
        optimizer.zero_grad()
        with jc.Tape() as tape:
            loss = jc.sum(jc.square(jc.nn.embedding(rows, table) - wanted)) / 2
        table.grad = tape.gradient(loss, table)
        if clips:
            jc.optim.clip_grad_norm([table], 1.0)
        optimizer.step()
        return loss

    return step, table


def theirs(start: Any, target: Any, clips: bool) -> tuple[Step, Any]:
    table, wanted = torch.tensor(start, requires_grad=True), torch.tensor(target)
    optimizer = torch.optim.SGD([table], lr=RATE)

    def step(rows: Any) -> Any:
        optimizer.zero_grad()
        loss = (torch.nn.functional.embedding(rows, table, sparse=True) - wanted).square().sum() / 2
        loss.backward()
        if clips:
            # clip_grad_norm_ takes no sparse gradient.
            table.grad = table.grad.coalesce()
            table.grad.values().mul_((1 / (table.grad.values().norm() + 1e-6)).clamp(max=1))
        optimizer.step()
        return loss

    return step, table.detach()


def milliseconds(step: Step, batches: list[Any]) -> float:
    """The median over batches that each touch other rows, so that those are not in the cache."""
    times = []
    for rows in batches:
        began = time.perf_counter()
        step(rows)
        times.append(time.perf_counter() - began)
    return 1e3 * float(np.median(times))


def main(count: int = 1_000_000, width: int = 64, batch: int = 256) -> None:
    jc.config.threads = 1
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    start, target = (rng.random((n, width), dtype=np.float32) for n in (count, batch))
    batches = rng.integers(count, size=(300, batch))
    for clips in False, True:
        step, expected = theirs(start, target, clips)
        peer = milliseconds(step, [torch.tensor(rows) for rows in batches])
        for name in "jit", "eager":
            step, table = ours(start, target, clips)
            own = milliseconds(
                jc.jit(step) if name == "jit" else step, [jc.asarray(rows) for rows in batches]
            )
            np.testing.assert_allclose(np.asarray(table)[batches[0]], expected.numpy()[batches[0]], atol=1e-5)
            label = name + (", clipped" if clips else "")
            print(f"{label:15} {own:7.3f} ms, PyTorch {peer:7.3f} ms: {peer / own:5.2f} times as fast")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
