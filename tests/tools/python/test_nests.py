"""tree_map, ravel, and dataclasses as nests."""

import collections
import dataclasses
import enum
import functools
import types
from typing import Any

import numpy as np
import pytest

import jacana as jc


class Kind(enum.Enum):
    PLAIN = 1


@dataclasses.dataclass(frozen=True, slots=True)
class Layer:
    weight: Any
    bias: Any = None
    name: str = "layer"
    power: int = 2
    kind: Kind = Kind.PLAIN
    floor: float = dataclasses.field(default=0.5, metadata={"static": True})


@dataclasses.dataclass
class Model:
    layers: list[Layer]
    gain: Any = 3.0
    shape: tuple[int, ...] = (-1,)

    def __post_init__(self):
        assert isinstance(self.gain, float), "only the user's own call is checked"

    @functools.cached_property
    def doubled(self):
        return 2 * self.gain

    def __call__(self):
        assert all(layer.floor > 0 and layer.kind is Kind.PLAIN for layer in self.layers)
        return self.doubled * sum(
            jc.sum(layer.weight.reshape(self.shape) ** layer.power) for layer in self.layers
        )


def model():
    made = Model([Layer(jc.asarray([1.0, 2.0])), Layer(jc.asarray([3.0], jc.float32), power=3)])
    assert made.doubled == 6
    return made


def values(nest):
    return [jc.asarray(leaf).tolist() for leaf in jc.tree_leaves(nest)]


def by_tape(f):
    def gradient(nest):
        variables = jc.tree_map(jc.Variable, nest)
        with jc.Tape() as tape:
            y = f(variables)
        return tape.gradient(y, variables)

    return gradient


@pytest.mark.parametrize(
    "derivative",
    [
        jc.grad,
        jc.jacobian,
        by_tape,
        lambda f: jc.jit(jc.grad(f)),
        lambda f: jc.grad(jc.jit(f)),
        lambda f: jc.grad(jc.checkpoint(f)),
        lambda f: jc.grad(lambda m: jc.cond(m.gain > 0, f, lambda m: -f(m), m)),
        lambda f: lambda m: jc.vjp(f, m)[1](1.0)[0],
    ],
)
def test_a_gradient_has_the_class_and_the_settings(derivative):
    gradient = derivative(Model.__call__)(model())
    assert values(gradient) == [[12, 24], [162], 64]
    last = gradient.layers[1]
    assert (type(last), last.weight.dtype, last.power, last.floor, last.bias) == (
        Layer,
        jc.float32,
        3,
        0.5,
        None,
    )


def test_jvp_vmap_and_solvers():
    assert jc.jvp(Model.__call__, [model()], [model()])[1].item() == 12 + 48 + 486 + 192
    batch = Layer(jc.asarray([1.0, 2.0]), jc.asarray([5.0, 6.0]))
    for axes, expected in (0, [6, 8]), ((Layer(0, None),), [[6, 7], [7, 8]]):
        result = jc.vmap(lambda x: Layer(x.weight + x.bias, name="sum"), axes)(batch)
        assert (result.weight.tolist(), result.name) == (expected, "sum")
    best = jc.minimize(lambda x: jc.sum((x.weight - 2) ** x.power), Layer(jc.zeros(2))).x
    assert best.weight.tolist() == pytest.approx([2, 2])


def test_a_loop_may_change_integers_but_no_other_setting():
    def step(state):
        return dataclasses.replace(state, weight=2 * state.weight, power=state.power + 1)

    end = jc.while_loop(lambda state: state.power < 5, step, Layer(1.0))
    assert (end.weight.item(), end.power.item(), end.name) == (8, 5, "layer")
    with pytest.raises(jc.ValueError, match="same value for 'name'"):
        jc.scan(lambda state, _: (dataclasses.replace(state, name="other"), None), Layer(1.0), length=2)


