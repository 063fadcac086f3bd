"""The public names of C++ and C, each with the parts that a program may rely on."""

import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INCLUDES = [ROOT / "jit/include", ROOT / "runtime/include"]
ENTRY = re.compile(r"^ <(\d+)><\w+>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)\n((?:  .*\n)*)", re.MULTILINE)
TYPES = ("class_type", "structure_type", "enumeration_type")


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def parameter_types(listed):
    """Each with its position, so that one with a default may be added. A template stands for its name."""
    innermost = re.compile(r"<[^<>]*>|\([^()]*\)")
    while innermost.search(listed):
        listed = innermost.sub("", listed)
    types = re.sub(r"\w+::|const|[& ]", "", listed).split(",")
    return {f"{position}:{name}" for position, name in enumerate(types) if name}


def exported(library):
    names = defaultdict(set)
    for symbol in re.findall(r" T (jacana(?:::|_).*)", output_of("nm", "-DC", "--defined-only", library)):
        name, rest = re.fullmatch(r"(.*?operator\(\)|[\w:~]+[^\s(\[]*)(.*)", symbol).groups()
        if "::detail::" not in name:
            names[name] |= parameter_types(re.sub(r"^[^(]*\(|\)[^)]*$", "", rest))
    return names


def debug_information():
    """It has what no library exports: types, fields, constants and inline functions."""
    headers = sorted(header for folder in INCLUDES for header in folder.rglob("*.hpp"))
    with tempfile.TemporaryDirectory() as folder:
        source, compiled = Path(folder, "all.cpp"), Path(folder, "all.o")
        source.write_text("".join(f'#include "{header}"\n' for header in headers))
        keep_all = ["-gdwarf-5", "-fno-eliminate-unused-debug-types", "-fkeep-inline-functions"]
        output_of("g++", "-std=c++20", *keep_all, *(f"-I{i}" for i in INCLUDES), "-c", source, "-o", compiled)
        return output_of("readelf", "--debug-dump=info", compiled)


def declared():
    """A field has its position, which an initialiser relies on."""
    names = defaultdict(set)
    scopes = {0: ("", "namespace")}
    for level, tag, attributes in ENTRY.findall(debug_information()):
        depth = int(level)
        if depth == 0:
            continue
        outer, outer_tag = scopes[depth - 1]
        found = re.search(r"DW_AT_name +: (?:\(.*?\): )?(.*)", attributes)
        name = found[1].replace(" ", "") if found else "detail"
        hidden = "(private)" in attributes or "(protected)" in attributes or "DW_AT_artificial" in attributes
        hidden |= outer_tag == "class_type" and "(public)" not in attributes
        hidden |= tag in TYPES and "DW_AT_declaration" in attributes
        hidden |= name == "detail" or re.match(r"(?!operator)~?\w+<", name) is not None
        if (
            hidden
            or outer is None
            or outer_tag not in ("namespace", *TYPES)
            or not (outer or name == "jacana")
        ):
            scopes[depth] = (None, tag)
            continue
        scopes[depth] = (f"{outer}::{name}".lstrip(":"), tag)
        if tag in ("member", "enumerator"):
            names[outer].add(f"{len(names[outer])}:{name}")
        elif tag != "namespace" and "template" not in tag:
            names[scopes[depth][0]] |= set()
    return names


def native_names():
    cpp = exported(ROOT / "build/lib/libjacana.so")
    for name, parts in declared().items():
        cpp[name] |= parts
    c = [*exported(ROOT / "build/lib/libjacana_c.so")]
    c += re.findall(r"#define (\w+)\(", (ROOT / "tools/c/include/jacana/jacana.h").read_text())
    return {f"c++:{name}": parts for name, parts in cpp.items()} | {f"c:{name}": set() for name in c}
