"""The folders are those that docs/architecture.md lists, and each includes only from those above it there."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOPS = ["jit", "kernels", "runtime", "tools"]
PAGE = (ROOT / "docs/architecture.md").read_text()
LAYERS = re.findall(rf"^\| `((?:{'|'.join(TOPS)})/\w+)/` \|", PAGE, re.MULTILINE)
SOURCES = [file.relative_to(ROOT) for top in TOPS for file in (ROOT / top).rglob("*.[ch]pp")]
# Tests of the whole product, and what tests share.
CROSS_CUTTING = {"faults", "fuzz", "gpu", "peers", "random", "support", "threads"}


def layer_of(path):
    return "/".join(path.parts[:2])


def includes():
    for file in SOURCES:
        for name in re.findall(r'^#include "([^"]+)"', (ROOT / file).read_text(), re.MULTILINE):
            homes = [Path(), Path("jit/include"), Path("runtime/include"), Path("tools/c/include")]
            # The others are written by the build.
            yield from [(file, home / name) for home in homes if (ROOT / home / name).exists()]


def test_the_page_lists_every_folder():
    assert sorted(LAYERS) == sorted({layer_of(file) for file in SOURCES})


def test_includes_point_one_way():
    backwards = [(a, b) for a, b in includes() if LAYERS.index(layer_of(b)) > LAYERS.index(layer_of(a))]
    assert not backwards


def test_no_folders_within_a_layer_include_each_other():
    used = defaultdict(set)
    for a, b in includes():
        # A folder holds what its subfolders share, and what joins them.
        if not a.is_relative_to(b.parent) and not b.is_relative_to(a.parent):
            used[a.parent].add(b.parent)
    assert used
    graphlib.TopologicalSorter(used).prepare()


def test_the_front_ends_use_only_public_headers():
    used = {layer_of(b) for a, b in includes() if a.parts[0] == "tools" and b.parts[0] != "tools"}
    assert used == {"jit/include", "runtime/include"}


@pytest.mark.parametrize("pattern", ["*_test.cpp", "test_*.py"])
def test_the_tests_mirror_the_sources(pattern):
    folders = {file.parent.relative_to(ROOT / "tests") for file in (ROOT / "tests").rglob(pattern)}
    assert folders
    assert not [f for f in folders if f.parts[0] not in CROSS_CUTTING and not (ROOT / f).is_dir()]
