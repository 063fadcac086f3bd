"""Two of the workloads as CasADi functions, which adapters.py turns into C.

CasADi stores matrices by columns, so it sees each of NumPy's arrays transposed.
"""

from typing import Any

import casadi as ca


def robot_arm(joints: int) -> Any:
    q = ca.SX.sym("q", joints)
    parts = [ca.SX.sym(name, 4, 4 * joints) for name in ("by_cos", "by_sin", "fixed")]
    frame = ca.SX.eye(4)[:3, :]
    for i in range(joints):
        by_cos, by_sin, fixed = (part[:, 4 * i : 4 * i + 4].T for part in parts)
        frame = frame @ (ca.cos(q[i]) * by_cos + ca.sin(q[i]) * by_sin + fixed)
    jacobian = ca.densify(ca.jacobian(ca.vec(frame.T), q).T)
    return ca.Function("robot_arm", [q, *parts], [jacobian], {"cse": True})


def kalman(steps: int) -> Any:
    """One step is scalar code, and the loop over the steps stays a loop."""
    carry, y = ca.SX.sym("carry", 43), ca.SX.sym("y", 3)
    variances, transposed = ca.SX.sym("variances", 9), ca.SX.sym("transposed", 6, 6)
    at = ca.SX.sym("at", 6)
    sensed = ca.vertcat(ca.sqrt(1 + ca.sumsqr(at[:3])), ca.tanh(at[1]), at[2] + 0.1 * ca.sin(at[0]))
    sense = ca.Function("sense", [at], [sensed, ca.jacobian(sensed, at)])

    s = transposed.T @ carry[:6]
    cov = transposed.T @ ca.reshape(carry[6:42], 6, 6) @ transposed + ca.diag(variances[:6])
    expected, h = sense(s)
    error, spread = y - expected, h @ cov @ h.T + ca.diag(variances[6:])
    inverse = ca.inv_minor(spread)
    gain = (inverse @ (h @ cov)).T
    total = carry[42] + error.T @ inverse @ error + ca.log(ca.det(spread))
    after = ca.vertcat(s + gain @ error, ca.vec(cov - gain @ spread @ gain.T), total)
    step = ca.Function("step", [carry, y, variances, transposed], [after], {"cse": True})

    p, seen = ca.MX.sym("p", 9), ca.MX.sym("seen", 3, steps)
    transition, eye = ca.MX.sym("transition", 6, 6), ca.MX.sym("eye", 6, 6)
    value = step.fold(steps)(ca.vertcat(eye[:, 0], ca.vec(eye), 0), seen, ca.exp(p), transition)[42]
    return ca.Function("kalman", [p, transition, eye, seen], [value, ca.gradient(value, p)])
