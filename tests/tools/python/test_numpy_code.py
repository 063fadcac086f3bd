"""NumPy code inside derivatives and traces. NumPy gives the values, and their differences the slopes."""

import copy
import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg
import scipy.special as sp

import jacana as jc

RNG = np.random.default_rng(5)
POINT = RNG.uniform(0.15, 0.85, (3, 4))
NAMES = {
    "np": np,
    "sp": sp,
    "la": np.linalg,
    "C": RNG.normal(size=(3, 4)),
    "T": np.array([0.0, 0.3, 0.5, 1.1]),
}
NAMES |= {"M": NAMES["C"] > 0, "GAPS": np.where(np.eye(3, 4), np.nan, 0)}

UNARY = """np.sin np.cos np.tan np.arcsin np.arccos np.arctan np.sinh np.cosh np.tanh np.arcsinh np.arctanh
np.exp np.exp2 np.expm1 np.log np.log2 np.log10 np.log1p np.sqrt np.cbrt np.square np.reciprocal np.abs
np.fabs np.sign np.negative np.positive np.conj np.floor np.ceil np.rint np.trunc np.deg2rad np.radians
np.rad2deg np.degrees np.sinc np.i0 np.real np.imag np.isfinite np.isnan np.signbit np.logical_not sp.erf
sp.erfc sp.erfcx sp.erfinv sp.erfcinv sp.expit sp.log_expit sp.logit sp.gamma sp.gammaln sp.digamma sp.ndtr
sp.ndtri sp.log_ndtr sp.i0 sp.i1e sp.entr sp.exp10 np.sum np.prod np.mean np.std np.var np.max np.amin
np.ptp np.median np.average np.cumsum np.cumprod np.sort np.argsort np.argmax np.all np.any np.count_nonzero
np.ravel np.transpose np.flip np.fliplr np.flipud np.rot90 np.tril np.triu np.diag np.diagonal np.diagflat
np.trace np.diff np.ediff1d np.gradient np.trapezoid np.cov np.corrcoef np.copy np.zeros_like np.ones_like
np.atleast_3d np.squeeze np.shape np.size np.fft.fft np.fft.ifft np.fft.rfft np.fft.irfft np.fft.fft2
np.fft.rfftn np.fft.fftshift la.norm la.pinv la.svdvals la.cond la.matrix_rank"""
BINARY = """np.add np.subtract np.multiply np.divide np.floor_divide np.mod np.fmod np.divmod np.maximum
np.minimum np.fmax np.fmin np.hypot np.arctan2 np.copysign np.logaddexp np.logaddexp2 np.less
np.greater_equal np.not_equal np.logical_and np.heaviside np.inner np.outer np.kron np.vdot np.vecdot
np.tensordot np.append np.isclose np.allclose np.array_equal np.add.outer"""
OTHERS = """C * x; C - x; C / x; abs(C) ** x; C @ x.T; C < x; np.float64(2) * x; np.power(x, C)
np.float_power(x, 3); np.arccosh(x + 1); np.cbrt(-x); np.sinc(x / 9); np.modf(5 * x)
np.sin(x, dtype=float); np.exp(x, out=None); sp.xlogy(C, x); sp.betaln(x, 2); sp.betainc(2, 3, x)
sp.gammainc(2, x); sp.zeta(3, x); np.matvec(x, T); np.add.reduce(x); np.multiply.reduce(x, 1)
np.maximum.reduce(x, axis=None); np.logaddexp.reduce(x, 1); np.subtract.reduce(x, 1, keepdims=True)
np.hypot.reduce(x); np.add.accumulate(x); np.maximum.accumulate(x, 1)
np.sum(x, axis=(0, 1), keepdims=True); np.sum(x, 1, where=M, initial=2)
np.max(x, 0, where=M, initial=0.3); np.mean(x, where=M); np.var(x, 1, ddof=1); np.std(x, where=M)
np.var(x + 1j * x**2); np.average(x, 1, T); np.average(C, weights=x, returned=True)
np.quantile(x, [0, 0.3, 1], axis=1); np.percentile(x, 40, keepdims=True); np.nansum(x + GAPS, 0)
np.nanmean(x + GAPS); np.nanstd(x + GAPS, axis=1); np.nanmax(x + GAPS, 1); np.nan_to_num(x + GAPS, nan=3)
np.cov(x, C, rowvar=False); np.cumsum(x, axis=1); np.sort(x, axis=None); np.where(M, x, 0)
np.where(x > 0.5, C, x); np.select([x > 0.6, x > 0.3], [x, x**2], 7); np.clip(x, 0.3, None)
np.piecewise(x, [x < 0.4, x < 0.3], [np.sin, 2, lambda v: -v]); np.round(x, 1)
np.angle(x + 1j * C, deg=True); np.reshape(x, (2, -1)); np.reshape(x, (2, 6), order="F")
np.swapaxes(x[None], 0, -1); np.moveaxis(x, 0, -1); np.expand_dims(x, (0, -1))
np.broadcast_to(x[0], (2, 4)); np.roll(x, 1, 1); np.tile(x, 2); np.repeat(x, 2, axis=0)
np.stack([x, C], axis=-1); np.stack(x); np.concatenate((x, C), axis=None); np.hstack([x[0], 1.0])
np.vstack([x, T]); np.dstack([x, C]); np.column_stack([x[0], T]); np.block([[x, C], [C, x]])
np.split(x, 2, 1); np.hsplit(x, 2); np.array_split(x, 3, axis=1)[0]; np.split(x, [1, 2])
np.take(x, [5, 0]); np.take(x, [5, -7], 1, mode="wrap"); np.take_along_axis(x, np.argsort(C), 1)
np.delete(x, [0, 2], 1); np.insert(x, 1, 5, axis=1); np.insert(T, 0, x[0]); np.pad(x, 1)
np.pad(x, (1, 2), "reflect"); np.pad(x, 1, constant_values=(2, 3)); np.diag(x[0], -1); np.diag(x[0], 2)
np.meshgrid(x[0], T); np.full_like(x, x[0, 0]); np.linspace(x[0, 0], 2, 5); np.linspace(x[0], T, 3, False)
np.logspace(0, x[0, 0], 3); np.polyval(x[0], T); np.polyval([1, 2, 3], x); np.vander(x[0], 3)
np.polynomial.polynomial.polyval(x, [1, 2, 3]); np.interp(x, T, T**2); np.interp(C, T, x[0], left=4)
np.searchsorted(T, x); np.diff(x, 2, prepend=0); np.gradient(x, T, axis=1, edge_order=2)
np.gradient(x[0], 0.1); np.trapezoid(x, T); np.trapezoid(x, x=C, axis=0); np.convolve(x[0], [1, 2])
np.convolve(T[:2], x[0], "same"); np.convolve(x[0], T, "same"); np.correlate(x[0], T[1:] * 1j)
np.correlate(T[2:], x[0], "same"); np.dot(x, T); np.dot(2, x); np.dot(x, np.stack([C.T, C.T]))
np.matmul(C.T, x); np.einsum("ij,kj", x, C, optimize=True); np.cross(x, C, axis=0)
la.multi_dot([x, C.T, x]); la.solve(x[:, 1:], T[1:]); la.solve(C[:, 1:], x); la.inv(x[:, 1:])
la.det(x[:, 1:]); la.slogdet(x[:, 1:]); la.matrix_power(x[:, 1:], 3); la.norm(x, 1)
la.norm(x, axis=1, keepdims=True); la.norm(x[0], np.inf); la.norm(x, "nuc"); la.eigvalsh(x[:, 1:])
la.eigh(x[:, 1:], "U").eigenvectors ** 2; la.cholesky(x[:, 1:] + 3 * np.eye(3)); abs(la.qr(x.T, "r"))
la.svd(x, compute_uv=False); la.lstsq(x.T, T)[0]; la.lstsq(C.T, x.T)[1]; np.exp(x).sum(); x.mean(axis=0)
x.reshape(2, 6); x.reshape(-1); x.transpose(1, 0); x.flatten(); x[0].dot(T); x[0].T @ T
x.astype(float).copy(); x.clip(max=0.5); (1j * x).conj().imag; x.max(1)
la.solve(a=C[:, 1:], b=x); np.moveaxis(x, source=0, destination=1)"""
EXPRESSIONS = [f"{name}(x)" for name in UNARY.split()] + [f"{name}(x, C)" for name in BINARY.split()]
EXPRESSIONS += OTHERS.replace("\n", "; ").split("; ")


