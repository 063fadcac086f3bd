"""Seeded calls of the Array API standard's functions, compared with array-api-strict.

The elementwise functions, linalg, fft and the array object have files of their own.
"""

import inspect

import array_api_strict as strict
import numpy as np
import pytest
from array_api_draws import ALL, FLOATS, INEXACT, INTEGERS, NUMERIC, REAL, Draw, agree

import jacana as jc

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
CALLS = {}
TRIALS = 60


def calls(names):
    """Registers a function from a Draw to the positional arguments and the keywords of a call."""
    return lambda arguments: CALLS.update(dict.fromkeys(names.split(), arguments))


@calls("zeros ones empty")
def _(d):
    return [d.one_of([d.shape(), d.number(0, 4)])], d.some(dtype=d.one_of([None, d.dtype()]), device=None)


@calls("zeros_like ones_like empty_like")
def _(d):
    return [d.array()], d.some(dtype=d.one_of([None, d.dtype()]), device=None)


@calls("full")
def _(d):
    dtype = d.dtype()
    return [d.shape(), d.scalar(dtype)], {"dtype": dtype} if dtype == "uint64" else d.some(dtype=dtype)


@calls("full_like")
def _(d):
    x, dtype = d.array(), d.dtype()
    return d.one_of(
        [([x, d.scalar(x.dtype.name)], {}), ([x], {"fill_value": d.scalar(dtype), "dtype": dtype})]
    )


@calls("asarray")
def _(d):
    x = d.array()
    dtype = d.wider(x.dtype.name)
    if d.coin():
        return [x], d.some(dtype=dtype, copy=d.one_of([None, True]), device=None)
    return [x.tolist()], {"dtype": dtype} if x.dtype == "uint64" else d.some(dtype=dtype)


@calls("arange")
def _(d):
    dtype = d.one_of(["int8", "int64", *FLOATS])
    unit = 0.25 if dtype in FLOATS and d.coin() else 1
    bounds = [d.number(-9, 9) * unit, d.number(-9, 9) * unit, d.one_of([-3, -1, 1, 2]) * unit]
    return bounds[: d.number(1, 3)], d.some(dtype=dtype)


@calls("linspace")
def _(d):
    dtype = d.one_of(INEXACT)
    ends = [d.number(-9, 9) * d.one_of([1, 0.3, 1j if "complex" in dtype else 1]) for _ in range(2)]
    return [*ends, d.number(0, 20)], d.some(dtype=dtype, endpoint=d.coin())


@calls("eye")
def _(d):
    k = d.one_of([d.number(-5, 5), d.number(-5, 5), 10**30, -(2**63) - 1, 2**63])
    return [d.extent(), d.extent()][: d.number(1, 2)], d.some(k=k, dtype=d.dtype())


@calls("tril triu")
def _(d):
    return [d.array(rank=2)], d.some(k=d.number(-5, 5))


@calls("meshgrid")
def _(d):
    dtype = d.one_of(NUMERIC)
    lines = [d.array([dtype], (d.extent(),)) for _ in range(d.number(0, 3))]
    return lines, d.some(indexing=d.one_of(["xy", "ij"]))


@calls("astype")
def _(d):
    x = d.array(low=0, special=False)
    return [x, d.dtype(INEXACT[2:] if x.dtype.kind == "c" else ALL)], d.some(copy=d.coin())


@calls("broadcast_arrays")
def _(d):
    shape = d.shape()
    return [d.array(ALL, d.within(shape)) for _ in range(d.number(0, 3))], {}


@calls("broadcast_to")
def _(d):
    shape = d.shape()
    return [d.array(ALL, d.within(shape)), shape], {}


@calls("concat stack")
def _(d):
    x = d.array(rank=1)
    others = [d.array([d.wider(x.dtype.name)], x.shape)] + [d.array([x.dtype.name], x.shape)] * d.number(0, 2)
    return [d.one_of([list, tuple])([x, *others])], d.some(axis=d.axis(x))


@calls("expand_dims")
def _(d):
    x = d.array()
    several = d.order(np.zeros((1,) * (x.ndim + 2)))[:2]
    return [x], {"axis": d.one_of([d.number(-x.ndim - 1, x.ndim), several, ()])}


@calls("isin")
def _(d):
    x = d.array(INTEGERS)
    members = d.array([d.wider(x.dtype.name)], d.one_of([d.shape(), (40,)]))
    return d.one_of([[x, members], [d.scalar(members.dtype.name), members], [x, d.scalar(x.dtype.name)]]), {}


@calls("flip")
def _(d):
    x = d.array()
    return [x], d.some(axis=d.axes(x))


@calls("moveaxis")
def _(d):
    x = d.array(rank=1)
    count = d.number(1, x.ndim)
    return [x, *d.one_of([(d.axis(x), d.axis(x)), (d.order(x)[:count], d.order(x)[:count])])], {}


