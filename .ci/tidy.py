#!/usr/bin/env python3
"""Runs clang-tidy on the sources of build/compile_commands.json, or on those under the given paths.

Nearly all of clang-tidy's time goes to the standard headers, again for every file. So files with the same
flags are checked in batches, each as one translation unit. Files whose private names collide are kept apart.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
MOST_FILES = 40
PRIVATE_PART = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
# The first name on an unindented line that opens a body, parameters, bases or an initialiser. Aliases may be
# repeated, and capitals start a macro.
DECLARED_NAME = re.compile(
    r"^(?!template|//|using|namespace|[A-Z_]+\()\S.*?(\w+)(?: final)?(?:\(| =| ?\{| : |;)", re.MULTILINE
)
COMPILE_ERROR = re.compile(r"^(\S+?):\d+:\d+: error: .*\[clang-diagnostic-error\]", re.MULTILINE)


@dataclass
class Batch:
    flags: tuple[str, ...]
    files: list[Path] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


def flags_of(command: str) -> tuple[str, ...]:
    """Those that change the meaning of the code. Clang cannot read GCC's precompiled headers."""
    words = shlex.split(command.replace("-isystem ", "-isystem"))
    return tuple(word for word in words if word.startswith(("-D", "-I", "-isystem", "-std")))


def private_names(file: Path) -> set[str]:
    text = file.read_text()
    names = {name for part in PRIVATE_PART.findall(text) for name in DECLARED_NAME.findall(part)}
    # A macro could change the headers that later files include.
    return names | ({"main"} if re.search(r"^(int main\(|#define)", text, re.MULTILINE) else set())


def plan(folders: list[Path]) -> list[Batch]:
    batches: list[Batch] = []
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        file = Path(entry["file"]).resolve()
        if file.is_relative_to(BUILD) or not any(file.is_relative_to(folder) for folder in folders):
            continue
        flags, names = flags_of(entry["command"]), private_names(file)
        fitting = (
            b for b in batches if b.flags == flags and len(b.files) < MOST_FILES and not b.names & names
        )
        batch = next(fitting, None) or Batch(flags)
        if not batch.files:
            batches.append(batch)
        batch.files.append(file)
        batch.names |= names
    return sorted(batches, key=lambda batch: -len(batch.files))


def findings(flags: tuple[str, ...], files: list[Path]) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{file}"\n' for file in files)
        unit.flush()
        command = [
            "clang-tidy-19",
            "--quiet",
            f"--config-file={ROOT / '.clang-tidy'}",
            unit.name,
            "--",
            *flags,
        ]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return ""
    broken = {Path(name).resolve() for name in COMPILE_ERROR.findall(result.stdout)}
    if not broken or len(files) == 1:
        return result.stdout or result.stderr or f"clang-tidy failed on {files}\n"
    # The files may be sound, and only unable to share a translation unit.
    apart = [file for file in files if file in broken]
    if len(apart) in (0, len(files)):
        apart = files[: len(files) // 2]
    return findings(flags, apart) + findings(flags, [file for file in files if file not in apart])


def main() -> int:
    batches = plan([Path(name).resolve() for name in sys.argv[1:]] or [ROOT])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        reports = "".join(pool.map(lambda batch: findings(batch.flags, batch.files), batches))
    # A header's findings come once from each batch that includes it.
    distinct = dict.fromkeys(re.split(r"^(?=\S+:\d+:\d+: error: )", reports, flags=re.MULTILINE))
    print(*distinct, sep="", end="")
    print(f"clang-tidy checked {sum(len(batch.files) for batch in batches)} files in {len(batches)} batches")
    return 1 if reports or not batches else 0


if __name__ == "__main__":
    sys.exit(main())
