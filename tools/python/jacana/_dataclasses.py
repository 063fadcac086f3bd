"""Takes the instance of a dataclass apart for a transform, and puts another together."""

import dataclasses
import functools
import gc
import types
from typing import Any

import jacana as jc


class Static:
    """Hides the value of a field with `metadata={"static": True}` from the transforms."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return hash(self.value)

    def __eq__(self, other: object) -> bool:
        # 1 and 1.0 are equal, but need not compile to the same program.
        if not isinstance(other, Static) or type(other.value) is not type(self.value):
            return False
        return other.value is self.value or bool(other.value == self.value)


def attributes(instance: Any) -> dict[str, Any]:
    """Its fields in order, and then whatever else it has been given, as in `__post_init__`."""
    found = {}
    for field in dataclasses.fields(instance):
        if hasattr(instance, field.name):
            value = getattr(instance, field.name)
            found[field.name] = Static(value) if field.metadata.get("static") else value
    own = getattr(instance, "__dict__", {})
    for name in sorted(own.keys() - found.keys()):
        # A cached value must follow the new fields, and its derivative must reach them.
        cached = isinstance(getattr(type(instance), name, None), functools.cached_property)
        if not cached and not name.startswith("__"):
            found[name] = own[name]
    return found


def build(kind: type, names: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    """Skips `__init__` and `__post_init__`, whose checks need not hold for a gradient or a batch."""
    instance: Any = object.__new__(kind)
    for name, value in zip(names, values, strict=True):
        object.__setattr__(instance, name, value.value if isinstance(value, Static) else value)
    return instance


def hides_variable(setting: Any) -> bool:
    """Whether a Variable is among its attributes and items, or theirs. It searches the nearest 2,000."""
    # What code refers to is not part of the model.
    opaque = (Static, type, types.ModuleType, types.FunctionType, types.MethodType, types.FrameType)
    found, seen = [setting], {id(setting)}
    for item in found:
        if isinstance(item, jc.Variable):
            return True
        if not isinstance(item, opaque) and len(found) < 2000:
            parts = {id(part): part for part in gc.get_referents(item)[:2000] if id(part) not in seen}
            seen.update(parts)
            found.extend(parts.values())
    return False
