"""Optimizers, schedules and clipping, step by step beside PyTorch's."""

import numpy as np
import pytest
import torch

import jacana as jc

RNG = np.random.default_rng(0)
START, GRADIENTS = RNG.normal(size=(2, 5)), RNG.normal(size=(9, 2, 5))


def pair(kind, **options):
    ours, theirs = [jc.Variable(x) for x in START], [torch.tensor(x, requires_grad=True) for x in START]

    def made(xp, params):
        groups = [{"params": params[:1]}, {"params": params[1], "lr": 0.3, "weight_decay": 0.1}]
        return getattr(xp.optim, kind)(groups, lr=0.05, **options)

    return ours, made(jc, ours), theirs, made(torch, theirs)


@pytest.mark.parametrize("norm_type", [2, 1, np.inf])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("SGD", {"momentum": 0.5}),
        ("AdamW", {}),
        ("RMSprop", {}),
        ("RMSprop", {"alpha": 0.7, "momentum": 0.5, "centered": True, "eps": 0.1}),
    ],
)
def test_groups_with_clipping(kind, options, norm_type):
    ours, our_optimizer, theirs, their_optimizer = pair(kind, **options)
    for gradients in GRADIENTS:
        for v, p, g in zip(ours, theirs, gradients, strict=True):
            v.grad, p.grad = g, torch.tensor(g)
        expected = torch.nn.utils.clip_grad_norm_(theirs, 2.5, norm_type).item()
        assert jc.optim.clip_grad_norm(ours, 2.5, norm_type).item() == pytest.approx(expected, rel=1e-14)
        our_optimizer.step()
        their_optimizer.step()
    np.testing.assert_allclose([v.tolist() for v in ours], [p.tolist() for p in theirs], rtol=1e-12)


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("StepLR", (3, 0.5)),
        ("MultiStepLR", ([2, 5, 5],)),
        ("ExponentialLR", (0.9,)),
        ("LinearLR", ()),
        ("CosineAnnealingLR", (6, 0.01)),
        ("LambdaLR", (lambda step: 1 / (1 + step),)),
    ],
)
def test_schedules(kind, arguments):
    _, our_optimizer, _, their_optimizer = pair("SGD")
    step = jc.jit(getattr(jc.optim, kind)(our_optimizer, *arguments).step)
    schedule = getattr(torch.optim.lr_scheduler, kind)(their_optimizer, *arguments)
    for _ in range(9):
        assert our_optimizer.lr.tolist() == pytest.approx(schedule.get_last_lr(), rel=1e-12)
        step()
        their_optimizer.step()
        schedule.step()
