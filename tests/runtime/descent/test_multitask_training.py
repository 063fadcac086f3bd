import numpy as np

import jacana as jc
from jacana import nn


def normal(*shape):
    return jc.asarray(np.random.default_rng(shape).normal(size=shape) / shape[-1] ** 0.5)


def test_two_tasks_train_a_convolution_with_upgrad_in_bfloat16():
    """Each image has one bright row and one bright column, and each task is to find one of them."""
    rng = np.random.default_rng(0)
    labels = rng.integers(6, size=(2, 48))
    lines = np.eye(6)[labels]
    images = lines[0][:, None, :, None] + lines[1][:, None, None, :] + rng.normal(0, 0.1, (48, 1, 6, 6))
    shapes = [(8, 1, 3, 3), (6, 8 * 36), (6, 8 * 36)]
    filters, *heads = weights = [jc.Variable(normal(*shape), jc.float32, autocast=True) for shape in shapes]
    optimizer, aggregator = jc.optim.Adam(weights, lr=0.02), jc.jd.UPGrad()

    @jc.jit
    def step(images, labels):
        optimizer.zero_grad()
        with jc.autocast(jc.bfloat16), jc.Tape() as tape:
            features = jc.reshape(nn.relu(nn.conv2d(images, filters, padding=1)), (48, -1))
            losses = [nn.cross_entropy(features @ head.T, labels[i]) for i, head in enumerate(heads)]
        jc.jd.mtl_backward(tape, losses, features)
        jc.jd.jac_to_grad([filters], aggregator)
        optimizer.step()
        return jc.stack(losses)

    history = [step(jc.asarray(images, dtype=jc.bfloat16), jc.asarray(labels)) for _ in range(20)]
    assert history[0].dtype == jc.bfloat16 and filters.grad.dtype == jc.float32
    assert min(history[0].tolist()) > 1 and max(history[-1].tolist()) < 0.05
    assert jc.max(jc.abs(filters - normal(*shapes[0]))).item() > 0.05
