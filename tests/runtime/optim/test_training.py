"""Whole training runs."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import jacana as jc

HERE = Path(__file__).parent


class Run:
    """Three tasks on one trunk, in float16, with Adam, a decaying rate and a seeded PCGrad."""

    def __init__(self, seed=0):
        rng = np.random.default_rng(seed)
        shapes = [(6, 20), (20,), (20, 3)]
        self.params = [jc.Variable(rng.normal(size=s) / 3, jc.float32, autocast=True) for s in shapes]
        self.optimizer = jc.optim.Adam(self.params, lr=0.05)
        self.scale = jc.optim.LossScale(initial=2**8, growth_interval=20)
        self.aggregator = jc.jd.PCGrad(seed=seed)
        self.state = vars(self).copy()

    def step(self, x, y):
        self.optimizer.zero_grad()
        with jc.autocast(jc.float16), jc.Tape() as tape:
            w, b, head = self.params
            losses = jc.mean(jc.square(jc.tanh(x @ w + b) @ head - y), axis=0)
            scaled = self.scale.scale(losses)
        jc.jd.backward(tape, scaled)
        self.scale.unscale(self.params)
        jc.jd.jac_to_grad(self.params, self.aggregator)
        taken = self.scale.step(self.optimizer)
        self.optimizer.lr = self.optimizer.lr * 0.97
        return losses, taken

    def values(self):
        return np.concatenate([np.ravel(p.value()) for p in self.params])


def batch(number):
    """Batch 12 overflows float16."""
    x = np.random.default_rng(number).normal(size=(32, 6))
    y = np.stack([x[:, 0], np.abs(x[:, 1]) - x[:, 0], np.sin(x[:, 2])], axis=1) * (1e4 if number == 12 else 1)
    return jc.asarray(x, dtype=jc.float16), jc.asarray(y, dtype=jc.float32)


def test_fifty_jitted_steps_match_the_eager_ones_and_compile_nothing_more():
    eager, compiled = Run(), Run()
    wanted = [eager.step(*batch(number)) for number in range(50)]
    step, got = jc.jit(compiled.step), []
    batches = [batch(number) for number in range(50)]
    jc.eval(batches)
    for number, arguments in enumerate(batches):
        if number == 2:
            jc.reset_stats()
        got.append(step(*arguments))
    assert jc.stats()["kernels_compiled"] == jc.stats()["compile_seconds"] == 0
    for run in (got, wanted):
        assert [number for number, (_, taken) in enumerate(run) if not taken] == [12]
    # Sums agree between fusions only to rounding, and a read rounds that to float16.
    np.testing.assert_allclose([losses for losses, _ in got], [losses for losses, _ in wanted], rtol=2e-3)
    np.testing.assert_allclose(compiled.values(), eager.values(), atol=2e-3)
    assert compiled.scale.value.item() == eager.scale.value.item() == 2**8
    assert jc.sum(got[-1][0]) < jc.sum(got[0][0]) / 4


@pytest.mark.parametrize("wrap", [lambda f: f, jc.jit], ids=["eager", "jit"])
def test_a_resumed_run_has_the_same_bits(wrap, tmp_path):
    first, second = Run(), Run(seed=1)
    step = wrap(first.step)
    for number in range(40):
        if number == 17:
            jc.save_checkpoint(tmp_path / "run.safetensors", first.state)
        step(*batch(number))
    step = wrap(second.step)
    step(*batch(0))  # A function that was compiled before the load sees the loaded state.
    jc.load_checkpoint(tmp_path / "run.safetensors", second.state)
    for number in range(17, 40):
        step(*batch(number))
    for run, name in [(first, "first"), (second, "second")]:
        jc.save_checkpoint(tmp_path / f"{name}.safetensors", run.state)
    assert (tmp_path / "first.safetensors").read_bytes() == (tmp_path / "second.safetensors").read_bytes()


def test_a_checkpoint_of_version_1_opens():
    """Saved after a step of Adam from [1, 2], with the gradient [4, -8], lr 0.25 and a scale of 64."""
    w, z = jc.Variable(np.float32([0, 0]), autocast=True), jc.Variable(0j)
    optimizer, scale, aggregator = jc.optim.Adam([w]), jc.optim.LossScale(), jc.jd.GradVac(seed=9)
    state = {"model": {"w": w, "z": z}, "optimizer": optimizer, "scale": scale, "aggregator": aggregator}
    jc.load_checkpoint(HERE / "data" / "checkpoint-version-1.safetensors", state)
    assert (z.value().item(), optimizer.lr.item(), scale.value.item()) == (1 + 2j, 0.25, 64)
    np.testing.assert_allclose(w.value(), [0.75, 2.25], rtol=1e-6)
    w.grad = np.float32([4, -8])
    optimizer.step()
    np.testing.assert_allclose(w.value(), [0.5, 2.5], rtol=1e-6)

    # The aggregator had the seed 3, and had been called once on this matrix.
    matrix, twin = jc.asarray([[1.0, 0.0], [-1.0, 1.0], [-1.0, -2.0]]), jc.jd.GradVac(seed=3)
    twin(matrix)
    np.testing.assert_allclose(aggregator(matrix), twin(matrix), rtol=1e-12)


def spiral_accuracy(dtype, initial_scale):
    """The loss is tiny, so that its gradients underflow in float16 unless they are scaled."""
    rng = np.random.default_rng(0)
    labels, radius = rng.integers(3, size=3000), rng.uniform(0.1, 1, 3000)
    angle = 2 * np.pi * labels / 3 + 4 * radius + rng.normal(0, 0.3, 3000)
    x = jc.asarray(2 * radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=1))
    shapes = [(2, 32), (32,), (32, 3)]
    params = [jc.Variable(rng.normal(size=s) * 0.7, jc.float32, autocast=True) for s in shapes]
    optimizer = jc.optim.Adam(params, lr=0.03, eps=1e-16)
    scale = jc.optim.LossScale(initial=initial_scale)

    def logits(rows):
        return jc.tanh(jc.astype(x[rows], dtype) @ params[0] + params[1]) @ params[2]

    @jc.jit
    def step():
        with jc.Tape() as tape:
            loss = jc.nn.cross_entropy(jc.astype(logits(slice(1000)), jc.float32), labels[:1000])
            scaled = scale.scale(loss * 1e-5)
        for param, gradient in zip(params, tape.gradient(scaled, params), strict=True):
            param.grad = gradient
        scale.unscale(params)
        scale.step(optimizer)

    with jc.autocast(dtype):
        for _ in range(300):
            step()
        return jc.mean(jc.argmax(logits(slice(1000, None)), axis=1) == labels[1000:]).item()


def test_float16_with_loss_scaling_reaches_the_accuracy_of_float32():
    full = spiral_accuracy(jc.float32, 1)
    assert full > 0.97
    assert abs(spiral_accuracy(jc.float16, 2**15) - full) < 0.01
    assert spiral_accuracy(jc.float16, 1) < 0.7


@pytest.mark.parametrize("language", ["python", "c++"])
def test_the_example_plots_the_columns_of_a_file_whatever_their_names(language, tmp_path):
    program = [sys.executable, HERE.parents[2] / "examples" / "multitask.py"]
    if language == "c++":
        program = [Path(jc.__file__).parents[2] / "tests" / "example_multitask"]
        if not program[0].exists():
            pytest.skip("the module is not in a build tree with the C++ examples")
    name = "</text><script>a & b"
    rows = "".join(f"{i},{i % 7},{i * i},{'' if i == 3 else -i}\n" for i in range(50))
    (tmp_path / "data.csv").write_text(f"t,u,{name},down\n{rows}")
    environment = dict(os.environ, PYTHONPATH=os.pathsep.join(map(os.path.abspath, sys.path)))

    def run(*arguments):
        return subprocess.run(
            [*program, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    refused = run("data.csv", "missing")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert run("data.csv", name, "down").returncode == 0
    picture = ElementTree.parse(tmp_path / "multitask.svg")
    assert name in [element.text for element in picture.iterfind(".//{*}text")]
    assert len(picture.findall(".//{*}polyline")) == 4


@pytest.mark.parametrize("lists_parts", [True, False])
@pytest.mark.parametrize("make", [lambda: jc.jd.NashMTL(2), jc.jd.ExcessMTL, jc.jd.MoDoWeighting])
def test_a_mistyped_part_resets_nothing(make, lists_parts, tmp_path):
    path, used = tmp_path / "run.safetensors", make()
    used(jc.eye(2))
    jc.save_checkpoint(path, {"model": jc.Variable(1.0), "aggregator": used})
    jc.save_checkpoint(tmp_path / "fresh.safetensors", {"model": jc.Variable(1.0), "aggregator": make()})
    for file in [] if lists_parts else tmp_path.iterdir():
        file.write_bytes(file.read_bytes().replace(b"jacana.part:", b"other.thing:"))
    with pytest.raises(jc.ValueError, match='no "agregator"'):
        jc.load_checkpoint(path, {"agregator": used})
    if lists_parts:
        with pytest.raises(jc.ValueError, match='no "agregator"'):
            jc.load_checkpoint(tmp_path / "fresh.safetensors", {"agregator": used})
    assert used.state_dict()
    jc.load_checkpoint(tmp_path / "fresh.safetensors", {"aggregator": used})
    assert not used.state_dict()
