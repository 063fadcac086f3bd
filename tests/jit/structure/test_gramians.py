"""Each way to a Variable's term of a Gramian gives J Jᵀ, and is taken where it is the cheapest."""

import math
import re

import numpy as np
import pytest

import jacana as jc
from jacana import nn


def normal(*shape):
    return jc.asarray(np.random.default_rng(shape).normal(size=shape) / shape[-1] ** 0.5)


def tokens(count, *shape):
    return jc.asarray(np.random.default_rng(shape).integers(-count, count, shape))


def total(y):
    return jc.sum(jc.sin(y), axis=tuple(range(1, y.ndim)))


def outputs(y):
    y = jc.reshape(jc.sin(y), (y.shape[0], -1))
    return y @ normal(y.shape[1], 3)


def tied(w):
    return total(jc.tanh(w[tokens(20, 20, 2)]) @ w.T)


def sliced(w):
    x = normal(20, 2, 60)
    return total(jc.tanh(x @ w[:, :60]) @ w[:, 80:] + x @ w[:, 60:80] @ normal(20, 60))


def recurrent(w):
    def step(h, x):
        h = jc.tanh(h @ w.T + x)
        return h, h

    return total(jc.moveaxis(jc.scan(step, normal(20, 90), normal(5, 20, 90))[1], 0, 1))


def repeated(w):
    return jc.scan(lambda h, x: (jc.tanh(jc.sin(h @ w.T) @ w + x), None), normal(60, 3, 210), normal(4, 210))[
        0
    ]


def layers(w):
    return jc.scan(lambda h, own: (jc.tanh(h @ own) @ own.T, None), normal(20, 2, 90), w)[0]


def masked_twice(w):
    w = jc.where(normal(201, 150) > 0, 0, w * normal(1, 201, 150)[0])
    return total(jc.sin(normal(20, 3, 201) @ w) @ w.T)


# The losses, and the shape of their Variable.
PAIRS = {
    "one term": (lambda w: total(normal(300, 40) @ w), (40, 50)),
    "tokens in uneven strips": (lambda w: total(normal(43, 9, 200) @ w.T), (150, 200)),
    "three outputs": (lambda w: outputs(normal(33, 4, 100) @ w), (100, 90)),
    "outputs first": (lambda w: outputs(normal(33, 4, 100) @ w).T, (100, 90)),
    "convolution": (
        lambda w: total(nn.conv2d(normal(34, 20, 5, 5), w, stride=2, padding=1)),
        (100, 20, 3, 3),
    ),
    "groups": (lambda w: outputs(nn.conv2d(normal(18, 40, 3, 4), w, groups=2)), (100, 20, 3, 3)),
    "transposed convolution": (
        lambda w: total(nn.conv_transpose2d(normal(18, 60, 2, 1), w, stride=2)),
        (60, 20, 2, 2),
    ),
    "a last layer": (lambda w: normal(32, 50) @ w, (50, 10)),
    "a last layer, transposed": (lambda w: w @ normal(50, 19), (6, 50)),
    "a weight for each sample": (total, (40, 30)),
    "scaled": (lambda w: total(normal(20, 2, 60) @ (0.3 * w)), (60, 70)),
    "scaled rows": (lambda w: total(normal(20, 2, 60) @ (normal(60, 1) * w)), (60, 70)),
    "dropped columns": (lambda w: total(normal(20, 2, 60) @ jc.where(normal(70) > 0, w, 0)), (60, 70)),
    "slices": (sliced, (60, 140)),
    "two lookups": (lambda w: total(w[tokens(9, 40, 5)]) * total(w[tokens(500, 40, 3)]), (500, 30)),
    "lookups for three outputs": (lambda w: outputs(w[tokens(9, 20, 5)]), (500, 30)),
    "tied embedding": (tied, (200, 60)),
}
SCANS = {
    "a recurrence": (recurrent, (90, 90)),
    "a recurrence that sums its gradients": (lambda w: total(repeated(w)), (200, 210)),
    "a scan over layers": (lambda w: total(layers(w)), (5, 90, 80)),
    "a scan over layers, with three outputs": (lambda w: outputs(layers(w)), (5, 90, 80)),
}
CHUNKS = {
    "tokens": (lambda w: total(normal(20, 100, 201) @ w), (201, 150)),
    "windows": (lambda w: outputs(nn.conv2d(normal(17, 16, 9, 9), w, padding=1)), (81, 16, 3, 3)),
    "lookups": (lambda w: total(w[tokens(900, 20, 400)]), (900, 33)),
    "a mask": (lambda w: total(normal(20, 3, 201) @ (w * normal(1, 150, 201)[0]).T), (150, 201)),
    "two masks and two reads": (masked_twice, (201, 150)),
    "masked windows": (
        lambda w: total(nn.conv2d(normal(20, 64, 4, 4), w * (normal(3, 3) * normal(102, 1, 1, 1)), groups=2)),
        (102, 32, 3, 3),
    ),
    "masked lookups": (lambda w: total(jc.tril(w)[tokens(900, 20, 4)]), (900, 61)),
}


