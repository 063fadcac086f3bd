"""Steps of a loop, each written once for Jacana and for NumPy, with the shape of its state."""

import numpy as np

import jacana as jc

TABLE = np.linspace(0.5, 1, 7)


def bump(xp, s, i):
    s = s * 1 if xp is np else s
    s[i % 5] += 0.1 * xp.sin(s[0])
    return s


def branch(xp, s, i):
    if xp is np:
        return np.cos(s) if s[0] > 0.7 else np.sin(s)
    return jc.cond(s[0] > 0.7, jc.cos, jc.sin, s)


def large_solve(xp, s, i):
    return xp.linalg.solve(2 * xp.eye(40, device=s.device) + s[:, None] * s, 1 + s)


def halve(xp, s, i):
    if xp is jc:
        return jc.while_loop(lambda v: jc.max(jc.abs(v)) > 1, lambda v: v / 2, 3 * s)
    s = 3 * s
    while np.max(np.abs(s)) > 1:
        s = s / 2
    return s


BODIES = {
    "normalise": ((17,), lambda xp, s, i: (s + 0.1) / xp.linalg.vector_norm(s)),
    "stencil": ((300,), lambda xp, s, i: s + 0.1 * xp.sin(xp.roll(s, 1) - s)),
    "product": ((20, 20), lambda xp, s, i: xp.tanh(s @ s.T / 10)),
    "lookup": ((3,), lambda xp, s, i: xp.sin(s) + xp.asarray(TABLE)[i % 7]),
    "update": ((50,), bump),
    "branch": ((3,), branch),
    "running sum": ((3,), lambda xp, s, i: xp.cos(xp.cumulative_sum(s) / 3)),
    "large solve": ((40,), large_solve),
    "while": ((3,), halve),
    "costly and short": ((14,), lambda xp, s, i: xp.tanh(xp.exp(xp.sin(s)) + xp.log(1 + s * s)) * xp.cos(s)),
}


def start(*shape):
    return np.random.default_rng(0).uniform(0.2, 0.9, shape)


def rolled(step, n):
    return lambda s: jc.scan(lambda s, i: (step(jc, s, i), None), s, jc.arange(n))[0]


def unrolled(step, n, s):
    for i in range(n):
        s = step(np, s, i)
    return s
