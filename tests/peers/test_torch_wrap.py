"""`jacana.torch.wrap`, against the same mathematics in PyTorch and against finite differences."""

import dataclasses

import numpy as np
import pytest
import torch

import jacana as jc
from jacana.torch import wrap


def normal(*shape, dtype=torch.float64):
    generator = torch.Generator().manual_seed(len(shape) + sum(shape))
    return torch.randn(shape, dtype=dtype, generator=generator, requires_grad=True)


def model(xp, w, x):
    return xp.tanh(w @ x) * xp.sum(x * x), xp.exp(x)


ours = jc.torch.wrap(lambda w, x: model(jc, w, x))


def theirs(w, x):
    return model(torch, w, x)


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_first_and_second_derivatives_in_both_modes(dtype):
    arguments = normal(2, 3, dtype=dtype), normal(3, dtype=dtype)
    torch.testing.assert_close(ours(*arguments), theirs(*arguments))
    assert torch.autograd.gradcheck(ours, arguments, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(ours, arguments, check_fwd_over_rev=True)


@pytest.mark.parametrize(
    "transform",
    [
        torch.func.jacrev,
        torch.func.jacfwd,
        torch.func.hessian,
        lambda f: torch.func.jacrev(torch.func.jacrev(f)),
        lambda f: torch.func.jacrev(torch.func.jacfwd(f)),
        lambda f: lambda w, x: torch.func.vmap(torch.func.jacrev(f, 1), (None, 1))(w, torch.outer(x, x)),
    ],
)
def test_torch_func(transform):
    arguments = normal(2, 3).detach(), normal(3).detach()
    torch.testing.assert_close(transform(ours)(*arguments), transform(theirs)(*arguments))


@dataclasses.dataclass
class Layer:
    weight: torch.Tensor
    name: str


def test_nests_and_arguments_that_have_no_derivative():
    def f(layer, rows, power, *, scale, absent=None):
        y = scale * layer.weight[rows] ** power + np.ones(1, np.float32)
        return {layer.name: y, "best": y.argmax(), "none": absent, "power": power}

    weight = normal(4, dtype=torch.float32)
    result = wrap(f)(Layer(weight, "y"), torch.tensor([3, 3, 0]), 2, scale=0.5, absent=None)
    assert (result["none"], result["power"], result["best"].requires_grad) == (None, 2, False)
    result["y"].sum().backward()
    torch.testing.assert_close(weight.grad, weight.detach() * torch.tensor([1.0, 0, 0, 2]))


def test_a_solver_inside_a_model():
    cube_root = wrap(lambda a: jc.root(lambda x: x**3 - a, jc.ones_like(a)).x)
    a = torch.tensor([8.0, 27.0], dtype=torch.float64, requires_grad=True)
    cube_root(a).sum().backward()
    torch.testing.assert_close(a.grad, a.detach() ** (-2 / 3) / 3)


def test_nothing_is_copied_or_compiled_again():
    double, x = wrap(lambda x, factor: factor * x), torch.ones(1 << 18)
    double(x, 2.0)
    jc.reset_stats()
    y = double(x, 3.0)
    assert (jc.stats()["kernels_compiled"], y[0]) == (0, 3)
    assert jc.stats()["bytes_allocated"] < 1.1 * x.nbytes
    assert not y.untyped_storage().resizable()  # It is Jacana's memory.


def test_changing_an_input_in_place_is_an_error_only_for_the_backward_pass():
    x = normal(3) * 1
    y = wrap(jc.sin)(x)
    expected = torch.sin(x).detach()
    x.add_(1)
    torch.testing.assert_close(y, expected)
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()


def test_changing_an_output_in_place_changes_nothing_else():
    constant, x = jc.asarray([1.0, 2.0]), torch.zeros(2)
    f = wrap(lambda x: (x, constant, y := x + 1, y))
    for output in f(x)[:3]:
        output.add_(5)
    results = f(x)
    results[2].add_(5)
    assert [y.tolist() for y in results] == [[0, 0], [1, 2], [6, 6], [1, 1]]


def test_the_backward_pass_never_differentiates_another_function():
    settings = {"gain": 2.0}
    f, x = wrap(lambda x: settings["gain"] * x), normal(2)
    f(x).sum().backward()
    y = f(x).sum()
    settings["gain"] = 3.0
    with pytest.raises(jc.ValueError, match="replaced since the forward pass"):
        y.backward()
    f(x).sum().backward()
    assert x.grad.tolist() == [5, 5]
    gain = jc.Variable(2.0, trainable=False)
    with pytest.raises(jc.ValueError, match="uses a Variable"):
        wrap(lambda x: gain * x)(x)


@pytest.mark.parametrize(
    "use",
    [
        lambda x, w: x * w,
        lambda x, w: x * jc.from_dlpack(w.detach()),
        lambda x, w: x * jc.asarray(2 * w),
        lambda x, w: x * w.detach().numpy(),
        lambda x, w: x * w[0].item(),
        lambda x, w: (x, w),
    ],
)
def test_a_parameter_that_is_closed_over_is_refused_and_not_frozen(use):
    x, w = normal(2), torch.nn.Parameter(normal(2))
    with pytest.raises(jc.ValueError, match="not one of its arguments"):
        wrap(lambda x: use(x, w))(x)
    constant = jc.asarray(w)
    assert torch.equal(wrap(lambda x: x * constant / w.shape[0])(x), x * w / 2)


def test_a_callback_may_use_pytorch():
    def sine(x):
        return jc.pure_callback(lambda v: torch.sin(torch.tensor(v)).numpy(), x, x)

    x = normal(3).detach()
    assert torch.equal(wrap(sine)(x), torch.sin(x))


def test_dtypes_and_weak_floats_pass_as_arguments():
    f = wrap(lambda x, dtype, mask: x.astype(dtype) * mask)
    assert f(normal(2), np.float32, jc.where(jc.arange(2) > 0, 1.0, 0.0)).dtype == torch.float32
