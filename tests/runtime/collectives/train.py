"""Trains for six steps, saving after each and resuming if it can. The last rank may fail in step 3."""

import os
import signal
import sys

import numpy as np

import jacana as jc
from jacana import distribute as dist

path, failure = sys.argv[1:]
batches = np.random.default_rng(0).standard_normal((6, 7, 4))
w, done = dist.MirroredVariable(jc.ones(3)), dist.MirroredVariable(0)
optimizer, aggregator = jc.optim.Adam([w], lr=0.1), jc.jd.GradVac(seed=1)
state = {"w": w, "done": done, "optimizer": optimizer, "aggregator": aggregator}


@jc.jit
def step(data):
    optimizer.zero_grad()
    with jc.Tape() as tape:
        losses = jc.square(data[:, :3] @ w - data[:, 3])
    jc.jd.backward(tape, losses)
    dist.jac_to_grad([w], aggregator)
    optimizer.step()
    done.assign_add(1)


if os.path.exists(path):
    jc.load_checkpoint(path, state)
for i in range(done.value().item(), 6):
    dist.all_reduce(0)  # Rank 0 has saved.
    if i == 3 and dist.rank() == dist.size() - 1:
        if failure == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        assert failure != "raise", "the data ran out"
    step(np.array_split(batches[i], dist.size())[dist.rank()])
    jc.save_checkpoint(path, state)
