"""The array object of the Array API standard, compared with array-api-strict."""

import operator

import array_api_strict as strict
import numpy as np
import pytest
from array_api_draws import ALL, INEXACT, INTEGERS, NUMERIC, REAL, Draw, agree, same

import jacana as jc

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
OPERATORS = {
    **dict.fromkeys(["add", "sub", "mul", "pow"], NUMERIC),
    **dict.fromkeys(["floordiv", "mod", "lt", "le", "gt", "ge"], REAL),
    **dict.fromkeys(["and", "or", "xor"], ("bool", *INTEGERS)),
    **dict.fromkeys(["lshift", "rshift"], INTEGERS),
    **dict.fromkeys(["eq", "ne"], ALL),
    "truediv": INEXACT,
}


@pytest.mark.parametrize("name", OPERATORS)
def test_binary_reflected_and_in_place_operators(name):
    plain, in_place = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__", None)
    for trial in range(60):
        d = Draw(name, trial)
        narrow = d.one_of(OPERATORS[name])
        wide = d.one_of([dtype for dtype in [narrow, d.wider(narrow)] if dtype in OPERATORS[name]])
        a = d.array([wide], low=1, special=False)
        b = d.array([narrow], d.within(a.shape), low=1, special=False)
        kinds = {"b": [True], "f": [2, 2.0], "c": [2, 2.0, 2j]}.get(a.dtype.kind, [2])
        for other in [b, d.one_of(kinds)]:
            agree(lambda xp, x, y: [plain(x, y), plain(y, x)], [a, other], rounded=True)
            if in_place:
                agree(lambda xp, x, y: in_place(x, y), [a, other], rounded=True)


def test_unary_operators_and_matmul():
    for trial in range(40):
        d = Draw("unary", trial)
        agree(lambda xp, x: [-x, +x], [d.array(NUMERIC)])
        agree(lambda xp, x: abs(x), [d.array(NUMERIC, special=False)], rounded=True)
        agree(lambda xp, x: ~x, [d.array(["bool", *INTEGERS])])
        a = d.array(NUMERIC, rank=2, special=False)
        b = d.array([a.dtype.name], a.shape[-1:] * 2, special=False)
        agree(lambda xp, x, y: [x @ y, y.__rmatmul__(x), operator.imatmul(x, y)], [a, b], rounded=True)


def test_an_in_place_operator_keeps_dtype_and_shape():
    x = jc.ones(3, dtype=jc.float32)
    x *= jc.full(3, 0.1)
    same(x, np.full(3, 0.1, np.float32))
    counts = jc.ones(3, dtype=jc.int8)
    counts += jc.full(3, 2)
    with pytest.raises(jc.TypeError, match=r"/=.*float64.*int8"):
        counts /= 2
    with pytest.raises(jc.ShapeError, match=r"\+=.*\(2, 3\).*\(3,\)"):
        counts += jc.ones((2, 3), dtype=jc.int8)
    with pytest.raises(TypeError, match="unsupported operand"):
        counts += None
    same(counts, np.full(3, 3, np.int8))


def test_an_in_place_operator_leaves_other_names_and_numbers_free():
    x = alias = jc.ones(3)
    x += 1
    same(alias, np.ones(3))

    def scaled(number, vector):
        number *= vector
        return number

    same(jc.jit(scaled)(2.0, x), np.full(3, 4.0))


def basic_key(d, shape):
    def subscript(side):
        start, stop = (d.one_of([None, d.number(-side, max(side - 1, 0))]) for _ in range(2))
        return d.one_of(
            [slice(start, stop, d.one_of([None, 1, 2, -1, -3]))] + [start] * (side > 0 and start is not None)
        )

    key = [subscript(side) for side in shape]
    if d.coin():
        start = d.number(0, len(key))
        key[start : d.number(start, len(key))] = [...]
    return key


def test_reading_and_writing_by_integers_and_slices():
    def written(xp, x, key, value):
        x[key] = value
        return x

    for trial in range(300):
        d = Draw("slices", trial)
        x = d.array()
        key = basic_key(d, x.shape)
        value = d.one_of([d.scalar(x.dtype.name), d.array([x.dtype.name], d.within(x[tuple(key)].shape))])
        agree(written, [x, tuple(key), value])
        for _ in range(d.number(0, 2)):
            key.insert(d.number(0, len(key)), None)
        agree(lambda xp, x, key: x[key], [x, key[0] if len(key) == 1 else tuple(key)])


def test_reading_by_integer_arrays():
    for trial in range(150):
        d = Draw("arrays", trial)
        x, shape = d.array(rank=1, empty=False), d.shape()
        key = [d.one_of([d.number(-side, side - 1), d.positions(d.within(shape), side)]) for side in x.shape]
        agree(lambda xp, x, key: x[key], [x, tuple(key)])