def elements_by_operation(gramian):
    *lines, last = jc.explain(gramian, "structure").splitlines()
    needed, sizes = set(re.findall(r"%\d+", last)), {}
    for line in reversed(lines):
        if line.split(":")[0] in needed:
            needed.update(re.findall(r"%\d+", line))
            for shape, operation in re.findall(r"\((.*?)\) = (\w+)", line):
                sizes.setdefault(operation, []).append(math.prod(map(int, re.findall(r"\d+", shape))))
    return sizes


@pytest.mark.parametrize("name", [*PAIRS, *SCANS, *CHUNKS])
def test_a_term_is_computed_without_its_block(name):
    losses_of, shape = (PAIRS | SCANS | CHUNKS)[name]
    w = jc.Variable(normal(*shape))
    with jc.Tape() as tape:
        losses = losses_of(w.value())
    gramian = jc.jd.gramian(tape, losses)
    sizes = elements_by_operation(gramian)
    assert ("result" in sizes) == (name not in PAIRS)
    stored = [size for operation in sizes.keys() - {"view", "reshape"} for size in sizes[operation]]
    assert max(stored) < losses.size * math.prod(shape)
    rows = np.asarray(tape.jacobian(losses, w)).reshape(losses.size, -1)
    wanted = rows @ rows.T
    np.testing.assert_allclose(np.asarray(gramian), wanted, rtol=0, atol=1e-11 * wanted.max())


@pytest.mark.parametrize("name", ["two lookups", "tied embedding", "masked lookups"])
def test_autocast_keeps_the_factors(name):
    losses_of, shape = (PAIRS | CHUNKS)[name]
    w = jc.Variable(normal(*shape), jc.float32, autocast=True)
    with jc.autocast(jc.bfloat16), jc.Tape() as tape:
        losses = losses_of(w.value())
    gramian = jc.jd.gramian(tape, losses)
    assert "scatter" not in elements_by_operation(gramian)
    rows = np.asarray(tape.jacobian(losses, w)).reshape(losses.size, -1)
    wanted = rows @ rows.T
    np.testing.assert_allclose(np.asarray(gramian), wanted, rtol=0, atol=1e-2 * wanted.max())


def test_a_deep_network_holds_the_pairs_of_few_layers_at_once():
    weights, x = [jc.Variable(normal(200, 200) + i / 1e3) for i in range(12)], normal(32, 12, 200)
    jc.eval(x)
    with jc.Tape() as tape:
        for weight in weights:
            x = x @ weight
        losses = total(x)
    jc.reset_stats()
    before = jc.stats()["peak_bytes"]
    jc.eval(jc.jd.gramian(tape, losses))
    assert jc.stats()["peak_bytes"] - before < 1.7 * len(weights) * x.size * 8


def test_many_outputs_of_a_convolution_do_not_take_a_pass_each():
    filters, head = jc.Variable(normal(32, 8, 3, 3)), jc.Variable(normal(32 * 256, 10))
    with jc.Tape() as tape:
        y = jc.reshape(nn.relu(nn.conv2d(normal(32, 8, 16, 16), filters, padding=1)), (32, -1)) @ head
    assert "all 320 rows at once" in jc.explain(jc.jd.gramian(tape, y))
