"""The calls of Jacobian descent, the state of its aggregators, and whole steps under jit."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_aggregators import EVERY, each, matrix, run

import jacana as jc
from jacana import jd

WITH_STATE = {
    name: EVERY[name]
    for name in ("Random", "PCGrad", "GradVac", "GradDrop", "ExcessMTL", "MoDo", "SDMGrad", "CRMOGM")
}
WITH_STATE["NashMTL"] = lambda: jd.NashMTL(5, update_weights_every=2)
RANDOM = ("Random", "PCGrad", "GradVac", "GradDrop")


def snapshot(*things):
    def parts(thing):
        return (
            {"value": thing.value(), "grad": thing.grad, "jac": thing.jac}
            if isinstance(thing, jc.Variable)
            else thing.state_dict()
        )

    return [{name: None if x is None else x.tolist() for name, x in parts(thing).items()} for thing in things]


class Linear:
    """Five losses J x, with x cut into Variables of several shapes."""

    J = matrix((5, 9))

    def __init__(self, dtypes=(jc.float64,) * 3):
        self.params = [
            jc.Variable(jc.ones(shape, dtype=dtype))
            for shape, dtype in zip([(2, 3), (), (2,)], dtypes, strict=True)
        ]

    def record(self, **options):
        with jc.Tape(**options) as tape:
            losses = jc.asarray(self.J) @ jc.concat([jc.reshape(p, (-1,)) for p in self.params])
        return tape, losses

    def backward(self):
        jd.backward(*self.record())
        return self

    def jac(self):
        return np.hstack([np.asarray(p.jac).reshape(5, -1) for p in self.params])

    def grad(self):
        return np.concatenate([np.asarray(p.grad).ravel() for p in self.params])


@pytest.mark.parametrize("chunk_size", [None, 1, 2, 100])
def test_backward_has_a_row_for_each_element_of_each_loss(chunk_size):
    x = np.array([0.5, 2.0, -1.0])
    v, idle, frozen = jc.Variable(x), jc.Variable([1.0, 1.0]), jc.Variable(2.0, trainable=False)
    for times, inputs in [(1, None), (2, [v, idle, v])]:
        with jc.Tape() as tape:
            tape.watch(frozen)
            idle * 2
            losses = [jc.reshape(v * v, (3, 1)), jc.astype(jc.sum(frozen * v), jc.float32), v[:0], jc.ones(1)]
        jd.backward(tape, losses, inputs, chunk_size)
        assert_array_equal(v.jac, times * np.vstack([np.diag(2 * x), np.full(3, 2), np.zeros(3)]))
        assert (idle.jac is None) == (inputs is None)
    assert_array_equal(idle.jac, np.zeros((5, 2)))
    assert frozen.jac is None and v.grad is None


@pytest.mark.parametrize("persistent", [False, True])
def test_calls_work_while_the_tape_is_recording(persistent):
    v = jc.Variable([1.0, 2.0])
    with jc.Tape(persistent=persistent) as tape:
        losses = [v[0] * v[1], v[1] * v[1]]
        assert_array_equal(jd.gramian(tape, losses), [[5, 4], [4, 16]])
        jd.backward(tape, losses)
    assert_array_equal(v.jac, [[2, 1], [0, 4]])


def test_backward_uses_up_the_tape_and_gramian_does_not():
    model = Linear()
    tape, losses = model.record()
    assert_allclose(jd.gramian(tape, losses), model.J @ model.J.T, atol=1e-14)
    assert_array_equal(jd.gramian(tape, losses, [jc.Variable(1.0)]), np.zeros((5, 5)))
    jd.backward(tape, losses)
    for call in (jd.backward, jd.gramian):
        with pytest.raises(ValueError, match="used up"):
            call(tape, losses)
    assert_array_equal(model.jac(), model.J)


@pytest.mark.parametrize("chunk_size", [None, 1, 2])
def test_mtl_backward_stops_at_every_feature(chunk_size):
    x = np.array([1.0, 2.0])
    trunk, own, common = jc.Variable(x), jc.Variable(3.0), jc.Variable(5.0)
    with jc.Tape() as tape:
        first = trunk * trunk
        second = first * 2
        unused = trunk + 1
        losses = [jc.sum(own * first + common * second), jc.sum(common * second), common * common]
    jd.mtl_backward(tape, losses, [first, second, unused], chunk_size=chunk_size)
    assert_array_equal(trunk.jac, [26 * x, 20 * x, 0 * x])
    assert (own.grad.item(), common.grad.item()) == (5, 30)
    assert trunk.grad is None and own.jac is None


def test_mtl_backward_and_a_penalty_on_the_trunk():
    trunk = jc.Variable([1.0, 2.0])
    with jc.Tape() as tape:
        features = 3 * trunk
        losses = [features[0] + jc.sum(trunk * trunk), features[1]]
    with pytest.raises(ValueError, match="both shared and in task 0"):
        jd.mtl_backward(tape, losses, features)
    jd.mtl_backward(tape, losses, features, tasks_params=([] for _ in losses), shared_params=iter([trunk]))
    assert_array_equal(trunk.jac, 3 * np.eye(2))


@each(EVERY)
def test_jac_to_grad_is_the_aggregator_on_the_joined_jacobian(make):
    model = Linear().backward()
    model.params[1].grad = 10.0
    weights = jd.jac_to_grad(model.params * 2, make())
    wanted = run(make(), model.J)
    assert_allclose(model.grad(), wanted + 10 * np.eye(9)[6], atol=1e-7)
    assert weights is None or np.allclose(np.asarray(weights) @ model.J, wanted, atol=1e-7)
    assert all(p.jac is None for p in model.params)


@each(EVERY | {"function": lambda: lambda J: J[0] - J[1]}, "UPGrad", "Mean", "TrimmedMean", "function")
def test_mixed_dtypes_keep_their_own(make):
    dtypes = (jc.float32, jc.float16, jc.float64)
    model = Linear(dtypes).backward()
    J = model.jac()
    jd.jac_to_grad(model.params, make())
    assert tuple(p.grad.dtype for p in model.params) == dtypes
    assert_allclose(model.grad(), run(make(), J), rtol=1e-3)
    assert_allclose(model.grad()[7:], run(make(), J)[7:], rtol=1e-12)


@each(EVERY, "UPGrad", "TrimmedMean")
def test_a_complex_variable_is_two_real_ones(make):
    J = matrix((5, 7))
    z, v = jc.Variable(np.ones(3, complex)), jc.Variable(1.0)
    with jc.Tape() as tape:
        losses = J[:, 0:6:2] @ jc.real(z) + J[:, 1:6:2] @ jc.imag(z) + J[:, 6] * v
    assert_allclose(jd.gramian(tape, losses), J @ J.T, atol=1e-14)
    jd.backward(tape, losses)
    jd.jac_to_grad([z, v], make())
    assert_allclose(np.append(np.asarray(z.grad).view(float), v.grad.item()), run(make(), J), atol=1e-12)


def test_half_precision_accumulates_in_float32():
    for v in (
        jc.Variable(jc.ones(2, dtype=jc.float16)),
        jc.Variable(jc.ones(2, dtype=jc.float32), autocast=True),
    ):
        with jc.autocast(jc.float16):
            with jc.Tape() as tape:
                losses = 1000 * v
            assert_array_equal(
                np.asarray(jd.gramian(tape, losses)), 1e6 * np.eye(2, dtype=np.float32), strict=True
            )
            jd.backward(tape, losses)
            assert v.jac.dtype == v.true_dtype
            jd.jac_to_grad([v], jd.UPGrad())
        assert v.grad.dtype == v.true_dtype and v.grad.tolist() == [500, 500]


def test_refused_calls_change_nothing():
    model, stray, gradvac = Linear().backward(), jc.Variable([1.0, 2.0]), jd.GradVac()
    jd.jac_to_grad(model.params, gradvac, retain_jac=True)
    tape, losses = model.record()
    other = jc.Variable(1.0)
    other.jac = jc.ones(3)
    before = snapshot(*model.params, stray, gradvac)
    for error, message, call in [
        (ValueError, "no loss", lambda: jd.backward(tape, [])),
        (ValueError, "List each once", lambda: jd.backward(tape, [losses, losses])),
        (ValueError, "chunk_size", lambda: jd.backward(tape, losses, chunk_size=0)),
        (ValueError, "3 rows", lambda: jd.backward(tape, jc.ones(3), [stray, *model.params])),
        (TypeError, "no derivative", lambda: jd.backward(tape, jc.arange(5))),
        (TypeError, "Variables", lambda: jd.backward(tape, losses, [losses])),
        (TypeError, "Tensor", lambda: jd.gramian(tape, [1.0])),
        (ValueError, "scalar", lambda: jd.mtl_backward(tape, losses, losses)),
        (ValueError, "no feature", lambda: jd.mtl_backward(tape, losses[0], [])),
        (ValueError, "2 lists", lambda: jd.mtl_backward(tape, losses[0], losses, [[], []])),
        (ValueError, "1 rows", lambda: jd.mtl_backward(tape, losses[0], losses, [[stray]])),
        (ValueError, "no params", lambda: jd.jac_to_grad([], gradvac)),
        (ValueError, "no .jac", lambda: jd.jac_to_grad([*model.params, stray], gradvac)),
        (ValueError, "3 rows", lambda: jd.jac_to_grad([*model.params, other], gradvac)),
        (ValueError, "Gramian", lambda: jd.jac_to_grad(model.params, jd.Mean(), False, True)),
        (ValueError, "each column", lambda: jd.jac_to_grad(model.params, lambda J: gradvac(J)[1:])),
        (TypeError, "instance", lambda: jd.jac_to_grad(model.params, jd.UPGrad)),
        (
            IndexError,
            "take",
            lambda: jd.jac_to_grad(model.params, lambda J: jc.take(gradvac(J), jc.arange(9) + 1)),
        ),
    ]:
        with pytest.raises(error, match=message):
            call()
        assert snapshot(*model.params, stray, gradvac) == before
    jd.backward(tape, losses)
    assert_array_equal(model.jac(), 2 * model.J)


def test_what_an_aggregator_changed_before_it_threw_is_taken_back():
    model, calls, pcgrad = Linear().backward(), jc.Variable(0), jd.PCGrad()
    jitted = jc.jit(pcgrad)

    def faulty(J):
        calls.assign_add(1)
        pcgrad(J)
        jitted(J)
        raise KeyError

    before = snapshot(*model.params, calls, pcgrad)
    for aggregator in (faulty, jd.WeightedAggregator(jd.CRMOGMWeighting(faulty))):
        with pytest.raises(KeyError):
            jd.jac_to_grad(model.params, aggregator)
        assert snapshot(*model.params, calls, pcgrad) == before


def directions(aggregator, seeds):
    return [run(aggregator, matrix((5, 9), seed)).tolist() for seed in seeds]


@each(WITH_STATE)
def test_state_is_saved_restored_and_reset(make, tmp_path):
    aggregator, resumed = make(), make()
    first = directions(aggregator, range(3))
    jc.save(tmp_path / "state.safetensors", aggregator.state_dict())
    later = directions(aggregator, range(3))
    assert later != first
    resumed.load_state_dict(jc.load(tmp_path / "state.safetensors"))
    assert directions(resumed, range(3)) == later
    aggregator.reset()
    assert directions(aggregator, range(3)) == first


@pytest.mark.parametrize("name", RANDOM)
def test_without_a_seed_the_key_is_fresh_and_is_part_of_the_state(name):
    one, other = getattr(jd, name)(), getattr(jd, name)()
    assert directions(one, range(9)) != directions(other, range(9))
    other.load_state_dict(one.state_dict())
    assert directions(one, range(3)) == directions(other, range(3))


@each(WITH_STATE, "GradVac", "ExcessMTL", "MoDo", "SDMGrad", "CRMOGM", "NashMTL")
def test_an_overflow_teaches_nothing(make):
    clean, troubled = make(), make()
    for seed in range(3):
        assert np.isnan(run(troubled, np.full((5, 9), np.inf))).all()
        # Only the count of random draws goes on.
        draws = {name: x for name, x in troubled.state_dict().items() if name == "draws"}
        clean.load_state_dict(clean.state_dict() | draws)
        assert directions(troubled, [seed]) == directions(clean, [seed])


def test_a_change_of_the_row_count():
    for make in (lambda: jd.GradVacWeighting(), jd.MoDoWeighting, jd.SDMGradWeighting, jd.ExcessMTLWeighting):
        used, G = make(), [[2.0, -1.0], [-1.0, 3.0]]
        used(np.eye(3) + 1)
        assert_array_equal(run(used, G), run(make(), G))
    crmogm = jd.CRMOGMWeighting(jd.GradVacWeighting())
    crmogm(np.eye(3))
    before = snapshot(crmogm)
    with pytest.raises(ValueError, match="reset"):
        crmogm(np.eye(2))
    assert snapshot(crmogm) == before


class Network:
    """A trunk with five heads."""

    def __init__(self, aggregator, route):
        self.trunk = [jc.Variable(matrix((4, 6)) / 2), jc.Variable(np.zeros(6))]
        self.heads = [jc.Variable(row) for row in matrix((5, 6))]
        self.aggregator, self.route = aggregator, route
        self.optimizer = jc.optim.Adam(self.trunk + self.heads, lr=0.05)
        self.scale = jc.optim.LossScale(initial=4, growth_interval=3)
        self.traces = 0

    def step(self, x, lr):
        self.traces += 1
        self.optimizer.lr = lr
        self.optimizer.zero_grad()
        with jc.Tape() as tape:
            h = jc.tanh(x @ self.trunk[0] + self.trunk[1])
            losses = [jc.mean(jc.square(h @ head - x[:, k % 4])) for k, head in enumerate(self.heads)]
            scaled = [self.scale.scale(loss) for loss in losses]
        if self.route == "mtl":
            jd.mtl_backward(tape, scaled, h)
        else:
            jd.backward(tape, scaled)
        self.scale.unscale(self.trunk + self.heads)
        jd.jac_to_grad(self.trunk + ([] if self.route == "mtl" else self.heads), self.aggregator)
        self.scale.step(self.optimizer)
        return jc.stack(losses)


@each(EVERY | WITH_STATE | {"function": lambda: lambda J: jc.max(J, axis=0)})
@pytest.mark.parametrize("route", ["mtl", "backward"])
def test_jitted_steps_match_eager_ones_and_stop_compiling(make, route):
    eager, jitted = Network(make(), route), Network(make(), route)
    step = jc.jit(jitted.step)
    batches = [matrix((8, 4), k) * (1e200 if k == 5 else 1) for k in range(10)]
    rates = [0.05 * 0.9**k for k in range(10)]
    wanted = [np.asarray(eager.step(jc.asarray(x), lr)) for x, lr in zip(batches, rates, strict=True)]
    for k, (x, lr) in enumerate(zip(batches, rates, strict=True)):
        if k == 3:
            jc.reset_stats()
        assert_allclose(step(x, lr), wanted[k], rtol=1e-6)
    assert jc.stats()["kernels_compiled"] == 0 and jitted.traces <= 2
    assert np.isfinite(wanted[-1]).all() and not np.isfinite(wanted[5]).any()
    for ours, theirs in zip(jitted.trunk + jitted.heads, eager.trunk + eager.heads, strict=True):
        assert_allclose(ours.value(), theirs.value(), atol=1e-6)


def test_a_step_through_the_gramian_is_one_through_the_jacobian():
    model = Linear()

    @jc.jit
    def direction():
        tape, losses = model.record()
        weights = jd.UPGradWeighting()(jd.gramian(tape, losses))
        return jc.concat(tape.gradient(losses, model.params, output_gradients=weights), axis=None)

    for retain, optimize in itertools.product([False, True], repeat=2):
        other = Linear().backward()
        jd.jac_to_grad(other.params, jd.UPGrad(), retain, optimize)
        assert_allclose(direction(), other.grad(), atol=1e-13)
        assert (other.params[0].jac is not None) == retain
