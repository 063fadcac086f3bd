import itertools

import mpmath
import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
import scipy.special

import jacana as jc

INF = float("inf")


def close(got, wanted, tolerance=1e-12):
    assert got.shape == np.shape(wanted)
    np.testing.assert_allclose(np.asarray(got), wanted, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("axis", [0, -1, (0, 2), None])
def test_softmax_family_matches_scipy(axis):
    a = np.random.default_rng(0).normal(size=(3, 40, 19)) * 30
    x = jc.asarray(a)
    close(jc.special.logsumexp(x, axis=axis), scipy.special.logsumexp(a, axis=axis))
    if axis is not None:
        close(jc.nn.softmax(x, axis=axis), scipy.special.softmax(a, axis=axis))
        close(jc.nn.log_softmax(x, axis=axis), scipy.special.log_softmax(a, axis=axis))


def test_softmax_family_takes_its_limits():
    x = jc.asarray([[-INF, -INF, -INF], [INF, 0.0, INF], [1e308, -1e308, -INF]])
    weights = [[0, 0, 0], [0.5, 0, 0.5], [1, 0, 0]]
    assert jc.special.logsumexp(x, axis=1).tolist() == [-INF, INF, 1e308]
    assert jc.nn.softmax(x).tolist() == weights
    assert jc.grad(lambda u: jc.sum(jc.special.logsumexp(u, axis=1)))(x).tolist() == weights
    assert jc.special.logsumexp(jc.ones(0)).item() == -INF
    assert np.isnan(jc.nn.softmax(jc.asarray([1.0, np.nan]))).all()


@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.parametrize("gap", [20.0, 40.0, 300.0])
def test_a_confident_prediction_keeps_its_relative_accuracy(gap, mode):
    x, label = jc.asarray([gap, 0.0]), jc.asarray(0)
    with mpmath.workdps(200):
        tail = 1 / (1 + mpmath.exp(gap))
        loss, slope, curvature = float(-mpmath.log(1 - tail)), float(tail), float(tail * (1 - tail))
    assert jc.nn.cross_entropy(x, label).item() == pytest.approx(loss, rel=1e-13, abs=0)
    got = jc.jacobian(jc.nn.cross_entropy, mode=mode)(x, label)
    np.testing.assert_allclose(got, [-slope, slope], rtol=1e-13)
    got = jc.jacobian(jc.nn.softmax, mode=mode)(x)
    np.testing.assert_allclose(got, curvature * np.array([[1, -1], [-1, 1]]), rtol=1e-13)


def test_cross_entropy():
    rng = np.random.default_rng(1)
    logits, labels = rng.normal(size=(6, 5, 2)), rng.integers(5, size=(6, 2))
    losses = -np.take_along_axis(scipy.special.log_softmax(logits, axis=1), labels[:, None], axis=1)[:, 0]
    close(jc.nn.cross_entropy(logits, labels, axis=1, reduction="none"), losses)
    close(jc.nn.cross_entropy(logits, np.eye(5)[labels].swapaxes(1, 2), axis=1), losses.mean())
    assert jc.nn.cross_entropy([0.0, -INF], [1.0, 0.0]).item() == 0
    for label in (-1, 2):
        with pytest.raises(IndexError, match="cross_entropy"):
            jc.nn.cross_entropy([[0.0, 1.0]], [label]).item()
    with pytest.raises(ValueError, match="cross_entropy"):
        jc.nn.cross_entropy(logits, labels)


def test_layer_norm_survives_a_large_mean_and_half_precision():
    a = 1e8 + np.random.default_rng(2).normal(size=(4, 33))
    gain = np.linspace(1, 2, 33)
    wanted = (a - a.mean(1, keepdims=True)) / np.sqrt(a.var(1, keepdims=True) + 1e-5) * gain + 3
    close(jc.nn.layer_norm(a, gain, 3.0), wanted, 1e-6)
    assert jc.nn.layer_norm(np.float16([-60000, 60000])).tolist() == [-1, 1]


@pytest.mark.parametrize("seed", range(20))
def test_conv2d_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    groups, inputs, outputs = rng.integers(1, 4, size=3).tolist()
    size, stride, dilation = rng.integers(1, 4, size=(3, 2)).tolist()
    padding = rng.integers(3, size=2).tolist()
    x = rng.normal(size=(2, groups * inputs, *rng.integers(7, 24, size=2)))
    weight, bias = rng.normal(size=(groups * outputs, inputs, *size)), rng.normal(size=groups * outputs)

    spread = np.zeros((*weight.shape[:2], *((n - 1) * d + 1 for n, d in zip(size, dilation, strict=True))))
    spread[:, :, :: dilation[0], :: dilation[1]] = weight
    padded = np.pad(x, [(0, 0), (0, 0), *((p, p) for p in padding)])
    wanted = [
        [
            scipy.signal.correlate(np.split(image, groups)[k // outputs], spread[k], "valid")[0] + bias[k]
            for k in range(len(weight))
        ]
        for image in padded
    ]
    wanted = np.array(wanted)[:, :, :: stride[0], :: stride[1]]

    def convolve(x, weight):
        return jc.nn.conv2d(x, weight, bias, stride, padding, dilation, groups)

    y, pullback = jc.vjp(convolve, jc.asarray(x), jc.asarray(weight))
    close(y, wanted)
    # It is linear in each argument, so <dy, y - bias> = <dx, x> = <dw, w>.
    dy = rng.normal(size=wanted.shape)
    for gradient, argument in zip(pullback(jc.asarray(dy)), (x, weight), strict=True):
        close(jc.sum(gradient * argument), np.sum(dy * (wanted - bias[:, None, None])), 1e-10)


@pytest.mark.parametrize(("size", "stride"), list(itertools.product([1, 3, 5, 19], [1, 2, 3])))
def test_pooling_matches_scipy(size, stride):
    x = np.random.default_rng(size).normal(size=(2, 3, 21, 30))
    window, every = (1, 1, size, size), np.s_[..., ::stride, ::stride]
    largest = scipy.ndimage.maximum_filter(x, window, mode="constant", cval=-INF)[every]
    means = scipy.ndimage.uniform_filter(x, window, mode="constant")[every]
    for pool, wanted in [(jc.nn.max_pool2d, largest), (jc.nn.avg_pool2d, means)]:
        y, pullback = jc.vjp(lambda u, pool=pool: pool(u, size, stride, size // 2), jc.asarray(x))
        close(y, wanted)
        close(jc.sum(pullback(y)[0] * x), np.sum(wanted**2), 1e-10)


def test_windows_that_do_not_fit_are_refused():
    image = jc.ones((1, 2, 4, 4))
    for call in [
        lambda: jc.nn.conv2d(image, jc.ones((3, 2, 5, 1))),
        lambda: jc.nn.conv2d(image, jc.ones((3, 1, 1, 1))),
        lambda: jc.nn.conv2d(image, jc.ones((3, 2, 1, 1)), stride=0),
        lambda: jc.nn.conv2d(image, jc.ones((3, 2, 1, 1)), jc.ones(2)),
        lambda: jc.nn.max_pool2d(image, 2, padding=2),
        lambda: jc.nn.avg_pool2d(image[0, 0], 2),
    ]:
        with pytest.raises(ValueError, match=r"conv2d|pool2d"):
            call()
