#!/usr/bin/env bash
# Usage: utils/test.sh [CTEST ARGUMENT...]
# Builds everything and runs the tests. For example, -R Tensor runs those whose names match.
set -euo pipefail

root=$(dirname "${BASH_SOURCE[0]}")/..
"$root/utils/build.sh"
exec ctest --test-dir "$root/build" --parallel "$(nproc)" --output-on-failure --no-tests=error "$@"
