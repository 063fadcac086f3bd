"""Takes each line of operations.py through every transform, so that no rule can be missing."""

import math
import zlib

import ml_dtypes
import numpy as np
import pytest
from differences import check_derivatives, difference
from operations import CASES, NOT_OPERATIONS, N

import jacana as jc

DTYPES = {
    "b": ["bool"],
    "i": ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"],
    "f": ["float16", "bfloat16", "float32", "float64"],
    "c": ["complex64", "complex128"],
}
HALVES = ["float16", "bfloat16"]
STEP = 2e-4


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def sample(case, dtype=None, extent=2, seed=0):
    """Values on a shuffled grid, which keeps them away from each other's kinks."""
    rng = np.random.default_rng([zlib.crc32(case.name.encode()), seed])
    arrays = []
    for spec in case.arrays:
        shape = tuple(extent if side == N else side for side in spec.shape)
        size, own = math.prod(shape), np.dtype(spec.dtype or dtype or natural_dtype(case))
        grid = (rng.permutation(size) + rng.uniform(0.3, 0.7, size)).reshape(shape) / max(size, 1)
        values = spec.low + (spec.high - spec.low) * grid
        if spec.diagonal:
            values = values + np.eye(*shape[-2:]) * spec.diagonal * np.arange(1, shape[-1] + 1)
        if own.kind == "c":
            values = values + 1j * rng.uniform(0.2, 0.6, shape)
        if own.kind in "biu":
            values = values > 0 if own.kind == "b" else np.rint(np.abs(values) if own.kind == "u" else values)
        arrays.append(np.asarray(values).astype(own))
    return arrays


def natural_dtype(case):
    return "float64" if "f" in case.kinds else "int64" if "i" in case.kinds else "bool"


def ours(case, arrays):
    return case(jc, *map(jc.asarray, arrays))


def widened(array):
    array = np.asarray(array)
    return array if array.dtype.kind in "biu" else array.astype("D" if array.dtype.kind == "c" else "d")


def close(got, want, tolerance, note=""):
    assert [part.shape for part in got] == [part.shape for part in want], note
    for a, b in zip(map(widened, got), map(widened, want), strict=True):
        scale = np.max(np.abs(b[np.isfinite(b)]), initial=1) if b.dtype.kind in "fc" else 0
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * scale, err_msg=note)


def identical(got, want, note="", tolerance=1e-13):
    assert [str(part.dtype) for part in got] == [str(part.dtype) for part in want], note
    close(got, want, tolerance, note)


def tolerance_of(dtype):
    return {"float16": 4e-3, "bfloat16": 3e-2, "float32": 1e-5, "complex64": 1e-5}.get(dtype, 1e-12)


def varying(case, arrays):
    """Each argument that has a derivative, and then all at once."""
    places = [i for i, spec in enumerate(case.arrays) if spec.varies and arrays[i].dtype.kind not in "biu"]
    return [[i] for i in places] + [places] * (len(places) > 1)


def on_vectors(case, arrays, places):
    """The operation as a function of one vector to another, and the vector that holds these arguments."""

    def f(xp, vector):
        arguments, start = list(map(xp.asarray, arrays)), 0
        for i in places:
            arguments[i] = xp.reshape(vector[start : start + arrays[i].size], arrays[i].shape)
            start += arrays[i].size
        results = [
            y * 1.0 if "int" in str(y.dtype) or "bool" in str(y.dtype) else y for y in case(xp, *arguments)
        ]
        return xp.concat(results, axis=None)

    return f, np.concat([arrays[i] for i in places], axis=None)


TRACEABLE = [case for case in CASES if all(spec.batches for spec in case.arrays)]
FLOATING = [case for case in CASES if varying(case, sample(case))]
SMOOTH = [case for case in FLOATING if case.name != "stop_gradient"]


def test_every_public_function_is_in_the_table():
    spaces = {"": jc} | {f"{name}.": vars(jc)[name] for name in ["special", "nn", "linalg", "fft", "random"]}
    public = {
        prefix + name
        for prefix, space in spaces.items()
        for name, value in vars(space).items()
        if callable(value) and not isinstance(value, type) and not name.startswith("_")
    }
    listed = {case.name for case in CASES}
    assert public - set(NOT_OPERATIONS.split()) == listed, "each needs a Case in tests/support/operations.py"


@over(CASES)
def test_values_and_empty_shapes(case):
    for extent in [2, 1, 19, 0]:
        arrays = sample(case, extent=extent)
        identical(ours(case, arrays), case(np, *arrays), f"extent {extent}", 1e-12)


