"""A released name keeps working. At a release, run this file: it adds the new ones to released_names.txt."""

import contextlib
import inspect
import re
from pathlib import Path
from types import ModuleType

from native_names import ROOT, native_names, output_of

import jacana as jc

DRIVER = ROOT / "build/jacana"
RELEASED = Path(__file__).with_name("released_names.txt")


def parameters(value):
    """Each with its position, if it can be passed by one, and its default."""
    with contextlib.suppress(TypeError, ValueError):
        for position, parameter in enumerate(inspect.signature(value).parameters.values()):
            default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
            by_position = "" if parameter.kind == parameter.KEYWORD_ONLY else f"{position}:"
            by_name = "" if parameter.kind == parameter.POSITIONAL_ONLY else parameter.name
            yield f"{by_position}{by_name}{default}".replace(" ", "")


def python_names(prefix, space):
    """The driver's language has the same table."""
    for name, value in vars(space).items():
        if name.startswith("_"):
            if name.endswith("__") and callable(value) and name != "__new__":
                yield f"{prefix}.{name}", set()
            continue
        if isinstance(value, ModuleType):
            if value.__name__.startswith("jacana."):
                yield from python_names(f"{prefix}.{name}", value)
            continue
        yield f"{prefix}.{name}", set(parameters(value))
        if isinstance(value, type):
            yield from python_names(f"{prefix}.{name}", value)


def driver_names():
    """The commands, and the functions that Python lacks."""
    overview = output_of(DRIVER, "-e", "help()")
    names = {"jacana:commands": set(re.findall(r"^    (:\w+)", overview, re.MULTILINE))}
    for name in overview.partition("The names are:")[2].split():
        if not hasattr(jc, name):
            signature = output_of(DRIVER, "-e", f"help({name})").splitlines()[0]
            listed = signature[signature.index("(") + 1 : -1].split(", ")
            names[f"driver:{name}"] = {
                f"{position}:{text}".replace(" ", "") for position, text in enumerate(listed)
            }
    return names


def current_names():
    names = dict(python_names("jc", jc)) | native_names() | driver_names()
    names["jc.config"] = {name for name in dir(jc.config) if not name.startswith("_")}
    for command in [[], ["fit"]]:
        text = output_of(DRIVER, *command, "--help")
        names[":".join(["jacana", *command])] = set(re.findall(r"(?<![\w-])(?:--[a-z][\w-]*|-[a-z]\b)", text))
    return names


def released_names():
    return {name: set(parts) for name, *parts in map(str.split, RELEASED.read_text().splitlines())}


def lacking(names, wanted):
    return {
        name: parts - names.get(name, set())
        for name, parts in wanted.items()
        if name not in names or parts - names[name]
    }


def test_the_released_names_and_parameters_are_still_there():
    assert lacking(current_names(), released_names()) == {}, "these have gone"


if __name__ == "__main__":
    names = released_names()
    for name, parts in current_names().items():
        names.setdefault(name, set()).update(parts)
    RELEASED.write_text("".join(" ".join([name, *sorted(names[name])]) + "\n" for name in sorted(names)))
