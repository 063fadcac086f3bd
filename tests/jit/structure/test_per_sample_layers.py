"""Through every layer, per-sample gradients take work in proportion to the number of samples."""

import math
import re

import numpy as np
import pytest

import jacana as jc
from jacana import nn

KEY = jc.random.key(0)


def normal(*shape):
    return jc.asarray(np.random.default_rng(shape).normal(size=shape) / 2)


def numbers(count, *shape):
    return jc.asarray(np.random.default_rng(shape).integers(count, size=shape))


def pixels(x):
    return jc.reshape(x, (x.shape[0], 4, 64))


def merged_cross_entropy(x):
    """As language models do it, with the samples and their tokens on one axis."""
    labels = numbers(8, x.shape[0] * 32)
    return nn.cross_entropy(jc.reshape(x, (-1, 8)), labels, reduction="none", ignore_index=3)


# Each takes images of shape (samples, 4, 8, 8), and Variables of the listed shapes.
LAYERS = {
    **{name: (getattr(nn, name),) for name in "relu sigmoid silu softplus gelu softmax log_softmax".split()},  # noqa: SIM905
    "gelu tanh": (lambda x: nn.gelu(x, approximate="tanh"),),
    "leaky_relu": (nn.leaky_relu, (4, 1, 1)),
    "dropout": (lambda x: nn.dropout(KEY, x, 0.3),),
    "layer_norm": (lambda x, w, b: nn.layer_norm(x, w, b, axis=(2, 3)), (8, 8), (8,)),
    "rms_norm": (nn.rms_norm, (8,)),
    "group_norm": (lambda x, w, b: nn.group_norm(x, 2, w, b), (4,), (4,)),
    "batch_norm": (lambda x, w, b: nn.batch_norm(x, normal(4), jc.exp(normal(4)), w, b), (4,), (4,)),
    "embedding": (lambda x, w: x * nn.embedding(numbers(30, *x.shape[:3]), w, padding_idx=0), (30, 8)),
    "scaled_dot_product_attention": (
        lambda x, w: nn.scaled_dot_product_attention(
            x @ w, x, x, normal(x.shape[0], 1, 1, 8) > 0, is_causal=True, dropout_p=0.1, dropout_key=KEY
        ),
        (8, 8),
    ),
    "scaled_dot_product_attention biased": (
        lambda x, b: nn.scaled_dot_product_attention(x, x, x, b),
        (4, 8, 8),
    ),
    "cross_entropy": (lambda x: nn.cross_entropy(x, numbers(8, *x.shape[:3]), reduction="none"),),
    "cross_entropy smoothed": (
        lambda x, w: nn.cross_entropy(
            x, numbers(4, x.shape[0], 8, 8), 1, "none", ignore_index=0, label_smoothing=0.1, weight=w
        ),
        (4,),
    ),
    "cross_entropy merged": (merged_cross_entropy,),
    "cross_entropy probabilities": (lambda x: nn.cross_entropy(x, nn.softmax(x * x), reduction="none"),),
    "cross_entropy by indexing": (
        lambda x: nn.log_softmax(x)[jc.arange(x.shape[0]), numbers(4, x.shape[0])],
    ),
    "cross_entropy by take": (
        lambda x: jc.take_along_axis(nn.log_softmax(x), numbers(8, *x.shape[:3], 1), axis=3),
    ),
    "embedding twice": (lambda x, w: x * w[numbers(30, *x.shape[:3])] * w[numbers(9, *x.shape[:3])], (30, 8)),
    "embedding of the input": (lambda x: jc.sin(x[:, numbers(4, 5)]) * x[:, numbers(3, 5)],),
    "conv2d": (lambda x, w, b: nn.conv2d(x, w, b, padding=1), (6, 4, 3, 3), (6,)),
    "conv2d strided": (lambda x, w: nn.conv2d(x, w, stride=2, padding=2, dilation=2), (6, 4, 3, 2)),
    "conv2d grouped": (lambda x, w: nn.conv2d(x, w, groups=2), (6, 2, 3, 3)),
    "conv2d depthwise": (lambda x, w: nn.conv2d(x, w, groups=4), (4, 1, 3, 3)),
    "conv2d pointwise": (nn.conv2d, (6, 4, 1, 1)),
    "conv1d": (lambda x, w: nn.conv1d(pixels(x), w, padding="same"), (6, 4, 4)),
    "conv_transpose1d": (lambda x, w: nn.conv_transpose1d(pixels(x), w, stride=2), (4, 3, 3)),
    "conv_transpose2d": (lambda x, w: nn.conv_transpose2d(x, w, stride=2, groups=2), (4, 1, 3, 2)),
    "max_pool2d": (lambda x: nn.max_pool2d(x, 3, 2, 1),),
    "max_pool2d wide": (lambda x: nn.max_pool2d(pixels(x)[:, :, None], (1, 20), 11),),
    "avg_pool2d": (lambda x: nn.avg_pool2d(x, 2),),
}


def test_every_layer_is_listed():
    assert {name.split()[0] for name in LAYERS} == {name for name in dir(nn) if name[0] != "_"}


class Network:
    """A layer between two others, with one loss or several outputs for each sample."""

    def __init__(self, name, outputs):
        self.layer, *shapes = LAYERS[name]
        self.outputs = outputs
        self.weights = [normal(40, 8), *(normal(*shape) for shape in shapes)]

    def __call__(self, weights, samples):
        y = jc.reshape(self.layer(normal(samples, 4, 8, 40) @ weights[0], *weights[1:]), (samples, -1))
        return jc.sin(y) @ normal(y.shape[1], *self.outputs)

    def jacobian(self, samples):
        blocks = jc.jacobian(self)(self.weights, samples)
        return jc.concat(
            [jc.reshape(block, (samples * math.prod(self.outputs), -1)) for block in blocks], axis=1
        )

    def gramian(self, samples):
        variables = [jc.Variable(weight) for weight in self.weights]
        with jc.Tape() as tape:
            losses = self(variables, samples)
        return jc.jd.gramian(tape, losses)


def elements_computed(result):
    """On the way to a result, but for values of its own shape. A loop would hide its passes."""
    *lines, last = jc.explain(result, "structure").splitlines()
    needed, total = set(re.findall(r"%\d+", last)), 0
    for line in reversed(lines):
        if line.split(":")[0] not in needed:
            continue
        needed.update(re.findall(r"%\d+", line))
        extents, operation = re.search(r"\((.*?)\) = (\w+)", line).groups()
        shape = tuple(map(int, re.findall(r"\d+", extents)))
        assert operation != "result"
        if operation != "view" and shape != result.shape:
            total += math.prod(shape)
    return total


@pytest.mark.parametrize("outputs", [(), (3,)], ids=["loss", "outputs"])
@pytest.mark.parametrize("name", LAYERS)
def test_twice_the_samples_take_twice_the_work(name, outputs):
    network = Network(name, outputs)
    for result in network.jacobian, network.gramian:
        assert elements_computed(result(38)) <= 2 * elements_computed(result(19))


@pytest.mark.parametrize("name", LAYERS)
def test_the_rows_are_the_gradients(name):
    network, seed = Network(name, (3,)), normal(20, 3)
    slopes = jc.grad(lambda weights: jc.sum(network(weights, 20) * seed))(network.weights)
    jacobian = np.asarray(network.jacobian(20))
    wanted = np.concatenate([np.ravel(slope) for slope in slopes])
    np.testing.assert_allclose(np.ravel(seed) @ jacobian, wanted, rtol=1e-9, atol=1e-9)
