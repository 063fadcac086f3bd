"""Installs the build tree, moves the prefix, and builds programs against it as a user would."""

import math
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
POLAR = [math.cos(0.5), -2 * math.sin(0.5), math.sin(0.5), 2 * math.cos(0.5)]

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES {language})
find_package(jacana 0.1 REQUIRED {components})
"""
BOTH_KINDS = """
add_library(code OBJECT main.cpp)
target_link_libraries(code PRIVATE jacana::jacana)
foreach(kind shared static)
  add_executable(${kind} $<TARGET_OBJECTS:code>)
  target_link_libraries(${kind} PRIVATE jacana::${kind})
endforeach()
add_library(plugin SHARED $<TARGET_OBJECTS:code>)
target_link_libraries(plugin PRIVATE jacana::static)
target_link_options(plugin PRIVATE LINKER:--no-undefined)
"""
MAIN = """
#include <cstdio>
#include <jacana/jacana.hpp>
using namespace jacana;
int main() try {
  const auto f = [](const Tensor& p) { return p[0] * stack({cos(p[1]), sin(p[1])}); };
  const Tensor slopes = distribute::all_reduce(jacobian(f)(asarray({2.0, 0.5})));
  if (distribute::rank() == 0)
    for (double x : slopes.to_vector<double>()) std::printf("%f ", x);
  reshape(slopes, {3});
  return 1;
} catch (const ShapeError&) {
}
"""


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def numbers_from(*command, **options):
    return pytest.approx([float(word) for word in run(*command, **options).split()], abs=1e-5)


def symbols(file, *options):
    return {line.split(maxsplit=1)[1] for line in re.findall(r"\b\w .*", run("nm", "-C", *options, file))}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    first = tmp_path_factory.mktemp("prefix") / "first"
    run("cmake", "--install", BUILD, "--prefix", first)
    return first.rename(first.with_name("moved"))


@pytest.fixture(scope="module")
def libdir(prefix):
    return next(prefix.rglob("libjacana.so")).parent


def build(folder, prefix, lists):
    (folder / "CMakeLists.txt").write_text(lists)
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_POSITION_INDEPENDENT_CODE=ON"]
    run("cmake", "-G", "Ninja", "-S", folder, "-B", folder / "build", *options)
    run("cmake", "--build", folder / "build")
    return folder / "build"


@pytest.fixture(scope="module")
def programs(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "main.cpp").write_text(MAIN)
    return build(folder, prefix, PROJECT.format(language="CXX", components="static") + BOTH_KINDS)


def flags(libdir, package):
    environment = dict(os.environ, PKG_CONFIG_PATH=str(libdir / "pkgconfig"))
    return shlex.split(run("pkg-config", "--cflags", "--libs", package, env=environment))


@pytest.mark.parametrize("kind", ["shared", "static"])
def test_a_cmake_project(programs, kind):
    assert numbers_from(programs / kind) == POLAR
    assert ("libjacana.so" in run("readelf", "-d", programs / kind)) == (kind == "shared")


@pytest.mark.parametrize("package", ["jacana", "jacana-static"])
def test_pkg_config(programs, libdir, package, tmp_path):
    code = next(programs.rglob("main.cpp.o"))
    run("c++", code, "-o", tmp_path / "program", *flags(libdir, package), f"-Wl,-rpath,{libdir}")
    assert numbers_from(tmp_path / "program") == POLAR


def test_a_c_program(prefix, libdir, tmp_path):
    source, strict = ROOT / "examples/jacobian.c", ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    run("cc", *strict, source, "-o", tmp_path / "program", *flags(libdir, "jacana-c"), f"-Wl,-rpath,{libdir}")
    assert numbers_from(tmp_path / "program") == POLAR
    lists = f'add_executable(program "{source}")\ntarget_link_libraries(program PRIVATE jacana::c)\n'
    built = build(tmp_path, prefix, PROJECT.format(language="C", components="c") + lists)
    assert numbers_from(built / "program") == POLAR


def test_installed_programs_find_the_mpi_library(prefix, libdir, programs):
    if not (libdir / "jacana/libjacana_mpi.so").exists():
        pytest.skip("built without MPI")
    mpirun = (
        "mpirun -n 2 --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader"
    )
    mpirun = [*mpirun.split(), "--mca", "oob_tcp_if_include", "lo"]
    for kind in ("shared", "static"):
        assert numbers_from(*mpirun, programs / kind) == [2 * x for x in POLAR]
    assert numbers_from(*mpirun, prefix / "bin/jacana", "-e", "distribute.size()") == [2, 2]


def test_only_and_all_public_symbols_are_exported(libdir):
    exported = symbols(libdir / "libjacana.so", "-D", "--defined-only")
    assert all(re.match(r"((typeinfo|vtable) for )?jacana::", name) for name in exported)
    private = (
        r"::(ir|exec|ops|trace|kernels|x86|cuda|io)::|check_type|value_of|TapeState::|distribute::reduced"
    )
    assert not [name for name in exported if re.search(private, name)]
    # The table calls nearly all that is public.
    wanted = symbols(BUILD / "tools/libjacana_table.a", "--undefined-only")
    wanted -= symbols(BUILD / "tools/libjacana_table.a", "--defined-only")
    assert {name for name in wanted if "jacana" in name} <= exported
    assert all(
        name.startswith("jacana_") for name in symbols(libdir / "libjacana_c.so", "-D", "--defined-only")
    )


@pytest.mark.parametrize("library", ["libjacana.so", "libjacana_c.so"])
def test_the_libraries_cannot_print_exit_or_take_signals(libdir, library):
    imported = {name.split("@")[0] for name in symbols(libdir / library, "-D", "--undefined-only")}
    assert "memcpy" in imported
    forbidden = (
        r"stdout|std::c(out|err|log)|(__)?v?printf(_chk)?|puts|perror|fmt::.*::v?print\(.*|_?_?[eE]xit"
    )
    forbidden += r"|quick_exit|signal|sigaction|std::set_(terminate|new_handler).*"
    assert not [name for name in imported if re.fullmatch(forbidden, name)]


def test_the_headers_include_only_their_own_and_the_standard_ones(prefix):
    headers = [file for file in (prefix / "include").rglob("*") if file.is_file()]
    included = {name for file in headers for name in re.findall(r'#include [<"](.*)[>"]', file.read_text())}
    foreign = {name for name in included if not (prefix / "include" / name).exists()}
    assert "vector" in foreign
    assert all(re.fullmatch(r"[a-z_]+|std\w+\.h", name) for name in foreign)
