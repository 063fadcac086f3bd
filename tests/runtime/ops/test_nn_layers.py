"""What the lines of operations.py leave out: options, limits, state and errors."""

import mpmath
import numpy as np
import pytest
import scipy.special

import jacana as jc
from jacana import nn

INF = float("inf")
RNG = np.random.default_rng(0)


def close(got, wanted, tolerance=1e-12):
    assert got.shape == np.shape(wanted)
    np.testing.assert_allclose(np.asarray(got), wanted, rtol=tolerance, atol=tolerance)


def test_activations_take_their_limits():
    ends = jc.asarray([-INF, -1e300, 1e300, INF])

    def gelu(x):
        return nn.gelu(x, approximate="tanh")

    assert gelu(ends).tolist() == [0, 0, 1e300, INF]
    assert jc.vmap(jc.grad(gelu))(ends).tolist() == [0, 0, 1, 1]
    assert jc.vmap(jc.grad(jc.grad(gelu)))(ends).tolist() == [0, 0, 0, 0]
    assert nn.leaky_relu(ends, 0).tolist() == [0, 0, 1e300, INF]
    assert jc.grad(nn.leaky_relu)(0.0).item() == 0.01
    for f in [gelu, nn.leaky_relu, lambda x: nn.leaky_relu(x, 0)]:
        assert np.isnan(f(jc.asarray(np.nan)).item())


@pytest.mark.parametrize("x", [-12.0, -6.0, 1e-9])
def test_the_tanh_form_of_gelu_keeps_its_relative_accuracy(x):
    def exact(u):
        return u / 2 * (1 + mpmath.tanh(mpmath.sqrt(2 / mpmath.pi) * (u + mpmath.mpf("0.044715") * u**3)))

    with mpmath.workdps(150):
        wanted = float(exact(mpmath.mpf(x))), float(mpmath.diff(exact, x))
    got = jc.value_and_grad(lambda u: nn.gelu(u, approximate="tanh"))(x)
    np.testing.assert_allclose([part.item() for part in got], wanted, rtol=1e-12)


def test_dropout_keeps_the_mean_and_drops_alike_in_every_dtype():
    key, x = jc.random.key(1), jc.ones(40_000)
    y = np.asarray(nn.dropout(key, x, 0.25))
    assert set(y) == {0, 1 / 0.75} and abs(np.mean(y == 0) - 0.25) < 0.01
    half = nn.dropout(key, jc.astype(x, jc.bfloat16), 0.25)
    assert half.dtype == jc.bfloat16 and (half == 0).tolist() == list(y == 0)
    close(jc.jit(nn.dropout)(key, x, 0.25), y)
    close(jc.grad(lambda u: jc.sum(nn.dropout(key, u, 0.25)))(x), y)
    close(nn.dropout(key, x, 0.25, training=False), np.ones(40_000))
    value, slope = jc.value_and_grad(lambda u: jc.sum(nn.dropout(key, u, 1)))(x)
    assert value.item() == 0 and not np.any(slope)
    assert np.isnan(nn.dropout(key, x, jc.asarray(1.5))).all()


@pytest.mark.parametrize("wrap", [lambda f: f, jc.jit])
def test_batch_norm_tracks_the_statistics_that_inference_uses(wrap):
    mean, variance = (jc.Variable(jc.full(3, start), trainable=False) for start in (0.0, 1.0))
    scale = jc.Variable(jc.ones(3))

    @wrap
    def step(x):
        with jc.Tape() as tape:
            loss = jc.sum(nn.batch_norm(x, mean, variance, scale, training=True, momentum=0.25) * x)
        return tape.gradient(loss, scale)

    means, variances = np.zeros(3), np.ones(3)
    for x in RNG.normal(2, 3, size=(2, 5, 3, 4)):
        close(step(jc.asarray(x)), 20 * x.var((0, 2)) / np.sqrt(x.var((0, 2)) + 1e-5))
        means += 0.25 * (x.mean((0, 2)) - means)
        variances += 0.25 * (x.var((0, 2), ddof=1) - variances)
    close(nn.batch_norm(x, mean, variance), (x - means[:, None]) / np.sqrt(variances[:, None] + 1e-5))


def test_batch_norm_under_autocast_keeps_its_statistics_wide():
    mean, variance, scale = (
        jc.Variable(jc.full(2, value, dtype=jc.float32), autocast=True) for value in (1000.5, 1, 1)
    )
    x = jc.full((3, 2), 1000, dtype=jc.bfloat16)
    with jc.autocast(jc.bfloat16):
        y = nn.batch_norm(x, mean, variance, scale, eps=0)
        assert y.dtype == nn.batch_norm(x, mean, variance, scale, training=True, momentum=0.5).dtype
    assert y.dtype == jc.bfloat16 and y.tolist() == [[-0.5] * 2] * 3
    assert mean.value().tolist() == [1000.25] * 2


def test_a_refused_batch_norm_changes_nothing():
    mean, x = jc.Variable(jc.zeros(3)), jc.ones((4, 3))
    with pytest.raises(ValueError, match="running_var has the shape"):
        nn.batch_norm(x, mean, jc.Variable(jc.ones(2)), training=True)
    assert mean.value().tolist() == [0, 0, 0]


