"""Limits on rank, size and nesting. Each check runs in a child, under a cap on memory and on CPU time."""

import functools
import inspect
import resource
import subprocess
import sys

import numpy as np
import pytest

import jacana as jc

ROOM = 1 << 30
CPU_SECONDS = 60
INTEGERS = [2**31, 2**32 + 1, 2**56, 2**62, 2**63 - 1, -(2**63), 2**64]
HUGE_SHAPES = [(2**52,), (2**26, 2**26), (2**48, 3, 3), (1, 1, 2**26, 2**26)]
EMPTY_SHAPES = [(0, 2**52), (2**52, 0), (0, 2**26, 2**26), (2**52, 0, 0), (2**48, 0, 3, 3)]


def capped(check):
    """The test that runs `check` in a child."""

    @functools.wraps(check)
    def test(**arguments):
        imports = f"import sys; sys.path = {sys.path!r}; from {__name__} import run"
        call = f"{imports}; run({check.__name__!r}, {arguments})"
        child = subprocess.run([sys.executable, "-c", call], capture_output=True, text=True, check=False)
        assert child.returncode == 0, f"{child.stdout[-300:]}\n{child.stderr[-3000:]}"

    return test


def set_caps():
    jc.config.threads = 2
    with open("/proc/self/statm") as sizes:
        mapped = int(sizes.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + ROOM,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def run(name, arguments):
    set_caps()
    globals()[name].__wrapped__(**arguments)
    assert jc.sum(jc.arange(100_000)).item() == 4_999_950_000


def functions_of(namespace):
    for name, function in vars(namespace).items():
        if type(function) is type(jc.sin) and not name.startswith(("_", "save", "load", "unstack")):
            yield name, function


def usual_arguments(name, signature, x):
    """For the parameters that have no default."""
    whole = name.startswith("bitwise")
    known = {
        "shape": x.shape,
        "key": jc.random.key(0),
        "indices": jc.zeros(x.shape, dtype=jc.int8),
        "targets": jc.zeros(x.shape[:-1], dtype=jc.int8),
        "condition": x > 0,
        "arrays": [x, x],
        "axes": tuple(range(x.ndim))[::-1],
        "dtype": jc.float32,
        "subscripts": "...i,...j",
        "repetitions": (2,),
        "low": 0,
    }
    numbers = "n n_rows num start stop source destination shift repeats pad_width kernel_size high seed data"
    known |= dict.fromkeys([*numbers.split(), "fill_value"], 1)
    arguments = {}
    for parameter in signature.parameters.values():
        if parameter.kind == parameter.VAR_POSITIONAL:
            arguments[parameter.name] = [x, x]
        elif parameter.default is parameter.empty:
            arguments[parameter.name] = known.get(parameter.name, jc.astype(x, jc.int8) if whole else x)
    return arguments


def calls_of(name, signature):
    """With operands of extreme shapes, and then with an extreme integer for each parameter in turn."""
    for shape in [*HUGE_SHAPES, *EMPTY_SHAPES, (1,) * 64]:
        usual = usual_arguments(name, signature, jc.ones(shape))
        yield usual
        for axis in (0, -1) if "axis" in signature.parameters else ():
            yield usual | {"axis": axis}
    shapes = [(2, 3, 3, 3) if name.endswith("2d") else (3, 3), (0, 2**40)]
    for usual in (usual_arguments(name, signature, jc.ones(shape)) for shape in shapes):
        for parameter in signature.parameters.values():
            if parameter.kind == parameter.VAR_POSITIONAL or parameter.name in ("x", "x1", "x2"):
                continue
            for n in INTEGERS:
                for value in (n, (n,), (n, n), (0, n), (0, n, n), (n, -1)):
                    yield usual | {parameter.name: value}


def is_long_job(arguments, result):
    """A sum of 2^52 ones fits in memory, and merely takes days."""
    reads_much = any(isinstance(x, jc.Tensor) and x.size > ROOM for x in arguments)
    return reads_much and isinstance(result, jc.Tensor) and 0 < result.size < ROOM


def attempt(function, signature, arguments):
    """Whether the call gave a result. It may instead raise one of the library's errors."""
    bound = inspect.BoundArguments(signature, dict(arguments))
    try:
        result = function(*bound.args, **bound.kwargs)
        if isinstance(result, jc.Tensor | list | tuple) and not is_long_job(arguments.values(), result):
            jc.eval(result)
    except (jc.ValueError, jc.TypeError, jc.IndexError, jc.MemoryError) as error:
        assert "bad_alloc" not in str(error)
        return False
    return True


@pytest.mark.parametrize("namespace", ["", "fft", "linalg", "nn", "random", "special"])
@capped
def test_every_function_answers_or_refuses(namespace):
    results = 0
    for name, function in functions_of(getattr(jc, namespace) if namespace else jc):
        signature = inspect.signature(function)
        print(name, flush=True)
        results += sum(attempt(function, signature, arguments) for arguments in calls_of(name, signature))
    assert results > 20


def line(n=2**30):
    return jc.ones(n)


def stacked_steps(length):
    return jc.scan(lambda c, _: (c, c), line(), length=length)


def taped_jacobian(x):
    with jc.Tape() as tape:
        tape.watch(x)
        y = jc.sin(x)
    return tape.jacobian(y, x)


TOO_LARGE = {
    "zeros": lambda: jc.zeros((2**32, 2**32)),
    "zeros beside 0": lambda: jc.zeros((0, 2**32, 2**32)),
    "one byte too many": lambda: jc.zeros(2**56 + 1, dtype=jc.int8),
    "astype": lambda: jc.astype(jc.zeros(2**56, dtype=jc.int8), jc.int16),
    "arange": lambda: jc.arange(-(2**63), 2**63 - 1),
    "fractional arange": lambda: jc.arange(0, 1, 1e-300),
    "linspace": lambda: jc.linspace(0, 1, 2**63 - 1),
    "eye": lambda: jc.eye(2**32),
    "broadcast": lambda: line()[:, None] + line(),
    "reshape": lambda: jc.reshape(jc.zeros(0), (2**32, 2**32)),
    "tile": lambda: jc.tile(line(), (2**34,)),
    "repeat": lambda: jc.repeat(line(), 2**34),
    "uneven repeat": lambda: jc.repeat(line(256), jc.full(256, 2**56)),
    "pad": lambda: jc.pad(jc.ones((2, 2)), 2**31),
    "concat": lambda: jc.concat([line(2**53)] * 2048),
    "stack": lambda: jc.stack([line(2**53)] * 2048),
    "outer": lambda: jc.linalg.outer(line(2**32), line(2**32)),
    "matmul": lambda: jc.ones((2**32, 1)) @ jc.ones((1, 2**32)),
    "terms of an integer product": lambda: (
        jc.ones((2**20, 2**30), dtype=jc.int8) @ jc.ones((2**30, 2**20), dtype=jc.int8)
    ),
    "fft": lambda: jc.fft.fft(jc.ones((2**40, 1)), n=2**20),
    "einsum": lambda: jc.einsum("i,j,k,l", *[line(2**16)] * 4),
    "take": lambda: jc.take(jc.ones((2, 2**32)), jc.zeros(2**32, dtype=jc.int8), axis=0),
    "windows": lambda: jc.nn.max_pool2d(jc.ones((1, 2**17, 2**17)), 2**16, 1),
    "random": lambda: jc.random.normal(jc.random.key(0), (2**32, 2**32)),
    "scan": lambda: stacked_steps(2**34),
    "vmap": lambda: jc.vmap(lambda a: a * line(2**32))(line(2**32)),
    "jacobian": lambda: jc.jacobian(jc.sin)(line(2**32)),
    "looped jacobian": lambda: jc.jacobian(jc.sin, vectorize=False)(line(2**32)),
    "jacobian of 31 bits": lambda: jc.jacobian(jc.sin)(line(2**31 - 2)),
    "taped jacobian": lambda: taped_jacobian(line(2**32)),
    "hessian": lambda: jc.hessian(lambda x: jc.sum(x**3))(line(2**32)),
}


@capped
def test_too_many_bytes_are_refused_at_the_call():
    assert jc.zeros(2**56, dtype=jc.int8)[-1].item() == 0
    for name, make in TOO_LARGE.items():
        print(name, flush=True)
        with pytest.raises(jc.MemoryError, match=r"2\^56"):
            make()
    with pytest.raises(jc.MemoryError, match="rows, columns or entries"):
        jc.sparse_jacobian(jc.sin)(line(2**32))
    with pytest.raises(jc.MemoryError, match=r"unstack.*2\^28"):
        jc.unstack(line())


@capped
def test_operands_are_not_broadcast_past_what_can_be_counted():
    """2^64 elements would count as none, and the results would be zeros."""
    with pytest.raises(jc.MemoryError, match=r"take.*2\^63"):
        jc.vmap(lambda i: line(2**32)[i])(jc.arange(2**32))
    with pytest.raises(jc.MemoryError, match=r"matmul.*2\^63"):
        jc.ones((2**22, 1, 1, 2**20)) @ jc.ones((1, 2**22, 2**20, 1))


@capped
def test_too_many_axes_are_refused_at_the_call():
    full, half = jc.ones((1,) * 64), jc.ones((1,) * 33)
    assert jc.sum(full + full).item() == 2
    for make in [
        lambda: jc.zeros((1,) * 65),
        lambda: jc.zeros((1,) * 100_000),
        lambda: jc.reshape(full, (1,) * 65),
        lambda: jc.broadcast_to(full, (1,) * 65),
        lambda: jc.tile(full, (1,) * 65),
        lambda: jc.stack([full]),
        lambda: full[None],
        lambda: jc.take(half, jc.astype(half, jc.int8), axis=0),
        lambda: jc.tensordot(half, half, 0),
        lambda: jc.meshgrid(*[line(1)] * 65),
        lambda: jc.vmap(lambda a: a * full)(line(2)),
        lambda: jc.scan(lambda c, _: (c, c), full, length=2),
        lambda: jc.jacobian(jc.sin)(half),
        lambda: jc.asarray([full]),
    ]:
        with pytest.raises(jc.ShapeError, match="the limit is 64"):
            make()


def many_intermediates():
    """Together they have more bytes than 64 bits can count."""
    parts = [jc.cumulative_sum(jc.full(2**53, float(i))) for i in range(256)]
    return jc.sum(jc.stack([part[-1] for part in parts]))


def huge_view():
    return np.broadcast_to(np.uint8(1), (2**25, 2**25))


TOO_LARGE_HERE = {
    "result": lambda: line() + 1,
    "jit": lambda: jc.jit(jc.sin)(line()),
    "intermediates": many_intermediates,
    "Variable": lambda: jc.Variable(line()).assign_add(1).value(),
    "scan": lambda: stacked_steps(2),
    "jacobian": lambda: jc.jacobian(jc.sin)(line(2**20)),
    "sparse": lambda: jc.sparse_jacobian(jc.sin)(line()).data,
    "sort": lambda: jc.sort(line(2**26 - 2**22)),
    "fft": lambda: jc.fft.fft(line(4), n=2**27),
    "fit": lambda: jc.least_squares(jc.sin, line(2**20)).x,
    "tolist": lambda: line().tolist(),
    "empty lists": lambda: jc.zeros((2**40, 0)).tolist(),
    "buffer": lambda: jc.asarray(huge_view()),
    "DLPack": lambda: jc.from_dlpack(huge_view()),
}


@capped
def test_what_does_not_fit_raises_and_the_next_call_works():
    for name, make in TOO_LARGE_HERE.items():
        print(name, flush=True)
        with pytest.raises(MemoryError) as raised:
            jc.eval(make())
        assert "bad_alloc" not in str(raised.value)
        assert jc.sum(line(2**20) * 2).item() == 2**21


@capped
def test_extreme_slices_agree_with_lists():
    numbers = list(range(5))
    x = jc.asarray(numbers, dtype=jc.float64)
    bounds = [None, 2, 2**31, 2**63 - 1, -(2**63), 2**70, -(2**70)]
    for part in (slice(start, stop, step) for start in bounds for stop in bounds for step in bounds):
        assert x[part].tolist() == numbers[part]
        assert jc.grad(lambda x, part=part: jc.sum(x[part]))(x).tolist() == [
            i in numbers[part] for i in numbers
        ]


WRAPPERS = {
    "jit": jc.jit,
    "checkpoint": jc.checkpoint,
    "grad": lambda f: jc.grad(lambda x: jc.stop_gradient(f(x)) * x),
    "jvp": lambda f: lambda x: jc.jvp(lambda x: jc.stop_gradient(f(x)), (x,), (x,))[0],
    "vmap": lambda f: lambda x: jc.vmap(f)(x[None])[0],
    "cond": lambda f: lambda x: jc.cond(x > 0, f, jc.negative, x),
    "scan": lambda f: lambda x: jc.scan(lambda c, _: (f(c), None), x, length=1)[0],
    "while_loop": lambda f: lambda x: jc.while_loop(lambda c: c < 3, f, x),
}


@pytest.mark.parametrize("name", WRAPPERS)
@capped
def test_nesting_works_or_is_refused_before_the_stack_overflows(name):
    sys.setrecursionlimit(1_000_000)
    wrap, x = WRAPPERS[name], jc.asarray(2.0)
    f = jc.square
    for _ in range(30):
        f = wrap(f)
    assert f(x).item() == 4

    def endless(x):
        return wrap(endless)(x)

    with pytest.raises(jc.ValueError, match="nested"):
        endless(x)


@pytest.mark.parametrize("name", ["checkpoint", "cond", "scan", "while_loop"])
@capped
def test_bodies_that_grow_around_traced_ones_are_refused(name):
    """No call nests here: each function replays the trace of the one before."""

    def deepen(f):
        for _ in range(100_000):
            f = jc.jit(lambda x, inner=f: WRAPPERS[name](inner)(x))
            jc.jit(lambda x, f=f: jc.zeros_like(f(x)))(jc.asarray(2.0))

    with pytest.raises(jc.ValueError, match="nested"):
        deepen(jc.square)
