"""debug_print and pure_callback."""

from concurrent.futures import ThreadPoolExecutor

import jacana as jc
import numpy as np
import pytest
import scipy.special


@pytest.fixture
def printed(capsys):
    return lambda: capsys.readouterr().out.splitlines()


def test_each_call_prints_in_order(printed):
    def f(i):
        jc.debug_print("first {{{}}}", i + 1)
        jc.debug_print("second")
        jc.cond(i > 0, lambda: jc.debug_print("positive"), lambda: jc.debug_print("not {}", i))

    compiled = jc.jit(f)
    for g in f, compiled, compiled:
        g(jc.asarray(1))
        g(jc.asarray(0))
        assert printed() == ["first {2}", "second", "positive", "first {1}", "second", "not 0"]


def noisy(x, i):
    jc.cond(i != 1, lambda: jc.debug_print("{}", i), lambda: None)
    return jc.sqrt(x) ** 2 * x


def counted(x):
    def running(s):
        jc.debug_print("test")
        return s[0] < 3

    return jc.while_loop(running, lambda s: (s[0] + 1, noisy(s[1], s[0])), (0, x))[1]


BODIES = {
    "scan": lambda x: jc.scan(lambda x, i: (noisy(x, i), None), x, jc.arange(3))[0],
    "while_loop": counted,
    "checkpoint": jc.checkpoint(lambda x: noisy(noisy(noisy(x, 0), 1), 2)),
}


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize(
    ("transform", "value"),
    [(lambda f: f, 1), (jc.grad, 8), (jc.jacobian, 8), (jc.hessian, 56), (lambda f: jc.jit(jc.grad(f)), 8)],
)
def test_a_derivative_does_not_print_again(body, transform, value, printed):
    assert transform(BODIES[body])(jc.asarray(1.0)).item() == value
    assert printed() == (["test", "0", "test", "test", "2", "test"] if body == "while_loop" else ["0", "2"])


def test_a_function_that_prints_has_a_sparse_jacobian(printed):
    def f(x):
        return jc.scan(lambda c, pair: (c, noisy(*pair)), 0, (x, jc.arange(3)))[1]

    assert jc.sparse_jacobian(f)(jc.ones(3)).todense().tolist() == (2 * np.eye(3)).tolist()
    assert printed() == ["0", "2"]


def test_only_the_members_that_get_there_print(printed):
    def step(n):
        jc.cond(n != 2, lambda: jc.debug_print("{}", n), lambda: None)
        return n - 1

    jc.vmap(lambda n: jc.while_loop(lambda n: n > 0, step, n))(jc.asarray([1, 0, 4]))
    assert printed() == ["1", "4", "3", "1"]
    with pytest.raises(ValueError, match="the condition prints"):
        jc.vmap(lambda n: jc.while_loop(lambda n: step(n) > 0, lambda n: n - 1, n))(jc.arange(2))


@pytest.mark.parametrize("text", ["", "{} {}", "{:.2f}", "{} }"])
def test_a_bad_format(text):
    with pytest.raises(ValueError, match="debug_print: the format"):
        jc.debug_print(text, 1.0)


def host_dawson(x):
    return jc.pure_callback(lambda x: scipy.special.dawsn(np.asarray(x)), x, x)


def dawson_rule(primals, tangents):
    y = dawson(*primals)
    return y, (1 - 2 * primals[0] * y) * tangents[0]


dawson = jc.custom_jvp(host_dawson, dawson_rule)
reverse_dawson = jc.custom_vjp(
    lambda x: (host_dawson(x), x), lambda x, dy: ((1 - 2 * x * host_dawson(x)) * dy,)
)


@pytest.mark.parametrize("compiled", [lambda f: f, jc.jit], ids=["eager", "jit"])
def test_scipy_with_a_rule(compiled):
    x = np.array([0.0, 0.5, 2.0])
    y = scipy.special.dawsn(x)
    slope = 1 - 2 * x * y
    np.testing.assert_array_equal(compiled(host_dawson)(jc.asarray(x)), y)
    for f in dawson, reverse_dawson:
        np.testing.assert_allclose(compiled(jc.vmap(jc.grad(f)))(x), slope)
        np.testing.assert_allclose(compiled(jc.jacobian(f))(x), np.diag(slope))
    np.testing.assert_allclose(compiled(jc.vmap(jc.hessian(dawson)))(x), -2 * y - 2 * x * slope)
    with pytest.raises(TypeError, match="custom_jvp"):
        compiled(jc.grad(host_dawson))(1.0)


def test_nests_and_arguments_that_are_not_tensors():
    def f(pair, name):
        return {name: np.asarray(pair[0]) + np.asarray(pair[1]), "size": pair[0].size}

    result = jc.jit(lambda x: jc.pure_callback(f, {"size": 0, "sum": x}, (x, x), "sum"))(jc.ones(2))
    assert (result["size"].item(), result["sum"].tolist()) == (2, [2, 2])


def test_two_callbacks_of_one_type_are_not_confused():
    def f(x):
        return [jc.pure_callback(lambda x, k=k: k * x.item(), x, x) for k in (2, 3)]

    for g in f, jc.jit(f):
        assert [y.item() for y in g(jc.asarray(1.0))] == [2, 3]


def host_root(x):
    def root(x):
        if x.item() < 0:
            raise KeyError("negative")
        return x.item() ** 0.5

    return jc.pure_callback(root, x, x)


def test_an_exception_comes_through_but_not_from_a_branch_that_is_not_taken():
    compiled = jc.jit(host_root)
    with pytest.raises(KeyError, match="negative"):
        compiled(-1.0)
    assert compiled(4.0).item() == 2
    assert jc.vmap(lambda x: jc.cond(x > 0, host_root, abs, x))(jc.asarray([-3.0, 4.0])).tolist() == [3, 2]


@pytest.mark.parametrize(
    ("result", "message"),
    [(np.ones(3), "shape"), (1.0, "shape"), (np.ones(2, np.float32), "float32"), (None, "to match like")],
)
def test_a_result_that_is_not_as_declared(result, message):
    with pytest.raises(jc.Error, match=message):
        jc.jit(lambda x: jc.pure_callback(lambda _: result, x, x))(jc.ones(2))


def test_threads_call_back_at_once():
    compiled = jc.jit(jc.vmap(host_root))
    with ThreadPoolExecutor(4) as pool:
        roots = list(pool.map(lambda k: compiled(jc.full(50, float(k * k))).tolist(), range(16)))
    assert roots == [[k] * 50 for k in range(16)]
