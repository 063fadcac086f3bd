"""The dtypes, inspection object and errors of the Array API standard, and ranges at their extremes."""

import itertools
import math

import array_api_strict as strict
import numpy as np
import pytest
from array_api_draws import ALL, INEXACT, INTEGERS, same
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.array_api import make_strategies_namespace

import jacana as jc


def test_constants():
    assert (jc.e, jc.pi, jc.inf, jc.newaxis, jc.__array_api_version__) == (
        math.e,
        math.pi,
        math.inf,
        None,
        "2025.12",
    )
    assert math.isnan(jc.nan)


KINDS = [
    "bool",
    "signed integer",
    "unsigned integer",
    "integral",
    "real floating",
    "complex floating",
    "numeric",
]


@pytest.mark.parametrize("name", ALL)
def test_questions_about_a_dtype(name):
    def answers(xp):
        dtype = getattr(xp, name)
        found = [xp.isdtype(dtype, kind) for kind in [*KINDS, *itertools.combinations(KINDS, 2), xp.int8]]
        for subject in [dtype, xp.zeros(2, dtype=dtype)]:
            found += [xp.can_cast(subject, getattr(xp, other)) for other in ALL]
            if name != "bool":
                info = xp.iinfo(subject) if name in INTEGERS else xp.finfo(subject)
                fields = ["bits", "max", "min"] + ["eps", "smallest_normal"] * (name in INEXACT)
                found += [getattr(info, field) for field in fields] + [str(info.dtype).split(".")[-1]]
        return [(type(answer), answer) for answer in found]

    assert answers(jc) == answers(strict)


def test_promotion():
    compared = 0
    for first, second, scalar in itertools.product(ALL, ALL, [None, True, 1, 1.0, 1j]):

        def promoted(xp, names=(first, second), scalar=scalar):
            operands = getattr(xp, names[0]), xp.ones(1, dtype=getattr(xp, names[1]))
            return str(xp.result_type(*operands, *[scalar] * (scalar is not None))).split(".")[-1]

        try:
            want = promoted(strict)
        except TypeError:  # The standard leaves it open.
            continue
        assert promoted(jc) == want
        compared += 1
    assert compared > 150


def test_inspection():
    info, model = jc.__array_namespace_info__(), strict.__array_namespace_info__()
    assert info.capabilities() == model.capabilities()
    assert type(info.devices()) is type(model.devices()) is tuple
    assert info.default_device() in info.devices()
    for device in [None, *info.devices()]:
        defaults = info.default_dtypes(device=device)
        assert {kind: f"array_api_strict.{dtype}" for kind, dtype in defaults.items()} == {
            kind: str(dtype) for kind, dtype in model.default_dtypes().items()
        }
        for kind in [None, *KINDS, ("bool", "real floating")]:
            assert info.dtypes(device=device, kind=kind) == {
                n: getattr(jc, n) for n in model.dtypes(kind=kind)
            }
    assert jc.ones((1,) * info.capabilities()["max dimensions"]).tolist()


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        (ValueError, lambda xp, x: xp.reshape(x, (4,))),
        (ValueError, lambda xp, x: xp.squeeze(x, 0)),
        (ValueError, lambda xp, x: xp.broadcast_to(x, (3,))),
        (ValueError, lambda xp, x: xp.broadcast_arrays(x, x.T)),
        (ValueError, lambda xp, x: xp.concat([x, x.T])),
        (ValueError, lambda xp, x: xp.stack([x, x.T])),
        (ValueError, lambda xp, x: xp.matmul(x, x)),
        (ValueError, lambda xp, x: xp.matmul(x[0, 0], x)),
        (ValueError, lambda xp, x: xp.vecdot(x, x[:, :1])),
        (ValueError, lambda xp, x: xp.tensordot(x, x, axes=1)),
        (ValueError, lambda xp, x: xp.matrix_transpose(x[0, :])),
        (ValueError, lambda xp, x: xp.tril(x[0, :])),
        (ValueError, lambda xp, x: xp.nonzero(x[0, 0])),
        (ValueError, lambda xp, x: xp.max(x[:0, :])),
        (ValueError, lambda xp, x: xp.argmin(x[:0, :])),
        (ValueError, lambda xp, x: xp.sum(x, axis=2)),
        (ValueError, lambda xp, x: xp.sum(x, axis=(0, -2))),
        (ValueError, lambda xp, x: xp.cumulative_sum(x)),
        (ValueError, lambda xp, x: xp.take(x, xp.asarray([0]))),
        (ValueError, lambda xp, x: xp.repeat(x, -1)),
        (ValueError, lambda xp, x: xp.zeros((2, -1))),
        (ValueError, lambda xp, x: xp.zeros(2, device="elsewhere")),
        (ValueError, lambda xp, x: xp.asarray([1.0], copy=False)),
        (ValueError, lambda xp, x: xp.asarray(x, dtype=xp.float32, copy=False)),
        (ValueError, lambda xp, x: xp.isdtype(x.dtype, "real")),
        (ValueError, lambda xp, x: x.__array_namespace__(api_version="1999.12")),
        (ValueError, lambda xp, x: x.to_device(x.device, stream=1)),
        (IndexError, lambda xp, x: xp.expand_dims(x, axis=3)),
        (IndexError, lambda xp, x: xp.expand_dims(x, axis=(0, -5))),
        (ValueError, lambda xp, x: xp.expand_dims(x, axis=(1, -3))),
        (ValueError, lambda xp, x: xp.broadcast_shapes((2,), (1,), (3,))),
        (ValueError, lambda xp, x: xp.broadcast_shapes((-1,))),
        (IndexError, lambda xp, x: float(xp.take(x, xp.asarray([2]), axis=0)[0, 0])),
        (TypeError, lambda xp, x: xp.astype(x * 1j, xp.float64)),
        (TypeError, lambda xp, x: xp.sort(x * 1j)),
        (TypeError, lambda xp, x: xp.where(x, x, x)),
        (TypeError, lambda xp, x: xp.result_type(xp.int64, xp.uint64)),
        (TypeError, lambda xp, x: xp.sum(x=x)),
        (TypeError, lambda xp, x: float(x[0, 0] * 1j)),
        (OverflowError, lambda xp, x: int(x[0, 0] * xp.inf)),
    ],
)
def test_errors(kind, call):
    for xp in [strict, jc]:
        x = xp.ones((2, 3))
        with pytest.raises(kind):
            call(xp, x)


