# shellcheck shell=bash
# Starts a test in an empty folder, which is removed at the end.
set -euo pipefail

scratch=$(realpath "$(mktemp --directory)")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "error: $*" >&2
  exit 1
}

# Usage: expect_output PATTERN COMMAND...
expect_output() {
  local output
  output=$("${@:2}") || fail "${*:2} failed"
  [[ $output =~ $1 ]] || fail "${*:2} printed no \"$1\", but: $output"
}

# Usage: expect_working_tools PREFIX
expect_working_tools() {
  local tool
  for tool in fft-bench image-classifier model-compiler model-profiler model-runner model-server \
    resnet-bench train-bench; do
    expect_output "libingot-compiler[^ ]* => $1/" ldd "$1/bin/$tool"
    expect_output -backend "$1/bin/$tool" -help
  done
  expect_output "Avg images/second" \
    "$1/bin/resnet-bench" -model=resnet18 -precision=fp32 -baseSize=32 -numBatches=1
}
