import copy
import inspect
import operator
import os
import pickle
import shutil
import subprocess
import sys
import weakref

import numpy as np
import pytest

import jacana as jc

A = np.arange(24.0).reshape(2, 3, 4)
BINARY = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift lt le eq ne gt ge".split()  # noqa: SIM905


def same(tensor, expected):
    assert isinstance(tensor, jc.Tensor)
    np.testing.assert_array_equal(np.asarray(tensor), np.asarray(expected), strict=True)


@pytest.mark.parametrize("name", BINARY)
def test_operators_take_any_operand_on_either_side(name):
    apply, a, b = getattr(operator, name), np.array([1, 2, 8]), np.array([4, 2, 1])
    for wrap in [jc.asarray, jc.Variable]:
        same(apply(wrap(a), wrap(b)), apply(a, b))
        for other in [b, b.tolist(), 2, np.int64(2)]:
            same(apply(wrap(a), other), apply(a, other))
            same(apply(other, wrap(a)), apply(other, a))


@pytest.mark.parametrize(
    "key",
    [
        1,
        -1,
        np.int8(0),
        (0, 2),
        np.s_[::-1],
        np.s_[..., 1::2],
        np.s_[:, None, -(10**30) :],
        [1, 0, 1],
        A > 20,
        (),
        [],
    ],
    ids=lambda key: " ".join(repr(key).split())[:40],
)
def test_reading_and_writing_by_index(key):
    x = jc.asarray(A)
    same(x[key], A[key])
    before, expected = x[...], A.copy()
    x[key] = expected[key] = -1.0
    same(x, expected)
    same(before, A)


@pytest.mark.parametrize(
    "value", [True, -3, 2**63, 1.5, 2j, [], [[], []], [[1, 2], [3.5, 4]], [True, 2], (1, 1j)]
)
def test_python_values_convert_as_in_numpy(value):
    same(jc.asarray(value), np.asarray(value))
    assert jc.asarray(value).tolist() == np.asarray(value).tolist()


def test_a_scalar_converts_to_python():
    x = jc.asarray(3)
    assert (int(x), float(x), complex(x), bool(x), "abcd"[x], f"{x:03d}", x.item()) == (
        3,
        3,
        3,
        True,
        "d",
        "003",
        3,
    )


def test_attributes_and_iteration():
    x = jc.asarray(A, dtype=np.float32)
    assert (x.shape, x.ndim, x.size, x.dtype, x.device, len(x)) == ((2, 3, 4), 3, 24, jc.float32, "cpu", 2)
    assert [row.tolist() for row in x] == A.tolist()
    assert x.mT.shape == (2, 4, 3)
    assert x.__array_namespace__() is jc


def test_copies_and_pickles():
    x = jc.asarray(A)
    for other in [copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))]:
        x[0] = 0.0
        same(other, A)
    assert pickle.loads(pickle.dumps([jc.sin, jc.float16])) == [jc.sin, jc.float16]


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda: jc.ones(2) + jc.ones(3), ValueError, r"\(2,\).*\(3,\)"),
        (lambda: jc.ones(2)[2], IndexError, "2"),
        (lambda: jc.asarray([[1], [2, 3]]), ValueError, "ragged"),
        (lambda: jc.asarray([300], dtype=jc.uint8), ValueError, "does not fit"),
        (lambda: jc.asarray(np.array(["a"])), TypeError, "no dtype"),
        (lambda: jc.sin("a"), TypeError, "sin: x must be"),
        (lambda: jc.sum(jc.ones(2), axes=0), TypeError, "no keyword 'axes'"),
        (lambda: jc.reshape(jc.ones(2)), TypeError, "'shape' is missing"),
        (lambda: jc.zeros(2, dtype="float"), ValueError, "a dtype such as"),
        (lambda: bool(jc.ones(2)), ValueError, "one element"),
        (lambda: len(jc.asarray(1)), TypeError, "no axes"),
        (lambda: jc.Tape.watch(jc.ones(2), jc.ones(2)), TypeError, "must be a Tape"),
        (lambda: setattr(jc.config, "isa", "z80"), ValueError, "z80"),
    ],
)
def test_an_error_is_ours_and_pythons(call, kind, cause):
    with pytest.raises(kind, match=cause) as caught:
        call()
    assert isinstance(caught.value, jc.Error)


