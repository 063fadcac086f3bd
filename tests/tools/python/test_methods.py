"""The methods of tensors and Variables, against those of NumPy's arrays."""

import numpy as np
import pytest

import jacana as jc

X = np.random.default_rng(0).normal(size=(2, 3, 4)) * 30
CALLS = """
    reshape(4,6) reshape((6,-1)) reshape(-1) reshape(4,6,order='F') reshape(np.array([4,6])) ravel()
    flatten('F') transpose() transpose(1,0,2) transpose((2,0,1)) transpose(None) swapaxes(0,-1)
    reshape(1,24,1).squeeze(2) sum() sum(1) sum((0,2),keepdims=True) sum(0,np.float32) sum(where=X>0)
    sum(out=None) prod(axis=0) mean(-1) mean(dtype=np.float32) var(1,ddof=1) std() std((0,1),keepdims=True)
    max(1) min() max(initial=99) argmax() argmin(1,keepdims=True) any(0) all() cumsum() cumsum(1) cumprod(0)
    clip(-1,2) clip(max=0) round() round(2) round(-1) astype(np.int32).round(-1) astype('float32')
    astype(int).mean(0) copy() conj() astype(complex).conjugate().imag real dot(X[0].T) take([5,0])
    take([1],axis=2) take([99],mode='clip') repeat(2,1) diagonal(1,1,2) trace() argsort() argsort(None)
    argsort(0,kind='stable') nonzero()[2] nbytes itemsize ravel()[:1].searchsorted([-99,99])
"""


@pytest.mark.parametrize("call", CALLS.split())
def test_a_method_means_what_numpy_s_does(call):
    def f(x):
        return eval(f"x.{call}", {"x": x, "np": np, "X": X})

    results = [f(jc.asarray(X)), f(jc.Variable(X))] + ([] if "nonzero" in call else [jc.jit(f)(X)])
    for result in results:
        tolerance = 1e-5 if "float32" in call else 1e-13
        np.testing.assert_allclose(np.asarray(result), np.asarray(f(X)), rtol=tolerance, strict=True)


FUNCTIONS = "sum prod mean std var max min argmax any all cumsum round transpose squeeze argsort real imag"


@pytest.mark.parametrize("name", FUNCTIONS.split())
def test_numpy_s_functions_still_return_arrays_for_plain_tensors(name):
    got, expected = getattr(np, name)(jc.asarray(X)), getattr(np, name)(X)
    assert type(got) is type(expected)
    np.testing.assert_array_equal(got, expected, strict=True)


def test_a_copy_is_independent():
    source = np.zeros(2)
    x = jc.asarray(source, copy=False)
    copy = x.copy()
    source[1] = 2
    x[0] = 1
    assert copy.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.sum(dim=0), r"sum: there is no keyword 'dim'. Call it as sum\(self, axis"),
        (lambda x: x.transpose(1, 2), "swapaxes"),
        (lambda x: x.sum(out=np.zeros(())), "out="),
        (lambda x: x.reshape(), "shape is missing"),
    ],
)
def test_errors(call, message):
    with pytest.raises(jc.Error, match=message):
        call(jc.asarray(X))


def test_the_driver_has_them_too(driver):
    result = driver("-e", "print(Variable(arange(6.0)).reshape(2, 3).max(1).sum().item())")
    assert float(result.stdout) == 7
