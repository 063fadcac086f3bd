"""These tests need a GPU or its stand-in: run them with tools/with-test-gpu, as tools/test does."""

import os
import sys
from pathlib import Path

import pytest

import jacana as jc

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))


@pytest.fixture(autouse=True)
def _needs_a_gpu():
    if "cuda" not in jc.devices():
        assert "JACANA_TEST_GPU" not in os.environ, "the stand-in GPU cannot be used"
        pytest.skip("there is no GPU")
