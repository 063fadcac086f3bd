"""Runs examples/ and the examples in the documentation.

A block marked `python` or `jacana` is run after the earlier ones of its page. Of a block marked `sh`, the
lines that call the driver are run. A `text` block straight after is the expected output, where "..." stands
for anything and runs of spaces count as one. CMake builds and runs the `cpp` blocks that have a `main`.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$(?:\s*^```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)
DRIVER_CALL = re.compile(r"^(?:tools/run|build/jacana|jacana) +([^#\s].*)", re.MULTILINE)
SEPARATOR = "-- the next example --"


def examples(language):
    """For each page, its blocks with their expected output, which is empty if the page gives none."""
    for page in PAGES:
        blocks = [(code, shown) for kind, code, shown in BLOCK.findall(page.read_text()) if kind == language]
        if blocks:
            yield pytest.param(blocks, id=page.name)


def python(*arguments, stdin=""):
    environment = dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path))
    command = [sys.executable, *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=ROOT, env=environment)


def check_output(printed, shown):
    pattern = ".*".join(re.escape(part) for part in " ".join(shown.split()).split("..."))
    assert not shown or re.fullmatch(pattern, " ".join(printed.split())), f"{printed}\nis not\n{shown}"


def check_page(blocks, run):
    result = run(f"print('{SEPARATOR}')\n".join(code for code, _ in blocks))
    assert result.returncode == 0, result.stderr
    for printed, (_, shown) in zip(result.stdout.split(SEPARATOR), blocks, strict=True):
        check_output(printed, shown)


@pytest.mark.parametrize("blocks", list(examples("python")))
def test_python_in_the_documentation(blocks):
    check_page(blocks, lambda code: python("-", stdin=code))


@pytest.mark.parametrize("blocks", list(examples("jacana")))
def test_scripts_in_the_documentation(blocks, driver):
    check_page(blocks, lambda code: driver("-e", code))


@pytest.mark.parametrize("blocks", list(examples("sh")))
def test_commands_in_the_documentation(blocks, driver):
    for code, shown in blocks:
        calls = DRIVER_CALL.findall(code.replace("\\\n", " "))
        results = [driver(*shlex.split(arguments, comments=True)) for arguments in calls]
        assert shown or all(result.returncode == 0 for result in results), results
        check_output("".join(result.stdout + result.stderr for result in results), shown if calls else "")


@pytest.mark.parametrize(
    "path", sorted([*ROOT.glob("examples/*.jc"), *ROOT.glob("examples/*.py")]), ids=lambda p: p.name
)
def test_an_example_runs(path, driver):
    result = python(path) if path.suffix == ".py" else driver(path)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout


def test_the_reference_is_current():
    written = python("tools/dev/reference.py")
    assert written.stdout == (ROOT / "docs/reference.md").read_text(), "see docs/contributing.md"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for file, anchor in re.findall(r"\]\(([^)#:\s]*)#?([^):\s]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", BLOCK.sub("", target.read_text()), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
