import ast
import inspect
import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

import jacana as jc

ROOT = Path(__file__).resolve().parents[3]
PACKAGE = Path(jc.__file__).parent

PROGRAM = """
import numpy as np
import jacana as jc
from jacana.linalg import solve

def decay(b: jc.Tensor, t: jc.Tensor) -> jc.Tensor:
    return b[0] * jc.exp(-b[1] * t) + 1

t = jc.linspace(0, 1, 5, dtype=jc.float64)
slopes: jc.Tensor = jc.jit(jc.jacobian(decay, mode="forward"))(np.ones(2), t)
total: float = float(jc.sum(slopes.T @ slopes, axis=(0, 1)))
fit = jc.least_squares(lambda b: decay(b, t) - 2, [1.0, 1.0], max_iterations=5)
x = solve(jc.eye(2), fit.x) + jc.linalg.svd(slopes).S + jc.zeros((2,), dtype=np.float32)
w = jc.Variable(jc.random.normal(jc.random.key(0), (3,)))
optimizer = jc.optim.Adam([w], lr=0.1)
with jc.Tape() as tape, jc.autocast(jc.float16):
    losses = jc.square(w - 1)
jc.jd.backward(tape, losses)
jc.jd.jac_to_grad([w], jc.jd.UPGrad())
optimizer.lr = 0.01
optimizer.step()
jc.config.threads = 1
try:
    w.assign(jc.asarray(np.zeros(3))).value().shape[0] + 1
except jc.ShapeError as error:
    print(error, np.asarray(x), jc.jd.scalarize.Mean()(losses))

jc.sine(t)  # type: ignore[attr-defined]
jc.sum(t, axes=0)  # type: ignore[call-arg]
jc.sum(t, keepdims="yes")  # type: ignore[arg-type]
jc.jacobian(decay, mode="backward")  # type: ignore[arg-type]
text: str = jc.jit(decay)(t, t)  # type: ignore[assignment]
fit.standard_errors  # type: ignore[attr-defined]
"""


def declared(body):
    for node in body:
        if isinstance(node, ast.ImportFrom):
            yield from ((alias.asname, node) for alias in node.names)
        elif isinstance(node, ast.AnnAssign):
            yield node.target.id, node
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, node


def stub_of(module):
    path = PACKAGE.joinpath(*module.__name__.split(".")[1:])
    file = path / "__init__.pyi" if path.is_dir() else path.with_suffix(".pyi")
    return dict(declared(ast.parse(file.read_text()).body))


def public(space):
    return {name: value for name, value in vars(space).items() if not name.startswith("_")}


def modules(module=jc):
    yield module
    for value in public(module).values():
        if isinstance(value, ModuleType):
            yield from modules(value)


def test_the_stubs_are_current():
    for path, text in runpy.run_path(ROOT / "tools/python/stubs/write.py")["stubs"]():
        assert (PACKAGE / path).read_text() == text


@pytest.mark.parametrize("module", list(modules()), ids=lambda module: module.__name__)
def test_all_that_is_public_is_declared_and_explained(module):
    stub, classes = stub_of(module), stub_of(jc)
    assert module.__doc__
    for name, value in public(module).items():
        node = stub[name]
        if isinstance(value, jc.Function):
            named = {argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg)}
            assert named == set(inspect.signature(value).parameters)
        elif isinstance(value, type):
            inherited = [classes["_Operand"], classes["_SciPyMethods"]]
            assert set(public(value)) <= {
                key for kind in [node, *inherited] for key, _ in declared(kind.body)
            }


def test_the_members_of_a_tensor_are_explained():
    assert all(member.__doc__.rstrip().endswith(".") for member in public(jc.Tensor).values())


def test_named_results_have_their_declared_fields():
    functions = [jc.linalg.svd, jc.linalg.qr, jc.linalg.eigh, jc.linalg.slogdet, jc.unique_all]
    results, stub = [f(jc.eye(2)) for f in functions], stub_of(jc) | stub_of(jc.linalg)
    for result in [*results, jc.least_squares(lambda x: x - 1, [0.0])]:
        assert tuple(dict(declared(stub["_" + type(result).__name__].body))) == result._fields


def test_mypy_accepts_a_program_and_finds_its_mistakes(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    # On MYPYPATH, the stubs themselves are checked too. Strictly, an ignore that is not needed is an error.
    environment = (
        dict(os.environ, MYPYPATH=str(PACKAGE.parent)) if "site-packages" not in str(PACKAGE) else None
    )
    command = [sys.executable, "-m", "mypy", "--strict", "program.py"]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    exec(PROGRAM[: PROGRAM.index("jc.config")], {})
