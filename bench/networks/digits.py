"""A step of UPGrad for a two-task convolutional network under bfloat16 autocast, beside TorchJD.

It takes a CSV file of 8 x 8 digits: a header, then 64 pixels from 0 to 16 and a label on each line. One head
names the digit, and the other says whether it is odd. Both libraries start from the same weights and see the
same batches, and both must learn. TorchJD also runs in float32, which is far faster where the processor has
no bfloat16 products. It needs the packages in requirements.txt.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torchjd.aggregation import UPGrad
from torchjd.autojac import jac_to_grad, mtl_backward

import jacana as jc

Array = Any
# A step on a batch of images and labels, and the two heads' logits for images.
Trainer = tuple[Callable[[Array, Array], None], Callable[[Array], list[Array]]]

LEARNING_RATE, HELD_OUT, LEAST_ACCURACY = 3e-3, 300, 0.9
SHAPES = [(32, 1, 3, 3), (64, 32, 3, 3), (128, 64 * 4 * 4), (10, 128), (2, 128)]
TRUNK = 6  # The weights and biases of the first three layers.


def initial_weights() -> list[Array]:
    rng, weights = np.random.default_rng(0), []
    for shape in SHAPES:
        weights += [rng.normal(0, np.prod(shape[1:]) ** -0.5, shape), np.zeros(shape[0])]
    return [weight.astype(np.float32) for weight in weights]


def network(nn: Any, linear: Any, w: list[Array], images: Array) -> tuple[Array, list[Array]]:
    x = nn.relu(nn.conv2d(images, w[0], w[1], padding=1))
    x = nn.max_pool2d(nn.relu(nn.conv2d(x, w[2], w[3], padding=1)), 2)
    features = nn.relu(linear(x.reshape(x.shape[0], -1), w[4], w[5]))
    return features, [linear(features, w[i], w[i + 1]) for i in (TRUNK, TRUNK + 2)]


def with_jacana() -> Trainer:
    w = [jc.Variable(weight, autocast=True) for weight in initial_weights()]
    optimizer, aggregator = jc.optim.Adam(w, lr=LEARNING_RATE), jc.jd.UPGrad()
    run = partial(network, jc.nn, lambda x, weight, bias: x @ weight.T + bias, w)

    def step(images: Array, labels: Array) -> None:
        with jc.autocast(jc.bfloat16), jc.Tape() as tape:
            features, (digit, odd) = run(images.astype(jc.bfloat16))
            losses = [jc.nn.cross_entropy(digit, labels), jc.nn.cross_entropy(odd, labels % 2)]
        jc.jd.mtl_backward(tape, losses, features)
        jc.jd.jac_to_grad(w[:TRUNK], aggregator)
        optimizer.step()
        optimizer.zero_grad()

    compiled = jc.jit(step)
    return lambda *batch: compiled(*map(jc.asarray, batch)), lambda images: run(jc.asarray(images))[1]


def with_torchjd(autocast: bool) -> Trainer:
    w = [torch.asarray(weight, requires_grad=True) for weight in initial_weights()]
    optimizer, aggregator = torch.optim.Adam(w, lr=LEARNING_RATE, fused=True), UPGrad()
    nn = torch.nn.functional
    run = partial(network, nn, nn.linear, w)

    def step(images: Array, labels: Array) -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
            features, (digit, odd) = run(images)
            losses = [nn.cross_entropy(digit, labels), nn.cross_entropy(odd, labels % 2)]
        mtl_backward(losses, features, tasks_params=[w[TRUNK:-2], w[-2:]], shared_params=w[:TRUNK])
        jac_to_grad(w[:TRUNK], aggregator)
        optimizer.step()
        optimizer.zero_grad()

    return lambda *batch: step(*map(torch.asarray, batch)), lambda images: run(torch.asarray(images))[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--threads", type=int, default=1, help="with one, the times are CPU times")
    options = parser.parse_args()
    jc.config.threads = options.threads
    torch.set_num_threads(options.threads)
    clock = time.process_time if options.threads == 1 else time.perf_counter

    rng = np.random.default_rng(1)
    table = rng.permutation(np.loadtxt(options.csv, np.int64, delimiter=",", skiprows=1))
    images, labels = table[:, :64].reshape(-1, 1, 8, 8).astype(np.float32) / 16, table[:, 64]
    batches = rng.integers(HELD_OUT, len(table), (options.steps, options.batch))
    trainers = {
        "Jacana, bfloat16": with_jacana(),
        "TorchJD, bfloat16": with_torchjd(autocast=True),
        "TorchJD, float32": with_torchjd(autocast=False),
    }
    medians = []
    for name, (step, predict) in trainers.items():
        times = []
        for rows in batches:
            batch, start = (images[rows], labels[rows]), clock()
            step(*batch)
            times.append(clock() - start)
        medians.append(statistics.median(times))
        digit, odd = (np.argmax(logits.tolist(), axis=1) for logits in predict(images[:HELD_OUT]))
        accuracies = np.mean(digit == labels[:HELD_OUT]), np.mean(odd == labels[:HELD_OUT] % 2)
        print(
            f"{name:18} {1e3 * medians[-1]:7.2f} ms a step, {medians[-1] / medians[0]:5.2f} times Jacana's; "
            f"held-out accuracy {accuracies[0]:.3f} and {accuracies[1]:.3f}"
        )
        if min(accuracies) < LEAST_ACCURACY:
            sys.exit(f"{name} did not learn both tasks.")


if __name__ == "__main__":
    main()
