"""Convolutions against their definition. Small whole numbers keep every sum exact, in any order."""

import itertools
import math

import numpy as np
import pytest

import jacana as jc

DTYPES = [jc.float32, jc.float64, jc.bfloat16, jc.float16]


class Definition:
    """The form sum(y * conv(x, w)) is linear in each of its three tensors. These are its three gradients."""

    def __init__(self, extents, size, stride, before, counts, dilation, groups):
        self.groups = groups
        self.widths = [
            (b, c * s + k * d) for b, c, s, k, d in zip(before, counts, stride, size, dilation, strict=True)
        ]
        self.inside = (..., *(slice(b, b + n) for b, n in zip(before, extents, strict=True)))
        self.taps = [
            ((..., *tap), (..., *map(slice, start, start + np.multiply(counts, stride), stride)))
            for tap in itertools.product(*map(range, size))
            for start in [np.multiply(tap, dilation)]
        ]

    def grouped(self, x, axis=1):
        return x.reshape(*x.shape[:axis], self.groups, -1, *x.shape[axis + 1 :])

    def padded(self, x):
        return self.grouped(np.pad(x, [(0, 0), (0, 0), *self.widths]))

    def y(self, x, w):
        x, w = self.padded(x), self.grouped(w, 0)
        y = sum(np.einsum("ngc...,goc->ngo...", x[at], w[tap]) for tap, at in self.taps)
        return y.reshape(len(y), -1, *y.shape[3:])

    def x(self, y, w, shape):
        x, y, w = self.padded(np.zeros(shape)), self.grouped(y), self.grouped(w, 0)
        for tap, at in self.taps:
            x[at] += np.einsum("ngo...,goc->ngc...", y, w[tap])
        return x[self.inside].reshape(shape)

    def w(self, x, y, shape):
        x, y, w = self.padded(x), self.grouped(y), self.grouped(np.zeros(shape), 0)
        for tap, at in self.taps:
            w[tap] = np.einsum("ngcp,ngop->goc", *(u.reshape(*u.shape[:3], -1) for u in (x[at], y)))
        return w.reshape(shape)


def numbers(rng, *shape):
    return rng.integers(-2, 3, size=shape).astype(float)


def assert_exact(got, wanted, dtype):
    assert got.dtype == dtype
    np.testing.assert_array_equal(
        *(np.asarray(jc.astype(u, jc.float64)) for u in (got, jc.astype(jc.asarray(wanted), dtype)))
    )


@pytest.mark.parametrize("seed", range(48))
def test_convolutions_their_gradients_and_their_transposes_follow_the_definition(seed):
    rng = np.random.default_rng(seed)
    axes, dtype = 1 + (seed % 3 > 0), DTYPES[seed % 4]
    batch, groups, inputs, outputs = (int(rng.choice(c)) for c in ([1, 3], [1, 1, 3], [1, 5, 18], [1, 7, 20]))
    size, stride, dilation, padding = (
        rng.choice(c, axes).tolist()
        for c in ([1, 2, 3, 3, 5], [1, 1, 2, 2, 3, 6], [1, 1, 2, 3], [0, 1, 1, 4])
    )
    span = [(k - 1) * d + 1 for k, d in zip(size, dilation, strict=True)]
    extents = [k + int(rng.integers([600, 24][axes - 1])) for k in span]
    counts, extra = zip(
        *(divmod(n + 2 * p - k + s, s) for n, p, k, s in zip(extents, padding, span, stride, strict=True)),
        strict=True,
    )
    x, y = numbers(rng, batch, groups * inputs, *extents), numbers(rng, batch, groups * outputs, *counts)
    w = numbers(rng, groups * outputs, inputs, *size)
    form = Definition(extents, size, stride, padding, counts, dilation, groups)
    wanted = [form.x(y, w, x.shape), form.w(x, y, w.shape), form.y(x, w)]
    x, w, y = (jc.asarray(u, dtype) for u in (x, w, y))

    def convolve(x, w):
        return getattr(jc.nn, f"conv{axes}d")(x, w, None, stride, padding, dilation, groups)

    def transpose(y, w):
        return getattr(jc.nn, f"conv_transpose{axes}d")(y, w, None, stride, padding, extra, groups, dilation)

    value, pullback = jc.vjp(convolve, x, w)
    for got, expected in zip([*pullback(y), value], wanted, strict=True):
        assert_exact(got, expected, dtype)
    value, pullback = jc.vjp(transpose, y, w)
    for got, expected in zip([value, *pullback(x)[::-1]], wanted, strict=True):
        assert_exact(got, expected, dtype)