def test_a_list_that_contains_itself_is_refused():
    loop = []
    loop.append(loop)
    for call in [jc.asarray, jc.eval, jc.jit(jc.sin), jc.grad(jc.sin)]:
        with pytest.raises(jc.ValueError, match="levels deep"):
            call(loop)


def test_every_function_and_class_explains_itself():
    named = [value for value in vars(jc).values() if isinstance(value, jc.Function)]
    for value in [*named, jc.Tape, jc.Variable, jc.Tape.gradient]:
        assert value.__doc__.endswith(".")
        inspect.signature(value)
    assert str(inspect.signature(jc.mean)) == "(x, /, axis=None, *, keepdims=False)"


def test_numpy_is_not_imported_until_it_is_wanted():
    code = "import sys, jacana as jc; print(jc.sum(jc.ones(3)).item(), 'numpy' in sys.modules)"
    environment = dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path))
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "3.0 False\n"


@pytest.mark.parametrize("reduce", [jc.sum, lambda batch: batch])
def test_a_running_total_lets_go_of_its_terms(reduce):
    class Batch(np.ndarray):
        pass

    # Untouched zeros take no memory, so only the references are counted.
    total, batches, most_alive = 0.0, [], 0
    for _ in range(40):
        batch = np.zeros(2**22).view(Batch)
        batches.append(weakref.ref(batch))
        total = total + reduce(jc.asarray(batch, copy=False) + 1)
        most_alive = max(most_alive, sum(reference() is not None for reference in batches))
    assert most_alive * batch.nbytes < 600e6
    assert jc.sum(total).item() == 40 * batch.size


def test_a_long_chain_on_an_index_out_of_range_is_not_compiled_again_and_again():
    x = jc.asarray([1.0, 2.0])[jc.asarray([0, 5])]
    with pytest.raises(IndexError, match="index 5"):
        for _ in range(1100):
            x = x + 1


@pytest.mark.parametrize("dtype", [jc.float32, jc.complex64])
def test_a_long_scatter_loses_no_update_to_rounding(dtype):
    count = 100_000
    base = jc.full((2,), 2.0**24, dtype=dtype)
    total = jc.scatter_add(base, jc.zeros(count, dtype=jc.int32), jc.ones(count, dtype=dtype))
    assert (total.tolist(), total.dtype) == ([2**24 + count, 2**24], dtype)


def test_only_a_matrix_has_a_t():
    assert jc.ones((2, 3)).T.shape == (3, 2)
    with pytest.raises(ValueError, match="Use mT"):
        _ = jc.ones((2, 3, 4)).T


@pytest.mark.parametrize("bounds", [(2**64 - 3, 2**64 - 1, 1), (0, 2**63 + 5, 2**62), (2**63, 2**63 - 3, -1)])
def test_a_range_past_int64_does_not_wrap(bounds):
    assert jc.arange(*bounds, dtype=jc.uint64).tolist() == list(range(*bounds))
    assert jc.arange(*bounds, dtype=jc.float64).tolist() == [float(i) for i in range(*bounds)]
    with pytest.raises(ValueError, match="leaves int64"):
        jc.arange(*bounds)


def test_a_range_may_stop_just_past_int64():
    assert jc.arange(-1, 2**63, 2**62).tolist() == [-1, 2**62 - 1, 2**63 - 1]


def test_numbers_print_the_same_where_the_decimal_mark_is_a_comma(tmp_path):
    define = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"]
    if not shutil.which("localedef") or subprocess.run(define, check=False).returncode != 0:
        pytest.skip("needs the sources of the C library's locales")
    script = "import jacana, locale\nlocale.setlocale(locale.LC_NUMERIC, 'de_DE')\nprint(jacana.ones(1) / 8)"
    environment = dict(os.environ, LOCPATH=str(tmp_path), PYTHONPATH=os.pathsep.join(sys.path))
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "[0.125]\n"
