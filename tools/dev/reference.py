"""Prints docs/reference.md from the module, or brings the given file up to date. The build runs it."""

import contextlib
import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import jacana as jc

HEADING = """# Reference

Every function and class, as Python sees it after `import jacana as jc`. [The prompt](driver.md) has the same
names without `jc.`. C++ has them in the namespace `jacana`, with an options struct for the keywords, and
documents them in its headers. A member that several classes of a namespace share is listed with the first.
The build writes this page, with `tools/dev/reference.py`.
"""


def public(space: Any) -> list[tuple[str, Any]]:
    return sorted((name, value) for name, value in vars(space).items() if not name.startswith("_"))


def row(name: str, value: Any) -> str:
    # An attribute has no signature, and nor has a class that users do not construct.
    with contextlib.suppress(TypeError, ValueError):
        name += str(inspect.signature(value)).replace("(self, ", "(").replace("(self)", "()")
    # nanobind puts a signature in front of a method's description.
    text = re.sub(r"\A\w+\(self.*\n\n", "", value.__doc__ or "")
    description = " ".join(text.split()).replace("|", r"\|").replace("*", r"\*")
    return f"| `{name}` | {description} |"


def rows(space: ModuleType) -> Iterator[str]:
    listed = set()
    for name, value in public(space):
        if not callable(value) or not value.__doc__:
            continue
        yield row(name, value)
        if isinstance(value, type) and value is not jc.Tensor:
            for own, member in public(value):
                if member.__doc__ and own not in vars(jc.Tensor) and (own, member.__doc__) not in listed:
                    listed.add((own, member.__doc__))
                    yield row(f"{name}.{own}", member)


def sections(title: str, space: ModuleType) -> Iterator[str]:
    yield from ["", f"## `{title}`", "", "| Name | What it does |", "|---|---|", *rows(space)]
    for name, value in public(space):
        if isinstance(value, ModuleType) and value.__name__.startswith("jacana."):
            yield from sections(f"{title}.{name}", value)


if __name__ == "__main__":
    page = HEADING + "\n".join(sections("jc", jc)) + "\n"
    if len(sys.argv) == 1:
        print(page, end="")
    elif not (file := Path(sys.argv[1])).exists() or file.read_text() != page:
        file.write_text(page)
