"""A compiled function gives what the plain one would, when what it closes over is replaced."""

import collections
import copy
import dataclasses
import functools
import gc
import pickle
import types
import weakref

import numpy as np
import pytest

import jacana as jc

VALUES = {"tensor": jc.asarray, "array": np.array, "float": float, "int": int, "Variable": jc.Variable}
# Each defines f, which multiplies by what `put` was last given.
HOMES = {
    "global": "def put(v):\n global s; s = v\nf = lambda x: s * x",
    "helper": "def put(v):\n global s; s = v\ndef g(x): return [s * x for _ in 'a'][0]\nf = lambda x: g(x)",
    "helper replaced": "def put(v):\n global g; g = lambda x: v * x\nf = lambda x: g(x)",
    "cell": "def make():\n s = 0\n def put(v):\n  nonlocal s; s = v\n"
    " return put, lambda x: s * x\nput, f = make()",
    "dict": "d = {'a': [0, 0]}\ndef put(v): d['a'][1] = v\nf = lambda x: d.get('a')[1] * x",
    "appended": "items = []\nput = items.append\nf = lambda x: items[-1] * x",
    "default": "d = {}\ndef put(v): d['s'] = v\ndef f(x, d=d): return d['s'] * x",
    "partial": "d = {}\ndef put(v): d['s'] = v\nf = functools.partial(lambda d, x: d['s'] * x, d)",
    "namespace": "o = types.SimpleNamespace()\ndef put(v): o.s = v\nf = lambda x: o.s * x",
    "module": "m = types.ModuleType('settings')\ndef put(v): m.s = v\nf = lambda x: m.s * x",
    "self": "class A:\n def f(self, x): return self.s * x\no = A()\ndef put(v): o.s = v\nf = o.f",
    "layer": "class A:\n def __call__(self, x): return self.inner(x) if self.inner else self.s * x\n"
    "f = A(); f.inner = A(); f.inner.inner = None\ndef put(v): f.inner.s = v",
    "slots": "class A:\n __slots__ = ['s']\no = A()\ndef put(v): o.s = v\nf = lambda x: o.s * x",
    "class": "class A: pass\nclass B(A): pass\no = B()\ndef put(v): A.s = v\nf = lambda x: o.s * x",
    "hiding the class": "class A: pass\no = A()\ndef put(v): setattr(o if hasattr(A, 's') else A, 's', v)\n"
    "f = lambda x: o.s * x",
    "property": "class A:\n s = property(lambda self: self._s)\no = A()\ndef put(v): o._s = v\n"
    "f = lambda x: o.s * x",
    "getattr": "o = types.SimpleNamespace()\ndef put(v): o.s = v\nf = lambda x: getattr(o, 's') * x",
    "f-string": "o = types.SimpleNamespace()\ndef put(v): o.s1 = v\nf = lambda x: getattr(o, f's{1}') * x",
    "percent": "o = types.SimpleNamespace()\ndef put(v): o.s1 = v\n"
    "f = lambda x: getattr(o, 's%d' % x.size) * x",
    "vars": "o = types.SimpleNamespace()\ndef put(v): o.s = v\nf = lambda x: [*vars(o).values()][0] * x",
    "fields": "o = dataclasses.make_dataclass('A', ['s'])(0)\ndef put(v): o.s = v\n"
    "f = lambda x: getattr(o, dataclasses.fields(o)[0].name) * x",
    "deque": "d = collections.deque(maxlen=1)\nput = d.append\nf = lambda x: d[0] * x",
    "UserDict": "d = collections.UserDict()\ndef put(v): d['s'] = v\nf = lambda x: d['s'] * x",
    "operator": "class A:\n def __neg__(self): return self.s\no = A()\ndef put(v): o.s = v\n"
    "f = lambda x: -o * x",
    "transformed": "def put(v):\n global s; s = v\nf = jc.grad(jc.jit(lambda x: s * x * x / 2))",
    "rule": "def put(v):\n global s; s = v\n"
    "f = jc.grad(jc.custom_jvp(jc.sin, lambda x, d: (x[0], s * d[0])))",
}


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("home", HOMES)
def test_a_replaced_value_is_followed(home, kind):
    scope = {"__name__": "model", "jc": jc, "functools": functools, "types": types}
    scope |= {"collections": collections, "dataclasses": dataclasses}
    exec(HOMES[home], scope)
    f, kept = jc.jit(scope["f"]), []
    for number in (2.0, 3.0, 2.0):
        kept.append(VALUES[kind](number))
        scope["put"](kept[-1])
        assert [f(1.0).item(), f(1.0).item()] == [number, number]


