"""Finds the noise levels of a moving object and its sensor, by maximising a Kalman filter's likelihood.

The state is a position and a velocity in the plane, and the sensor sees only the position. The filter is a
`scan`, and the Jacobian of its steps' log-likelihoods gives both the gradient and the curvature.
"""

from typing import Any

import jacana as jc

STEPS = 2000
NAMES = ["acceleration", "sensor x", "sensor y"]
TRUE_DEVIATIONS = [0.2, 1.0, 3.0]

MOTION = jc.eye(4) + jc.eye(4, k=2)
PUSH = jc.concat([0.5 * jc.eye(2), jc.eye(2)])  # What a unit of acceleration does in one step.


def simulate(deviations: Any, draws: Any) -> Any:
    def step(state: Any, draw: Any) -> Any:
        state = MOTION @ state + PUSH @ (deviations[0] * draw[:2])
        return state, state[:2] + deviations[1:] * draw[2:]

    return jc.scan(step, jc.zeros(4), draws)[1]


def surprise(log_deviations: Any, positions: Any) -> Any:
    """Minus the log-likelihood of each position, given those before it, but for a constant."""
    variances = jc.exp(2 * log_deviations)

    def step(belief: Any, seen: Any) -> Any:
        mean, covariance = belief
        mean = MOTION @ mean
        covariance = MOTION @ covariance @ MOTION.T + variances[0] * PUSH @ PUSH.T
        error, spread = seen - mean[:2], covariance[:2, :2] + jc.eye(2) * variances[1:]
        gain = jc.linalg.solve(spread, covariance[:2]).T
        cost = error @ jc.linalg.solve(spread, error) + jc.linalg.slogdet(spread).logabsdet
        return (mean + gain @ error, covariance - gain @ spread @ gain.T), cost / 2

    return jc.scan(step, (jc.zeros(4), jc.eye(4)), positions)[1]


def improve(log_deviations: Any, positions: Any) -> Any:
    """The next estimate, and the standard errors of this one."""
    scores = jc.jacobian(surprise)(log_deviations, positions)
    covariance = jc.linalg.inv(scores.T @ scores)
    step = jc.clip(covariance @ jc.sum(scores, axis=0), -0.5, 0.5)
    return log_deviations - step, jc.sqrt(jc.linalg.diagonal(covariance))


positions = simulate(jc.asarray(TRUE_DEVIATIONS), jc.random.normal(jc.random.key(0), (STEPS, 4)))
estimate, compiled = jc.zeros(3), jc.jit(improve)
for _ in range(100):
    previous = estimate
    estimate, errors = compiled(estimate, positions)
    if jc.max(jc.abs(estimate - previous)) < 1e-8:
        break
for name, value, error, true in zip(NAMES, jc.exp(estimate), errors, TRUE_DEVIATIONS, strict=True):
    print(f"{name}: {value:.3f} +- {value * error:.3f}, simulated with {true}")