@over([case for case in CASES if case.kinds])
def test_each_dtype(case):
    assert np.dtype("bfloat16") == ml_dtypes.bfloat16
    for kind in case.kinds:
        for dtype in DTYPES[kind]:
            arrays = sample(case, dtype)
            got, want = ours(case, arrays), case(np, *map(widened, arrays))
            close(got, want, tolerance_of(dtype), dtype)
            # NumPy computes little in half precision, but float32 shows which results follow the input.
            model = "float32" if dtype in HALVES else dtype
            wanted = [str(y.dtype) for y in case(np, *sample(case, model))]
            if dtype in HALVES and not (case.name.startswith("fft") and "shift" not in case.name):
                wanted = [dtype if name == model else name for name in wanted]
            assert [str(y.dtype) for y in got] == wanted, dtype


@over([case for case in CASES if case.kinds])
def test_other_dtypes_are_refused_or_count_as_numbers(case):
    for dtype in [DTYPES[kind][-1] for kind in "bifc" if kind not in case.kinds]:
        arrays = sample(case, dtype)
        try:
            got = ours(case, arrays)
        except (jc.TypeError, jc.ShapeError) as error:
            assert str(error).startswith(case.name.split(".")[-1] + ":")
            continue
        assert dtype in ["bool", "uint64"]
        numbers = [
            x if spec.dtype else x.astype("float64") for spec, x in zip(case.arrays, arrays, strict=True)
        ]
        close(got, ours(case, numbers), 1e-12, dtype)


@over(CASES)
def test_jit(case):
    compiled = jc.jit(lambda *xs: case(jc, *xs))
    for extent, seed in [(2, 0), (2, 1), (0, 0)]:
        arrays = sample(case, extent=extent, seed=seed)
        if case in TRACEABLE:
            identical(compiled(*map(jc.asarray, arrays)), ours(case, arrays))
        elif extent > 0:
            with pytest.raises(jc.Error, match="depends on"):
                compiled(*map(jc.asarray, arrays))


def view_of(rng, array):
    """Data in another layout, and a function that takes it back to `array`."""
    order, axis = rng.permutation(array.ndim), int(rng.integers(array.ndim + 1))
    mask = rng.random(array.shape) < 0.5
    choices = [
        (np.flip(array), jc.flip),
        (np.transpose(array, order), lambda x: jc.permute_dims(x, np.argsort(order).tolist())),
        (np.stack([np.flip(array), array], axis), lambda x: jc.unstack(x, axis)[1]),
        (np.roll(array, 1), lambda x: jc.roll(x, -1)),
        (np.where(mask, array, np.flip(array)), lambda x: jc.where(mask, x, array)),
    ]
    return choices[rng.integers(len(choices))]


@over([case for case in TRACEABLE if case.arrays])
def test_fused_with_random_neighbours_on_every_back_end(case, monkeypatch):
    """What tests/random does for the operations that have a step there, for all of them."""
    rng = np.random.default_rng(zlib.crc32(case.name.encode()))
    best = jc.config.isa
    isas = ["avx512", "avx2", "portable"]
    for isa in isas[isas.index(best) :] if best in isas else [best, "portable"]:
        dtype = str(rng.choice([name for kind in case.kinds or "f" for name in DTYPES[kind]]))
        arrays = sample(case, dtype, extent=int(rng.choice([3, 17, 67])))
        stored, views = zip(*(view_of(rng, array) for array in arrays), strict=True)

        def program(*xs, views=views):
            results = case(jc, *(view(x) for view, x in zip(views, xs, strict=True)))
            return [jc.concat([jc.flip(y), y], axis=None) for y in results]

        monkeypatch.setattr(jc.config, "isa", "portable")
        want = [np.concat([np.flip(y), y], axis=None) for y in map(np.asarray, ours(case, arrays))]
        monkeypatch.setattr(jc.config, "isa", isa)
        got = jc.jit(program)(*(jc.asarray(np.array(x, order="C")) for x in stored))
        identical(got, want, f"{isa} {dtype}", tolerance_of(dtype))


@over([case for case in TRACEABLE if case.arrays])
def test_vmap_over_each_axis_of_each_argument(case):
    members = [sample(case, seed=seed) for seed in range(3)]
    first, count = members[0], len(case.arrays)
    alone = [
        [axis if j == i else None for j in range(count)]
        for i in range(count)
        for axis in range(first[i].ndim + 1)
    ]
    for axes in [*alone, [-1] * count]:
        rows = [
            [first[j] if axis is None else member[j] for j, axis in enumerate(axes)] for member in members
        ]
        want = [np.stack(parts) for parts in zip(*(ours(case, row) for row in rows), strict=True)]
        for size in [3, 0] if axes is not alone[0] and None not in axes else [3]:
            batch = [
                first[j] if axis is None else np.moveaxis(np.stack([row[j] for row in rows])[:size], 0, axis)
                for j, axis in enumerate(axes)
            ]
            got = jc.vmap(lambda *xs: case(jc, *xs), in_axes=tuple(axes))(*map(jc.asarray, batch))
            identical(got, [part[:size] for part in want], f"in_axes {axes}")