def test_arguments_in_the_signature_are_followed():
    settings = Model()
    apply = jc.jit(lambda g, x: g(x))
    by_object = jc.jit(lambda o, x: o.gain * x, static_argnums=0)
    for settings.gain in (2.0, 3.0):
        assert apply(settings.forward, 1.0).item() == 2 * settings.gain
        assert by_object(settings, 1.0).item() == settings.gain


@pytest.mark.parametrize("make", [jc.ones, np.ones, lambda n: np.ones((n, 2))[:, 1]])
def test_an_assignment_to_a_captured_array_is_followed(make):
    table = make(3)
    f = jc.jit(lambda x: jc.asarray(table) * x)
    assert f(1.0).tolist() == [1, 1, 1]
    table[1] = 4.0
    assert f(1.0).tolist() == [1, 4, 1]


@pytest.mark.parametrize("step", [1, -2, 9])
def test_each_element_of_a_strided_array_is_followed(step):
    table = np.zeros((3, 20))[::-1, 1::step]
    f = jc.jit(lambda x: jc.sum(table * x))
    for count, index in enumerate(np.ndindex(table.shape)):
        assert f(1.0).item() == count
        table[index] = 1


def test_a_large_array_that_is_refilled_is_followed():
    batch = np.ones(100_000)
    f = jc.jit(lambda x: jc.sum(batch * x))
    f(1.0)
    batch *= 2
    assert f(1.0).item() == 200_000


def test_a_tensor_that_no_name_leads_to_is_followed():
    o = types.SimpleNamespace(w1=jc.ones(1))
    inner = jc.jit(lambda x: getattr(o, f"w{1}") * x)
    inner(jc.ones(1))
    f = jc.jit(lambda x: inner(x))
    f(jc.ones(1))
    o.w1[0] = 2.0
    assert f(jc.ones(1)).item() == 2
    o.w1 = jc.full(1, 3.0)
    assert f(jc.ones(1)).item() == 3


@pytest.mark.parametrize("square", [jc.square, np.square])
def test_a_derivative_passes_through_a_captured_name(square):
    scale = jc.asarray(1.0)
    f = jc.jit(lambda x: square(2 * scale) * x)
    f(3.0)
    with jc.Tape() as tape:
        tape.watch(scale)
        y = f(3.0)
    assert tape.gradient(y, scale).item() == 24

    def loss(s):
        nonlocal scale
        scale = s
        return f(3.0)

    assert [jc.grad(loss)(s).item() for s in (2.0, 3.0)] == [48, 72]
    assert jc.vmap(jc.grad(loss))(jc.asarray([1.0, 2.0])).tolist() == [24, 48]


def test_a_function_that_advances_what_it_reads():
    count, total = jc.asarray(0), jc.asarray(0.0)

    def advance(x):
        nonlocal count
        count = count + 1
        return count * x

    def accumulate(x):
        nonlocal total
        total = total + x
        return total

    f, g = jc.jit(advance), jc.jit(accumulate)
    assert [f(1.0).item() for _ in range(3)] == [1, 2, 3]
    g(1.0)
    with pytest.raises(jc.ValueError, match="Variable"):
        g(1.0)