@calls("permute_dims")
def _(d):
    x = d.array()
    return [x, tuple(axis % x.ndim for axis in d.order(x))], {}


@calls("repeat")
def _(d):
    x = d.array(rank=1)
    axis = d.one_of([None, d.axis(x)])
    shape = d.one_of([(1,), (x.size if axis is None else x.shape[axis],)])
    counts = d.array(INTEGERS, shape, low=0, high=3, special=False)
    return [x, d.one_of([d.number(0, 3), counts])], {"axis": axis}


@calls("reshape")
def _(d):
    x = d.array()
    shape = [*(x.shape[axis] for axis in d.order(x)), 1]
    if x.size > 0 and d.coin():
        shape[d.number(0, x.ndim)] = -1
    return [x, tuple(shape)], d.some(copy=d.one_of([None, True]))


@calls("roll")
def _(d):
    x = d.array()
    axis = d.axes(x) if x.ndim else None
    if isinstance(axis, tuple) and axis and d.coin():
        return [x, tuple(d.number(-40, 40) for _ in axis)], {"axis": axis}
    return [x, d.number(-40, 40)], d.some(axis=axis)


@calls("squeeze")
def _(d):
    x = d.array()
    return [x, tuple(axis for axis in d.order(x) if x.shape[axis] == 1)], {}


@calls("tile")
def _(d):
    return [d.array(), tuple(d.number(0, 3) for _ in range(d.number(0, 4)))], {}


@calls("unstack")
def _(d):
    x = d.array(rank=1)
    return [x], d.some(axis=d.axis(x))


@calls("take")
def _(d):
    x = d.array(rank=1)
    axis = d.axis(x)
    indices = d.positions((d.extent() if x.shape[axis] else 0,), x.shape[axis])
    return [x, indices], {"axis": axis} if x.ndim > 1 else d.some(axis=axis)


@calls("take_along_axis")
def _(d):
    x = d.array(rank=1)
    axis = d.axis(x)
    shape = [d.one_of([1, side, side]) for side in x.shape]
    shape[axis] = d.extent() if x.shape[axis] else 0
    return [x, d.positions(tuple(shape), x.shape[axis])], {"axis": axis}


@calls("argmax argmin")
def _(d):
    x = d.array(REAL, empty=False)
    return [x], d.some(axis=d.axis(x), keepdims=d.coin())


@calls("max min")
def _(d):
    x = d.array(REAL, empty=False, signed_zeros=False)
    return [x], d.some(axis=d.axes(x), keepdims=d.coin())


@calls("all any count_nonzero")
def _(d):
    x = d.array()
    return [x], d.some(axis=d.axes(x), keepdims=d.coin())


@calls("sum prod")
def _(d):
    x = d.terms()
    return [x], d.some(axis=d.axes(x), keepdims=d.coin(), dtype=d.one_of([None, d.wider(x.dtype.name)]))


@calls("cumulative_sum cumulative_prod")
def _(d):
    x = d.terms(rank=1)
    options = d.some(include_initial=d.coin(), dtype=d.one_of([None, d.wider(x.dtype.name)]))
    return [x], options | ({"axis": d.axis(x)} if x.ndim > 1 else d.some(axis=0))


@calls("mean")
def _(d):
    x = d.terms(INEXACT)
    return [x], d.some(axis=d.axes(x), keepdims=d.coin())


@calls("var std")
def _(d):
    x = d.terms(FLOATS)
    return [x], d.some(axis=d.axes(x), keepdims=d.coin(), correction=d.one_of([0, 0.5, 1]))


@calls("diff")
def _(d):
    x = d.array(NUMERIC, rank=1)
    axis = d.axis(x)
    before, after = (d.array([x.dtype.name], (*x.shape[:axis], n, *x.shape[axis:][1:])) for n in (1, 2))
    return [x], {"axis": axis, "n": d.number(1, 4)} | d.some(prepend=before, append=after)


@calls("sort argsort")
def _(d):
    x = d.array(REAL, rank=1, signed_zeros=False)
    return [x], d.some(axis=d.axis(x), descending=d.coin(), stable=True)


@calls("searchsorted")
def _(d):
    table = d.array(REAL, (d.extent(),))
    values, options = d.array([table.dtype.name]), d.some(side=d.one_of(["left", "right"]))
    if d.coin():
        return [table, values], options | {"sorter": np.argsort(table)}
    return [np.sort(table), values], options


@calls("nonzero")
def _(d):
    return [d.array(rank=1)], {}


@calls("unique_all unique_counts unique_inverse unique_values")
def _(d):
    return [d.array(special=False)], {}


@calls("where")
def _(d):
    shape = d.shape()
    x = d.array(ALL, d.within(shape))
    other = d.one_of([d.scalar(x.dtype.name), d.array([d.wider(x.dtype.name)], d.within(shape))])
    return [d.array(["bool"], d.within(shape)), *[x, other][:: d.one_of([1, -1])]], {}


