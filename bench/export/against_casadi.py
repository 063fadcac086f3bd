"""Exported C beside CasADi's, under one compiler: the time of a call, and the size of the object file.

Run it with a Python that has jacana and casadi. CC and CFLAGS choose the compiler.
"""

import ctypes
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import casadi as ca
import numpy as np

import jacana as jc

JOINTS = 7
RNG = np.random.default_rng(0)
# For each link: its frame in that of the link before, its centre of mass, its inertia and its mass.
TURNS = np.linalg.qr(RNG.normal(size=(JOINTS, 3, 3)))[0]
OFFSETS, CENTRES = RNG.normal(0, 0.2, (2, JOINTS, 3))
INERTIAS = np.array([m @ m.T for m in RNG.normal(0, 0.1, (JOINTS, 3, 3))])
MASSES = RNG.uniform(1, 3, JOINTS)
LINKS = (TURNS, OFFSETS, CENTRES, INERTIAS, MASSES)
GRAVITY = np.array([0, 0, 9.81])
TRANSITION = np.eye(6) + RNG.normal(0, 0.05, (6, 6))


@dataclass
class Tool:
    """The models, over what they need beyond arithmetic and `@`."""

    xp: Any
    constant: Callable[..., Any]
    vector: Callable[..., Any]
    cross: Callable[..., Any]

    def turned(self, cos: Any, sin: Any, u: Any) -> Any:
        return self.vector(cos * u[0] - sin * u[1], sin * u[0] + cos * u[1], u[2])

    def outward(self, motion: Any, link: Any) -> Any:
        """One link of the recursive Newton-Euler algorithm: its motion, and what causes that."""
        (w, dw, a), (cos, sin, speed, rate, turn, offset, centre, inertia, mass), cross = (
            motion,
            link,
            self.cross,
        )
        a = a + cross(dw, offset) + cross(w, cross(w, offset))
        w, dw, a = (self.turned(cos, -sin, turn.T @ u) for u in (w, dw, a))
        dw = self.vector(dw[0] + w[1] * speed, dw[1] - w[0] * speed, dw[2] + rate)
        w = self.vector(w[0], w[1], w[2] + speed)
        force = mass * (a + cross(dw, centre) + cross(w, cross(w, centre)))
        return (w, dw, a), (force, inertia @ dw + cross(w, inertia @ w) + cross(centre, force))

    def inward(self, load: Any, link: Any) -> Any:
        cos, sin, turn, offset, force, torque = link
        force, torque = force + load[0], torque + load[1]
        passed = turn @ self.turned(cos, sin, force)
        return (passed, turn @ self.turned(cos, sin, torque) + self.cross(offset, passed)), torque[2]

    def torques(self, state: Any, rates: Any) -> Any:
        """Inverse dynamics. The state is the angles, and then the speeds."""
        cos, sin, zero = self.xp.cos(state[:JOINTS]), self.xp.sin(state[:JOINTS]), self.constant(np.zeros(3))
        links = [[self.constant(part[i]) for part in LINKS] for i in range(JOINTS)]
        motion, load, loads, torques = (zero, zero, self.constant(GRAVITY)), (zero, zero), [], []
        for i in range(JOINTS):
            motion, own = self.outward(motion, (cos[i], sin[i], state[JOINTS + i], rates[i], *links[i]))
            loads.append(own)
        for i in reversed(range(JOINTS)):
            load, torque = self.inward(load, (cos[i], sin[i], *links[i][:2], *loads[i]))
            torques.append(torque)
        return self.vector(*reversed(torques))

    def sense(self, s: Any) -> Any:
        xp = self.xp
        distance = xp.sqrt(1.0 + s[0] * s[0] + s[1] * s[1] + s[2] * s[2])
        return self.vector(distance, xp.tanh(s[1]), s[2] + 0.1 * xp.sin(s[0]))


OURS = Tool(jc, jc.asarray, lambda *parts: jc.stack(parts), jc.linalg.cross)
THEIRS = Tool(ca, lambda x: ca.sparsify(ca.SX(x)), ca.vertcat, ca.cross)


def their_arm() -> Any:
    state, rates = ca.SX.sym("state", 2 * JOINTS), ca.SX.sym("rates", JOINTS)
    slopes = ca.densify(ca.jacobian(THEIRS.torques(state, rates), state).T)
    return ca.Function("theirs", [state, rates], [slopes], {"cse": True})


