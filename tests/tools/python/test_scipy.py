"""SciPy's solvers take our functions and derivatives as they are."""

import numpy as np
import pytest
import scipy.sparse
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares, minimize

import jacana as jc

START = np.zeros(4)
JACOBIANS = [jc.jacobian, jc.sparse_jacobian]


def rosenbrock(x):
    return jc.concat([10 * (x[1:] - x[:-1] ** 2), 1 - x[:-1]])


def cost(x):
    return jc.sum(rosenbrock(x) ** 2)


@pytest.mark.parametrize("jacobian", JACOBIANS)
@pytest.mark.parametrize("loss", ["linear", "huber"])
@pytest.mark.parametrize("method", ["trf", "dogbox"])
def test_least_squares(method, loss, jacobian):
    result = least_squares(jc.jit(rosenbrock), START, jc.jit(jacobian(rosenbrock)), method=method, loss=loss)
    np.testing.assert_allclose(result.x, 1, atol=1e-6)
    assert scipy.sparse.issparse(result.jac) == (jacobian is jc.sparse_jacobian)


def test_minpack_without_jit():
    np.testing.assert_allclose(least_squares(rosenbrock, START, jc.jacobian(rosenbrock), method="lm").x, 1)


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "SLSQP", "TNC"])
def test_minimize_with_a_gradient(method):
    result = minimize(jc.jit(jc.value_and_grad(cost)), START, jac=True, method=method)
    np.testing.assert_allclose(result.x, 1, atol=1e-3)


@pytest.mark.parametrize("hessian", [jc.hessian, jc.sparse_hessian])
@pytest.mark.parametrize("method", ["Newton-CG", "trust-constr"])
def test_minimize_with_a_hessian(method, hessian):
    result = minimize(
        jc.jit(cost), START, jac=jc.jit(jc.grad(cost)), hess=jc.jit(hessian(cost)), method=method
    )
    np.testing.assert_allclose(result.x, 1, atol=1e-3)


@pytest.mark.parametrize("jacobian", JACOBIANS)
@pytest.mark.parametrize("method", ["Radau", "BDF", "LSODA"])
def test_solve_ivp_on_a_stiff_system(method, jacobian):
    rates = np.array([1.0, 1e2, 1e4])

    def slope(t, y):
        return -rates * (y - jc.cos(t)) - jc.sin(t)

    slopes = jc.jit(jacobian(slope, argnums=1))
    result = solve_ivp(jc.jit(slope), (0, 2), np.ones(3), method, jac=slopes, rtol=1e-7, atol=1e-9)
    assert result.njev > 0
    np.testing.assert_allclose(result.y[:, -1], np.cos(2), rtol=1e-5)


def test_a_sparse_matrix_converts_as_one_of_scipys():
    matrix = jc.sparse_jacobian(lambda x: x[1:] * x[0])(np.array([2.0, 3.0, 4.0]))
    assert scipy.sparse.issparse(matrix)
    for converted in (scipy.sparse.csc_array(matrix), scipy.sparse.csr_array(matrix, copy=True), matrix):
        np.testing.assert_array_equal(converted.toarray(), [[3, 2, 0], [4, 0, 2]])
    np.testing.assert_array_equal(np.asarray(matrix), [[3, 2, 0], [4, 0, 2]])
