"""The limits of docs/limits.md that concern scripts and files, under caps on memory and CPU time.

Each large input takes a fraction of a second if the work grows as its size, and minutes if as its square.
"""

import io
import json
import os
import resource
import struct
import subprocess
import zipfile

import numpy as np
import pytest

MANY = 200_000
LONGEST_LINE = 16 << 20


@pytest.fixture
def capped(program, tmp_path):
    def set_caps():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (15, 15))

    def run(*arguments, stdin=subprocess.DEVNULL):
        options = {"cwd": tmp_path, "env": os.environ | {"JACANA_THREADS": "1"}, "preexec_fn": set_caps}
        return subprocess.run([program, *arguments], stdin=stdin, capture_output=True, text=True, **options)

    return run


@pytest.fixture
def script(capped, tmp_path):
    def run(text):
        (tmp_path / "a.jc").write_text(text)
        return capped("a.jc")

    return run


def check_refusal(result, cause):
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
    assert len(result.stderr) < 1000


def check_output(result, printed):
    assert (result.returncode, result.stderr[:1000], result.stdout) == (0, "", f"{printed}\n")


def write_sparse(path, start):
    """A file of 64 GiB that takes no room."""
    path.write_bytes(start)
    os.truncate(path, 1 << 36)


def listed(pattern, count=MANY, separator=", "):
    return separator.join(pattern.format(i=i) for i in range(count))


NESTINGS = {
    "brackets": lambda n: "(" * n + "1" + ")" * n,
    "calls": lambda n: "int(" * n + "1" + ")" * n,
    "signs": lambda n: "+" * n + "1",
    "powers": lambda n: "1^" * n + "1",
    "choices": lambda n: "0 if 0 else " * n + "1",
    "attributes": lambda n: "len(eye(1)" + ".T" * n + ")",
    "lambdas": lambda n: "len([" + "lambda: " * n + "1])",
    "blocks": lambda n: (
        "".join(" " * i + "if 1:\n" for i in range(min(n, 300))) + " " * min(n, 300) + "print(1)"
    ),
}