def our_kalman(s: Any, cov: Any, y: Any) -> Any:
    s, cov = TRANSITION @ s, TRANSITION @ cov @ TRANSITION.T + 0.01 * jc.eye(6)
    expected, h = jc.value_and_jacobian(OURS.sense)(s)
    crossed = h @ cov
    gain = jc.linalg.solve(crossed @ h.T + 0.1 * jc.eye(3), crossed).T
    return s + gain @ (y - expected), cov - gain @ crossed


def their_kalman() -> Any:
    before, transposed, y, at = (
        ca.SX.sym("s", 6),
        ca.SX.sym("cov", 6, 6),
        ca.SX.sym("y", 3),
        ca.SX.sym("at", 6),
    )
    s, cov = ca.SX(TRANSITION) @ before, ca.SX(TRANSITION) @ transposed.T @ TRANSITION.T + 0.01 * ca.SX.eye(6)
    expected, h = ca.Function("sense", [at], [THEIRS.sense(at), ca.jacobian(THEIRS.sense(at), at)])(s)
    crossed = h @ cov
    gain = ca.solve(crossed @ h.T + 0.1 * ca.SX.eye(3), crossed).T
    results = [s + gain @ (y - expected), (cov - gain @ crossed).T]
    return ca.Function("theirs", [before, transposed, y], results, {"cse": True})


HARNESS = """
#include <time.h>
#include "ours.h"
int theirs(const double**, double**, long long*, double*, int);
static double workspace[OURS_WORKSPACE_BYTES / 8 + 1], work[WORK + 1];
double seconds(int is_ours, double** arrays, int calls) {
  const clock_t start = clock();
  for (int i = 0; i < calls; ++i) {
    if (is_ours) ours(ARRAYS, workspace);
    else theirs((const double**)arrays, arrays + INPUTS, 0, work, 0);
  }
  return (double)(clock() - start) / CLOCKS_PER_SEC / calls;
}
"""


def compare(name: str, ours: Callable[..., Any], theirs: Any, inputs: list[Any], folder: Path) -> None:
    compiler = [
        os.environ.get("CC", "cc"),
        *shlex.split(os.environ.get("CFLAGS", "-O2 -march=native")),
        "-fPIC",
    ]
    jc.export(ours, tuple(inputs), folder / "ours.c")
    generator = ca.CodeGenerator("theirs.c")
    generator.add(theirs)
    generator.generate(f"{folder}/")
    (folder / "harness.c").write_text(HARNESS)
    sizes = {}
    for tool in ("ours", "theirs"):
        subprocess.run([*compiler, "-c", f"{tool}.c"], cwd=folder, check=True)
        sizes[tool] = int(subprocess.check_output(["size", f"{tool}.o"], cwd=folder).split()[9])
    arrays = ",".join(f"arrays[{i}]" for i in range(len(inputs) + theirs.n_out()))
    defined = [f"-DARRAYS={arrays}", f"-DINPUTS={len(inputs)}", f"-DWORK={theirs.sz_w()}"]
    link = ["-shared", "harness.c", "ours.o", "theirs.o", "-lm", "-o", f"{name}.so"]
    subprocess.run([*compiler, *defined, *link], cwd=folder, check=True)
    seconds = ctypes.CDLL(str(folder / f"{name}.so")).seconds
    seconds.restype = ctypes.c_double

    times = dict.fromkeys(sizes, np.inf)
    results = {tool: [np.zeros(theirs.numel_out(i)) for i in range(theirs.n_out())] for tool in sizes}
    for tool in 20 * list(sizes):
        addresses = np.array([array.ctypes.data for array in (*inputs, *results[tool])])
        times[tool] = min(times[tool], seconds(tool == "ours", ctypes.c_void_p(addresses.ctypes.data), 5000))
    np.testing.assert_allclose(np.concatenate(results["ours"]), np.concatenate(results["theirs"]), atol=1e-10)
    print(
        f"{name:7} {1e9 * times['ours']:6.0f} ns against {1e9 * times['theirs']:6.0f}:",
        f"{times['theirs'] / times['ours']:.2f} times as fast.",
        f"{sizes['ours']} bytes against {sizes['theirs']} and libm:",
        f"{sizes['ours'] / sizes['theirs']:.2f} of the size.",
    )


def main() -> None:
    arm = [RNG.normal(size=2 * JOINTS), RNG.normal(size=JOINTS)]
    kalman = [RNG.normal(size=6), np.eye(6) + 0.1, RNG.normal(size=3)]
    with tempfile.TemporaryDirectory() as folder:
        compare("arm", jc.jacobian(OURS.torques), their_arm(), arm, Path(folder))
        compare("kalman", our_kalman, their_kalman(), kalman, Path(folder))


if __name__ == "__main__":
    main()
