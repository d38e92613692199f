#!/usr/bin/env bash
# Usage: utils/build.sh [TARGET...]
# Installs the dependencies, configures build/, and builds the targets (default: all).
set -euo pipefail
exec >&2

CDPATH='' cd -- "$(dirname "${BASH_SOURCE[0]}")/.."
utils/setup.sh

# Once these exist, the build reconfigures itself when it needs to.
if [[ ! -f build/build.ninja && ! -f build/Makefile ]]; then
  # Unlike -G, the variable yields to a generator that build/ already has.
  CMAKE_GENERATOR=Ninja cmake -S . -B build
fi
cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:-all}"
