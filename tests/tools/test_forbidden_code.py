"""The driver and Python, in a process that may not make memory executable."""

import ctypes
import os
import subprocess
import sys

import pytest

PR_SET_MDWE = 65
PR_GET_MDWE = 66
prctl = ctypes.CDLL(None).prctl

pytestmark = pytest.mark.skipif(prctl(PR_GET_MDWE, 0, 0, 0, 0) < 0, reason="PR_SET_MDWE needs Linux 6.3")

# Each element of the product is 2 * (0 + 1 + ... + 63).
SCRIPT = """
a = reshape(arange(4096.0) % 64, [64, 64])
b = ones([64, 64]) * 2
print(float(sum(a @ b) / 4096))
print(stats()["interpreted_launches"], stats()["kernel_launches"])
"""


@pytest.mark.parametrize("language", ["driver", "python"])
def test_the_interpreter_takes_over_and_stats_says_so(language, program):
    commands = {
        "driver": [program, "-e", SCRIPT],
        "python": [sys.executable, "-c", "from jacana import *" + SCRIPT],
    }
    done = subprocess.run(
        commands[language],
        # The policy lasts through exec.
        preexec_fn=lambda: prctl(PR_SET_MDWE, 1, 0, 0, 0),
        env=dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, "")
    value, counts = done.stdout.splitlines()
    assert float(value) == 4032
    interpreted, launches = map(int, counts.split())
    assert interpreted == launches > 0
