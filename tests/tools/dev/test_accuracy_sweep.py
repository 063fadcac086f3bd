"""The tool behind docs/accuracy.md, on a few points."""

import os
import subprocess
import sys
from pathlib import Path

import jacana as jc

SWEEP = Path(__file__).parents[3] / "tools" / "dev" / "accuracy" / "sweep.py"


def sweep(*arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(jc.__file__).parents[1])}
    command = [sys.executable, "-B", SWEEP, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_every_function_is_close_to_mpfr():
    result = sweep("--stride", "100003", "--samples", "100")
    assert result.returncode == 0, result.stderr
    rows = {row[1]: row for row in (line.split("|") for line in result.stdout.splitlines()[2:])}
    assert len(rows) == 40
    for name, row in rows.items():
        # No function is exact, so a worst error near zero would mean that the tool measures nothing.
        for error in (float(row[2]), float(row[4])):
            assert 0.3 < error < (128 if "zeta" in name else 20), row


def test_an_unknown_function_is_refused():
    result = sweep("sine")
    assert result.returncode == 2
    assert "no function is called sine" in result.stderr