def test_jit_traces_again_for_settings_and_not_for_data():
    f = jc.jit(lambda layer: traces.append(layer.power) or layer.weight**layer.power * layer.floor)
    traces = []
    layers = Layer(2.0), Layer(4.0), Layer(2.0, power=3), Layer(2.0, floor=2.0), Layer(1.0)
    assert [f(layer).item() for layer in layers] == [2, 8, 4, 8, 0.5]


@dataclasses.dataclass(frozen=True)
class Threshold:
    level: float

    def __call__(self, x):
        return x if self.level > 0 else -x


def test_a_dataclass_of_plain_numbers_still_steers_a_trace():
    def f(x, setting):
        return setting(x)

    calls = jc.jit(f), jc.jit(f, static_argnums=1), lambda *given: jc.cond(True, f, f, *given)
    assert [call(jc.asarray(2.0), Threshold(-1.0)).item() for call in calls] == [-2] * 3


def test_a_dataclass_of_variables_trains_and_is_saved(tmp_path):
    trained = jc.tree_map(jc.Variable, model())
    jc.save_checkpoint(tmp_path / "a.safetensors", {"model": trained})
    trained.gain.grad = 1.0
    jc.optim.SGD(trained, lr=0.5).step()
    assert trained.gain.item() == 2.5
    jc.load_checkpoint(tmp_path / "a.safetensors", {"model": trained})
    assert values(trained) == values(model())


@pytest.mark.parametrize(
    "wrapped", [lambda v: types.SimpleNamespace(w=[v]), lambda v: collections.deque([v])]
)
def test_variables_inside_another_object_are_not_left_out_in_silence(tmp_path, wrapped):
    path, hidden = tmp_path / "a.safetensors", wrapped(jc.Variable(2.0))
    for use in (
        jc.optim.Adam,
        lambda m: jc.optim.clip_grad_norm(m, 1.0),
        lambda m: jc.save_checkpoint(path, {"model": m}),
    ):
        with pytest.raises(jc.TypeError, match="the Variables in it would be left out"):
            use(Layer(jc.Variable(1.0), [hidden]))
        use(Layer(jc.Variable(1.0), name=wrapped(tmp_path), floor=hidden))
    assert list(jc.load(path)) == ["model.weight"]


def test_a_tape_says_what_to_do_about_a_float_beside_variables():
    layer = Layer(jc.Variable(1.0), 0.1)
    with jc.Tape() as tape:
        y = layer.weight * layer.bias
    with pytest.raises(jc.TypeError, match="static"):
        tape.gradient(y, layer)


def test_tree_map():
    assert jc.tree_map(lambda a, b: a + b, {"x": [1, None], "y": (2,)}, {"y": [5], "x": (3, None)}) == {
        "x": [4, None],
        "y": (7,),
    }
    assert jc.tree_map(len, {"a": [1, 2]}, is_leaf=lambda item: isinstance(item, list)) == {"a": 2}
    assert values(jc.tree_map(jc.subtract, model(), model())) == [[0, 0], [0], 0]
    with pytest.raises(jc.ValueError, match="tree_map: each further nest"):
        jc.tree_map(max, [1, 2], [1])


def test_ravel_of_a_nest_has_an_inverse_that_transforms_pass_through():
    vector, unravel = jc.ravel(model())
    assert (vector.tolist(), vector.dtype) == ([1, 2, 3, 3], jc.float64)
    assert unravel(vector).layers[1].weight.dtype == jc.float32
    assert jc.jit(jc.grad(lambda v: unravel(v)()))(vector).tolist() == [12, 24, 162, 64]
    with pytest.raises(jc.ShapeError, match="vector of 4"):
        unravel(vector[1:])


def test_ravel_leaves_integers_alone_and_flattens_one_array():
    vector, unravel = jc.ravel({"rate": 0.5, "w": jc.ones((1, 2), jc.float32), "rows": jc.arange(2), "n": 7})
    assert (vector.tolist(), vector.dtype, unravel(vector)["n"]) == ([0.5, 1, 1], jc.float32, 7)
    assert jc.ravel(np.eye(2)).tolist() == [1, 0, 0, 1]
