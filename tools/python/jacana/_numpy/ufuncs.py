"""The ufuncs of NumPy and of scipy.special, and their methods."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jacana as jc
from jacana import special

from .table import Unsupported, axes_of, cut, inexact, require, tensor, truth


def _cbrt_rule(primals: Any, tangents: Any) -> Any:
    root = _cbrt(primals[0])
    return root, tangents[0] / (3 * jc.square(root))


# The formula has a kink at 0 that the function lacks.
_cbrt = jc.custom_jvp(lambda x: jc.copysign(jc.abs(x) ** (1 / 3), x), _cbrt_rule)


def _fmod(x: Any, y: Any) -> Any:
    x, y = tensor(x) if isinstance(x, list | tuple) else x, jc.abs(y)
    return jc.where(x < 0, -jc.remainder(-x, y), jc.remainder(x, y))


def _skipping_nan(choose: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda x, y: jc.where(jc.isnan(x), y, jc.where(jc.isnan(y), x, choose(x, y)))


def _heaviside(x: Any, at_zero: Any) -> Any:
    return jc.where(jc.equal(x, 0), at_zero, (jc.sign(inexact(x)) + 1) / 2)


def _wide(x: Any) -> Any:
    return jc.astype(tensor(x), jc.result_type(tensor(x), jc.float64))


def _scaled(factor: float) -> Callable[[Any], Any]:
    return lambda x: jc.multiply(x, factor)


def _logaddexp2(x: Any, y: Any) -> Any:
    return jc.logaddexp(jc.multiply(x, math.log(2)), jc.multiply(y, math.log(2))) / math.log(2)


def _entr(x: Any) -> Any:
    return jc.where(x < 0, -math.inf, -special.xlogy(x, x))


def _logical(operation: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: operation(*map(truth, operands))


def _or_for_bools(operation: Callable[..., Any], for_bools: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, y: (for_bools if jc.result_type(tensor(x), tensor(y)) == jc.bool else operation)(x, y)


_SAME_NAME = """bitwise_and bitwise_or bitwise_xor ceil copysign cos cosh divide equal exp expm1 floor
floor_divide greater greater_equal hypot isfinite isinf isnan less less_equal log log10 log1p log2 logaddexp
matmul maximum minimum negative nextafter not_equal positive reciprocal remainder sign signbit sin sinh sqrt
square subtract tan tanh trunc vecdot"""
_NUMPY: dict[str, Callable[..., Any]] = {
    **{name: getattr(jc, name) for name in _SAME_NAME.split()},
    **{
        f"arc{name}": getattr(jc, f"a{name}")
        for name in ("cos", "cosh", "sin", "sinh", "tan", "tan2", "tanh")
    },
    **{f"logical_{name}": _logical(getattr(jc, f"logical_{name}")) for name in ("and", "not", "or", "xor")},
    "absolute": jc.abs,
    "add": _or_for_bools(jc.add, jc.logical_or),
    "cbrt": lambda x: _cbrt(inexact(x)),
    "conjugate": jc.conj,
    "deg2rad": _scaled(math.pi / 180),
    "degrees": _scaled(180 / math.pi),
    "divmod": lambda x, y: (jc.floor_divide(x, y), jc.remainder(x, y)),
    "exp2": lambda x: jc.pow(2.0, x),
    "fabs": lambda x: jc.abs(inexact(x)),
    "float_power": lambda x, y: jc.pow(_wide(x), y),
    "fmax": _skipping_nan(jc.maximum),
    "fmin": _skipping_nan(jc.minimum),
    "fmod": _fmod,
    "heaviside": _heaviside,
    "invert": jc.bitwise_invert,
    "left_shift": jc.bitwise_left_shift,
    "logaddexp2": _logaddexp2,
    "matvec": lambda a, x: jc.matmul(a, tensor(x)[..., None])[..., 0],
    "modf": lambda x: (x - jc.trunc(x), jc.trunc(x)),
    "multiply": _or_for_bools(jc.multiply, jc.logical_and),
    "power": jc.pow,
    "rad2deg": _scaled(180 / math.pi),
    "radians": _scaled(math.pi / 180),
    "right_shift": jc.bitwise_right_shift,
    "rint": lambda x: jc.round(inexact(x)),
    "vecmat": lambda x, a: jc.matmul(jc.conj(x)[..., None, :], a)[..., 0, :],
}
_SAME_SPECIAL = """betainc betaln erf erfc erfcx erfinv expit gamma gammainc gammaincc gammaln i0 i0e i1 i1e
log_ndtr logit ndtr ndtri xlog1py xlogy"""
_SCIPY: dict[str, Callable[..., Any]] = {
    **{name: getattr(special, name) for name in _SAME_SPECIAL.split()},
    **{name: _NUMPY[name] for name in ("cbrt", "exp2", "expm1", "log1p")},
    "_riemann_zeta": special.zeta,
    "_zeta": special.zeta,
    "entr": _entr,
    "erfcinv": lambda x: special.ndtri(x / 2) * -math.sqrt(0.5),
    "exp10": lambda x: jc.pow(10.0, x),
    "log_expit": lambda x: -jc.nn.softplus(-x),
    "psi": special.digamma,
}
UFUNCS = {f"numpy.{name}": operation for name, operation in _NUMPY.items()} | {
    f"scipy.special.{name}": operation for name, operation in _SCIPY.items()
}

# Each reduction, with the element that changes nothing in it. The last ones have none in every dtype.
_REDUCTIONS: dict[str, tuple[Callable[..., Any], Any]] = {
    "numpy.add": (jc.sum, 0),
    "numpy.multiply": (jc.prod, 1),
    "numpy.logical_and": (jc.all, True),
    "numpy.logical_or": (jc.any, False),
    "numpy.logaddexp": (special.logsumexp, -math.inf),
    "numpy.hypot": (jc.linalg.vector_norm, 0),
    "numpy.maximum": (jc.max, None),
    "numpy.minimum": (jc.min, None),
}


def call(
    name: str, /, *operands: Any, dtype: Any = None, order: Any = "K", where: Any = True, **rest: Any
) -> Any:
    require("where", where, True)
    for option in rest.keys() - ({"axis"} if name == "numpy.vecdot" else set()):
        raise Unsupported(f"{option}=")
    if dtype is not None:
        operands = tuple(jc.asarray(operand, dtype) for operand in operands)
    return UFUNCS[name](*operands, **rest)


def outer(name: str, /, x: Any, y: Any, **options: Any) -> Any:
    x, y = tensor(x), tensor(y)
    return call(name, jc.reshape(x, x.shape + (1,) * y.ndim), y, **options)


def reduce(
    name: str,
    /,
    x: Any,
    axis: Any = 0,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    x = jc.asarray(x, dtype)
    if name not in _REDUCTIONS:
        require("where", where, True)
        rows = jc.unstack(jc.reshape(x, -1) if axis is None else x, 0 if axis is None else axis)
        total = functools.reduce(UFUNCS[name], rows if initial is None else (initial, *rows))
        axes = axes_of(axis, x.ndim)
        return (
            jc.reshape(total, [1 if i in axes else n for i, n in enumerate(x.shape)]) if keepdims else total
        )
    reduction, neutral = _REDUCTIONS[name]
    if where is not True:
        if neutral is None and initial is None:
            raise jc.ValueError(f"{name}.reduce: where= may leave no element. Give initial= too.")
        x = jc.where(where, x, initial if neutral is None else neutral)
    total = reduction(x, axis=axis, keepdims=keepdims)
    total = total if initial is None else UFUNCS[name](total, initial)
    return total if dtype is None else jc.astype(total, dtype)


def accumulate(name: str, /, x: Any, axis: int = 0, dtype: Any = None) -> Any:
    x = jc.asarray(x, dtype)
    if name in ("numpy.add", "numpy.multiply"):
        return (jc.cumulative_sum if name == "numpy.add" else jc.cumulative_prod)(x, axis, dtype=dtype)
    (axis,) = axes_of(axis, x.ndim)
    if x.shape[axis] < 2:
        return x

    def step(total: Any, row: Any) -> Any:
        return (UFUNCS[name](total, row),) * 2

    rows = jc.moveaxis(x, axis, 0)
    later = jc.scan(step, rows[0], rows[1:])[1]
    return jc.concat([cut(x, axis, slice(1)), jc.moveaxis(later, 0, axis)], axis)


METHODS: dict[str, Callable[..., Any]] = {
    "__call__": call,
    "accumulate": accumulate,
    "outer": outer,
    "reduce": reduce,
}
