"""NumPy writes what must be read, and reads what was written."""

import io
import struct
import zipfile

import numpy as np
import pytest

import jacana as jc

CODES = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
SHAPES = [(), (0,), (5,), (2, 0, 3), (2, 3, 4)]


def sample(code, shape):
    rng = np.random.default_rng(0)
    values = rng.uniform(0, 100, shape) + (1j * rng.normal(size=shape) if "c" in code else 0)
    return np.asarray(values > 50 if "b" in code else values).astype(code)


def check(found, array):
    np.testing.assert_array_equal(np.asarray(found), array.astype(array.dtype.newbyteorder("=")), strict=True)


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version=version)
    return stream.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\x02\x00" + struct.pack("<I", len(text)) + text.encode() + data


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("ends", "<>")
def test_every_form_of_npy_is_read(tmp_path, version, order, ends):
    for code in CODES:
        for shape in SHAPES:
            array = np.asarray(sample(ends + code, shape), order=order)
            (tmp_path / "a.npy").write_bytes(npy_bytes(array, version))
            check(jc.load(tmp_path / "a.npy"), array)


def test_numpy_reads_npy(tmp_path):
    for array in [sample(code, (2, 3)) for code in CODES] + [sample("f8", shape) for shape in SHAPES]:
        jc.save(tmp_path / "a.npy", jc.asarray(array))
        check(np.load(tmp_path / "a.npy", mmap_mode="r" if array.size else None), array)
    jc.save(tmp_path / "A.NPY", {"name": [1.0, 2.0]})
    assert np.load(tmp_path / "A.NPY").tolist() == [1, 2]


@pytest.mark.parametrize("compress", [False, True])
def test_npz_passes_both_ways(tmp_path, compress):
    many = {f"é/{code} {shape}": sample(code, shape) for code in CODES for shape in SHAPES}
    many |= {"zeros.npy": np.zeros(100_000), "turned": np.asfortranarray(sample("f4", (3, 2)))}
    for arrays in ({}, many):
        jc.save(tmp_path / "ours.npz", arrays, compress=compress)
        (np.savez_compressed if compress else np.savez)(tmp_path / "theirs.npz", **arrays)
        with np.load(tmp_path / "ours.npz") as ours:
            for found in (dict(ours), jc.load(tmp_path / "ours.npz"), jc.load(tmp_path / "theirs.npz")):
                assert found.keys() == arrays.keys()
                for name, array in arrays.items():
                    check(found[name], array)
    assert ((tmp_path / "ours.npz").stat().st_size < 100_000) == compress


def test_the_header_of_python_2_is_read(tmp_path):
    header = '{"shape": (2L,), "fortran_order": False, "descr": "|u1"}'
    (tmp_path / "a.npy").write_bytes(with_header(header, b"\x07\x09"))
    assert jc.load(tmp_path / "a.npy").tolist() == [7, 9]


@pytest.mark.parametrize("descr", [*"?bhiqBHIQefdFD", ">d", "=i2", "float32", "uint8", "bool", "complex128"])
def test_a_dtype_may_be_spelled_in_numpys_other_ways(tmp_path, descr):
    array = np.arange(3).astype(descr)
    header = str({"descr": descr, "fortran_order": False, "shape": (3,)})
    (tmp_path / "a.npy").write_bytes(with_header(header, array.tobytes()))
    check(jc.load(tmp_path / "a.npy"), np.load(tmp_path / "a.npy"))


def described(shape):
    return with_header(f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"x,y\n1,2\n", "does not start"),
        (b"\x93NUMPY\x04\x00" + bytes(8), "version is 4"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "limit is 65535"),
        (with_header("{'descr': '<f8'}"), "does not describe"),
        (with_header("{" * 60_000), "does not describe"),
        (described((2**40,)), "but it holds 0"),
        (npy_bytes(np.ones(2)) * 2, "144 bytes after its array"),
        (described((2**62, 4)), "impossible"),
        (described((-1,)), "impossible"),
        (npy_bytes(np.array([None])), r"dtype '\|O'"),
        (npy_bytes(np.array(["text"])), "dtype '<U4'"),
        (npy_bytes(np.zeros(1, [("a", "f8")])), "dtype 'records'"),
    ],
    ids=range(12),
)
def test_a_bad_npy_is_refused_alone_and_in_an_archive(tmp_path, content, cause):
    (tmp_path / "a.npy").write_bytes(content)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("x.npy", content)
    for name in ("a.npy", "a.npz"):
        with pytest.raises(jc.ValueError, match=f"{name}.*{cause}"):
            jc.load(tmp_path / name)


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("zip64", [False, True])
def test_a_damaged_archive_never_gives_other_names_or_numbers(tmp_path, monkeypatch, write, zip64):
    path, arrays = tmp_path / "a.npz", {"x": sample("f8", (10,)), "rate": sample("i2", ())}
    if zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    write(path, **arrays)
    assert jc.load(path).keys() == arrays.keys()
    whole = path.read_bytes()
    flipped = [
        whole[:at] + bytes([byte ^ 1 << bit]) + whole[at + 1 :]
        for at, byte in enumerate(whole)
        for bit in range(8)
    ]
    refused = 0
    for content in flipped + [whole[:length] for length in range(len(whole))]:
        path.write_bytes(content)
        try:
            found = jc.load(path)
        except jc.ValueError:
            refused += 1
            continue
        assert found.keys() == arrays.keys()
        assert all(found[name].tolist() == array.tolist() for name, array in arrays.items())
    assert refused > len(whole) + 8 * arrays["x"].nbytes


def test_an_archive_may_unpack_to_a_limit(tmp_path):
    path = tmp_path / "a.npz"
    np.savez_compressed(path, a=np.zeros(1000), b=np.zeros(1000))
    assert len(jc.load(path, max_bytes=17_000)) == 2
    with pytest.raises(jc.ValueError, match="limit of 16000 bytes"):
        jc.load(path, max_bytes=16_000)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", described((2**37,)))
        archive.infolist()[0].file_size = 2**40
    with pytest.raises(jc.ValueError, match="max_bytes"):
        jc.load(path)


@pytest.mark.parametrize(
    ("name", "tensors", "options", "cause"),
    [
        ("a.npy", {"a": 1, "b": 2}, {}, "one tensor, not 2"),
        ("a.npy", {"a": 1}, {"compress": True}, "cannot be compressed"),
        ("a.npz", {"a": 1, "b": jc.ones(1, dtype=jc.bfloat16)}, {}, "no bfloat16"),
        ("a.npz", {"a\0b": 1}, {}, "null character"),
        ("a.txt", {"a": 1}, {}, "names no format"),
    ],
)
def test_a_refused_save_keeps_the_old_file(tmp_path, name, tensors, options, cause):
    (tmp_path / name).write_text("old")
    with pytest.raises(jc.ValueError, match=cause):
        jc.save(tmp_path / name, tensors, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
