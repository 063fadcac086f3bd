"""The metadata of safetensors files, and models in several such files."""

import json

import numpy as np
import pytest

import jacana as jc

TENSORS = {"a": np.arange(6.0), "b": np.array([1j]), "c": np.arange(40, dtype=np.int8), "d": np.ones(1)}


def same(loaded, expected):
    return {k: v.tolist() for k, v in loaded.items()} == {k: v.tolist() for k, v in expected.items()}


def test_metadata_is_stored_where_the_format_says(tmp_path):
    path, metadata = tmp_path / "m.safetensors", {"format": "pt", "note": 'a "b"\n\u03b8'}
    jc.save(path, TENSORS, metadata=metadata)
    data = path.read_bytes()
    assert (
        json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"].items()
        >= metadata.items()
    )
    assert jc.load_metadata(path) == metadata
    assert same(jc.load(path), TENSORS)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("m.npz", {"metadata": {"a": "b"}}),
        ("m.safetensors", {"metadata": {"a": 1}}),
        ("m.safetensors", {"metadata": {"jacana.checkpoint": "1"}}),
        ("m.safetensors", {"max_shard_bytes": 9}),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(tmp_path, name, options):
    with pytest.raises(jc.Error, match="save: "):
        jc.save(tmp_path / name, TENSORS, **options)
    assert not list(tmp_path.iterdir())


def test_shards_are_written_and_replaced(tmp_path):
    index = tmp_path / "model.safetensors.index.json"
    jc.save(index, TENSORS, metadata={"format": "pt"}, max_shard_bytes=64)
    names = json.loads(index.read_text())["weight_map"]
    assert names == {k: f"model-0000{n}-of-00002.safetensors" for k, n in zip("abcd", "1122", strict=True)}
    assert same(jc.load(index), TENSORS)
    assert jc.load_metadata(index) == {"format": "pt", "total_size": "112"}
    changed = {name: 2 * x for name, x in TENSORS.items()}
    jc.save(index, changed, max_shard_bytes=64)
    assert same(jc.load(index), changed)
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize(
    ("weight_map", "message"),
    [
        ({"a": "../outside.safetensors"}, "inside its folder"),
        ({"a": "sub/../../outside.safetensors"}, "inside its folder"),
        ({"a": "{}/outside.safetensors"}, "inside its folder"),
        ({"z": "inside.safetensors"}, 'lacks "z"'),
        ({"a": "absent.safetensors"}, "absent.safetensors"),
        ({"a": 1}, "weight_map"),
    ],
)
def test_a_bad_index_is_refused(tmp_path, weight_map, message):
    index = tmp_path / "model" / "model.safetensors.index.json"
    index.parent.mkdir()
    for path in tmp_path / "outside.safetensors", index.parent / "inside.safetensors":
        jc.save(path, TENSORS)
    index.write_text(json.dumps({"weight_map": weight_map}).replace("{}", str(tmp_path)))
    with pytest.raises(jc.ValueError, match=message):
        jc.load(index)


def test_a_save_overwrites_no_shard_of_an_index_that_was_renamed(tmp_path):
    index, best = tmp_path / "model.safetensors.index.json", tmp_path / "best.safetensors.index.json"
    jc.save(index, TENSORS, max_shard_bytes=64)
    index.rename(best)
    changed = {name: 2 * x for name, x in TENSORS.items()}
    for _ in range(3):
        jc.save(index, changed, max_shard_bytes=64)
        assert same(jc.load(best), TENSORS)
        assert same(jc.load(index), changed)
        assert len(list(tmp_path.iterdir())) == 6


def test_a_save_that_fails_leaves_no_shard(tmp_path):
    with pytest.raises(jc.ValueError, match="__metadata__"):
        jc.save(tmp_path / "m.safetensors.index.json", {"A": [1], "__metadata__": [2]}, max_shard_bytes=8)
    assert not list(tmp_path.iterdir())


def test_the_index_of_a_variant_has_its_name_before_the_suffix(tmp_path):
    index = tmp_path / "model.safetensors.index.fp16.json"
    jc.save(index, TENSORS)
    assert (tmp_path / "model.fp16-00001-of-00001.safetensors").exists()
    assert same(jc.load(index), TENSORS)
    with pytest.raises(jc.ValueError, match="names no format"):
        jc.load(tmp_path / "model.index.fp16.json")


@pytest.mark.parametrize(("text", "line"), [("", 1), ('{\n"weight_map": {\n"a": "a.safetensors",\n}}', 4)])
def test_an_index_that_is_not_json_is_refused_with_its_line(tmp_path, text, line):
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(text)
    with pytest.raises(jc.ValueError, match=f"line {line} is not valid JSON"):
        jc.load(index)