def test_the_padding_row_of_an_embedding_gets_no_gradient():
    table, indices = RNG.normal(size=(4, 2)), jc.asarray([[3, 1], [1, 0]])
    close(nn.embedding(indices, table, padding_idx=-1), table[np.asarray(indices)])
    slope = jc.grad(lambda w: jc.sum(nn.embedding(indices, w, padding_idx=-1)))(jc.asarray(table))
    assert slope.tolist() == [[1, 1], [2, 2], [0, 0], [0, 0]]


@pytest.mark.parametrize("additive", [False, True])
def test_a_query_that_attends_to_nothing_gives_zeros(additive):
    q, k, v = RNG.normal(size=(3, 2, 20, 4))
    allowed = RNG.random((20, 20)) < 0.6
    allowed[:, 0], allowed[3] = True, False
    mask = np.where(allowed, 0, -INF) if additive else allowed
    weights = np.exp(q @ k.swapaxes(1, 2) * 0.3) * np.tril(allowed)

    def attend(q, k, v):
        return nn.scaled_dot_product_attention(q, k, v, mask, is_causal=True, scale=0.3)

    close(attend(q, k, v), weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300) @ v)
    slopes = jc.grad(lambda x: jc.sum(attend(*x) ** 2))([jc.asarray(x) for x in (q, k, v)])
    assert all(np.isfinite(slope).all() for slope in slopes) and not np.any(slopes[0][:, 3])


def test_attention_drops_its_weights():
    key, zeros = jc.random.key(2), jc.zeros((8, 8))
    got = nn.scaled_dot_product_attention(zeros, zeros, jc.eye(8), dropout_p=0.5, dropout_key=key)
    close(got, np.asarray(nn.dropout(key, zeros + 1 / 8)))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("smoothing", [0, 0.2])
def test_cross_entropy_ignores_smooths_and_weighs(smoothing, weighted):
    logits, labels = RNG.normal(size=(6, 4)), np.array([0, -100, 3, 3, -100, 1])
    weight = RNG.uniform(1, 2, 4) if weighted else np.ones(4)
    options = {"label_smoothing": smoothing, "weight": weight if weighted else None}
    kept, one_hot = labels >= 0, np.eye(4)[labels % 4]
    losses = -((1 - smoothing) * one_hot + smoothing / 4) * scipy.special.log_softmax(logits, 1) @ weight
    close(nn.cross_entropy(logits, one_hot, **options), losses.mean())

    logits[1] = np.nan
    options["ignore_index"] = -100
    close(nn.cross_entropy(logits, labels, reduction="none", **options), losses * kept)
    value, slope = jc.value_and_grad(lambda x: nn.cross_entropy(x, labels, **options))(jc.asarray(logits))
    close(value, losses[kept].sum() / weight[labels[kept]].sum())
    assert np.isfinite(slope).all() and not np.any(np.asarray(slope)[~kept])


def test_an_ignored_class_need_not_fit_the_dtype_of_the_targets():
    labels = jc.asarray([156, 0], dtype=jc.uint8)  # 156 is -100 modulo 256.
    losses = nn.cross_entropy(jc.zeros((2, 200)), labels, reduction="none", ignore_index=-100)
    close(losses, np.log([200, 200]))


X, KEY = jc.ones((2, 4)), jc.random.key(0)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: nn.gelu(X, approximate="fast"), ValueError, "gelu: approximate"),
        (lambda: nn.dropout(KEY, X, 1.5), ValueError, "dropout: p is 1.5"),
        (lambda: nn.dropout(X, 0.1, training=False), TypeError, r"dropout\(key, x, p\)"),
        (lambda: nn.layer_norm(X, (4,)), TypeError, "no normalized_shape"),
        (lambda: nn.layer_norm(X, X.shape, X[0]), TypeError, "no normalized_shape"),
        (lambda: nn.rms_norm(X, [4]), TypeError, "no normalized_shape"),
        (lambda: nn.group_norm(X, 3), ValueError, "divisor of the 4 channels"),
        (lambda: nn.group_norm(X, 2, jc.ones(2)), ValueError, "each of the 4 channels"),
        (lambda: nn.rms_norm(X, eps=-1), ValueError, "rms_norm: eps"),
        (lambda: nn.batch_norm(X[0], None, None, training=True), ValueError, "batch, channels"),
        (lambda: nn.batch_norm(X[:1], None, None, training=True), ValueError, "one value for each channel"),
        (lambda: nn.batch_norm(X, X[0], X[0], training=True), TypeError, "a Variable"),
        (lambda: nn.batch_norm(X, None, None), TypeError, "unless training"),
        (lambda: nn.embedding([-1], X).tolist(), IndexError, "embedding"),
        (lambda: nn.embedding(X, [1]), ValueError, "indices first"),
        (lambda: nn.embedding([0], X, padding_idx=2), IndexError, "padding_idx"),
        (lambda: nn.scaled_dot_product_attention(X, X.T, X), ValueError, "have the shapes"),
        (lambda: nn.scaled_dot_product_attention(X, X, X, [1, 0]), TypeError, "mask != 0"),
        (lambda: nn.scaled_dot_product_attention(X, X, X, dropout_p=0.1), ValueError, "dropout_key"),
        (lambda: nn.cross_entropy(X, X, ignore_index=0), ValueError, "needs class numbers"),
        (lambda: nn.cross_entropy(X, [0, 1], label_smoothing=2), ValueError, "label_smoothing"),
        (lambda: nn.cross_entropy(X, [0, -1], ignore_index=-100).item(), IndexError, "cross_entropy"),
    ],
)
def test_bad_arguments_are_explained(call, error, words):
    with pytest.raises(error, match=words):
        call()
