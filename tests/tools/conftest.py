import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def program():
    return os.environ.get("JACANA_DRIVER", str(ROOT / "build" / "jacana"))


@pytest.fixture
def driver(program):
    def run(*arguments, stdin=""):
        command = [program, *map(str, arguments)]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120, cwd=ROOT)

    return run
