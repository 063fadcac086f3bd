import json
import os
import random
import struct
import subprocess
import sys
import time

import numpy as np
import pytest
import safetensors.numpy

import jacana as jc

DTYPES = ["bool", "int8", "uint16", "int32", "uint64", "float16", "float32", "float64", "complex64"]


def raw_file(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def test_files_pass_to_and_from_the_reference_implementation(tmp_path):
    arrays = {f'"{name}":\n é': np.arange(6).reshape(2, 3).astype(name) for name in DTYPES}
    arrays |= {"scalar": np.array(2.5), "empty": np.zeros((0, 3), np.float32)}
    jc.save(tmp_path / "ours.safetensors", arrays)
    safetensors.numpy.save_file(arrays, tmp_path / "theirs.safetensors", metadata={"format": "np"})
    for found in (
        safetensors.numpy.load_file(tmp_path / "ours.safetensors"),
        jc.load(tmp_path / "theirs.safetensors"),
    ):
        assert found.keys() == arrays.keys()
        for name, array in arrays.items():
            np.testing.assert_array_equal(np.asarray(found[name]), array, strict=True)


def test_dtypes_that_numpy_or_the_format_lacks_come_back(tmp_path):
    tensors = {
        "z": jc.asarray([1 + 1e-300j]),
        "b": jc.asarray([1.5], dtype=jc.bfloat16),
        "pairs": jc.ones((1, 2)),
    }
    jc.save(tmp_path / "a.safetensors", tensors)
    for name, tensor in jc.load(tmp_path / "a.safetensors").items():
        assert (tensor.dtype, tensor.tolist()) == (tensors[name].dtype, tensors[name].tolist())


def entry(shape, offsets, dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


@pytest.mark.parametrize(
    "content",
    [
        struct.pack("<Q", 2**63) + b"{}",
        raw_file(b"[" * 100_000),
        raw_file([]),
        raw_file({"a": 3}),
        raw_file({"a": entry([2], [0, 8], "F8_E4M3")}, bytes(8)),
        raw_file({"a": entry([-2], [0, 8])}, bytes(8)),
        raw_file({"a": entry([2**62, 4], [0, 0])}),
        raw_file({"a": entry([2**40], [0, 2**42])}, bytes(8)),
        raw_file({"a": entry([2], [0, 8]), "b": entry([2], [0, 8])}, bytes(8)),
        raw_file(
            json.dumps({"a": entry([1], [0, 4]), "b": entry([4], [0, 4], "U8")})
            .replace('"b"', '"a"')
            .encode(),
            bytes(4),
        ),
        raw_file(b'{"a": {"dtype": "I8", "dtype": "U8", "shape": [], "data_offsets": [0, 1]}}', bytes(1)),
    ],
    ids=range(11),
)
def test_a_damaged_file_is_refused(content, tmp_path):
    (tmp_path / "a.safetensors").write_bytes(content)
    with pytest.raises(jc.ValueError, match=r"a\.safetensors"):
        jc.load(tmp_path / "a.safetensors")


def training_state():
    params = {"w": jc.Variable(np.float32([1, 2]), autocast=True), "b": [jc.Variable(0.5)]}
    return {"model": params, "optimizer": jc.optim.Adam(params, lr=0.25), "scale": jc.optim.LossScale()}


def test_a_checkpoint_that_does_not_fit_changes_nothing(tmp_path):
    path = tmp_path / "run.safetensors"
    saved = training_state()
    saved["model"]["w"].assign(7)
    with jc.autocast(jc.float16):
        jc.save_checkpoint(path, saved)
    whole = path.read_bytes()
    state = training_state()
    newer = whole.replace(b'"jacana.checkpoint":"1"', b'"jacana.checkpoint":"2"')
    for content, parts, message in [
        *((whole[:length], state, "cut off") for length in range(0, len(whole), 7)),
        (newer, state, "version 2"),
        (whole, state | {"optimizer": jc.optim.SGD(state["model"])}, "nothing here takes"),
        (whole, state | {"other": jc.Variable(1.0)}, 'no "other"'),
        (whole, {"model": state["model"] | {"b": [jc.Variable([0.5])]}}, r"model\.b\.0"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            jc.load_checkpoint(path, parts)
        assert state["model"]["w"].value().tolist() == [1, 2]
    jc.load_checkpoint(path, {"model": state["model"]})
    assert state["model"]["w"].value().tolist() == [7, 7]


def test_a_path_with_a_null_character_stands_for_no_other_file(tmp_path):
    (tmp_path / "a").write_text("x\n1\n")
    for call in [jc.load_csv, jc.load, lambda path: jc.save(path, jc.ones(1))]:
        with pytest.raises(jc.ValueError, match="null character"):
            call(f"{tmp_path}/a\0.npy")
    assert (tmp_path / "a").read_text() == "x\n1\n"


def test_a_pipe_is_neither_read_nor_replaced(tmp_path):
    os.mkfifo(tmp_path / "a.npy")
    for call in [jc.load, lambda path: jc.save(path, jc.ones(1))]:
        with pytest.raises(jc.ValueError, match="is a pipe"):
            call(tmp_path / "a.npy")
    assert (tmp_path / "a.npy").is_fifo()


def test_a_save_keeps_links_and_permissions_and_a_failed_one_keeps_the_file(tmp_path):
    real, link = tmp_path / "real.safetensors", tmp_path / "link.safetensors"
    link.symlink_to(real.name)
    jc.save(link, {"a": 1})
    real.chmod(0o600)
    jc.save(link, {"a": 2})
    with pytest.raises(IndexError):
        jc.save(link, {"a": jc.take(jc.ones(1), jc.asarray([1]))})
    with pytest.raises(ValueError, match="No such file"):
        jc.save(tmp_path / "missing" / "a.safetensors", {})
    assert (link.is_symlink(), real.stat().st_mode & 0o777, jc.load(real)["a"].item()) == (True, 0o600, 2)
    assert sorted(tmp_path.iterdir()) == [link, real]


WRITER = """
import sys, jacana as jc
a, b = jc.Variable(jc.zeros(200_000)), jc.Variable(jc.zeros(200_000))
jc.save_checkpoint(sys.argv[1], {"a": a, "b": b})
print(flush=True)
while True:
    jc.save_checkpoint(sys.argv[1], {"a": a.assign_add(1), "b": b.assign_sub(1)})
"""


def test_a_writer_killed_at_any_moment_leaves_a_whole_checkpoint(tmp_path):
    path, rng = tmp_path / "run.safetensors", random.Random(0)
    a, b = jc.Variable(jc.ones(200_000)), jc.Variable(jc.ones(200_000))
    environment = dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path))
    for _ in range(15):
        with subprocess.Popen(
            [sys.executable, "-c", WRITER, path], stdout=subprocess.PIPE, env=environment
        ) as writer:
            assert writer.stdout.readline()
            time.sleep(rng.uniform(0, 0.04))
            writer.kill()
        jc.load_checkpoint(path, {"a": a, "b": b})
        assert jc.all((a == a[0]) & (b == -a[0]))