@calls("clip")
def _(d):
    shape, dtype = d.shape(), d.one_of(REAL)
    low, high = (d.array([dtype], d.within(shape), low=a, high=a + 2, special=False) for a in (1, 3))
    bounds = d.some(min=d.one_of([None, 1, low]), max=d.one_of([None, 3, high]))
    return [d.array([dtype], d.within(shape))], bounds


@calls("matrix_transpose")
def _(d):
    return [d.array(rank=2)], {}


@calls("matmul")
def _(d):
    batch, inner, dtype = d.shape()[:2], d.extent(), d.one_of(NUMERIC)
    left = d.one_of([(inner,), (*d.within(batch), d.extent(), inner)])
    right = d.one_of([(inner,), (*d.within(batch), inner, d.extent())])
    return [d.array([dtype], left, special=False), d.array([d.wider(dtype)], right, special=False)], {}


@calls("vecdot")
def _(d):
    batch, inner, dtype = d.shape(), d.extent(), d.one_of(NUMERIC)
    a, b = (d.array([name], (*d.within(batch), inner), special=False) for name in (dtype, d.wider(dtype)))
    return [a, b], d.some(axis=-1)


@calls("tensordot")
def _(d):
    a = d.array(NUMERIC, special=False)
    count = d.number(0, a.ndim)
    axes = d.order(a)[:count]
    if d.coin():
        shape = (*a.shape[a.ndim - count :], d.extent())
        return [a, d.array([a.dtype.name], shape, special=False)], {"axes": count}
    b = d.array([d.wider(a.dtype.name)], (2, *(a.shape[axis] for axis in axes)), special=False)
    return [a, b], {"axes": (axes, tuple(range(1, count + 1)))}


# The order of a sum, and so the sign of its zero, is open. So is the rounding of these.
ROUNDED = "sum prod cumulative_sum cumulative_prod mean var std matmul vecdot tensordot linspace".split()  # noqa: SIM905


@pytest.mark.parametrize("name", CALLS)
def test_function(name):
    def call(xp, *arguments, **keywords):
        y = getattr(xp, name)(*arguments, **keywords)
        if name == "unique_values":
            return xp.unique_all(y).values
        return xp.zeros_like(y) if name.startswith("empty") else y

    for trial in range(TRIALS):
        arguments, keywords = CALLS[name](Draw(name, trial))
        agree(call, arguments, keywords, rounded=name in ROUNDED)


def test_broadcast_shapes():
    for trial in range(TRIALS):
        d = Draw("broadcast_shapes", trial)
        shape = d.shape()
        shapes = [d.within(shape) for _ in range(d.number(0, 4))]
        assert jc.broadcast_shapes(*shapes) == strict.broadcast_shapes(*shapes)


@pytest.mark.parametrize("dtype", ALL)
@pytest.mark.parametrize("sizes", [(0, 30), (30, 0), (5, 300), (300, 16), (300, 17), (300, 100)])
def test_isin_is_equality_with_some_member(dtype, sizes):
    rng = np.random.default_rng(0)
    pool = np.arange(-50, 50).astype(dtype)
    if dtype in INEXACT:
        pool = np.array([*range(1, 9), 0.0, -0.0, np.inf, -np.inf, np.nan], pool.real.dtype)
    x, members = (rng.choice(pool, size * (1 + ("complex" in dtype))).view(dtype) for size in sizes)
    want = (x[:, None] == members).any(-1)
    assert jc.isin(x, members).tolist() == want.tolist()
    assert jc.jit(lambda *xs: jc.isin(*xs, invert=True))(x, members).tolist() == (~want).tolist()
    both = jc.vmap(jc.isin)(np.stack([x, x[::-1]]), np.stack([members, members[::-1]]))
    assert both.tolist() == [want.tolist(), want[::-1].tolist()]


def test_isin_of_a_million_in_a_million():
    """All pairs would be 10^12 comparisons."""
    x = jc.arange(10**6)
    assert jc.all(jc.isin(x, 3 * jc.flip(x)) == (x % 3 == 0))


def standard_functions():
    functions = {name: getattr(strict, name) for name in strict.__all__}
    return {name: f for name, f in functions.items() if inspect.isfunction(f) and "strict" not in name}


def test_every_function_is_compared():
    elsewhere = ["_elementwise_functions", "_data_type_functions", "_info"]
    wanted = [name for name, f in standard_functions().items() if f.__module__.split(".")[1] not in elsewhere]
    assert set(wanted) - set(CALLS) == {"from_dlpack"}


@pytest.mark.parametrize("name", standard_functions())
def test_signature(name):
    ours, theirs = (list(inspect.signature(getattr(xp, name)).parameters.values()) for xp in [jc, strict])
    assert [parameter.name for parameter in ours] == [parameter.name for parameter in theirs]
    for got, want in zip(ours, theirs, strict=True):
        assert got.kind in [want.kind, got.POSITIONAL_OR_KEYWORD]
        if isinstance(want.default, int | float | str | None):
            assert got.default == want.default