def leaves(result):
    return list(result) if isinstance(result, tuple | list) else [result]


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_value_and_slope_are_numpys(expression):
    f = eval(f"lambda x: {expression}", NAMES)
    direction, step = NAMES["C"][::-1], 1e-6
    wanted, ahead, behind = (leaves(f(POINT + h * direction)) for h in (0, step, -step))

    def as_floats(x):
        parts = [jc.asarray(part) for part in leaves(f(x))]
        assert [part.shape for part in parts] == [np.shape(part) for part in wanted]
        return [part * 1.0 for part in parts]

    values, slopes = jc.jit(lambda x, v: jc.jvp(as_floats, (x,), (v,)))(POINT, direction)
    for value, slope, true, high, low in zip(values, slopes, wanted, ahead, behind, strict=True):
        np.testing.assert_allclose(value, true, rtol=1e-11, atol=1e-13)
        np.testing.assert_allclose(slope, (high * 1.0 - low * 1.0) / (2 * step), rtol=1e-6, atol=1e-7)


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.4.0", reason="NumPy cannot ask for the dtype")
def test_numpy_takes_a_tensors_dtype():
    assert np.ones(2, jc.ones(1, jc.float32).dtype).dtype == np.float32


def by_tape(f):
    def gradient(x):
        with jc.Tape() as tape:
            tape.watch(x)
            y = f(x)
        return tape.gradient(y, x)

    return gradient


