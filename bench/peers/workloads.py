"""The workloads, each written once against an adapter (see adapters.py).

A workload takes (adapter, NumPy generator, size) and returns (function, NumPy arguments).
All data goes in through the arguments, so that no tool can fold it into a constant.

`modes` are the spellings that the peers try, of which the fastest counts: "fwd" and "rev" for
`a.jacobian`, and "rows" for an expert's vmap(grad). Hopeless ones are not listed. jacana is always
given the plain spelling, with mode "auto".
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
from adapters import Adapter, Array, Function, Nest
from numpy.random import Generator

Built = tuple[Function, tuple[Nest, ...]]


class Workload(NamedTuple):
    build: Function
    size: int
    modes: tuple[str, ...]
    tools: tuple[str, ...]
    tolerance: float


WORKLOADS: dict[str, Workload] = {}
COMPILED = ("jax", "torch", "torch-compile", "tf", "tf-xla", "jacana")
WITH_LOOP = (*COMPILED, "tf-loop")
F32, F64 = 3e-5, 1e-11  # allowed error, relative to the norm of each result


def workload(
    size: int,
    tolerance: float,
    modes: tuple[str, ...] = ("rev",),
    tools: tuple[str, ...] = COMPILED,
    into: dict[str, Workload] = WORKLOADS,
) -> Function:
    def register(build: Function) -> Function:
        into[build.__name__] = Workload(build, size, modes, tools, tolerance)
        return build

    return register


def normal32(rng: Generator, *shape: int) -> Array:
    return rng.standard_normal(shape, dtype=np.float32)


def mlp_parameters(rng: Generator, *widths: int) -> list[Array]:
    """[weight, bias, weight, bias, ...]"""
    return [
        p
        for m, n in itertools.pairwise(widths)
        for p in (normal32(rng, m, n) / m**0.5, normal32(rng, n) / 10)
    ]


def affine_layers(parameters: Nest) -> list[Function]:
    return [lambda x, w=w, b=b: x @ w + b for w, b in zip(parameters[::2], parameters[1::2], strict=False)]


def mlp(xp: Any, layers: list[Function], x: Array) -> Array:
    for layer in layers[:-1]:
        x = xp.tanh(layer(x))
    return layers[-1](x)


def sample_losses(xp: Any, layers: list[Function], x: Array, y: Array) -> Array:
    error = mlp(xp, layers, x) - y
    return xp.mean(error * error, axis=-1)


@workload(4_000_000, F32, tools=(*COMPILED, "numpy"))
def elementwise(a: Adapter, rng: Generator, n: int) -> Built:
    """Five transcendentals over n float32 elements."""
    xp = a.xp

    def chain(x: Array, y: Array) -> Array:
        return xp.tanh(x * y + 0.5) * xp.exp(-0.5 * x * x) + xp.sin(y) * xp.log(1.0 + y * y) - xp.cos(x)

    return a.jit(chain), (normal32(rng, n), normal32(rng, n))


@workload(4096, F32)
def softmax_layernorm(a: Adapter, rng: Generator, n: int) -> Built:
    """Gradient of softmax(layer_norm(x)) over n rows of 512, for x, the gain and the bias."""
    xp = a.xp

    def loss(parameters: Nest, weights: Array) -> Array:
        x, gain, bias = parameters
        x = x - xp.mean(x, axis=1, keepdims=True)
        x = x / xp.sqrt(xp.mean(x * x, axis=1, keepdims=True) + 1e-5)
        return xp.sum(a.softmax(x * gain + bias) * weights)

    return a.jit(a.grad(loss)), (
        [normal32(rng, n, 512), normal32(rng, 512), normal32(rng, 512)],
        normal32(rng, n, 512),
    )


@workload(200_000, F64)
def negative_binomial(a: Adapter, rng: Generator, n: int) -> Built:
    """Log-likelihood (lgamma) and its gradient (digamma), with a mean and dispersion for each of n counts."""
    xp = a.xp

    def likelihood(parameters: Nest, y: Array) -> Array:
        log_mean, log_r = parameters
        r = xp.exp(log_r)
        return xp.sum(
            a.lgamma(y + r)
            - a.lgamma(r)
            - a.lgamma(y + 1.0)
            + r * log_r
            + y * log_mean
            - (r + y) * xp.log(r + xp.exp(log_mean))
        )

    counts = rng.negative_binomial(3, 0.2, n).astype(np.float64)
    return a.jit(a.value_and_grad(likelihood)), ([rng.normal(2, 1, n), rng.normal(1, 1, n)], counts)


@workload(100_000, F64, modes=("fwd", "rows"), tools=(*COMPILED, "ceres"))
def curve_fit(a: Adapter, rng: Generator, n: int) -> Built:
    """The n x 8 Jacobian of NIST's Gauss model."""
    xp = a.xp

    def residual(b: Array, x: Array, y: Array) -> Array:
        u, v = (x - b[3]) / b[4], (x - b[6]) / b[7]
        return b[0] * xp.exp(-b[1] * x) + b[2] * xp.exp(-u * u) + b[5] * xp.exp(-v * v) - y

    def rows(b: Array, x: Array, y: Array) -> Array:
        return a.vmap(lambda xi, yi: a.grad(residual)(b, xi, yi))(x, y)

    b = np.array([97, 0.009, 100, 65, 20, 70, 178, 16.5]) * rng.uniform(0.9, 1.1, 8)
    return a.jit(rows if a.mode == "rows" else a.jacobian(residual)), (
        b,
        rng.uniform(1, 250, n),
        rng.normal(50, 20, n),
    )


