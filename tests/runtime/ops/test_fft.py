"""The fft extension against NumPy."""

import numpy as np
import pytest
from differences import check_derivatives, normal

import jacana as jc

ONE_AXIS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
MANY_AXES = ["fftn", "ifftn", "rfftn", "irfftn"]
NORMS = ["backward", "ortho", "forward"]


def signal(rng, name, shape, single=False):
    real = name in ("rfft", "ihfft", "rfftn")
    return normal(rng, shape, [["complex128", "complex64"], ["float64", "float32"]][real][single])


def like_numpy(name, x, **options):
    got, function = np.asarray(getattr(jc.fft, name)(jc.asarray(x), **options)), getattr(np.fft, name)
    want = function(x.astype(np.result_type(x, np.float64)), **options)
    assert (got.shape, got.dtype) == (want.shape, function(x, **options).dtype)
    tolerance = max(1e-14, np.finfo(got.dtype).eps)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.abs(want).max(initial=0))


@pytest.mark.parametrize("name", ONE_AXIS)
def test_every_short_length_and_some_long(name):
    rng = np.random.default_rng(0)
    for n in [*range(1, 64), 97, 116, 1000, 4096, 2 * 3 * 5 * 7 * 11 * 13, 100_003]:
        like_numpy(name, signal(rng, name, (2, n)), n=n)


@pytest.mark.parametrize("name", ONE_AXIS)
def test_options_along_one_axis(name):
    rng = np.random.default_rng(1)
    for _ in range(40):
        x = signal(rng, name, rng.integers(2, 8, rng.integers(1, 4)), single=rng.random() < 0.5)
        n = None if rng.random() < 0.3 else int(rng.integers(1, 12))
        like_numpy(name, x, n=n, axis=int(rng.integers(-x.ndim, x.ndim)), norm=NORMS[rng.integers(3)])


@pytest.mark.parametrize("name", MANY_AXES)
def test_options_along_many_axes(name):
    rng = np.random.default_rng(2)
    for _ in range(40):
        x = signal(rng, name, rng.integers(2, 7, rng.integers(1, 5)), single=rng.random() < 0.5)
        axes = rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)].tolist()
        lengths = rng.choice([-1, 1, 3, 4, 9], len(axes)).tolist()
        options = [{}, {"axes": axes}, {"axes": axes, "s": lengths}][rng.integers(3)]
        like_numpy(name, x, norm=NORMS[rng.integers(3)], **options)


def test_lengths_alone_mean_the_last_axes():
    x = normal(np.random.default_rng(3), (2, 3, 4))
    np.testing.assert_allclose(
        jc.fft.fftn(jc.asarray(x), s=(5, 2)), np.fft.fftn(x, (5, 2), (1, 2)), atol=1e-14
    )


def test_other_dtypes_and_empty_batches():
    for name in ONE_AXIS:
        like_numpy(name, np.arange(6))
        like_numpy(name, np.zeros((0, 4)))
    assert jc.fft.rfft(jc.ones(4, dtype=jc.float16)).dtype == jc.complex64
    np.testing.assert_array_equal(jc.fft.fft(jc.ones(0), n=2), [0, 0])


@pytest.mark.parametrize("n", [6, 8, 58])
def test_irfft_ignores_the_imaginary_parts_that_must_be_zero(n):
    half = np.ones(n // 2 + 1, complex)
    half.imag[[0, -1]] = np.nan
    np.testing.assert_allclose(jc.fft.irfft(jc.asarray(half)), np.eye(n)[0], atol=1e-15)


@pytest.mark.parametrize("name", ONE_AXIS + MANY_AXES)
@pytest.mark.parametrize("n", [1, 4, 7, 10])
def test_derivatives(name, n):
    rng = np.random.default_rng(4)
    options = {"n": n, "axis": 0} if name in ONE_AXIS else {"s": (2, n), "axes": (1, 0)}

    def f(xp, x):
        return getattr(xp.fft, name)(x, norm=NORMS[n % 4 % 3], **options) ** 2

    x = signal(rng, name, (5, 3))
    check_derivatives(f, x, rng, step=1, tolerance=1e-10)
    batch = np.stack([x, x[::-1]], axis=1)
    got = jc.vmap(lambda x: f(jc, x), in_axes=1)(jc.asarray(batch))
    np.testing.assert_allclose(got, [f(np, x), f(np, x[::-1])], atol=1e-11)


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
@pytest.mark.parametrize("n", [1, 2, 7, 8])
def test_frequencies(name, n):
    function = getattr(jc.fft, name)
    np.testing.assert_allclose(function(n, d=0.3), getattr(np.fft, name)(n, 0.3), rtol=1e-15, strict=True)
    assert function(n, dtype=jc.float32).dtype == jc.float32


@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
@pytest.mark.parametrize("axes", [None, 0, (-1, 1)])
def test_shifts(name, axes):
    for shape in [(3, 4, 5), (1, 0, 2)]:
        like_numpy(name, normal(np.random.default_rng(5), shape), axes=axes)


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("fft", (), {}),
        ("fft", (0,), {}),
        ("ifft", (4,), {"n": 0}),
        ("rfft", (4,), {"n": -1}),
        ("fft", (4,), {"n": 2**40}),
        ("irfft", (1,), {}),
        ("hfft", (4,), {"axis": 1}),
        ("fft", (4,), {"norm": "none"}),
        ("fftn", (4, 4), {"axes": (0, 0)}),
        ("fftn", (4, 4), {"s": (2,), "axes": (0, 1)}),
        ("fftn", (4,), {"s": (2, 2)}),
        ("rfftn", (4,), {"axes": ()}),
        ("fftshift", (4,), {"axes": 1}),
    ],
)
def test_refusals(name, shape, options):
    with pytest.raises(ValueError, match=f"^{name}: "):
        getattr(jc.fft, name)(jc.ones(shape), **options)


def test_refusals_of_dtypes_and_counts():
    with pytest.raises(TypeError, match=r"^rfft: "):
        jc.fft.rfft(jc.asarray([1j]))
    with pytest.raises(TypeError, match=r"^fftfreq: "):
        jc.fft.fftfreq(4, dtype=jc.int32)
    with pytest.raises(ValueError, match=r"^rfftfreq: "):
        jc.fft.rfftfreq(0)
