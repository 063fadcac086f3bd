"""A model-predictive controller that swings a pendulum up, exported as C. main.c runs it.

python controller.py build/controller.c
cc -std=c99 -O2 -march=native -I build main.c build/controller.c -lm -o build/pendulum && build/pendulum
"""

import sys

import jacana as jc

STEP = 0.05  # In seconds.
HORIZON = 40
STRONGEST = 6.0  # Gravity's pull reaches 9.81, so the pendulum has to swing.


def advance(state: jc.Tensor, torque: jc.Tensor) -> jc.Tensor:
    """The state is the angle from upright, and its speed."""
    speed = state[1] + STEP * (9.81 * jc.sin(state[0]) + torque)
    return jc.stack([state[0] + STEP * speed, speed])


def residuals(plan: jc.Tensor, state: jc.Tensor) -> jc.Tensor:
    def step(state: jc.Tensor, effort: jc.Tensor) -> tuple[jc.Tensor, jc.Tensor]:
        state = advance(state, STRONGEST * jc.tanh(effort))
        return state, jc.stack([2 * jc.sin(state[0] / 2), 0.1 * state[1], 0.1 * effort])

    return jc.scan(step, state, plan)[1]


def controller(state: jc.Tensor, plan: jc.Tensor) -> tuple[jc.Tensor, jc.Tensor]:
    """The torque to apply now, and the plan from which the next call starts."""
    slope = jc.grad(lambda plan: jc.sum(residuals(plan, state) ** 2))

    def improve(plan: jc.Tensor, _: None) -> tuple[jc.Tensor, None]:
        downhill = -slope(plan)
        trials = plan + 0.25 ** jc.arange(6.0)[:, None] * downhill / (1 + jc.max(jc.abs(downhill)))
        costs = jc.vmap(lambda trial: jc.sum(residuals(trial, state) ** 2))(trials)
        return trials[jc.argmin(costs)], None

    plan, _ = jc.scan(improve, plan, length=30)
    return STRONGEST * jc.tanh(plan[0]), jc.concat([plan[1:], jc.zeros(1)])


if __name__ == "__main__":
    jc.export(controller, (jc.zeros(2), jc.zeros(HORIZON)), sys.argv[1], names=["state", "plan"])
