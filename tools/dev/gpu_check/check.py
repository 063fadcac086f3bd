"""Checks the CUDA back end on a real GPU and prints a report. It installs and downloads nothing.

Run it in a checkout that tools/test has built, or in what --pack made of one.
"""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pack

ROOT = Path(__file__).resolve().parents[3]
PARTS = ["differential", "parity", "sanitizer", "benchmarks"]


@dataclass
class Step:
    name: str
    command: list[str]
    programs: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    shows_output: bool = False

    def missing(self) -> list[str]:
        absent = [program for program in self.programs if not shutil.which(program)]
        return absent + [module for module in self.modules if not importlib.util.find_spec(module)]


def steps_of(part: str, workloads: str | None) -> Iterator[Step]:
    tests = str(ROOT / "build/tests/gpu/test_gpu")
    pytest = [sys.executable, "-B", "-m", "pytest", "-q", "-rs", "-p", "no:cacheprovider"]
    if part == "differential":
        yield Step("random programs against the CPU", [tests, "[gpu]"])
    elif part == "parity":
        needs = ("pytest", "numpy", "scipy", "ml_dtypes")
        yield Step("operations, kernels, training and DLPack", [*pytest, "tests/gpu"], modules=needs)
    elif part == "sanitizer":
        for tool in ["memcheck", "racecheck", "synccheck"]:
            sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
            kernels = [*pytest, "tests/gpu/test_kernels_on_gpu.py", "-k", "not cublas"]
            yield Step(f"{tool}, random programs", [*sanitizer, tests, "[gpu]"], (sanitizer[0],))
            yield Step(f"{tool}, long kernels", [*sanitizer, *kernels], (sanitizer[0],), ("pytest", "numpy"))
    else:
        command = [sys.executable, "-B", "bench/peers/run.py", "--device", "cuda", "-t", "jax,torch,jacana"]
        command += ["-w", workloads] if workloads else []
        yield Step("benchmarks beside JAX and PyTorch", command, modules=("numpy",), shows_output=True)


def prepend(variable: str, folder: Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))


def describe_machine() -> str:
    if "JACANA_TEST_GPU" in os.environ:
        return "The stand-in GPU. Its times mean nothing."
    if not shutil.which("nvidia-smi"):
        return "There is no nvidia-smi to name the GPU."
    query = ["nvidia-smi", "--query-gpu=name,compute_cap,memory.total,driver_version", "--format=csv"]
    return subprocess.run(query, capture_output=True, text=True).stdout.strip()


def run(step: Step) -> str:
    """Prints what the step has to say, and returns its verdict."""
    if missing := step.missing():
        return "skipped: there is no " + ", ".join(missing)
    start = time.monotonic()
    done = subprocess.run(step.command, cwd=ROOT, capture_output=True, text=True, errors="replace")
    lines = (done.stdout + (done.stderr if done.returncode else "")).strip().splitlines()
    shown = lines if step.shows_output else lines[-60:] if done.returncode else lines[-3:]
    print(f"\n## {step.name}\n", *shown, sep="\n", flush=True)
    return f"{'FAILED' if done.returncode else 'passed'} in {time.monotonic() - start:.0f} s"


def main() -> int:
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
    parser.add_argument("-w", "--workloads", help="those to benchmark, as for bench/peers/run.py")
    parser.add_argument("--pack", type=Path, metavar="FILE.tar.gz", help="pack all that the check needs")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(sorted(unknown))}. Choose from {', '.join(PARTS)}.")
    if not (ROOT / "build/tests/gpu/test_gpu").exists():
        parser.error("the GPU tests are not built. Install the CUDA toolkit and run tools/test.")
    if options.pack:
        pack.write(ROOT, options.pack)
        print(f"{options.pack}: {options.pack.stat().st_size / 1e6:.0f} MB")
        return 0

    prepend("LD_LIBRARY_PATH", ROOT / pack.LIBRARIES)
    prepend("PYTHONPATH", ROOT / "build/python")
    if not importlib.util.find_spec("pytest"):
        prepend("PYTHONPATH", ROOT / pack.PYTEST)
        sys.path.append(str(ROOT / pack.PYTEST))
    # Otherwise the tests would skip where they cannot use the GPU.
    os.environ["JACANA_REQUIRE_GPU"] = "1"
    print("# GPU check\n", describe_machine(), sep="\n", flush=True)
    parts = options.parts or PARTS
    verdicts = {}
    if parts != ["differential"] and (command := pack.module_command(ROOT)):
        verdicts["the module, for this Python"] = run(Step("compiling the module", command, ("g++",)))
    for part in parts:
        verdicts |= {step.name: run(step) for step in steps_of(part, options.workloads)}
    print("\n## Summary\n", *(f"- {name}: {verdict}" for name, verdict in verdicts.items()), sep="\n")
    passed = [verdict.startswith("passed") for verdict in verdicts.values()]
    return int(not any(passed) or any(verdict.startswith("FAILED") for verdict in verdicts.values()))


if __name__ == "__main__":
    sys.exit(main())
