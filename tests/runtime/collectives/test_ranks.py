"""Launches the programs beside it. Starting MPI is slow, so each launch checks much."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import jacana as jc

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[2] / "build"


def succeeded(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return sorted(result.stdout.splitlines())


def run(*command, **variables):
    threads = {"JACANA_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | threads | variables
    return subprocess.run(list(map(str, command)), input="", capture_output=True, text=True, env=environment)


def mpirun(ranks, *command, transport="vader"):
    """Starts ranks on this machine, which talk through shared memory or through TCP on loopback."""
    settings = {
        "pml": "ob1",
        "btl": f"self,{transport}",
        "btl_tcp_if_include": "lo",
        "oob_tcp_if_include": "lo",
        "btl_vader_single_copy_mechanism": "none",
        "mpi_yield_when_idle": "1",
        "odls_base_sigkill_timeout": "0",
    }
    options = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--timeout", "240"]
    for name, value in settings.items():
        options += ["--mca", name, value]
    return run("mpirun", *options, "-n", ranks, *command)


@pytest.mark.parametrize(("ranks", "transport"), [(1, "vader"), (2, "tcp"), (3, "vader")])
def test_python_matches_one_process(tmp_path, ranks, transport):
    result = mpirun(ranks, sys.executable, HERE / "on_every_rank.py", tmp_path, transport=transport)
    assert succeeded(result) == [f"rank {rank} of {ranks} passed" for rank in range(ranks)]


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_cpp_matches_one_process(ranks):
    result = mpirun(ranks, BUILD / "tests" / "test_runtime_collectives")
    assert "".join(succeeded(result)).count("All tests passed") == ranks


@pytest.mark.skipif(not (BUILD / "test-gpu/libcuda.so.1").exists(), reason="there is no stand-in GPU")
def test_ranks_on_different_devices(tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "test-gpu"), prepend=os.pathsep)
    monkeypatch.setenv("JACANA_CACHE_DIR", str(BUILD / "kernel-cache"))
    result = mpirun(2, sys.executable, HERE / "on_every_rank.py", tmp_path, "on_devices")
    assert succeeded(result) == [f"rank {rank} of 2 passed" for rank in range(2)]


def test_the_driver():
    result = mpirun(2, BUILD / "jacana", "-e", "print(distribute.all_reduce(distribute.rank() + 1).item())")
    assert succeeded(result) == ["3", "3"]


def test_other_numbers_of_ranks_resume_after_a_failure(tmp_path):
    alone, killed, failed = (tmp_path / f"{name}.safetensors" for name in ["alone", "killed", "failed"])
    succeeded(run(sys.executable, HERE / "train.py", alone, "none"))

    assert mpirun(2, sys.executable, HERE / "train.py", killed, "kill").returncode != 0
    assert jc.load(killed)["done"].item() == 3
    succeeded(mpirun(3, sys.executable, HERE / "train.py", killed, "none"))

    result = mpirun(3, sys.executable, HERE / "train.py", failed, "raise")
    assert result.returncode == 1 and "the data ran out" in result.stderr
    assert jc.load(failed)["done"].item() == 3
    succeeded(run(sys.executable, HERE / "train.py", failed, "none"))

    for path in [killed, failed]:
        for name, wanted in jc.load(alone).items():
            assert_allclose(jc.load(path)[name], wanted, rtol=1e-9, atol=1e-12, err_msg=name)


WITH_MPI4PY = """
import sys
import pytest
from mpi4py import MPI
from jacana import distribute as dist

world = MPI.COMM_WORLD
for wrong in [MPI.COMM_NULL, 12345]:
    with pytest.raises(ValueError, match="not that of an intracommunicator"):
        dist.use_communicator(wrong)
half = world.Split(world.rank % 2, -world.rank)
dist.use_communicator(half)
with pytest.raises(ValueError, match="settled already"):
    dist.use_communicator(world)
assert (dist.rank(), dist.size()) == (half.rank, half.size)
assert dist.all_gather(world.rank).tolist() == half.allgather(world.rank) == [[2, 0], [1]][world.rank % 2]
if world.rank == 0:
    with pytest.raises(ValueError, match="Rank 0 is at the end of the program, but rank 1 is at all_reduce"):
        dist.all_reduce(1.0)
sys.stdout.write("passed\\n")
"""


def test_on_a_communicator_of_mpi4py_one_of_whose_ranks_ends_early():
    assert succeeded(mpirun(3, sys.executable, "-c", WITH_MPI4PY)) == ["passed"] * 3


def test_a_process_that_has_another_mpi_gets_an_error(tmp_path):
    (tmp_path / "other.c").write_text("int PMPI_Init(void) { return 1; }\n")
    subprocess.run(["cc", "-shared", "-fPIC", "other.c", "-o", "libother.so"], cwd=tmp_path, check=True)
    code = """
import ctypes, sys
import pytest
from jacana import distribute as dist

ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
with pytest.raises(ValueError, match="uses the MPI in .*libother.so, but Jacana was built for .*libmpi"):
    dist.use_communicator(0)
"""
    succeeded(mpirun(1, sys.executable, "-c", code, tmp_path / "libother.so"))


def test_a_communicator_that_cannot_be_duplicated_is_an_error():
    # An attribute that refuses to be copied makes MPI_Comm_dup fail, and mpi4py has errors returned.
    code = """
import pytest
from mpi4py import MPI
from jacana import distribute as dist

def refuse(*_):
    raise MPI.Exception(MPI.ERR_OTHER)

key = MPI.Comm.Create_keyval(copy_fn=refuse)
MPI.COMM_WORLD.Set_attr(key, 1)
with pytest.raises(ValueError, match="cannot duplicate the communicator"):
    dist.size()
MPI.COMM_WORLD.Delete_attr(key)
assert dist.all_reduce(1).item() == 2
"""
    succeeded(mpirun(2, sys.executable, "-c", code))


def test_without_a_launcher_mpi_is_never_loaded():
    code = """
from jacana import distribute as dist
assert (dist.rank(), dist.size(), dist.MirroredVariable(1.0).assign_add(2).value().item()) == (0, 1, 3)
maps = open("/proc/self/maps").read()
assert "libmpi" not in maps and "libjacana_mpi" not in maps
"""
    succeeded(run(sys.executable, "-c", code, SLURM_NTASKS="4"))


@pytest.mark.parametrize(
    "variable", ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "PMIX_RANK"]
)
def test_under_a_launcher_a_missing_library_is_an_error(tmp_path, variable):
    missing = str(tmp_path / "libjacana_mpi.so")
    result = run(
        sys.executable,
        "-c",
        "import jacana; jacana.distribute.size()",
        JACANA_MPI_LIBRARY=missing,
        **{variable: "2"},
    )
    assert result.returncode == 1 and variable in result.stderr and "libopenmpi-dev" in result.stderr


def test_ranks_that_mpi_cannot_find_are_an_error():
    code = "import os, jacana; os.environ['OMPI_COMM_WORLD_SIZE'] = '2'; jacana.distribute.size()"
    result = mpirun(1, sys.executable, "-c", code)
    assert result.returncode == 1 and "there are 2 ranks, but MPI finds 1" in result.stderr