@pytest.mark.parametrize(
    ("length", "size", "stride", "dilation"), [(9, 4, 1, 1), (9, 3, 2, 2), (10, 3, 2, 1), (7, 1, 3, 1)]
)
def test_same_padding_divides_the_extents_by_the_stride_and_pads_the_end_more(length, size, stride, dilation):
    rng = np.random.default_rng(0)
    x, w = numbers(rng, 2, 3, length), numbers(rng, 4, 3, size)
    count = math.ceil(length / stride)
    before = max(0, (count - 1) * stride + (size - 1) * dilation + 1 - length) // 2
    wanted = Definition([length], [size], [stride], [before], [count], [dilation], 1).y(x, w)
    assert_exact(jc.nn.conv1d(x, w, None, stride, "same", dilation), wanted, jc.float64)
    assert jc.nn.conv1d(x, w, padding="valid").shape == (2, 4, length - size + 1)


def test_a_long_filter_has_the_gradient_of_its_definition():
    rng = np.random.default_rng(0)
    x, w, y = numbers(rng, 1, 1, 300), numbers(rng, 1, 1, 41), numbers(rng, 2, 1, 1, 133)
    form = Definition([300], [41], [2], [3], [133], [1], 1)
    # With one image and a batch of filters, the windows are transposed by themselves.
    slope = jc.grad(
        lambda x: jc.sum(jc.vmap(lambda w: jc.nn.conv1d(x, w, None, 2, 3))(np.stack([w, 2 * w])) * y)
    )
    assert_exact(slope(jc.asarray(x)), form.x(y[0] + 2 * y[1], w, x.shape), jc.float64)


@pytest.mark.parametrize(("channels", "groups", "stride"), [(16, 1, 1), (16, 1, 2), (16, 16, 1)])
def test_no_gradient_of_a_convolution_holds_its_windows(channels, groups, stride):
    x = jc.asarray(np.ones((1, channels, 128, 128), np.float32))
    w = jc.asarray(np.ones((channels, channels // groups, 7, 7), np.float32))
    slopes = jc.jit(jc.grad(lambda p: jc.sum(jc.nn.conv2d(*p, None, stride, 3, 1, groups) ** 2)))
    jc.reset_stats()
    jc.eval(slopes([x, w]))
    assert jc.stats()["bytes_allocated"] < 7 * 4 * x.size  # The windows have 49 or 12 times the elements.


@pytest.mark.parametrize("dtype", DTYPES[:3])
def test_a_zero_cotangent_beats_an_infinite_pixel(dtype):
    rng = np.random.default_rng(0)
    x, w, y = numbers(rng, 2, 8, 12, 12), numbers(rng, 8, 8, 3, 3), numbers(rng, 2, 8, 12, 12)
    y[0, :, 4:7, 4:7] = 0
    wanted = Definition([12, 12], [3, 3], [1, 1], [1, 1], [12, 12], [1, 1], 1).w(x, y, w.shape)
    x[0, 3, 5, 5] = np.inf
    _, pullback = jc.vjp(lambda w: jc.nn.conv2d(jc.asarray(x, dtype), w, padding=1), jc.asarray(w, dtype))
    assert_exact(pullback(jc.asarray(y, dtype))[0], wanted, dtype)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: jc.nn.conv2d(x, jc.ones((3, 2, 1, 1)), padding="full"), 'no padding "full"'),
        (lambda x: jc.nn.conv1d(x, jc.ones((3, 2, 1))), "conv1d: the input has the shape"),
        (lambda x: jc.nn.conv1d(x[0], jc.ones((3, 4, 1)), stride=(1, 2)), "Give one number"),
        (lambda x: jc.nn.conv_transpose2d(x, jc.ones((3, 2, 1, 1))), "inputs, outputs / groups"),
        (
            lambda x: jc.nn.conv_transpose2d(x, jc.ones((2, 3, 1, 1)), output_padding=1),
            "less than the stride",
        ),
        (lambda x: jc.nn.conv_transpose2d(x, jc.ones((2, 3, 1, 1)), padding=2), "leaves no result"),
        (lambda x: jc.nn.conv_transpose2d(x, jc.ones((2, 3, 1, 1)), jc.ones(2)), "each of 3 output channels"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(jc.ones((1, 2, 4, 4)))
