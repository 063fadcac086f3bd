"""einsum, tensordot and vecdot against NumPy."""

import numpy as np
import pytest

import jacana as jc


def integers(rng, shape, dtype="float64"):
    """Sums of their products are exact in any order."""
    values = rng.integers(-3, 4, shape)
    return np.asarray(values + 1j * rng.integers(-3, 4, shape) if "complex" in dtype else values, dtype)


def same(got, want):
    np.testing.assert_array_equal(np.asarray(got), np.asarray(want), strict=True)


def random_einsum(rng, count, dtype):
    extents = dict(zip("abcdEF", rng.choice([0, 1, 2, 3, 5], 6, p=[0.04, 0.16, 0.3, 0.3, 0.2]), strict=True))
    batch = rng.integers(1, 4, 2)
    terms, operands = [], []
    for _ in range(count):
        own = {letter: 1 if rng.random() < 0.1 else extent for letter, extent in extents.items()}
        term = list(rng.choice(list(own), rng.integers(0, 4)))
        shape = [own[letter] for letter in term]
        if rng.random() < 0.3:
            at = rng.integers(0, len(term) + 1)
            term.insert(at, "...")
            shape[at:at] = [1 if rng.random() < 0.2 else n for n in batch[rng.integers(0, 3) :]]
        terms.append("".join(term))
        operands.append(integers(rng, shape, dtype))
    subscripts = ", ".join(terms)
    if rng.random() < 0.7:
        output = ["...", *(letter for letter in extents if letter in subscripts and rng.random() < 0.5)]
        subscripts += " -> " + "".join(rng.permutation(output))
    return subscripts, operands


@pytest.mark.parametrize("dtype", ["float64", "complex128", "int32"])
@pytest.mark.parametrize("count", [1, 2, 3, 5, 9])
def test_einsum_agrees_with_numpy(count, dtype):
    rng = np.random.default_rng(count)
    for _ in range(40):
        subscripts, operands = random_einsum(rng, count, dtype)
        same(jc.einsum(subscripts, *map(jc.asarray, operands)), np.einsum(subscripts, *operands))


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_einsum_is_linear_in_an_operand(mode):
    rng = np.random.default_rng(0)
    for _ in range(40):
        subscripts, (x, y) = random_einsum(rng, 2, "float64")
        columns = [np.einsum(subscripts, unit.reshape(x.shape), y) for unit in np.eye(x.size)]
        want = np.array(columns).reshape(x.size, np.einsum(subscripts, x, y).size).T
        got = jc.jacobian(lambda x, y, s=subscripts: jc.einsum(s, x, y), mode=mode)(*map(jc.asarray, (x, y)))
        same(np.asarray(got).reshape(want.shape), want)


@pytest.mark.parametrize("n", [3, 17, 70])
def test_diagonals_of_computed_tensors(n):
    x = integers(np.random.default_rng(n), (n, n, n))
    t = jc.asarray(x)
    for subscripts in ["iii->i", "iji->ji", "iij", "jii->"]:
        same(jc.einsum(subscripts, t * t + t[0]), np.einsum(subscripts, x * x + x[0]))
    same(jc.einsum("ii->i", t[0] @ t[1]), np.diag(x[0] @ x[1]))
    same(jc.einsum("ii->i", jc.sum(t, axis=1)), np.diag(x.sum(1)))
    same(jc.einsum("ii->i", jc.concat([t[0, :2], t[1, 2:]])), np.diag(np.concatenate([x[0, :2], x[1, 2:]])))


@pytest.mark.parametrize("pairs", [2, 5])
def test_einsum_avoids_outer_products(pairs):
    # Taken in the order given, the first step would need 8 TB.
    v = jc.asarray(np.ones(1_000_000))
    subscripts = ",".join("abcde"[:pairs] * 2)
    assert jc.einsum(subscripts, *[v] * (2 * pairs)).item() == pytest.approx(1e6**pairs)


def test_einsum_multiplies_a_chain_from_its_thin_end():
    a, v = jc.asarray(np.ones((500, 500))), jc.asarray(np.ones(500))
    jc.reset_stats()
    same(jc.einsum("ij,jk,kl,l->i", a, a, a, v), np.full(500, 500.0**3))
    assert jc.stats()["peak_bytes"] < 500 * 500 * 8


def test_half_precision_rounds_once():
    big, small = jc.full((4,), 1000.0, dtype=jc.float16), jc.asarray(2.0**-12, dtype=jc.float16)
    same(jc.einsum("i,i,->", big, big, small), np.float16(4e6 * 2.0**-12))


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ij,jk", [(2, 3)]),
        ("", []),
        ("ij,jk", [(2, 3), (4, 2)]),
        ("ii", [(1, 3)]),
        ("i", [(2, 3)]),
        ("ijk...", [(2, 3)]),
        ("i->j", [(2,)]),
        ("i->ii", [(2,)]),
        ("i1", [(2, 2)]),
        ("i..", [(2,)]),
        ("...i...", [(2,)]),
        ("i->i->i", [(2,)]),
        ("é", [(2,)]),
        ("...i->i", [(2, 2)]),
        ("...,...", [(2,), (3,)]),
        ("," * 64, [()] * 65),
    ],
)
def test_einsum_refuses(subscripts, shapes):
    with pytest.raises(ValueError, match=r"^einsum: "):
        jc.einsum(subscripts, *map(jc.ones, shapes))


@pytest.mark.parametrize(
    ("left", "right", "axes"),
    [
        ((2, 3, 4), (3, 4, 5), 2),
        ((2, 3), (4,), 0),
        ((), (), 0),
        ((2, 0), (0, 3), 1),
        ((2, 3, 4), (4, 1, 2), ([0, -1], [2, 0])),
        ((2, 3), (3, 2), (0, 1)),
        ((2,), (3,), ((), ())),
    ],
)
def test_tensordot(left, right, axes):
    rng = np.random.default_rng(0)
    a, b = integers(rng, left, "float32"), integers(rng, right, "complex64")
    same(jc.tensordot(jc.asarray(a), jc.asarray(b), axes=axes), np.tensordot(a, b, axes))


@pytest.mark.parametrize("dtype", ["int8", "float32", "complex128"])
@pytest.mark.parametrize(
    ("left", "right", "axis"), [((3,), (3,), -1), ((2, 1, 3), (4, 3), -1), ((3, 1), (2, 3, 4), -2)]
)
def test_vecdot(left, right, axis, dtype):
    rng = np.random.default_rng(0)
    a, b = integers(rng, left, dtype), integers(rng, right, dtype)
    same(jc.vecdot(jc.asarray(a), jc.asarray(b), axis=axis), np.vecdot(a, b, axis=axis))


def test_summed_axes_do_not_broadcast():
    a, b = jc.ones((3, 1)), jc.ones((3, 3))
    for axes in [1, 3, -1, ([0, 1], [0]), ([0, 0], [0, 1])]:
        with pytest.raises(ValueError, match=r"^tensordot: "):
            jc.tensordot(a, b, axes=axes)
    with pytest.raises(ValueError, match=r"^vecdot: "):
        jc.vecdot(a, b)
