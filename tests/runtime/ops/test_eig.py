"""eig and eigvals on hard matrices, and their derivatives where eigenvalues repeat."""

import itertools

import numpy as np
import pytest
from differences import check_derivatives, difference, normal
from operations import eig

import jacana as jc

la = jc.linalg
MODES = ["forward", "reverse"]
ROTATION = np.array([[0.6, -0.8], [0.8, 0.6]])


def jordan(n, value=0.0):
    return value * np.eye(n) + np.eye(n, k=1)


def beside(block, *values):
    """The block, coupled to further eigenvalues."""
    a = np.triu(np.ones((len(block) + len(values),) * 2, block.dtype))
    a[: len(block), : len(block)] = block
    a[np.diag_indices(len(a))] = [*np.diag(block), *values]
    return a


def disguised(a, seed=0):
    q = np.linalg.qr(normal(np.random.default_rng(seed), a.shape, str(a.dtype))).Q
    return q @ a @ q.conj().T


def hard_matrices():
    rng = np.random.default_rng(0)
    for n in [1, 2, 3, 4, 7, 16, 40]:
        dense = rng.normal(size=(n, n))
        plain = [
            np.zeros((n, n)),
            np.eye(n),
            np.ones((n, n)),
            np.roll(np.eye(n), 1, 0),
            jordan(n),
            jordan(n, 2),
        ]
        plain += [jordan(n).T, dense, dense - dense.T, np.triu(dense), np.kron(np.eye(n), ROTATION)]
        yield from [*plain, *map(disguised, plain), 1e300 * dense, 1e-300 * dense]
    yield from np.reshape(list(itertools.product([-1.0, 0, 1], repeat=4)), (-1, 2, 2))
    yield from rng.integers(-1, 2, (300, 4, 4)).astype(float)


@pytest.mark.parametrize("factor", [1, 1 + 0j, 1j, 0.6 - 0.8j])
def test_the_vectors_belong_to_the_values(factor):
    for a in hard_matrices():
        values, vectors = map(np.asarray, la.eig(a * factor))
        bound = 20 * len(a) * np.finfo(float).eps * len(a) * np.abs(a).max()
        assert np.abs((a * factor) @ vectors - vectors * values).max() <= bound
        assert abs(values.sum() - factor * np.trace(a)) <= bound
        np.testing.assert_allclose(np.linalg.norm(vectors, axis=0), 1, rtol=1e-14)
        assert values.tolist() == np.sort(values).tolist() == la.eigvals(a * factor).tolist()
        if isinstance(factor, int):
            assert values.tolist() == np.sort(values.conj()).tolist()


def test_a_real_matrix_has_real_or_conjugate_vectors():
    values, vectors = map(np.asarray, la.eig(np.random.default_rng(0).normal(size=(21, 21))))
    partners = [values.tolist().index(value) for value in values.conj()]
    assert vectors.conj().tolist() == vectors[:, partners].tolist()


def test_bad_scaling_costs_no_accuracy():
    a = normal(np.random.default_rng(0), (5, 5))
    scales = 2.0 ** np.array([0, 200, -200, 400, -400])
    np.testing.assert_allclose(la.eigvals(a * scales / scales[:, None]), eig(a)[0], rtol=1e-13)


def test_empty_and_non_finite_matrices():
    assert [part.shape for part in la.eig(jc.zeros((2, 0, 0)))] == [(2, 0), (2, 0, 0)]
    assert jc.grad(lambda a: jc.sum(jc.abs(la.eig(a).eigenvectors)))(jc.zeros((0, 0))).shape == (0, 0)
    for bad in [np.nan, np.inf]:
        batch = np.stack([ROTATION, [[1, bad], [0, 2]]])
        for part, want in zip(
            [*la.eig(batch), la.eigvals(batch)], [*eig(ROTATION), eig(ROTATION)[0]], strict=True
        ):
            np.testing.assert_allclose(part[0], want, atol=1e-15)
            assert jc.all(jc.isnan(part[1]))
    with pytest.raises(jc.ShapeError, match=r"^eigvals: it takes square"):
        la.eigvals(jc.ones((2, 3)))


