#!/usr/bin/env bash
# Usage: InstalledTree.sh BUILD FOLDER
# Installs Ingot, moves the tree, and builds and runs the examples against it.
build=$(realpath "$1")
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=tests/Install/Common.sh
source "$root/tests/Install/Common.sh"

cmake --install "$build" --prefix "$scratch/first" --strip
prefix=$scratch/moved
mv first "$prefix"
expect_working_tools "$prefix"

runtime=$(find "$prefix" -type f -name 'libingot-runtime.so*')
(($(stat --format=%s "$runtime") < 5000000)) || fail "$runtime has 5 MB or more"

export CMAKE_PREFIX_PATH=$prefix CFLAGS="-std=c99 -Wall -Wextra -pedantic -Werror"
cmake -S "$root/examples" -B examples
cmake --build examples --parallel 2
cmake -S "$root/tests/Install/OnlyC" -B only-c
cmake --build only-c
libraries=$(dirname "$runtime")
flags=$(PKG_CONFIG_PATH=$libraries/pkgconfig pkg-config --cflags --libs ingot-runtime)
# shellcheck disable=SC2086 # The flags are words.
"${CC:-cc}" "$root/examples/LoadBundle.c" $flags -Wl,-rpath,"$libraries" -o with-pkg-config

# 0.8808 and 0.1192 are the softmax of 2 and 0.
columns="columns: vertical 0.8807.., horizontal 0.1192.."
rows="rows: vertical 0.1192.., horizontal 0.8807.."
expect_output "$columns" examples/build-graph saved.ingot
diff saved.ingot "$root/examples/stripes.ingot"
expect_output "$columns.$rows" examples/embed-host-manager saved.ingot
expect_output "step 100: loss 0.0.*32 of 32" examples/train-network checkpoints
expect_output "resumed after step 100.32 of 32" examples/train-network checkpoints
expect_output "from 0,0,0 .* error [0-9.]*e-07.*from 24,0,0 .* error [0-9.]*e-07" \
  examples/solve-poisson
expect_output "$columns.$rows" examples/link-bundle examples/stripes/stripes.weights.bin
expect_output "picture: f32\[1,4,4,1\].$columns" examples/load-bundle examples/stripes
for program in examples/load-bundle-c only-c/load-bundle-c ./with-pkg-config; do
  expect_output "picture: 64 bytes of f32.$columns" "$program" only-c/stripes
done

for file in "$runtime" examples/load-bundle examples/load-bundle-c; do
  needed=$(ldd "$file")
  [[ ! $needed =~ libLLVM|libprotobuf|libingot-compiler ]] || fail "$file needs ${BASH_REMATCH[0]}"
done
[[ $(ldd examples/link-bundle) != *libingot* ]] || fail "a bundle's program needs Ingot"
