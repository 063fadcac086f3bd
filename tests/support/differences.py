"""Checks derivatives against central differences of an independent NumPy function."""

import numpy as np

import jacana as jc


def normal(rng, shape, dtype="float64"):
    values = rng.normal(size=shape)
    return np.asarray(values + 1j * rng.normal(size=shape) if "complex" in dtype else values, dtype)


def difference(f, direction, step):
    """The derivative of f in one direction, with an error of the order of step**4."""

    def derivative(x):
        near, far = (f(x + h * direction) - f(x - h * direction) for h in (step, 2 * step))
        return (8 * near - far) / (12 * step)

    return derivative


def check_derivatives(f, x, rng, order=2, step=1e-3, tolerance=2e-6):
    """Takes f(namespace, x) through every mixture of forward and reverse mode, up to this order."""
    weights = normal(rng, np.shape(f(np, x)), "complex128")

    def loss(xp):
        return lambda x: xp.sum(xp.real(f(xp, x) * xp.asarray(weights)))

    def forward(g, v):
        return lambda x: jc.jvp(g, (x,), (v,))[1]

    def reverse(g, v):
        return lambda x: jc.sum(jc.real(jc.grad(g)(x) * jc.conj(v)))

    reference, routes = loss(np), {"": loss(jc)}
    for _ in range(order):
        direction = normal(rng, x.shape, str(x.dtype))
        direction /= np.linalg.norm(direction)
        reference = difference(reference, direction, step)
        routes = {
            f"{mode.__name__} {name}": mode(g, jc.asarray(direction))
            for name, g in routes.items()
            for mode in (forward, reverse)
        }
        want = reference(x)
        for name, g in routes.items():
            got = g(jc.asarray(x)).item()
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, err_msg=name)