@pytest.mark.parametrize(
    "source",
    [
        "t = 0\ndef f(x):\n global t; t += 1; return t * x",
        "class A: t = 0\no = A(); o.t = 0\ndef f(x):\n o.t += 1; return o.t * x",
        "class A: t = 0\no = A()\ndef f(x):\n o.t = o.t + 1; return o.t * x",
        "def make(t):\n def f(x):\n  nonlocal t; t += 1; return t * x\n return f\nf = make(0)",
    ],
)
def test_a_step_count_that_the_function_uses(source):
    scope = {"__name__": "model"}
    exec(source, scope)
    f = jc.jit(scope["f"])
    assert [f(1.0).item() for _ in range(4)] == [1, 2, 3, 4]


def test_a_branch_for_the_first_call_runs_once():
    total, state, traces = jc.Variable(5.0), types.SimpleNamespace(started=False), 0

    @jc.jit
    def add(x):
        nonlocal traces
        traces = traces + 1
        if not state.started:
            state.started = True
            total.assign(0.0)
        total.assign_add(x)

    for _ in range(4):
        add(1.0)
    assert (total.item(), traces) == (4, 2)


def test_a_set_and_a_mask_are_followed():
    frozen, data = {"a"}, np.ma.array([1.0, 2.0])
    f = jc.jit(lambda x: jc.sum(x * data) * ("a" in frozen))
    assert f(1.0).item() == 3
    frozen ^= {"a", "b"}
    assert f(1.0).item() == 0
    data[0] = np.ma.masked
    with pytest.raises(jc.ValueError, match="filled"):
        f(1.0)


def test_what_does_not_matter_causes_no_new_trace():
    class Trainer:
        def __init__(self):
            self.w = jc.Variable(1.0)
            self.optimizer = jc.optim.SGD([self.w])
            self.traces, self.shapes, self.step, self.mean, self.rate = 0, [], 0, 0.0, 0.5
            self.state, self.training = {"scale": jc.asarray(2.0), "loss": jc.asarray(0.0)}, True

        def train(self, batch):
            self.traces += 1
            self.shapes.append(batch[0].shape)
            self.last = jc.mean(batch[0]) * self.state["scale"] * self.rate * self.training
            self.w.grad = self.last
            self.optimizer.step()
            return self.last

    trainer = Trainer()
    train = jc.jit(trainer.train)
    for i in range(20):
        trainer.training = i % 4 < 2
        trainer.state["loss"] = train([jc.ones(1 + i % 2)])
        trainer.step, trainer.mean, trainer.rate = i, i / 3, 1 / (2 + 0 * i)
    assert trainer.traces == 4


class Model:
    def __init__(self):
        self.weight, self.gain = jc.Variable(2.0), 1.0
        self.apply = jc.jit(self.forward)
        self.slope = jc.jit(jc.grad(self.forward))

    def forward(self, x):
        return self.weight * self.gain * x


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_of_a_model_uses_its_own_variables(duplicate):
    model = Model()
    model.apply(1.0)
    twin = duplicate(model)
    twin.weight.assign(5.0)
    assert [f(1.0).item() for f in (twin.apply, twin.slope, model.apply)] == [5, 5, 2]
    model.weight.assign(3.0)
    assert duplicate(model.apply)(1.0).item() == 3


def test_a_deep_copy_redirects_a_closure():
    @dataclasses.dataclass
    class Counter:
        def __post_init__(self):
            self.total = total = jc.Variable(0.0)
            self.by_self = jc.jit(lambda: self.total.assign_add(1.0))
            self.by_local = jc.jit(lambda: total.assign_add(2.0))

    counter = Counter()
    twin = copy.deepcopy(counter)
    twin.by_self(), twin.by_local()
    assert (counter.total.item(), twin.total.item()) == (0, 3)


def test_guards_keep_nothing_alive():
    model = Model()
    model.apply(1.0)
    model.gain = np.ones(2)
    model.apply(1.0)
    array, whole = weakref.ref(model.gain), weakref.ref(model)
    model.gain = np.zeros(2)
    model.apply(1.0)
    assert array() is None
    del model
    gc.collect()
    assert whole() is None
