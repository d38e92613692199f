#!/usr/bin/env bash
# Usage: utils/run.sh [FLAG...]
# Builds resnet-bench and runs it in the current folder. Standard output is the tool's alone.
set -euo pipefail

root=$(dirname "${BASH_SOURCE[0]}")/..
"$root/utils/build.sh" resnet-bench
exec "$root/build/bin/resnet-bench" "$@"