def flat(xp, a):
    return xp.concat((la.eig if xp is jc else eig)(a), axis=None)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_derivatives_of_values_and_vectors(dtype):
    rng = np.random.default_rng(1)
    # The vectors of a rotation have elements of equal size, where the phase must not jump.
    for a in [normal(rng, (5, 5), dtype), ROTATION * (1 if dtype == "float64" else 1 + 0.5j)]:
        check_derivatives(flat, a, rng, step=2e-4)


def parts(z):
    return jc.stack([jc.real(z), jc.imag(z)])


REPEATED = [np.zeros((2, 2)), np.eye(2), jordan(2), jordan(2, 1), jordan(3, 1), jordan(6)]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.parametrize("block", REPEATED)
def test_a_simple_eigenvalue_alone_has_a_derivative(block, dtype, mode):
    plain = beside(block.astype("complex128" if "complex" in dtype else "float64"), 5)
    for a in [plain, disguised(plain), disguised(plain, 1)]:
        found = np.asarray(jc.jacobian(lambda x: parts(la.eigvals(x)), mode=mode)(a.astype(dtype)))
        assert found.dtype == dtype
        assert np.isnan(found[:, :-1]).all()
        for i, j in np.ndindex(a.shape):
            direction = np.zeros(a.shape)
            direction[i, j] = 1
            want = difference(lambda x: eig(x)[0][-1].real, direction, 1e-3)(a)
            assert abs(found[0, -1, i, j].real - want) < (1e-5 if dtype == "float32" else 1e-10)


@pytest.mark.parametrize("block", REPEATED)
def test_the_vector_of_a_simple_eigenvalue_is_right_or_nan(block):
    rng, plain = np.random.default_rng(0), beside(block, 5)
    for a in [plain, *(disguised(plain, seed) for seed in range(9))]:
        direction = normal(rng, a.shape)
        found = np.asarray(jc.jvp(lambda x: la.eig(x).eigenvectors, (a,), (direction,))[1])
        assert np.isnan(found[:, :-1]).all()
        if not np.triu(block, 1).any() or not np.isnan(found).all():
            want = difference(lambda x: eig(x)[1][:, -1], direction, 1e-3)(a)
            np.testing.assert_allclose(found[:, -1], want, atol=1e-5)


def test_second_derivatives_beside_a_repeated_eigenvalue():
    def perron_root(xp, a):
        return (la.eigvals(a) if xp is jc else eig(a)[0])[-1]

    check_derivatives(perron_root, np.ones((4, 4)), np.random.default_rng(0))


@pytest.mark.parametrize("mode", MODES)
def test_nothing_hides_a_missing_derivative(mode):
    losses = [
        lambda a: jc.sum(jc.abs(la.eigvals(a)) ** 2),  # Its slope by the eigenvalues is 0.
        lambda a: jc.real(jc.diff(la.eigvals(a)))[0],
        lambda a: jc.real(jc.diff(la.eig(a).eigenvectors[:, 0]))[0],
    ]
    for loss, a in itertools.product(losses, [np.zeros((2, 2)), jordan(2)]):
        assert jc.all(jc.isnan(jc.jacobian(loss, mode=mode)(a)))
        assert jc.all(jc.isnan(jc.jacobian(jc.grad(loss), mode=mode)(a)))
        assert jc.isnan(jc.jvp(loss, (a,), (np.array([[0.0, 1], [-1, 0]]),))[1])


@pytest.mark.parametrize("mode", MODES)
def test_a_bad_member_leaves_the_rest_of_a_batch_alone(mode):
    def loss(a):
        return jc.sum(jc.abs(flat(jc, a)))

    found = jc.jacobian(lambda a: jc.vmap(loss)(a)[0], mode=mode)(
        np.stack([ROTATION, jordan(2), np.nan * ROTATION])
    )
    np.testing.assert_allclose(found[0], jc.grad(loss)(ROTATION), atol=1e-14)
    assert not jc.any(found[1:])
