# Functions for tools/run, tools/test and .ci/run, which source this file. They print to the standard error.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$root/build
venv=$build/venv
# Checkouts in different folders then share what ccache holds.
export CCACHE_BASEDIR=${CCACHE_BASEDIR:-$root}

library_packages=(libasmjit-dev libtbb-dev libfmt-dev libeigen3-dev libfast-float-dev libcli11-dev libdlpack-dev
  libedit-dev libzip-dev libexpat1-dev nlohmann-json3-dev)
build_packages=(g++ cmake ninja-build "${library_packages[@]}")
test_packages=(pkg-config catch2 libmpfr-dev libopenmpi-dev openmpi-bin)

# Installs those of the given Debian packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here, so these are taken to be installed: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    as_root=(sudo)
    if ! command -v sudo >/dev/null; then
      echo "Packages are missing and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
  fi
  echo "Installing ${missing[*]}" >&2
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  # One unreachable source fails the update, though the others may have all that is needed.
  "${apt[@]}" update </dev/null >&2 || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" </dev/null >&2
}

can_build_modules() {
  "$1" -c 'import ensurepip, os, sys, sysconfig
sys.exit(sys.version_info < (3, 10) or not os.path.exists(sysconfig.get_path("include") + "/Python.h"))' 2>/dev/null
}

# Installs a file of requirements into $venv, which it makes if need be.
install_requirements() {
  local python=python3 stamp
  if ! "$venv/bin/python" -c 'import pip' 2>/dev/null; then
    if ! can_build_modules "$python"; then
      install_packages python3-dev python3-venv ca-certificates
      python=/usr/bin/python3
    fi
    "$python" -m venv --clear "$venv" >&2
  fi
  stamp=$venv/installed-$(cksum <"$1" | cut -d ' ' -f 1)
  [[ ! -e $stamp ]] || return 0
  echo "Installing Python packages into ${venv#"$root"/}" >&2
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "$1" </dev/null >&2
  touch "$stamp"
}

configure() {
  CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$build" --log-level=WARNING "$@" </dev/null >&2
}

# With the arguments of `cmake --build`. Says nothing if there is nothing to do.
compile() {
  local jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
  cmake --build "$build" --parallel "$jobs" "$@" </dev/null 2>&1 |
    sed -u '/^ninja: no work to do/d; /Re-checking globbed directories/d' >&2
}
