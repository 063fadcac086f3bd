"""A released name keeps working. To release new ones, run this file: it adds them to released_names.txt."""

import contextlib
import inspect
import re
import subprocess
from pathlib import Path
from types import ModuleType

import jacana as jc

ROOT = Path(__file__).resolve().parents[2]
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
            continue
        if isinstance(value, ModuleType):
            if value.__name__.startswith("jacana."):
                yield from python_names(f"{prefix}.{name}", value)
            continue
        yield f"{prefix}.{name}", set(parameters(value))
        if isinstance(value, type):
            yield from python_names(f"{prefix}.{name}", value)


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def exported(library):
    """Without parameters, since one with a default may be added."""
    listed = output_of("nm", "-DC", "--defined-only", ROOT / "build/lib" / library)
    return set(re.findall(r" T (jacana(?:::|_)[\w:~]+[^\s(\[]*)", listed))


def current_names():
    names = dict(python_names("jc", jc))
    names["jc.config"] = {name for name in dir(jc.config) if not name.startswith("_")}
    names |= {f"c++:{name}": set() for name in exported("libjacana.so") if "::detail::" not in name}
    names |= {f"c:{name}": set() for name in exported("libjacana_c.so")}
    for command in [[], ["fit"]]:
        text = output_of(ROOT / "build/jacana", *command, "--help")
        names[":".join(["jacana", *command])] = set(re.findall(r"(?<![\w-])(?:--[a-z][\w-]*|-[a-z]\b)", text))
    return names


def released_names():
    return {name: set(parts) for name, *parts in map(str.split, RELEASED.read_text().splitlines())}


def test_no_released_name_or_parameter_has_gone():
    current, released = current_names(), released_names()
    assert len(released) > 500
    assert set(released) - set(current) == set()
    assert {name: parts - current[name] for name, parts in released.items() if parts - current[name]} == {}


if __name__ == "__main__":
    names = released_names()
    for name, parts in current_names().items():
        names.setdefault(name, set()).update(parts)
    RELEASED.write_text("".join(" ".join([name, *sorted(names[name])]) + "\n" for name in sorted(names)))
