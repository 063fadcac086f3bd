"""Groups, clipping and schedules. tests/peers compares their values with PyTorch's."""

import pickle

import numpy as np
import pytest

import jacana as jc


def run(warmup=2):
    params = [jc.Variable([1.0, 2.0]), jc.Variable(3.0)]
    groups = [{"params": iter(params[:1]), "momentum": 0.5}, {"params": params[1], "lr": 0.4}]
    optimizer = jc.optim.RMSprop(groups, lr=0.2)
    schedule = jc.optim.CosineAnnealingLR(optimizer, 4, warmup=warmup)
    return {"model": params, "optimizer": optimizer, "schedule": schedule}


def train(state):
    for v in state["model"]:
        v.grad = v.value()
    jc.optim.clip_grad_norm(state["model"], 1.0)
    state["optimizer"].step()
    state["schedule"].step()
    return state["optimizer"].lr


def test_a_schedule_warms_up_and_compiles_once():
    state = run()
    step = jc.jit(lambda: train(state))
    rates = [state["optimizer"].lr.tolist(), step().tolist(), step().tolist()]
    jc.reset_stats()
    rates += [step().tolist() for _ in range(4)]
    assert jc.stats()["kernels_compiled"] == 0
    shares = [1 / 3, 2 / 3, *((1 + np.cos(np.pi * np.arange(5) / 4)) / 2)]
    np.testing.assert_allclose(rates, np.outer(shares, [0.2, 0.4]), atol=1e-16)


def test_a_run_resumes_from_a_checkpoint_or_a_pickle(tmp_path):
    first, loaded = run(), run()
    train(first)
    jc.save_checkpoint(tmp_path / "run.safetensors", first)
    jc.load_checkpoint(tmp_path / "run.safetensors", loaded)
    states = first, loaded, pickle.loads(pickle.dumps(first))
    ends = [
        [train(state).tolist() for _ in range(3)] + [v.tolist() for v in state["model"]] for state in states
    ]
    assert ends[0] == ends[1] == ends[2]


def test_rmsprop_takes_gradients_whose_squares_overflow():
    v = jc.Variable(jc.zeros(2, jc.float32))
    v.grad = [1e30, -1e-30]
    jc.optim.RMSprop([v], lr=0.1, eps=0).step()
    assert v.tolist() == pytest.approx([-1, 1])


@pytest.mark.parametrize(("dtype", "size"), [(jc.float16, 1e4), (jc.float32, 1e30), (jc.float64, 1e300)])
def test_clipping_does_not_overflow(dtype, size):
    v, idle = jc.Variable(jc.zeros(2, dtype)), jc.Variable(0.0)
    v.grad = [3 * size, 4 * size]
    assert jc.optim.clip_grad_norm([v, idle, v], 10).item() == pytest.approx(5 * size, rel=1e-3)
    assert (v.grad.tolist(), v.grad.dtype, idle.grad) == (pytest.approx([6, 8], rel=1e-3), dtype, None)


@pytest.mark.parametrize("clip", [jc.optim.clip_grad_norm, jc.optim.clip_grad_value])
def test_clipping_does_not_hide_a_gradient_that_is_not_finite(clip):
    v = jc.Variable([1.0, 2.0])
    v.grad = [-9.0, 0.0]
    clip([v], 2)
    assert v.grad.tolist() == pytest.approx([-2, 0])
    v.grad = [np.inf, 1.0]
    clip([v], 2)
    assert not jc.optim.SGD([v]).step()
    for call in clip, jc.jit(clip):
        with pytest.raises(jc.ValueError, match="limit is -1"):
            call([v], -1.0)


def test_groups_are_checked():
    a, b = jc.Variable(1.0), jc.Variable(2.0)
    with pytest.raises(jc.ValueError, match="in two groups"):
        jc.optim.SGD([{"params": [a, b]}, {"params": [a]}])
    with pytest.raises(jc.TypeError, match="'betas', which is no option of SGD"):
        jc.optim.SGD([{"params": [a], "betas": (0.9, 0.99)}])
    optimizer = jc.optim.Adam([{"params": [a], "betas": (0.5, 0.5)}, {"params": [b]}])
    with pytest.raises(jc.TypeError, match="each of the 2 groups"):
        optimizer.lr = [1, 2, 3]
    rates = [{"params": a, "lr": np.float32(0.25)}, {"params": b, "lr": jc.asarray(0.5)}]
    assert jc.optim.SGD(rates).lr.tolist() == [0.25, 0.5]
    # These are layers, and not groups.
    assert jc.optim.SGD([{"params": a, "bias": b}, {"params": a, "bias": b}]).lr.ndim == 0
