"""Workloads that are neural networks. See workloads.py."""

from functools import partial

from adapters import Adapter, Array, Nest
from numpy.random import Generator
from programs import DENSE
from workloads import F32, Built, Workload, affine_layers, mlp, mlp_parameters, normal32, workload

NETWORKS: dict[str, Workload] = {}
network = partial(workload, tools=DENSE, into=NETWORKS)
# torch.compile unrolls a loop in Python, and then takes many minutes.
RECURRENT = ("jax", "torch", "jacana")


@network(100, 10 * F32, tools=RECURRENT)
def recurrent(a: Adapter, rng: Generator, n: int, width: int = 128) -> Built:
    """Gradient of a gated recurrent network over n steps, for a batch of 32."""
    xp = a.xp

    def loss(p: Nest, start: Array, inputs: Array) -> Array:
        def step(h: Array, x: Array) -> Array:
            from_x, from_h = x @ p[0] + p[2], h @ p[1]
            gates = 1.0 / (1.0 + xp.exp(-from_x[:, width:] - from_h[:, width:]))
            fresh = xp.tanh(from_x[:, :width] + gates[:, :width] * from_h[:, :width])
            return fresh + gates[:, width:] * (h - fresh)

        return xp.sum(a.fold(step, start, inputs) ** 2)

    p = [normal32(rng, 64, 3 * width) / 8, normal32(rng, width, 3 * width) / 11, normal32(rng, 3 * width)]
    return a.jit(a.grad(loss)), (p, normal32(rng, 32, width), normal32(rng, n, 32, 64))


def lstm_arguments(rng: Generator, n: int, width: int = 512) -> tuple[Nest, ...]:
    weights = [normal32(rng, 4 * width, width) / width**0.5 for _ in range(2)]
    return [*weights, normal32(rng, 4 * width) / 10], normal32(rng, n, 1, width)


@network(100, 10 * F32, tools=RECURRENT)
def lstm(a: Adapter, rng: Generator, n: int) -> Built:
    """The last state of an LSTM of width 512 after n steps, for a batch of 1."""
    return a.jit(a.lstm), lstm_arguments(rng, n)


@network(100, 10 * F32, tools=RECURRENT)
def lstm_gradient(a: Adapter, rng: Generator, n: int) -> Built:
    """The gradient of that state's squared length."""
    return a.jit(a.backward(lambda p, inputs: a.xp.sum(a.lstm(p, inputs) ** 2))), lstm_arguments(rng, n)


@network(512, 10 * F32)
def attention(a: Adapter, rng: Generator, n: int) -> Built:
    """Gradient of attention over n tokens: 4 sequences, 8 heads of 64."""

    def loss(p: Nest, weights: Array) -> Array:
        q, k, v = p
        return a.xp.sum((a.softmax(q @ k.mT / 8.0) @ v) * weights)

    return a.jit(a.grad(loss)), ([normal32(rng, 4, 8, n, 64) for _ in range(3)], normal32(rng, 4, 8, n, 64))


def conv_losses(a: Adapter, p: Nest, x: Array) -> Array:
    xp = a.xp
    h = xp.tanh(a.conv2d(x, p[0], padding=1))
    h = xp.tanh(a.conv2d(h, p[1], stride=2, padding=1))
    h = h + a.conv2d(xp.tanh(a.conv2d(h, p[2], padding=1)), p[3], padding=1)
    return xp.mean(h * h, axis=(1, 2, 3))


def conv_arguments(rng: Generator, n: int) -> tuple[Nest, ...]:
    channels = (32, 3), (64, 32), (64, 64), (64, 64)
    weights = [normal32(rng, o, i, 3, 3) / (3 * i**0.5) for o, i in channels]
    return weights, normal32(rng, n, 3, 32, 32)


@network(32, 10 * F32)
def conv_gradient(a: Adapter, rng: Generator, n: int) -> Built:
    """Gradient of four convolutions, one strided and two residual, for n images of 32 x 32."""
    return a.jit(a.grad(lambda p, x: a.xp.sum(conv_losses(a, p, x)))), conv_arguments(rng, n)


@network(32, 10 * F32, modes=("rows",))
def conv_per_sample(a: Adapter, rng: Generator, n: int) -> Built:
    """The Jacobian of that network's n losses."""

    def rows(p: Nest, x: Array) -> Array:
        return a.vmap(lambda image: a.grad(lambda q: conv_losses(a, q, image[None])[0])(p))(x)

    return a.jit(rows if a.mode == "rows" else a.jacobian(partial(conv_losses, a))), conv_arguments(rng, n)


@network(512, 3e-2)
def bfloat16_mlp(a: Adapter, rng: Generator, n: int) -> Built:
    """Gradient of three layers of 1024 for n rows, with float32 weights computed in bfloat16."""
    xp = a.xp

    def loss(p: Nest, x: Array) -> Array:
        y = mlp(xp, affine_layers([xp.astype(w, xp.bfloat16) for w in p]), xp.astype(x, xp.bfloat16))
        return xp.sum(xp.astype(y, xp.float32) ** 2)

    return a.jit(a.grad(loss)), (mlp_parameters(rng, 1024, 1024, 1024, 1024), normal32(rng, n, 1024))
