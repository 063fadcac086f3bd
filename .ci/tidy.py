#!/usr/bin/env python3
"""Runs clang-tidy on the translation units of build/compile_commands.json, or on those with given paths."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"


def sources_of(unit: Path) -> list[Path]:
    """A unit in the build folder includes the sources of one folder, or is generated from the docs."""
    if not unit.is_relative_to(BUILD):
        return [unit]
    return [Path(name) for name in re.findall(r'^#include "(/.+\.cpp)"', unit.read_text(), re.MULTILINE)]


def findings(unit: Path) -> str:
    options = ["--quiet", f"-p={BUILD}", f"--config-file={ROOT / '.clang-tidy'}", "--extra-arg=-w"]
    result = subprocess.run(["clang-tidy-19", *options, unit], capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return ""
    return result.stdout or result.stderr or f"clang-tidy failed on {unit}\n"


def main() -> int:
    wanted = [Path(name).resolve() for name in sys.argv[1:]] or [ROOT]
    known = {Path(entry["file"]) for entry in json.loads((BUILD / "compile_commands.json").read_text())}
    units = [u for u in known if any(file.is_relative_to(path) for file in sources_of(u) for path in wanted)]
    units.sort(key=lambda unit: -len(sources_of(unit)))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        reports = "".join(pool.map(findings, units))
    # A header's findings come once from each unit that includes it.
    distinct = dict.fromkeys(re.split(r"^(?=\S+:\d+:\d+: error: )", reports, flags=re.MULTILINE))
    print(*distinct, sep="", end="")
    print(f"clang-tidy checked {sum(len(sources_of(unit)) for unit in units)} files in {len(units)} units")
    return 1 if reports or not units else 0


if __name__ == "__main__":
    sys.exit(main())