@over(SMOOTH)
def test_first_and_second_derivatives_in_every_mixture_of_modes(case):
    for dtype in ["float64"] + ["complex128"] * ("c" in case.kinds):
        arrays = sample(case, dtype)
        for places in varying(case, arrays):
            f, x = on_vectors(case, arrays, places)
            check_derivatives(f, x, np.random.default_rng(0), step=STEP, tolerance=2e-5)


@over(SMOOTH)
def test_jacobians_batched_and_looped(case):
    for extent in [2, 0]:
        arrays = sample(case, extent=extent)
        f, x = on_vectors(case, arrays, varying(case, arrays)[-1])
        want = np.zeros((f(np, x).size, x.size))
        for j, direction in enumerate(np.eye(x.size)):
            want[:, j] = difference(lambda u, f=f: np.real(f(np, u)), direction, STEP)(x)
        for mode in ["forward", "reverse"]:
            for vectorize in [True, False]:
                jacobian = jc.jacobian(lambda u, f=f: f(jc, u), mode=mode, vectorize=vectorize)
                identical([jacobian(jc.asarray(x))], [want], f"{extent} {mode} {vectorize}", 1e-8)


@over(SMOOTH)
def test_derivatives_in_narrow_dtypes(case):
    def both_modes(arrays):
        f, x = on_vectors(case, arrays, varying(case, arrays)[-1])
        x = jc.asarray(x)
        y, dy = jc.jvp(lambda u: f(jc, u), (x,), (x,))
        (dx,) = jc.vjp(lambda u: f(jc, u), x)[1](jc.ones_like(y))
        assert (dy.dtype, dx.dtype) == (y.dtype, x.dtype)
        return [dy, dx]

    for dtype in [*HALVES, "float32"] + ["complex64"] * ("c" in case.kinds):
        arrays = sample(case, dtype)
        close(both_modes(arrays), both_modes(list(map(widened, arrays))), 4 * tolerance_of(dtype), dtype)


@over([case for case in FLOATING if not all(spec.varies for spec in case.arrays)])
def test_a_derivative_that_is_not_offered_raises(case):
    for i in [i for i, spec in enumerate(case.arrays) if not spec.varies]:
        f, x = on_vectors(case, sample(case), [i])
        for mode in ["forward", "reverse"]:
            with pytest.raises(jc.Error, match="is not offered"):
                jc.jacobian(lambda u, f=f: f(jc, u), mode=mode)(jc.asarray(x))


def test_stop_gradient_has_none():
    for mode in ["forward", "reverse"]:
        jacobian = jc.jacobian(lambda x: x * jc.stop_gradient(x), mode=mode)(jc.asarray([2.0, 3.0]))
        assert jacobian.tolist() == [[2, 0], [0, 3]]


@pytest.fixture
def finding_nans():
    jc.config.check_nans = True
    yield
    jc.config.check_nans = False


@over(CASES)
@pytest.mark.usefixtures("finding_nans")
def test_the_nan_finder_raises_no_false_alarm(case):
    plain = sample(case)
    jc.eval(ours(case, plain), ours(case, sample(case, extent=0)))
    if not varying(case, plain) or case.name == "linalg.matrix_rank":  # It hides a real NaN in a count.
        return
    f, x = on_vectors(case, plain, varying(case, plain)[-1])
    # A matrix product has no rule that 0 * inf is 0, so its derivatives need finite operands.
    is_product = case.name.endswith(("matmul", "dot", "einsum", "conv2d"))
    edges = [0, 1] if is_product else [0, 1, np.inf, -np.inf, 1e308]
    points = [x] + [np.where(np.arange(x.size) < count, edge, x) for edge in edges for count in [1, x.size]]
    routes = [jc.value_and_jacobian(lambda u: f(jc, u), mode=mode) for mode in ["forward", "reverse"]]
    for route in [lambda u: [f(jc, u)], *routes]:

        def holds_nan(point, route=route):
            return any(np.isnan(y).any() for y in route(jc.asarray(point)))

        jc.config.check_nans = False
        good = [point for point in points if not holds_nan(point)]
        jc.config.check_nans = True
        assert good[0] is x
        assert not any(map(holds_nan, good))


@over(FLOATING)
def test_the_nan_finder_names_the_operation_that_was_called(case, monkeypatch):
    plain = sample(case)
    f, x = on_vectors(case, plain, varying(case, plain)[-1])
    signs = (-1.0) ** np.arange(x.size)
    for point in map(jc.asarray, [0 * x, -9 * x, np.inf * np.abs(x), np.inf * signs]):
        monkeypatch.setattr(jc.config, "check_nans", False)
        if np.isnan(f(jc, point)).any():
            monkeypatch.setattr(jc.config, "check_nans", True)
            with pytest.raises(jc.ValueError, match=f"^{case.name.split('.')[-1]}: it made the first NaN"):
                jc.eval(f(jc, point))