@pytest.mark.parametrize("kind", NESTINGS)
def test_a_script_nests_to_a_limit(script, kind):
    nested, levels = NESTINGS[kind], 2 if kind in ("calls", "powers") else 1
    check_output(script(nested(190 // levels)), 1)
    for depth in (202 // levels, MANY):
        check_refusal(script(nested(depth)), "more than 200 levels are nested")


@pytest.mark.parametrize("option", ["--model=y ~ a * x * ", "--start=b=", "--bounds=a=0:", "--sigma="])
def test_a_formula_nests_to_a_limit(capped, tmp_path, option):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    model = [] if option.startswith("--model") else ["--model=y ~ a * x"]
    result = capped("fit", "a.csv", "--start=a=1", *model, option + NESTINGS["brackets"](50_000))
    check_refusal(result, "more than 200 levels are nested")


def test_the_tallest_tree_that_parses_leaves_stack_to_spare(script):
    tallest = "(" * 190 + "x" + "".join(".T" * depth + ")" for depth in range(190))
    recursion = (
        f"def f(x):\n  g = lambda: {tallest}\n  return f(x) if x < 0 else f(x + 1) if x < 9 else g()\n"
    )
    check_refusal(script(recursion + "f(0)"), "too deeply")
    check_refusal(script(recursion + "f(-1)"), "too deeply")


@pytest.mark.parametrize("wrapped", ["[x]", "{'k': x}", "{(x,): 1}", "jit(x)", "(lambda y: lambda: y)(x)"])
def test_a_value_nests_to_a_limit(script, wrapped):
    check_output(script(f"x = sin\nfor i in range(49): x = {wrapped}\n1"), 1)
    check_refusal(script(f"x = sin\nwhile True: x = {wrapped}"), "more than 100 levels")


@pytest.mark.parametrize(
    "call", ["f(x)", "jit(f)(x)", "vmap(f)(x[None])", "cond(x[0] > 0, f, f, x)", "grad(f)(x)"]
)
def test_endless_recursion_is_an_error(script, call):
    check_refusal(script(f"f = lambda x: {call}\nf(ones(1))"), "deep")


def test_a_line_has_a_limit(capped, tmp_path):
    (tmp_path / "a").write_text("x\n1\n" + "#" * LONGEST_LINE + "\n")
    check_output(capped("-e", "len(load_csv('a').x)"), 1)
    write_sparse(tmp_path / "a", b"\n" + b"#" * (LONGEST_LINE + (1 << 20)))
    with (tmp_path / "a").open() as piped:
        for result in (capped("a"), capped("-e", "load_csv('a')"), capped(stdin=piped)):
            check_refusal(result, "longer than the limit of 16 MiB")
            assert "line 2" in result.stderr


@pytest.mark.parametrize(
    ("name", "start", "cause"),
    [
        ("a.npy", b"\x93NUMPY\x02\x00" + struct.pack("<I", 65_536), "the limit is 65535"),
        ("a.npy", b"\x93NUMPY\x02\x00" + struct.pack("<I", 2**32 - 1), "the limit is 65535"),
        ("a.safetensors", struct.pack("<Q", 100_000_001), "the limit is 100000000"),
        ("a.safetensors", struct.pack("<Q", 2**35), "the limit is 100000000"),
        ("a.safetensors", struct.pack("<Q", MANY) + b"[" * MANY, "more than 8 levels"),
    ],
    ids=range(5),
)
def test_a_header_has_a_limit(script, tmp_path, name, start, cause):
    write_sparse(tmp_path / name, start)
    check_refusal(script(f"load('{name}')"), cause)


def npy_header(size):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": "|u1", "fortran_order": False, "shape": (size,)})
    return stream.getvalue()


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize(
    ("size", "cause"),
    [(2**32 + 1000, "larger max_bytes"), (2**31, "shorter than stated")],
    ids=["past", "below"],
)
def test_an_archive_is_refused_for_its_claims_before_it_is_unpacked(script, tmp_path, method, size, cause):
    with zipfile.ZipFile(tmp_path / "a.npz", "w", method) as archive:
        archive.writestr("x.npy", npy_header(size))
        archive.infolist()[0].file_size += size
    check_refusal(script("load('a.npz')"), cause)


def test_an_archive_of_zeros_stops_at_max_bytes(script, tmp_path):
    np.savez_compressed(tmp_path / "a.npz", x=np.zeros(50_000_000, np.uint8))
    check_refusal(script("load('a.npz', max_bytes=10^7)"), "limit of 10000000 bytes")
    check_output(script("len(load('a.npz').x)"), 50_000_000)


LARGE_SCRIPTS = {
    "lines": lambda: listed("x{i} = {i}", separator="\n") + f"\nx{MANY - 1} + 1",
    "terms": lambda: listed("1", separator=" + "),
    "branches": lambda: "if 0: pass\n" + "elif 0: pass\n" * MANY + f"else: print({MANY})",
    "keys": lambda: "d = {" + listed("'k{i}': 1") + "}\nn = 0\nfor k in d: n += d[k]\nn",
    "filled dict": lambda: (
        f"d = {{}}\nfor i in range({MANY}): d[i] = 0\nfor k in d: d[k] += 1\nint(sum([d[k] for k in d]))"
    ),
    "filled list": lambda: f"a = list(range({MANY}))\nfor i in range({MANY}): a[i] += 1\na[-1]",
    "inner list": lambda: (
        f"d = {{'a': [list(range({MANY}))]}}\nfor i in range({MANY}): d['a'][0][i] += 1\nd.a[0][-1]"
    ),
    "flattened list": lambda: (
        f"a = [[i] for i in range({MANY})]\nfor i in range({MANY}): a[i] = i + 1\na[-1]"
    ),
    "pairs as keys": lambda: "len({" + listed("(0, {i}): 1") + "})",
    "parameters": lambda: f"def f({listed('a{i}')}): return len([{listed('a{i}')}])\nf({listed('a{i}=0')})",
    "locals": lambda: (
        "def f():\n" + listed("  a{i} = [1 for j in [0]]\n", separator="") + f"  return {MANY}\nf()"
    ),
    "functions": lambda: f"f = sin\nfor i in range({MANY}): f = custom_vjp(sin, f)\nf = 0\ni + 1",
}


@pytest.mark.parametrize("text", LARGE_SCRIPTS.values(), ids=LARGE_SCRIPTS)
def test_a_large_script_takes_linear_time(script, text):
    check_output(script(text()), MANY)


def test_a_key_has_a_limit(script):
    check_refusal(script("x = 1\nfor i in range(60): x = (x, x)\n{x: 1}"), "more than 1000000 items")


def test_a_long_key_does_not_indent_every_line(script):
    result = script(f"{{'{'k' * MANY}': [{{'a': 0, 'b': '{'v' * 100}'}} for i in range(10_000)]}}")
    assert result.returncode == 0
    assert len(result.stdout) < 5_000_000


LARGE_TABLES = {
    "rows": lambda: ("x,y\n" + listed("{i},1\n", separator=""), "len(load_csv('a.csv').x)"),
    "columns": lambda: (listed("c{i}") + "\n" + listed("1"), "len(load_csv('a.csv'))"),
    "loose names": lambda: (
        listed("C {i} (s)") + "\n" + listed("1"),
        f"len(load_csv('a.csv', columns=['c_' + str(i) for i in range({MANY})]))",
    ),
    "groups of digits": lambda: ("x;y\n1;1" + "'000" * MANY, f"len(load_csv('a.csv').x) * {MANY}"),
    "quotes": lambda: ('x,y\n1,"' + '""\n' * MANY + '"', f"len(load_csv('a.csv').x) * {MANY}"),
}


@pytest.mark.parametrize("case", LARGE_TABLES.values(), ids=LARGE_TABLES)
def test_a_large_table_takes_linear_time(script, tmp_path, case):
    table, call = case()
    (tmp_path / "a.csv").write_text(table)
    check_output(script(call), MANY)


def test_many_tensors_take_linear_time(script, tmp_path):
    # More than a zip archive can count without its extension.
    count = 70_000
    header = {f"t{i}": {"dtype": "U8", "shape": [], "data_offsets": [i, i + 1]} for i in range(count)}
    text = json.dumps(header).encode()
    (tmp_path / "a.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + bytes(count))
    check_output(script("save('a.npz', load('a.safetensors')); len(load('a.npz'))"), count)
