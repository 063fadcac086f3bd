"""Where mode="auto" asks the compiler, and does not just count the passes."""

import jacana as jc
import numpy as np

JOINTS = 14


def torques(angles, speeds):
    """The shape of the recursive Newton-Euler algorithm: out along a chain, and back."""
    axis, link = jc.asarray([0.0, 0.0, 1.0]), jc.asarray([0.3, 0.1, 0.2])
    cross = jc.linalg.cross
    spin, acceleration, outward = jc.zeros(3), 9.81 * axis, []
    for i in range(JOINTS):
        c, s = jc.cos(angles[i]), jc.sin(angles[i])
        turn = jc.asarray([[c, -s, 0], [0.6 * s, 0.6 * c, -0.8], [0.8 * s, 0.8 * c, 0.6]])
        acceleration = turn.T @ (acceleration + cross(spin, cross(spin, link)))
        spin = turn.T @ spin + speeds[i] * axis
        outward.append((turn, acceleration + cross(spin, cross(spin, link))))
    force, moment, results = jc.zeros(3), jc.zeros(3), []
    for turn, own in reversed(outward):
        force = turn @ (force + own)
        moment = turn @ (moment + cross(link, own)) + cross(link, force)
        results.append(moment[2])
    return jc.stack(results)


def test_an_arm_with_more_columns_than_rows_gets_forward_mode():
    x = jc.linspace(0.1, 1, JOINTS)
    launches, results = {}, {}
    for mode in "auto", "forward", "reverse":
        f = jc.jit(jc.jacobian(torques, argnums=(0, 1), mode=mode))
        jc.eval(f(x, x))
        jc.reset_stats()
        results[mode] = np.array(f(x, x))
        launches[mode] = jc.stats()["kernel_launches"]
    assert launches["auto"] == launches["forward"] < launches["reverse"]
    np.testing.assert_array_equal(results["auto"], results["forward"])
    np.testing.assert_allclose(results["auto"], results["reverse"], atol=1e-9)
