import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import jacana as jc

X = np.array([1.0, 2.0])


def cubes(x, scale=1.0):
    return scale * x**3


@jc.jit
@jc.jacobian
def decorated(x):
    return x**3


def restored(value):
    return pickle.loads(pickle.dumps(value))


def test_a_transformed_function_is_made_again():
    f = restored(jc.jit(jc.vmap(jc.grad(cubes, argnums=(0, 1)), in_axes=(0, None))))
    assert [part.tolist() for part in f(X, 2.0)] == [[6, 24], [1, 8]]
    assert restored(jc.jacobian(jc.linalg.inv))(np.array([[2.0]])).item() == -0.25


def test_a_function_with_a_name_of_its_own_stays_itself():
    for f in (decorated, jc.sin, jc.linalg.solve, jc.Tape):
        assert restored(f) is f
    f = jc.jit(lambda x: x)
    assert copy.copy(f) is copy.deepcopy(f) is f


def test_what_cannot_be_made_again_is_refused():
    with pytest.raises(jc.TypeError, match="made again"):
        pickle.dumps(jc.vjp(cubes, X)[1])
    with pytest.raises(TypeError, match="Tape"):
        pickle.dumps(jc.Tape())


def test_results_open_in_a_process_that_never_made_them():
    fit = jc.least_squares(lambda x: cubes(x) - 8, X, sparse=True)
    data = pickle.dumps((fit, jc.linalg.svd(jc.eye(2) * 3)))
    script = f"""import pickle, sys
sys.path[:] = {sys.path}
fit, svd = pickle.load(sys.stdin.buffer)
print(fit.converged, [round(v) for v in (fit.jacobian @ [1.0, 2.0]).tolist()], svd.S.tolist())"""
    printed = subprocess.check_output([sys.executable, "-c", script], input=data)
    assert printed.decode().strip() == "True [12, 24] [3.0, 3.0]"


@pytest.mark.parametrize("duplicate", [restored, copy.deepcopy])
def test_training_goes_on_from_a_copy_as_from_the_original(duplicate):
    def step(w, optimizer, aggregator, scale):
        w.jac = jc.stack([w * 1, 1 - 2 * jc.flip(w)])
        jc.jd.jac_to_grad([w], aggregator)
        scale.step(optimizer)
        optimizer.zero_grad()
        return w.tolist(), scale.value.item()

    w = jc.Variable(X)
    optimizer = jc.optim.Adam((v for v in [w]), betas=[0.5, 0.6])
    original = (w, optimizer, jc.jd.Random(), jc.optim.LossScale(growth_interval=2))
    optimizer.lr = 0.25
    step(*original)
    other = duplicate(original)
    assert [step(*other) for _ in range(3)] == [step(*original) for _ in range(3)]
    assert other[0] is not w


def test_an_aggregator_keeps_its_parts():
    weighting = jc.jd.UPGradWeighting(jc.asarray([1.0, 3.0]), projector=jc.jd.QuadprogProjector())
    aggregator = jc.jd.GramianWeightedAggregator(weighting)
    np.testing.assert_allclose(restored(aggregator)(np.eye(2)), [1, 3])


@pytest.mark.parametrize("duplicate", [restored, copy.deepcopy])
@pytest.mark.parametrize("kind", [jc.jd.scalarize.UW, jc.jd.scalarize.IMTLL])
@pytest.mark.parametrize("order", [1, -1])
def test_a_scalarizer_stays_with_the_optimizer_that_trains_it(order, kind, duplicate):
    original = kind((2,))
    original.parameters()[0].assign(X)
    scalarizer, optimizer = duplicate((original, jc.optim.SGD(original.parameters(), lr=0.5))[::order])[
        ::order
    ]
    scalarizer.parameters()[0].grad = X
    optimizer.step()
    assert scalarizer.parameters()[0].tolist() == (X / 2).tolist()
    assert scalarizer(X).item() != original(X).item()
    copy.copy(original).reset()
    assert original.parameters()[0].tolist() == X.tolist()


@pytest.mark.parametrize("duplicate", [restored, copy.deepcopy])
def test_two_handles_to_one_variable_stay_one_variable(duplicate):
    scalarizer = jc.jd.scalarize.UW((2,))
    handles = scalarizer.log_var, scalarizer.log_var
    first, second = duplicate(handles)
    first.assign(X)
    assert second.tolist() == X.tolist()
    copy.copy(handles[1]).assign(X)
    assert duplicate(handles[1]).tolist() == handles[0].tolist() == [0, 0]