@pytest.mark.parametrize("number", [2**63, 2**64, -(2**63) - 1, 10**30])
def test_an_integer_that_does_not_fit_is_refused(number):
    for call in [
        jc.asarray,
        lambda n, dtype: jc.asarray([[n]], dtype),
        lambda n, dtype: jc.full(2, n, dtype),
    ]:
        with pytest.raises(jc.ValueError, match="does not fit"):
            call(number, jc.int64)
        assert float(jc.max(call(number, jc.float64))) == float(number)


def test_ranges_at_the_ends_of_the_floats():
    huge = 2.0**1023
    same(jc.linspace(-1.5 * huge, 1.5 * huge, 7), np.arange(-3, 4) * (huge / 2))
    same(jc.arange(-1.5 * huge, 1.5 * huge, huge / 2), np.arange(-3, 3) * (huge / 2))
    for step in [1e300, math.inf]:
        same(jc.arange(0, 1e-300, step), np.zeros(1))
        same(jc.arange(0, -1e-300, step), np.zeros(0))
    for start in [0.0, -0.0]:
        for sign in [1, -1]:
            same(jc.arange(start, 2 * sign, sign), np.array([start, sign]))
    same(jc.asarray(range(5, 0, -2)), np.array([5, 3, 1]))


@pytest.mark.parametrize("name", ALL)
@settings(derandomize=True, database=None, deadline=None, max_examples=15)
@given(data=st.data())
def test_hypothesis_draws_arrays(name, data):
    strategies = make_strategies_namespace(jc)
    shape = data.draw(strategies.array_shapes(min_dims=0, min_side=0))
    x = data.draw(strategies.arrays(getattr(jc, name), shape))
    key = data.draw(strategies.indices(shape, allow_newaxis=True))
    assert (x.shape, x.dtype.name) == (shape, name)
    same(x[key], np.asarray(x)[key])


def test_promotion_does_not_depend_on_the_order():
    def outcome(operands):
        try:
            return jc.result_type(*operands)
        except TypeError:
            return None

    names = "bool int8 uint8 int64 uint64 float16 bfloat16 float32 float64 complex64"
    for operands in itertools.combinations([*(getattr(jc, name) for name in names.split()), 1, 1.0, 1j], 3):
        assert len({outcome(order) for order in itertools.permutations(operands)}) == 1, operands
    pieces = [jc.ones(1, dtype) for dtype in (jc.int8, jc.uint64, jc.float32)]
    assert {jc.concat(order).dtype for order in itertools.permutations(pieces)} == {jc.float32}