def test_reading_and_writing_by_masks():
    def written(xp, x, mask, value):
        x[mask] = value
        return x

    for trial in range(150):
        d = Draw("masks", trial)
        x = d.array()
        mask = d.array(["bool"], x.shape[: d.number(0, x.ndim)])
        agree(lambda xp, x, mask: x[mask], [x, mask])
        value = d.one_of([d.scalar(x.dtype.name), d.array([x.dtype.name], d.one_of([(), x[mask].shape]))])
        agree(written, [x, mask, value])


@pytest.mark.parametrize(
    "key",
    [
        2,
        (0, -4),
        (0, 0, 0),
        (..., ...),
        10**30,
        -(10**30),
        1.0,
        *(np.ones(shape, bool) for shape in [3, (2, 3, 1), (0, 4), (3, 0)]),
    ],
    ids=str,
)
def test_a_bad_index_raises_and_changes_nothing(key):
    for xp in [strict, jc]:
        x = xp.ones((2, 3))
        own = xp.asarray(key) if isinstance(key, np.ndarray) else key
        with pytest.raises(IndexError):
            x[own]
        with pytest.raises(IndexError):
            x[own] = 0.0
        assert xp.all(x == 1)


def test_a_mask_may_be_empty_along_any_axis():
    x = jc.ones((2, 3, 4))
    for shape, want in [((0,), (0, 3, 4)), ((0, 3), (0, 4)), ((2, 0), (0, 4)), ((0, 0, 4), (0,))]:
        assert x[jc.zeros(shape, dtype=jc.bool)].shape == want


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float16", "float32", "complex64"])
def test_assigned_lists_take_the_dtype_as_numbers_do(dtype):
    x = jc.zeros(3, dtype=dtype)
    x[1:] = [1, 2] if "int" in dtype else [1.0, 2.0]
    same(x, np.arange(3, dtype=dtype))
    with pytest.raises(jc.TypeError, match="does not fit"):
        jc.zeros(2, dtype=jc.int8)[:] = [0.5, 1]


@pytest.mark.parametrize("dtype", ALL)
def test_attributes_and_conversions(dtype):
    def outcome(convert, x):
        try:
            return repr(convert(x))
        except (TypeError, ValueError, OverflowError) as error:
            return next(kind for kind in [TypeError, ValueError, OverflowError] if isinstance(error, kind))

    for trial in range(20):
        d = Draw(dtype, trial)
        number, x = d.array([dtype], ()), d.array([dtype], (d.extent(), d.extent()))
        for convert in [bool, int, float, complex, operator.index]:
            assert outcome(convert, jc.asarray(number)) == outcome(convert, strict.asarray(number))
        agree(lambda xp, x: [x.T, x.mT, x.to_device(x.device, stream=None)], [x])
        ours = jc.asarray(x)
        assert (ours.shape, ours.ndim, ours.size, ours.dtype) == (x.shape, 2, x.size, getattr(jc, dtype))
    for version in [None, "2021.12", "2022.12", "2023.12", "2024.12", "2025.12"]:
        assert ours.__array_namespace__(api_version=version) is jc


@pytest.mark.parametrize("copy", [None, False, True])
def test_copy_decides_whether_a_write_is_shared(copy):
    makers = [
        lambda xp, x: xp.asarray(x, copy=copy),
        lambda xp, x: xp.asarray(x, dtype=x.dtype, device=x.device, copy=copy),
    ]
    makers += [lambda xp, x: xp.astype(x, x.dtype, copy=bool(copy))]
    for make in makers:
        x = jc.zeros(2)
        y = make(jc, x)
        x[0] = 1.0
        same(y, np.array([0.0, 0.0] if copy or (copy is None and make is not makers[-1]) else [1.0, 0.0]))
    x = jc.zeros(2)
    assert jc.astype(x, jc.float32, copy=False).dtype == jc.float32


@pytest.mark.parametrize("dtype", ALL)
def test_dlpack_in_both_directions(dtype):
    for trial in range(10):
        d = Draw(dtype, trial)
        x = d.array([dtype])
        for copy in [None, False, True]:
            same(jc.from_dlpack(strict.asarray(x), copy=copy, device="cpu"), x)
            same(jc.from_dlpack(jc.asarray(x), copy=copy), strict.from_dlpack(jc.asarray(x), copy=copy))
        same(jc.from_dlpack(strict.flip(strict.asarray(x))), np.flip(x))
    ours = jc.asarray(x)
    assert ours.__dlpack_device__() == (1, 0)
    for version, name in [(None, '"dltensor"'), ((0, 8), '"dltensor"'), ((2, 0), '"dltensor_versioned"')]:
        assert name in repr(ours.__dlpack__(stream=None, max_version=version, dl_device=(1, 0), copy=None))
    with pytest.raises(BufferError):
        ours.__dlpack__(dl_device=(2, 0))