def by_variable(f):
    def gradient(x):
        v = jc.Variable(x)
        with jc.Tape() as tape:
            y = f(v)
        return tape.gradient(y, v)

    return gradient


def forward(f):
    return jc.jacobian(f, mode="forward")


WAYS = [jc.grad, forward, by_tape, by_variable]


@pytest.mark.parametrize("way", WAYS)
def test_a_model_written_for_numpy(way):
    def model(p):
        total = np.zeros(2)
        total += np.sin(p)
        scaled = np.zeros_like(p)
        scaled[0] = np.dot(p, p)
        return (total + scaled).sum() + jc.sum(jc.asarray([p[0], copy.deepcopy(p[1])]))

    x = np.array([0.3, 0.9])
    np.testing.assert_allclose(way(model)(jc.asarray(x)), np.cos(x) + 2 * x + 1)


def test_functions_that_are_smooth_where_their_formulas_are_not():
    assert jc.hessian(np.sinc)(0.0).item() == pytest.approx(-(math.pi**2) / 3)
    assert jc.grad(lambda x: np.fmod(x, 2))(0.0).item() == 1
    assert jc.grad(np.cbrt)(0.0).item() == math.inf


def store(x):
    np.zeros(2)[:] = x


LEAKS = {
    "float": lambda x: float(x[0]),
    "complex": lambda x: complex(x[0]),
    "math": lambda x: math.sin(x[0]),
    "scalar type": lambda x: np.float64(x[0]),
    "list of numbers": lambda x: np.array([x[0], x[1]]),
    "list of vectors": lambda x: np.array([x, 2 * x], dtype=float),
    "named list": lambda x: (lambda rows: np.array(rows))([x, x]),
    "comprehension": lambda x: np.array([k * x for k in range(2)]),
    "method": lambda x: np.eye(2).dot(x),
    "stored": store,
    "dlpack": np.from_dlpack,
    "scipy": lambda x: scipy.linalg.solve(np.eye(2), x),
    "plain parameter": lambda x: jc.nn.layer_norm(x, eps=x[0]),
    "missing function": np.unwrap,
    "missing ufunc": sp.j0,
    "missing option": lambda x: np.pad(x, 1, "mean"),
    "unknown keyword": lambda x: np.cov(x, fweights=[1, 2]),
    "out": lambda x: np.exp(x, out=np.zeros(2)),
    "at": lambda x: np.add.at(np.zeros(2), [0, 1], x),
    "copyto": lambda x: np.copyto(np.zeros(2), x),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("leak", LEAKS)
def test_what_would_drop_the_derivative_raises(leak, way):
    with pytest.raises(jc.TypeError, match=r"stop_gradient|Use the result"):
        way(lambda x: (LEAKS[leak](x), jc.sum(x))[1])(jc.asarray([0.3, 0.9]))


@pytest.mark.parametrize(
    "leave", [np.asarray, lambda x: np.array(x[None] if x else x, dtype=float), pickle.dumps]
)
def test_only_a_tape_lets_an_array_be_taken(leave):
    def f(x):
        leave(x)
        return x * x

    assert by_tape(f)(jc.asarray(3.0)).item() == 6
    with pytest.raises(jc.TypeError, match="stop_gradient"):
        jc.grad(f)(3.0)


@pytest.mark.parametrize("way", [*WAYS, lambda f: lambda x: jc.sparse_jacobian(f)(x).todense()])
def test_plain_requests_for_a_value_work(way):
    constant = jc.asarray([0.0, 1.0])

    def f(x):
        assert (x.item(), x.tolist(), bool(x), int(x), float(jc.stop_gradient(x))) == (1.5, 1.5, True, 1, 1.5)
        assert (f"{x:.2f}", "%.2f" % x, str(x)) == ("1.50", "1.50", "1.5")  # noqa: UP031
        assert np.allclose(x, 1.5) and np.digitize(x, [1, 2]) == 1
        assert type(np.sin(constant)) is type(np.unwrap(constant)) is np.ndarray
        assert type(np.ones(2) * constant) is jc.Tensor
        return x * x

    assert way(f)(jc.asarray(1.5)).item() == 3


def test_outside_a_derivative_numpy_reads_the_values():
    x = jc.asarray([1.0, 2.0])
    assert type(np.sin(x)) is type(np.add(np.ones(2), x)) is type(np.reshape(x, (2, 1))) is np.ndarray
    assert type(np.ones(2) + x) is jc.Tensor


def test_another_thread_cannot_compute_part_of_a_derivative():
    with ThreadPoolExecutor(1) as pool:
        for work in (jc.sin, np.sin, float, lambda x: 2 * x, lambda x: x[None], lambda x: jc.asarray([x])):
            with pytest.raises(jc.ValueError, match="another thread"):
                jc.grad(lambda x, work=work: x * pool.submit(work, x * x).result())(2.0)
        assert jc.grad(lambda x: x * pool.submit(jc.square, jc.stop_gradient(x)).result())(2.0).item() == 4
        assert jc.grad(lambda x: x * pool.submit(x.item).result())(2.0).item() == 2
        aux = jc.grad(lambda x: (x, 2 * x), has_aux=True)(2.0)[1]
        assert pool.submit(float, aux).result() == 4


def test_numpy_is_not_imported():
    script = """import sys, jacana as jc
assert jc.jit(jc.grad(lambda x: (x * x).sum()))(jc.ones(2)).tolist() == [2, 2]
assert "numpy" not in sys.modules"""
    subprocess.run([sys.executable, "-c", f"import sys; sys.path[:] = {sys.path}\n{script}"], check=True)


GAPPED = np.ma.masked_array([1.0, -9999.0], mask=[False, True])


@pytest.mark.parametrize(
    "enter",
    [
        jc.asarray,
        jc.mean,
        jc.from_dlpack,
        jc.Variable,
        jc.jit(jc.sum),
        jc.grad(jc.sum),
        lambda a: jc.asarray(a, copy=False),
        lambda a: jc.asarray([a, a]),
        lambda a: jc.asarray(list(a)),
        lambda a: a * jc.ones(2),
        lambda a: jc.ones(2) * a,
        lambda a: jc.ones(2)[a > 0],
        lambda a: jc.grad(lambda x: np.sum(np.multiply(a, x)))(1.0),
        lambda a: jc.grad(lambda x: np.dot(a, x))(jc.ones(2)),
    ],
)
def test_masked_elements_never_count_as_data(enter):
    with pytest.raises(jc.ValueError, match="filled"):
        enter(GAPPED)
    enter(np.ma.masked_array([1.0, 2.0], mask=False))


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="NumPy does not say that it copies")
def test_a_list_is_not_joined_in_the_block_of_a_tape_wherever_it_comes_from():
    x = jc.ones(2)
    rows = {"x": [x, x]}
    with jc.Tape() as tape:
        tape.watch(x)
        assert np.array(rows["x"][0]).tolist() == np.array(x, dtype=np.float32).tolist() == [1, 1]
        with pytest.raises(jc.TypeError, match="stack"):
            np.array(rows["x"])
        with pytest.raises(jc.TypeError, match="stack"):
            np.array(list(map(jc.sin, rows["x"])), dtype=float)