@workload(100_000, F64, modes=("fwd", "rev"), tools=(*COMPILED, "ceres"))
def bundle_adjustment(a: Adapter, rng: Generator, n: int) -> Built:
    """A 2 x 12 block (9 camera parameters, 3 coordinates) for each of n gathered observations."""
    xp = a.xp

    def reprojection(z: Array, seen: Array) -> Array:
        rotation, shift, point = z[0:3], z[3:6], z[9:12]
        angle = xp.sqrt(xp.sum(rotation * rotation))
        axis, cos = rotation / angle, xp.cos(angle)
        cross = xp.stack([axis[i] * point[j] - axis[j] * point[i] for i, j in ((1, 2), (2, 0), (0, 1))])
        p = point * cos + cross * xp.sin(angle) + axis * (xp.sum(axis * point) * (1.0 - cos)) + shift
        image = -p[0:2] / p[2]
        r2 = xp.sum(image * image)
        return z[6] * (1.0 + r2 * (z[7] + r2 * z[8])) * image - seen

    def blocks(cameras: Array, points: Array, camera_of: Array, point_of: Array, seen: Array) -> Array:
        z = xp.concat([xp.take(cameras, camera_of, axis=0), xp.take(points, point_of, axis=0)], axis=1)
        return a.vmap(a.jacobian(reprojection))(z, seen)

    cameras = rng.normal(
        [0, 0, 0, 0, 0, -12, 500, 0, 0], [0.3, 0.3, 0.3, 1, 1, 1, 20, 0.01, 0.001], (n // 1000 + 1, 9)
    )
    points = rng.normal(size=(n // 5 + 1, 3))
    observations = (
        rng.integers(len(cameras), size=n),
        rng.integers(len(points), size=n),
        rng.normal(0, 50, (n, 2)),
    )
    return a.jit(blocks), (cameras, points, *observations)


@workload(7, F64, modes=("fwd", "rev"), tools=(*WITH_LOOP, "casadi"))
def robot_arm(a: Adapter, rng: Generator, n: int) -> Built:
    """Jacobian of the 3 x 4 pose of an arm with n revolute joints: one small call."""
    xp = a.xp

    def pose(q: Array, by_cos: Array, by_sin: Array, fixed: Array) -> Array:
        joints = xp.cos(q)[:, None, None] * by_cos + xp.sin(q)[:, None, None] * by_sin + fixed
        frame = joints[0]
        for i in range(1, n):
            frame = frame @ joints[i]
        return frame[:3]

    links = np.tile(np.eye(4), (n, 1, 1))
    links[:, :3, :3], links[:, :3, 3] = (
        np.linalg.qr(rng.normal(size=(n, 3, 3)))[0],
        rng.normal(0, 0.2, (n, 3)),
    )
    turn = np.zeros((4, 4))
    turn[1, 0], turn[0, 1] = 1, -1
    parts = np.diag([1.0, 1, 0, 0]) @ links, turn @ links, np.diag([0.0, 0, 1, 1]) @ links
    return a.jit(a.jacobian(pose)), (rng.uniform(-2, 2, n), *parts)


@workload(256, F32, modes=("fwd", "rev"))
def mlp_batch_jacobian(a: Adapter, rng: Generator, n: int) -> Built:
    """The n x 32 x 64 input Jacobians of a 64-128-128-32 MLP."""

    def jacobians(x: Array, parameters: Nest) -> Array:
        return a.vmap(a.jacobian(lambda row: mlp(a.xp, affine_layers(parameters), row[None])[0]))(x)

    return a.jit(jacobians), (normal32(rng, n, 64), mlp_parameters(rng, 64, 128, 128, 32))


@workload(32, F32, modes=("rev", "rows"), tools=WITH_LOOP)
def per_sample_jacobian(a: Adapter, rng: Generator, n: int) -> Built:
    """Jacobian of n per-sample losses for the 101,386 parameters of a 128-256-256-10 MLP."""

    def losses(parameters: Nest, x: Array, y: Array) -> Array:
        return sample_losses(a.xp, affine_layers(parameters), x, y)

    def rows(parameters: Nest, x: Array, y: Array) -> Array:
        return a.vmap(lambda xi, yi: a.grad(lambda p: losses(p, xi[None], yi[None])[0])(parameters))(x, y)

    arguments = mlp_parameters(rng, 128, 256, 256, 10), normal32(rng, n, 128), normal32(rng, n, 10)
    return a.jit(rows if a.mode == "rows" else a.jacobian(losses)), arguments


@workload(1000, F64, tools=WITH_LOOP)
def rosenbrock_hessian(a: Adapter, rng: Generator, n: int) -> Built:
    """The dense n x n Hessian."""

    def rosenbrock(x: Array) -> Array:
        valley, offset = x[1:] - x[:-1] * x[:-1], 1.0 - x[:-1]
        return a.xp.sum(100.0 * valley * valley + offset * offset)

    return a.jit(a.hessian(rosenbrock)), (rng.normal(size=n),)


def brusselator_rate(xp: Any, n: int) -> Function:
    def diffusion(w: Array) -> Array:
        around = (
            xp.roll(w, 1, axis=0) + xp.roll(w, -1, axis=0) + xp.roll(w, 1, axis=1) + xp.roll(w, -1, axis=1)
        )
        return 0.002 * n * n * (around - 4.0 * w)

    def rate(state: Array) -> Array:
        fields = xp.reshape(state, (2, n, n))
        u, v = fields[0], fields[1]
        reaction = u * u * v
        both = xp.stack([1.0 + reaction - 4.4 * u + diffusion(u), 3.4 * u - reaction + diffusion(v)])
        return xp.reshape(both, (2 * n * n,))

    return rate


@workload(32, F64, modes=("fwd", "rev"), tools=WITH_LOOP)
def brusselator(a: Adapter, rng: Generator, n: int) -> Built:
    """Jacobian of the right-hand side on a periodic n x n grid: 6 entries a row. The peers make it dense."""
    return a.jit(a.sparse_jacobian(brusselator_rate(a.xp, n))), (rng.uniform(0.5, 3, 2 * n * n),)


@workload(256, F64, tools=("jax", "jacana"))
def brusselator_colored(a: Adapter, rng: Generator, n: int) -> Built:
    """The same on a large grid, against an expert who gives JAX the pattern and a colouring."""
    cell = np.arange(2 * n * n).reshape(2, n, n)
    neighbours = [cell, cell[::-1]] + [np.roll(cell, step, axis) for step in (1, -1) for axis in (1, 2)]
    columns = np.sort(np.stack(neighbours, axis=-1).reshape(-1, 6), axis=1)
    return a.colored_jacobian(brusselator_rate(a.xp, n), columns), (rng.uniform(0.5, 3, 2 * n * n),)


@workload(1000, F64)
def gmm(a: Adapter, rng: Generator, n: int, d: int = 20, k: int = 50) -> Built:
    """Gradient of GradBench's log posterior (gamma = 1, m = 0, constants dropped) for n points."""
    xp = a.xp

    def posterior(parameters: Nest, x: Array, layout: Array) -> Array:
        alpha, mu, q, lower = parameters
        packed = xp.concat([xp.zeros_like(q[:, :1]), xp.exp(q), lower], axis=1)
        factor = xp.reshape(xp.take(packed, layout, axis=1), (k, d, d))
        z = xp.einsum("kij,knj->kni", factor, x[None] - mu[:, None])
        beta = (alpha + xp.sum(q, axis=1))[:, None] - 0.5 * xp.sum(z * z, axis=2)
        return xp.sum(a.logsumexp(beta, 0)) - n * a.logsumexp(alpha, 0) - 0.5 * xp.sum(packed * packed)

    below = d * (d - 1) // 2
    layout = np.diag(1 + np.arange(d))
    layout.T[np.triu_indices(d, 1)] = 1 + d + np.arange(below)
    parameters = [
        rng.normal(size=k),
        rng.uniform(size=(k, d)),
        rng.normal(size=(k, d)),
        rng.normal(size=(k, below)),
    ]
    return a.jit(a.grad(posterior)), (parameters, rng.normal(size=(n, d)), layout.ravel())


@workload(1000, F64, modes=("fwd", "rev"), tools=(*WITH_LOOP, "ceres"))
def ode_sensitivity(a: Adapter, rng: Generator, n: int) -> Built:
    """d(final state)/d(4 rates) of Lotka-Volterra through n RK4 steps."""

    def final_state(p: Array, start: Array, steps: Array) -> Array:
        def rate(s: Array) -> Array:
            return a.xp.stack([s[0] * (p[0] - p[1] * s[1]), s[1] * (p[2] * s[0] - p[3])])

        def rk4(s: Array, h: Array) -> Array:
            k1 = rate(s)
            k2 = rate(s + 0.5 * h * k1)
            k3 = rate(s + 0.5 * h * k2)
            return s + h / 6.0 * (k1 + 2.0 * (k2 + k3) + rate(s + h * k3))

        return a.fold(rk4, start, steps)

    return a.jit(a.jacobian(final_state)), (rng.uniform(1, 2, 4), rng.uniform(1, 2, 2), np.full(n, 10 / n))


def cast_jacobian(a: Adapter, rng: Generator, n: int, vectorize: bool) -> Built:
    def square64(x: Array) -> Array:
        x = a.xp.astype(x, a.xp.float64)
        return x * x

    return a.jit(a.tape_jacobian(square64, vectorize)), (normal32(rng, n),)


@workload(1024, F32, tools=("jax", "torch", "tf-loop", "jacana"))
def cast_loop(a: Adapter, rng: Generator, n: int) -> Built:
    """The n x n float32 Jacobian of a float64 target, one row at a time."""
    return cast_jacobian(a, rng, n, vectorize=False)


@workload(1024, F32)
def cast_vectorized(a: Adapter, rng: Generator, n: int) -> Built:
    """The same Jacobian with its rows batched."""
    return cast_jacobian(a, rng, n, vectorize=True)


def upgrad(a: Adapter, rng: Generator, n: int, gramian: bool) -> Built:
    layers, direction = a.upgrad(mlp_parameters(np.random.default_rng(0), 128, 256, 256, 10), gramian)
    return (lambda x, y: direction(lambda: sample_losses(a.xp, layers, x, y))), (
        normal32(rng, n, 128),
        normal32(rng, n, 10),
    )


@workload(32, 10 * F32, tools=("torch", "jacana"))
def upgrad_autojac(a: Adapter, rng: Generator, n: int) -> Built:
    """The UPGrad direction for n losses of that same MLP, through the Jacobian. No jit, no update."""
    return upgrad(a, rng, n, gramian=False)


@workload(32, 10 * F32, tools=("torch", "jacana"))
def upgrad_autogram(a: Adapter, rng: Generator, n: int) -> Built:
    """The same direction through the Gramian."""
    return upgrad(a, rng, n, gramian=True)


@workload(1000, F32, tools=("jax", "torch", "tf", "numpy", "jacana"))
def eager_ops(a: Adapter, rng: Generator, n: int) -> Built:
    """n dependent operations on 8 elements, without jit."""

    def chain(x: Array, w: Array, b: Array) -> Array:
        for _ in range(n // 4):
            x = a.xp.tanh(x * w + b) - w
        return x

    return chain, (normal32(rng, 8), normal32(rng, 8) / 4, normal32(rng, 8))
