#!/usr/bin/env bash
# Usage: DebianPackage.sh BUILD FOLDER
# Makes the package, and runs the tools that it unpacks to. Installing it would need root.
build=$(realpath "$1")
# shellcheck source=tests/Install/Common.sh
source "$(dirname "${BASH_SOURCE[0]}")/Common.sh"

cpack -G DEB --config "$build/CPackConfig.cmake"
for package in libllvm19 libprotobuf libhwloc lld-19; do
  expect_output "$package" dpkg-deb --field ingot_*.deb Depends
done
dpkg-deb --extract ingot_*.deb unpacked
expect_working_tools "$scratch/unpacked/usr"
