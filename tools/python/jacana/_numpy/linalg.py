"""NumPy's products and numpy.linalg."""

import functools
import math
from typing import Any

import jacana as jc

from .table import inexact, numpy, require, tensor

_SAME_NAME = """cross det diagonal inv matmul matrix_norm matrix_power norm outer slogdet solve svdvals
tensordot trace vecdot vector_norm"""
for _name in _SAME_NAME.split():
    numpy(f"linalg.{_name}")(getattr(jc.linalg, _name))
numpy("tensordot")(jc.tensordot)
numpy("dot")(jc.dot)
numpy("kron")(jc.kron)
numpy("outer")(jc.outer)
numpy("vdot")(lambda a, b: jc.vecdot(jc.reshape(a, -1), jc.reshape(b, -1)))


@numpy("einsum")
def einsum(subscripts: Any, *operands: Any, dtype: Any = None) -> Any:
    require("subscripts", None if isinstance(subscripts, str) else "as lists", None)
    return jc.einsum(subscripts, *(jc.asarray(operand, dtype) for operand in operands))


@numpy("inner")
def inner(a: Any, b: Any) -> Any:
    a, b = tensor(a), tensor(b)
    return a * b if a.ndim == 0 or b.ndim == 0 else jc.tensordot(a, b, ([-1], [-1]))


@numpy("linalg.multi_dot")
def multi_dot(arrays: Any) -> Any:
    return functools.reduce(jc.dot, arrays)


@numpy("cross")
def cross(a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = jc.moveaxis(a, axisa, -1), jc.moveaxis(b, axisb, -1)
    if a.shape[-1] == b.shape[-1] == 2:
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    return jc.moveaxis(jc.linalg.cross(*jc.broadcast_arrays(a, b)), -1, axisc)


@numpy("trace")
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return tensor(a).trace(offset, axis1, axis2, dtype)


def _from_triangle(a: Any, which: str) -> Any:
    """NumPy reads one triangle, so the other has no derivative."""
    require("UPLO", which.upper(), "L", "U")
    strict = jc.tril(a, -1) if which.upper() == "L" else jc.triu(a, 1)
    on_diagonal = jc.eye(a.shape[-1], dtype=jc.bool)
    return inexact(jc.where(on_diagonal, jc.real(a), strict + jc.conj(strict).mT))


numpy("linalg.eigh")(lambda a, UPLO="L": jc.linalg.eigh(_from_triangle(a, UPLO)))
numpy("linalg.eigvalsh")(lambda a, UPLO="L": jc.linalg.eigvalsh(_from_triangle(a, UPLO)))


@numpy("linalg.cholesky")
def cholesky(a: Any, *, upper: bool = False) -> Any:
    return jc.linalg.cholesky(_from_triangle(a, "U" if upper else "L"), upper=upper)


@numpy("linalg.qr")
def qr(a: Any, mode: str = "reduced") -> Any:
    require("mode", mode, "reduced", "complete", "r")
    return jc.linalg.qr(a).R if mode == "r" else jc.linalg.qr(a, mode)


@numpy("linalg.svd")
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    a = _from_triangle(a, "L") if hermitian else a
    return jc.linalg.svd(a, full_matrices) if compute_uv else jc.linalg.svdvals(a)


@numpy("linalg.pinv")
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = 1e-15) -> Any:
    return jc.linalg.pinv(_from_triangle(a, "L") if hermitian else a, rtol=rtol if rcond is None else rcond)


@numpy("linalg.matrix_rank")
def matrix_rank(A: Any, tol: Any = None, *, rtol: Any = None) -> Any:
    if tol is None:
        return jc.linalg.matrix_rank(A, rtol=rtol)
    return jc.count_nonzero(jc.linalg.svdvals(A) > tensor(tol)[..., None], -1)


@numpy("linalg.cond")
def cond(x: Any, p: Any = None) -> Any:
    if p in (None, 2, -2):
        values = jc.linalg.svdvals(x)
        return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    return jc.linalg.matrix_norm(x, ord=p) * jc.linalg.matrix_norm(jc.linalg.inv(x), ord=p)


@numpy("linalg.lstsq")
def lstsq(a: Any, b: Any, rcond: float | None = None) -> Any:
    """The residuals of a tall system are given whatever its rank, since a shape cannot depend on values."""
    a, b = inexact(a), inexact(b)
    rtol = jc.finfo(a.dtype).eps if rcond is not None and rcond < 0 else rcond
    x = jc.linalg.lstsq(a, b, rtol=rtol)
    misfit = jc.reshape(b - a @ x, (a.shape[0], math.prod(b.shape[1:])))
    squares = jc.sum(jc.real(misfit * jc.conj(misfit)), 0)
    residuals = squares if a.shape[0] > a.shape[1] else squares[:0]
    return x, residuals, jc.linalg.matrix_rank(a, rtol=rtol), jc.linalg.svdvals(a)
